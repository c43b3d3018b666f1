package generator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"istio.io/istio/pilot/pkg/config/kube/crdclient"
	istiocluster "istio.io/istio/pkg/cluster"
	"istio.io/istio/pkg/config"
	"istio.io/istio/pkg/config/analysis"
	"istio.io/istio/pkg/config/analysis/analyzers"
	"istio.io/istio/pkg/config/analysis/diag"
	"istio.io/istio/pkg/config/analysis/msg"
	"istio.io/istio/pkg/config/resource"
	"istio.io/istio/pkg/config/schema/collections"
	"istio.io/istio/pkg/config/schema/gvk"
	"k8s.io/apimachinery/pkg/runtime"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// leftOut holds the messages that are not reported. Nor is any of the level Info.
var leftOut = []*diag.MessageType{
	// These need a cluster: its running pods, Secrets or statuses.
	msg.PodMissingProxy, msg.PodsIstioProxyImageMismatchInNamespace, msg.ImageAutoWithoutInjectionError, msg.InvalidGatewayCredential,
	msg.NegativeConditionStatus, msg.InvalidExternalControlPlaneConfig,
	// The generated config shows whether these do anything.
	msg.EnvoyFilterUsesRelativeOperation, msg.EnvoyFilterUsesRelativeOperationWithProxyVersion, msg.EnvoyFilterUsesAddOperationIncorrectly,
	msg.EnvoyFilterUsesRemoveOperationIncorrectly, msg.EnvoyFilterUsesReplaceOperationIncorrectly, msg.NoMatchingWorkloadsFound,
	msg.UnknownDestinationRuleHost, msg.IneffectiveSelector, msg.IneffectivePolicy, msg.VirtualServiceDestinationPortSelectorRequired,
	// These fire on sound meshes: on plain HTTP servers that istiod merges, on a subset that waits for a canary, on the system's CAs,
	// on the ports of an ExternalName, which is only an alias.
	msg.ConflictingGateways, msg.DestinationRuleSubsetNotSelectPods, msg.NoServerCertificateVerificationDestinationLevel,
	msg.NoServerCertificateVerificationPortLevel, msg.JwksUriFetchUnrestricted, msg.MisplacedAnnotation,
	msg.ExternalNameServiceTypeInvalidPortName,
}

// aboutAbsence holds those that something outside the input could answer.
var aboutAbsence = []*diag.MessageType{
	msg.ReferencedResourceNotFound, msg.JwtClaimBasedRoutingWithoutRequestAuthN, msg.InvalidWebhook, msg.InvalidTelemetryProvider,
	msg.UnknownMeshNetworksServiceRegistry, msg.GatewayPortNotDefinedOnService, msg.ServiceEntryAddressesRequired,
}

var conflicts = []*diag.MessageType{
	msg.ConflictingMeshGatewayVirtualServiceHosts, msg.ConflictingSidecarWorkloadSelectors, msg.MultipleSidecarsWithoutWorkloadSelectors,
	msg.ConflictingTelemetryWorkloadSelectors, msg.MultipleTelemetriesWithoutWorkloadSelectors,
}

// analysisContext gives Istio's analyzers the input, without anything that the lab assumed.
type analysisContext struct {
	cluster  *cluster
	istiod   *istiod
	read     map[config.GroupVersionKind]*instances
	verdicts []proxyconfig.Verdict
}

type instances struct {
	all    []*resource.Instance
	byName map[resource.FullName]*resource.Instance
}

func (d *istiod) analyze(c *cluster) []proxyconfig.Verdict {
	setFlags(d.flags)
	ctx := &analysisContext{cluster: c, istiod: d, read: map[config.GroupVersionKind]*instances{}}
	for _, analyzer := range analyzers.All() {
		name := analyzer.Metadata().Name
		// Validation has run when the resources were admitted.
		if strings.HasPrefix(name, "schema.") {
			continue
		}
		if err := crash.Guard(func() error { analyzer.Analyze(ctx); return nil }); err != nil {
			c.standIn("Istio's analyzer %s cannot read this input, and was left out.", name)
		}
	}
	slices.SortStableFunc(ctx.verdicts, func(a, b proxyconfig.Verdict) int {
		return cmp.Or(cmp.Compare(a.Resource.String(), b.Resource.String()), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return ctx.verdicts
}

func (a *analysisContext) Report(kind config.GroupVersionKind, m diag.Message) {
	if m.Resource == nil || m.Type.Level() == diag.Info || slices.Contains(leftOut, m.Type) {
		return
	}
	from, _ := m.Resource.Origin.(*origin)
	if from == nil || from.resource == nil {
		return
	}
	verdict := proxyconfig.Verdict{
		Place: fn.At(from.resource, from.nodeAt(m.Line)), Fatal: m.Type.Level() == diag.Error, Absent: slices.Contains(aboutAbsence, m.Type),
		Message: m.Type.Code() + ": " + fmt.Sprintf(m.Type.Template(), m.Parameters...),
	}
	switch {
	case m.Type == msg.InvalidAnnotation && placeholder.MatchString(m.Resource.Metadata.Annotations[fmt.Sprint(m.Parameters[0])]):
		return
	case m.Type == msg.ImageAutoWithoutInjectionWarning:
		verdict.Absent = len(a.cluster.mesh.Namespace("").Webhooks) == 0
	case m.Type == msg.VirtualServiceHostNotFoundInGateway:
		name := resource.NewShortOrFullName(from.name.Namespace, fmt.Sprint(m.Parameters[2]))
		verdict.Absent = !a.Exists(gvk.Gateway, name)
	case m.Type != msg.ReferencedResourceNotFound:
	case m.Parameters[0] == "credentialName", m.Parameters[0] == "namespace", m.Parameters[0] == "selector" && kind != gvk.Gateway:
		// Secrets and callers' namespaces are seldom in Git, and a selector that picks nothing changes nothing.
		return
	case m.Parameters[0] == "selector" && a.cluster.hasUnfilledGateway():
		return
	case m.Parameters[0] == "host:port":
		verdict.Absent = false
	case m.Parameters[0] == "selector" && a.cluster.hasRealGateway() && !a.cluster.mesh.IsPartial():
		verdict.Absent, verdict.Fatal = false, a.cluster.mesh.IsWhole()
	case m.Parameters[0] == "selector":
		// The part that is out of sight may hold the pods, but hardly those of another of Istio's gateways.
		verdict.InSight = a.cluster.hasRealGateway()
	}
	// A conflict is reported on each of its sides, and names them all.
	isRepeat := slices.ContainsFunc(a.verdicts, func(other proxyconfig.Verdict) bool { return other.Message == verdict.Message })
	if !isRepeat || !slices.Contains(conflicts, m.Type) {
		a.verdicts = append(a.verdicts, verdict)
	}
}

func (a *analysisContext) Find(kind config.GroupVersionKind, name resource.FullName) *resource.Instance {
	return a.of(kind).byName[name]
}

func (a *analysisContext) Exists(kind config.GroupVersionKind, name resource.FullName) bool {
	return a.Find(kind, name) != nil
}

func (a *analysisContext) ForEach(kind config.GroupVersionKind, visit analysis.IteratorFn) {
	for _, instance := range a.of(kind).all {
		if !visit(instance) {
			return
		}
	}
}

func (*analysisContext) Canceled() bool { return false }

func (*analysisContext) SetAnalyzer(string) {}

func (a *analysisContext) of(kind config.GroupVersionKind) *instances {
	if a.read[kind] != nil {
		return a.read[kind]
	}
	found := &instances{byName: map[resource.FullName]*resource.Instance{}}
	a.read[kind] = found
	schema, known := collections.All.FindByGroupVersionKind(kind)
	if !known {
		return found
	}
	add := func(c config.Config, r *manifest.Resource) {
		instance := resource.PilotConfigToInstance(&c, schema)
		instance.Origin = &origin{resource: r, kind: kind.Kind, name: instance.Metadata.FullName}
		found.all, found.byName[instance.Metadata.FullName] = append(found.all, instance), instance
	}
	addObject := func(object runtime.Object, r *manifest.Resource) {
		add(crdclient.TranslateObject(object, kind, domain), r)
	}
	c, meshKind := a.cluster, mesh.Kind{Group: kind.Group, Name: kind.Kind}
	switch {
	case kind == gvk.MeshConfig:
		add(config.Config{Meta: config.Meta{Name: "istio", Namespace: a.istiod.meshConfig.GetRootNamespace()}, Spec: a.istiod.meshConfig}, nil)
	case kind == gvk.Pod:
		for _, p := range c.pods {
			if p.workload.Resource != nil {
				addObject(p.written, p.workload.Resource)
			}
		}
	case kind == gvk.Service:
		for _, service := range c.ownServices {
			addObject(service, c.sources[sourceKey{meshKind, service.Namespace, service.Name}])
		}
	case kind == gvk.Secret || kind == gvk.ConfigMap || kind == gvk.CustomResourceDefinition:
	case isPilots(schema):
		for _, each := range c.configs {
			if each.GroupVersionKind == kind && a.istiod.reads(c, each) {
				add(each, c.sources[sourceKey{meshKind, each.Namespace, each.Name}])
			}
		}
	default:
		for _, r := range c.mesh.Select(meshKind) {
			if object, err := decode(schema, r, r.Root()); err == nil {
				addObject(object, r)
			}
		}
	}
	return found
}

// origin lets an analyzer point at a field. What it takes for a line is the field's position in nodes, from 1.
type origin struct {
	resource *manifest.Resource
	kind     string
	name     resource.FullName
	nodes    []*node.Node
	fields   map[string]int
}

func (o *origin) FriendlyName() string          { return o.kind + " " + o.name.String() }
func (o *origin) Comparator() string            { return o.FriendlyName() }
func (o *origin) Namespace() resource.Namespace { return o.name.Namespace }
func (*origin) Reference() resource.Reference   { return nil }
func (*origin) ClusterName() istiocluster.ID    { return "" }

func (o *origin) FieldMap() map[string]int {
	if o.fields == nil && o.resource != nil {
		o.fields = map[string]int{}
		o.index("", o.resource.Root())
	}
	return o.fields
}

func (o *origin) index(path string, n *node.Node) {
	o.nodes = append(o.nodes, n)
	o.fields["{"+path+"}"] = len(o.nodes)
	for key, value := range node.Fields(n) {
		o.index(path+"."+key, value)
	}
	for i, item := range node.Items(n) {
		o.index(fmt.Sprintf("%s[%d]", path, i), item)
	}
}

func (o *origin) nodeAt(position int) *node.Node {
	if position < 1 || position > len(o.nodes) {
		return nil
	}
	return o.nodes[position-1]
}
