package generator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
	"istio.io/api/annotation"
	"istio.io/api/label"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/config/constants"
	istiolabels "istio.io/istio/pkg/kube/labels"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// The ports that every proxy keeps for itself.
const (
	hbonePort           = 15008
	envoyStatusPort     = 15021
	envoyPrometheusPort = 15090
)

// pod is the one running pod of a workload. Its proxy is nil if it runs none.
type pod struct {
	*corev1.Pod
	// written is the pod before injection, but with the labels that it has after.
	written  *corev1.Pod
	proxy    *proxyconfig.Proxy
	workload *mesh.Workload
	istiod   *istiod
}

func (c *cluster) hasRealGateway() bool {
	return slices.ContainsFunc(c.deployment.Proxies, func(p *proxyconfig.Proxy) bool {
		return p.Kind == workload.Gateway && !p.Assumed() && p.Workload.GatewayName() == ""
	})
}

func (c *cluster) addPods() error {
	c.deployment.Unproxied, c.deployment.RootNamespace = map[string]*mesh.Workload{}, c.istiods[0].meshConfig.GetRootNamespace()
	// The last copy of a workload counts.
	workloads, last := c.mesh.Workloads(), map[string]*mesh.Workload{}
	for _, w := range workloads {
		last[w.String()] = w
	}
	workloads = slices.DeleteFunc(workloads, func(w *mesh.Workload) bool {
		other := last[w.String()]
		return other != w && mesh.KindOf(other.Resource) == mesh.KindOf(w.Resource) || !c.isDeployed(w)
	})
	templates, err := c.deploy(workloads)
	if err != nil {
		return err
	}
	for _, w := range c.withOperatorGateways(workloads, templates) {
		if templates[w] == nil {
			if templates[w], err = c.templateOf(w); err != nil {
				return err
			}
		} else if w.ByIstiod {
			// An older istiod also puts the Gateway's name into a label of its own.
			templates[w].Labels = merged(maps.Clone(w.Labels), templates[w].Labels)
		}
		c.addPod(w, templates[w])
	}
	for _, config := range c.configs {
		spec, ok := config.Spec.(*networking.Gateway)
		if !ok || len(spec.GetSelector()) == 0 || slices.ContainsFunc(c.pods, func(p *pod) bool { return p.has(spec.GetSelector()) }) {
			continue
		}
		w := &mesh.Workload{Name: config.Name, Namespace: config.Namespace, Labels: spec.GetSelector(), Proxy: workload.Gateway}
		if w.Labels["istio"] == "ingressgateway" {
			w.Name = "istio-ingressgateway"
			w.Labels = merged(map[string]string{"app": w.Name}, w.Labels)
			if !c.aimsAtOwnGateway(w) {
				w.Namespace = c.istiods[0].meshConfig.GetRootNamespace()
			}
		}
		c.standIn("No workload in the input serves Gateway %s/%s, so the gateway %s is assumed.", config.Namespace, config.Name, w)
		c.addPod(w, standInTemplate(w))
	}
	return nil
}

// isDeployed is false for the pods of a Gateway that asks for a revision which no istiod has.
func (c *cluster) isDeployed(w *mesh.Workload) bool {
	if w.Resource == nil || mesh.KindOf(w.Resource) != mesh.KubernetesGateway {
		return true
	}
	revision := c.revisionOf(w)
	if c.mesh.DeploysGateways(revision) != match.No {
		return true
	}
	c.report(finding.ConfigDropped, w.Resource, "no istiod deploys this Gateway, as none has the revision or tag %s", cmp.Or(revision, install.DefaultRevision))
	return false
}

func (c *cluster) revisionOf(w *mesh.Workload) string {
	if w.Resource != nil && mesh.KindOf(w.Resource) == mesh.KubernetesGateway {
		return cmp.Or(w.Resource.Labels()[install.RevisionLabel], c.mesh.Namespace(w.Namespace).Labels[install.RevisionLabel])
	}
	return c.mesh.RevisionOf(w)
}

// aimsAtOwnGateway reports whether something in a namespace is written for gateway pods there, which shows where the pods run.
func (c *cluster) aimsAtOwnGateway(w *mesh.Workload) bool {
	forGateway := func(patch *node.Node) bool { return node.Text(patch, "match", "context") == "GATEWAY" }
	return slices.ContainsFunc(c.mesh.Select(mesh.RootKinds...), func(r *manifest.Resource) bool {
		if namespaceOf(r) != w.Namespace {
			return false
		}
		if selector := policy.AttachmentOf(c.mesh, r).Selector; len(selector) > 0 {
			return w.Labels.Includes(selector)
		}
		return slices.ContainsFunc(node.Items(r.Root(), "spec", "configPatches"), forGateway)
	})
}

func merged(defaults, values map[string]string) map[string]string {
	maps.Copy(defaults, values)
	return defaults
}

func (p *pod) has(selector map[string]string) bool {
	return p.proxy != nil && (&mesh.Workload{Labels: p.Labels, AllLabels: true}).SelectedBy(selector) == match.Yes
}

// withOperatorGateways takes the pods and Services of the gateways that istioctl installs from its output, and adds those that are missing.
func (c *cluster) withOperatorGateways(workloads []*mesh.Workload, templates map[*mesh.Workload]*corev1.PodTemplateSpec) []*mesh.Workload {
	for _, o := range c.outputs {
		if o.operator == nil {
			continue
		}
		for _, g := range o.Gateways() {
			rendered := g.Pods()
			i := slices.IndexFunc(workloads, func(w *mesh.Workload) bool {
				return w.Proxy == workload.Gateway && w.Name == rendered.Name && match.SameNamespace(w.Namespace, rendered.Namespace).Possible()
			})
			template, service := &corev1.PodTemplateSpec{}, &corev1.Service{}
			isWritten := i >= 0 && (workloads[i].Pod != nil || workloads[i].ByIstiod)
			if isWritten || rendered.Pod == nil || node.Decode(rendered.Pod, template) != nil {
				continue
			}
			// Of the gateways that only a profile brings, the input may show that they are off.
			if i < 0 && g.Role == gateway.RoleIngress {
				continue
			}
			if i < 0 {
				i, workloads = len(workloads), append(workloads, &mesh.Workload{
					Resource: o.operator.Files[0], Name: rendered.Name, Namespace: rendered.Namespace, Labels: rendered.Labels, Proxy: workload.Gateway,
				})
			}
			templates[workloads[i]] = template
			if g.Shape == gateway.Service && workloads[i].Namespace != "" && node.Decode(g.Resource.Root(), service) == nil {
				c.addGenerated(service)
			}
		}
	}
	return workloads
}

// templateOf takes that of a release's pods from its chart.
func (c *cluster) templateOf(w *mesh.Workload) (*corev1.PodTemplateSpec, error) {
	if w.Pod == nil {
		return standInTemplate(w), nil
	}
	written, labels := w.Pod, w.Labels
	if rendered, o := c.renderedFor(w.Resource); rendered != nil {
		own := workload.Read(rendered)
		if _, err := decodeTemplate(own.Pod); err != nil {
			c.refuse(fn.At(w.Resource, nil), o.chart.Minor == ownMinor && isAllKnown(o.chart), "the API server refuses its pods: %s", oneLine(err))
			return standInTemplate(w), nil
		}
		written = own.Pod
		// Charts label their pods differently from one minor to the next, and those in the module have no version.
		if o.chart.Minor == ownMinor {
			labels = own.Labels
			for _, key := range []string{"helm.sh/chart", "app.kubernetes.io/version"} {
				if labels[key] != "" {
					labels[key] = cmp.Or(w.Labels[key], labels[key])
				}
			}
		}
	}
	template, err := decodeTemplate(written)
	if err != nil && w.Resource.Implied() != nil {
		return standInTemplate(w), nil // Its chart has refused the same values.
	}
	if err != nil {
		cause := fmt.Sprintf("cannot read the pods of %s: %v", w.Resource, err)
		return nil, &manifest.Error{Path: w.Resource.Path(), Line: w.Resource.Line(), Cause: cause}
	}
	template.Labels = labels
	return template, nil
}

// decodeTemplate leaves out a number or a quantity that is still to be filled in.
func decodeTemplate(written *node.Node) (template *corev1.PodTemplateSpec, err error) {
	read := func(root *node.Node) error {
		template = &corev1.PodTemplateSpec{}
		return node.Decode(root, template)
	}
	if err = read(written); err != nil {
		err = read(readable(written, read))
		for i, container := range template.Spec.Containers {
			isUnknown := func(port corev1.ContainerPort) bool { return port.ContainerPort == 0 }
			template.Spec.Containers[i].Ports = slices.DeleteFunc(container.Ports, isUnknown)
		}
	}
	return template, err
}

// standInTemplate is for pods that no template at hand gives.
func standInTemplate(w *mesh.Workload) *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.Labels, Annotations: node.TextMap(w.Annotations)}}
}

func (c *cluster) addPod(w *mesh.Workload, template *corev1.PodTemplateSpec) {
	namespace := cmp.Or(w.Namespace, metav1.NamespaceDefault)
	address := addressOf(podRange, namespace+"/"+w.Name)
	p := &pod{workload: w, istiod: c.istiodOf(w), Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: w.Name, Namespace: namespace,
			Labels: merged(map[string]string{}, template.Labels), Annotations: merged(map[string]string{}, template.Annotations),
		},
		Spec: template.Spec,
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, PodIP: address.String(), PodIPs: []corev1.PodIP{{IP: address.String()}},
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}}
	if slices.ContainsFunc(c.pods, func(other *pod) bool { return other.Name == p.Name && other.Namespace == namespace }) {
		p.Name += fmt.Sprint("-", len(c.pods))
	}
	p.Spec.ServiceAccountName = cmp.Or(p.Spec.ServiceAccountName, "default")
	p.written = p.Pod
	kind := c.injectPod(p)
	p.written.Labels = p.Labels
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		for i := range container.Ports {
			container.Ports[i].Protocol = cmp.Or(container.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	c.pods, c.objects = append(c.pods, p), append(c.objects, p.Pod)
	if kind == workload.NoProxy {
		c.deployment.Unproxied[namespace+"/"+p.Name] = w
		if w.Ambient == match.Yes {
			p.Annotations[annotation.AmbientRedirection.Name] = constants.AmbientRedirectionEnabled
		}
		return
	}
	p.proxy = &proxyconfig.Proxy{Name: namespace + "/" + p.Name, Kind: kind, Address: address, Workload: w, MeshConfig: p.istiod.meshConfigAt}
	c.podOf[p.proxy] = p
	c.deployment.Proxies = append(c.deployment.Proxies, p.proxy)
	p.Labels[model.IstioCanonicalServiceLabelName], p.Labels[model.IstioCanonicalServiceRevisionLabelName] = istiolabels.CanonicalService(p.Labels, w.Name)
	switch kind {
	case workload.Gateway:
		c.deployGateway(p, w)
	case workload.Waypoint:
		c.deployWaypoint(p)
	case workload.UnknownProxy:
		p.proxy.Kind = workload.Sidecar
		p.proxy.StandIns = append(p.proxy.StandIns, fmt.Sprintf("Namespace %s is not in the input, so its pods are assumed to get sidecars.", namespace))
		fallthrough
	default:
		p.Labels[label.SecurityTlsMode.Name] = cmp.Or(p.Labels[label.SecurityTlsMode.Name], model.IstioMutualTLSModeLabel)
	}
}

// deployGateway stands in for the Service if istiod or istioctl could not give one.
func (c *cluster) deployGateway(p *pod, w *mesh.Workload) {
	p.proxy.Ingress = w.Resource == nil
	for _, g := range c.mesh.Gateways() {
		if cmp.Or(g.Namespace, metav1.NamespaceDefault) != p.Namespace || !p.has(g.Selector) {
			continue
		}
		p.proxy.Ingress = p.proxy.Ingress || g.Role == gateway.RoleIngress
		if g.Shape == gateway.GatewayAPI {
			p.Labels[label.GatewayManaged.Name] = constants.ManagedGatewayControllerLabel
			p.Labels[gatewayClassLabel] = node.Text(g.Resource.Root(), "spec", "gatewayClassName")
		}
		if g.Shape != gateway.Service && g.Shape != gateway.Workload {
			c.deployService(p.Namespace, g.Name, g.Selector, g.Ports)
		}
	}
}

const gatewayClassLabel = "gateway.networking.k8s.io/gateway-class-name"

// deployWaypoint also writes the Gateway's address, by which istiod finds the Services that use it.
func (c *cluster) deployWaypoint(p *pod) {
	name := p.Labels[workload.GatewayNameLabel]
	p.Labels[label.GatewayManaged.Name], p.Labels[gatewayClassLabel] = constants.ManagedGatewayMeshControllerLabel, gateway.WaypointClass
	p.Labels[label.IoIstioDataplaneMode.Name] = constants.DataplaneModeNone
	service := c.deployService(p.Namespace, name, map[string]string{workload.GatewayNameLabel: name}, []gateway.Port{{Name: "mesh", Number: hbonePort}})
	metav1.SetMetaDataLabel(&service.ObjectMeta, label.GatewayManaged.Name, constants.ManagedGatewayMeshControllerLabel)
	for _, object := range c.objects {
		if g, ok := object.(*gatewayv1.Gateway); ok && g.Name == name && g.Namespace == p.Namespace {
			g.Status.Addresses = []gatewayv1.GatewayStatusAddress{{Type: new(gatewayv1.HostnameAddressType), Value: hostOf(p.Namespace, name)}}
		}
	}
}

// node is what the pod's agent tells istiod about itself.
func (p *pod) node(push *model.PushContext, version string) (*model.Proxy, error) {
	config := push.ProxyConfigs.EffectiveProxyConfig(&model.NodeMetadata{Namespace: p.Namespace, Labels: p.Labels, Annotations: p.Annotations}, push.Mesh)
	p.proxy.Runtime = config.GetRuntimeValues()
	env := merged(map[string]string{}, config.GetProxyMetadata())
	for _, container := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		for _, variable := range container.Env {
			if container.Name == "istio-proxy" && variable.Value != "" {
				env[variable.Name] = variable.Value
			}
		}
	}
	fields := map[string]*structpb.Value{"INTERCEPTION_MODE": structpb.NewStringValue(string(model.InterceptionRedirect))}
	for name, value := range env {
		// The agent reads the pods' ports as JSON, and istiod has no use for them.
		if key, ok := strings.CutPrefix(name, "ISTIO_META_"); ok && key != "POD_PORTS" {
			fields[key] = structpb.NewStringValue(value)
		}
	}
	for key, value := range map[string]string{
		"ISTIO_VERSION": version, "NAMESPACE": p.Namespace, "CLUSTER_ID": constants.DefaultClusterName,
		"SERVICE_ACCOUNT": p.Spec.ServiceAccountName, "WORKLOAD_NAME": p.Name,
	} {
		fields[key] = structpb.NewStringValue(value)
	}
	metadata, err := model.ParseMetadata(&structpb.Struct{Fields: fields})
	if err != nil {
		return nil, err
	}
	metadata.EnvoyStatusPort, metadata.EnvoyPrometheusPort = envoyStatusPort, envoyPrometheusPort
	metadata.Labels, metadata.Annotations, metadata.ProxyConfig = p.Labels, p.Annotations, (*model.NodeMetaProxyConfig)(config)
	kinds := map[workload.Proxy]model.NodeType{workload.Gateway: model.Router, workload.Waypoint: model.Waypoint, workload.Sidecar: model.SidecarProxy}
	return &model.Proxy{
		Type: kinds[p.proxy.Kind], ID: p.Name + "." + p.Namespace, ConfigNamespace: p.Namespace, DNSDomain: p.Namespace + ".svc." + domain,
		IPAddresses: []string{p.Status.PodIP}, Labels: p.Labels, Metadata: metadata, IstioVersion: model.ParseIstioVersion(version),
	}, nil
}
