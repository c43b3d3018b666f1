package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const (
	defaultsKey       = "defaults"
	injectorConfigMap = "istio-sidecar-injector"
)

// helmReleases returns the Helm releases of a chart that the change has yet to reach.
func (t *trial) helmReleases(chart settings.Chart) []*release {
	return slices.DeleteFunc(t.of(chart), func(r *release) bool {
		return r.helm == nil || r.helm.Release.Deployer == install.Sail || r.minor >= t.change.Minor && !t.change.Lasts.Has(r.minor)
	})
}

func (t *trial) reportRelease(severity fn.Severity, r *release, format string, args ...any) *Impact {
	impact := t.report(severity, r.place(), format, args...)
	impact.Setting = "release " + r.helm.Release.Name
	return impact
}

func (t *trial) gatewayReplicas() {
	for _, r := range t.helmReleases(settings.Gateway) {
		s := r.get("autoscaling", "enabled")
		if s.Stated() && !node.IsTrue(s.Node) && !r.get("replicaCount").Stated() && r.text("kind") != "DaemonSet" {
			t.reportSetting(fn.Warning, s, "replicaCount", "nothing says how many pods the gateway %s has", r.helm.Release.Name).
				pin(r, node.Int(1), "replicaCount")
		}
	}
}

func (t *trial) baseChartCRDs() {
	for _, r := range t.helmReleases(settings.Base) {
		// Argo CD and kustomize only render a chart, so Helm never asks who owns a resource.
		renders := r.helm.Release.Deployer == values.ArgoCD || r.helm.Release.Deployer == values.Kustomize
		if !renders && !r.get("base", "enableCRDTemplates").Stated() {
			t.reportRelease(fn.Warning, r, "%s", t.change.Harm)
		}
	}
}

func (t *trial) remoteChart() {
	for _, r := range t.of(settings.IstiodRemote) {
		t.reportRelease(fn.Error, r, "%s", t.change.Harm)
	}
}

// InClusterOperator is the ID of the change that leaves only istioctl to read an IstioOperator.
const InClusterOperator = "in-cluster-operator"

// appliedOperators passes over an IstioOperator without a name, which cannot be meant for a cluster.
func (t *trial) appliedOperators() {
	for _, r := range t.Editable(t.List(mesh.Kind{Group: "install.istio.io", Name: "IstioOperator"})) {
		if r.Name() != "" && !r.LocalConfig() {
			t.reportUndecided(fn.At(r, nil), "%s", t.change.Harm)
		}
	}
}

func (t *trial) defaultsPrefix() {
	for _, r := range t.releases {
		if s := r.stated.Setting(defaultsKey); r.helm != nil && r.minor < t.change.Minor && isUsers(s) && len(s.Node.Content) > 0 {
			t.reportSetting(fn.Error, s, defaultsKey, "the %s chart fails to render with values under %s", r.chart, defaultsKey).fix(s, Lift, "")
		}
	}
}

func (t *trial) oldCNIValue() {
	for _, r := range t.helmReleases(settings.Istiod) {
		if s := r.get("istio_cni", "enabled"); node.IsTrue(s.Node) && !r.get("cni", "enabled").Stated() {
			impact := t.reportSetting(fn.Error, s, "istio_cni.enabled", "%s", t.change.Harm)
			impact.pin(r, node.Bool(true), "pilot", "cni", "enabled")
			if provider := r.text("istio_cni", "provider"); provider != "" {
				impact.pin(r, node.String(provider), "pilot", "cni", "provider")
			}
		}
	}
}

func (t *trial) untaintFlag() {
	const name = "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS"
	for _, r := range t.of(settings.Istiod) {
		if s := r.get(changes.IstiodFlag(name, "").Keys...); s.Stated() && node.IsTrue(r.get("taint", "enabled").Node) {
			t.reportSetting(fn.Warning, s, name, "the chart sets %s too, and server-side apply refuses a variable that is there twice", name).
				fix(s, Delete, "")
		}
	}
}

// builtInTemplates come with the chart, and change with it.
var builtInTemplates = []string{"sidecar", "gateway", "grpc-simple", "grpc-agent", "waypoint", "kube-gateway", "agentgateway"}

var (
	containersKey  = lazy.NewRegexp(`(?m)^\s*containers:`)
	proxyContainer = lazy.NewRegexp(`name: *["']?istio-proxy\b`)
)

func (t *trial) injectionTemplates() {
	check := func(name string, s values.Setting) {
		text := node.Text(s.Node)
		containers := containersKey().FindStringIndex(text)
		// A template that asks whether sidecars are native has both forms. One that runs a router is a gateway's, whose proxy stays a container.
		if containers == nil || strings.Contains(strings.ToLower(text), "nativesidecar") || strings.Contains(text, "router") {
			return
		}
		list, _, _ := strings.Cut(text[containers[1]:], "initContainers:")
		if proxyContainer().MatchString(list) && !strings.Contains(list, "image:") && t.injectsSidecarsWith(name) {
			t.reportSetting(fn.Error, s, "template "+name,
				"istio-proxy is an init container, so the template %s adds a second one, and the pods are refused", name)
		}
	}
	for _, r := range t.of(settings.Istiod) {
		r.eachBelow([]string{"sidecarInjectorWebhook", "templates"}, check)
	}
	for _, r := range t.List(mesh.ConfigMap) {
		if !strings.HasPrefix(r.Name(), injectorConfigMap) || r.Implied() != nil {
			continue
		}
		text := node.Get(r.Peek(), "data", "config")
		config, _ := manifest.ParseText(node.Text(text)) // istiod refuses to start with one that is not YAML.
		for name, template := range node.Fields(config, "templates") {
			if !slices.Contains(builtInTemplates, name) {
				check(name, values.Setting{Layer: values.Layer{Resource: r, Root: config, Text: text}, Node: template})
			}
		}
	}
}

// injectsSidecarsWith is false if all the pods that name a template are gateways, or ask for a plain sidecar.
func (t *trial) injectsSidecarsWith(template string) bool {
	named := false
	for _, w := range t.Workloads() {
		templates := commaList(w.Annotation("inject.istio.io/templates"))
		if !slices.Contains(templates, template) {
			continue
		}
		if !slices.Contains(templates, "gateway") && w.Annotation("sidecar.istio.io/nativeSidecar") != "false" {
			return true
		}
		named = true
	}
	return !named
}

var rbacKinds = []mesh.Kind{{Group: "rbac.authorization.k8s.io", Name: "RoleBinding"},
	{Group: "rbac.authorization.k8s.io", Name: "ClusterRoleBinding"}}

const oldAccount = "istiod-service-account"

func (t *trial) oldRBAC() {
	namespace, revision := install.DefaultNamespace, ""
	if installs := t.Installs(); len(installs) > 0 {
		namespace, revision = cmp.Or(installs[0].Namespace, namespace), installs[0].Revision
	}
	account := install.Revisioned(install.Istiod, revision)
	roles := map[string]string{
		"istiod-" + namespace:       install.Revisioned("istiod-clusterrole", revision) + "-" + namespace,
		"istio-reader-" + namespace: install.Revisioned("istio-reader-clusterrole", revision) + "-" + namespace,
	}
	gone := func(r *manifest.Resource, name *node.Node, successor string) *Impact {
		return t.report(fn.Error, fn.At(r, name), "the base chart no longer has %s, which is now %s", name.Value, successor)
	}
	isOld := func(name *node.Node, in string) bool {
		return node.Text(name) == oldAccount && match.SameNamespace(in, namespace).Possible()
	}
	for _, w := range t.Workloads() {
		if name := node.Get(w.Pod, "spec", "serviceAccountName"); isOld(name, w.Namespace) && w.Labels["app"] != install.Istiod {
			gone(w.Resource, name, account).fix(in(w.Resource, name), SetText, account)
		}
	}
	for _, r := range t.Select(mesh.Kind{Name: "Secret"}) {
		// Kubernetes deletes the token of an account that is gone, so whoever holds it needs the new one.
		if name := node.Get(r.Peek("metadata"), "annotations", "kubernetes.io/service-account.name"); isOld(name, r.Namespace()) {
			gone(r, name, account)
		}
	}
	for _, r := range t.Select(rbacKinds...) {
		if roles[r.Name()] != "" {
			continue // It is the base chart's own.
		}
		if role := node.Get(r.Peek(), "roleRef", "name"); roles[node.Text(role)] != "" {
			// The API server refuses a change of roleRef, so the binding has to be made anew.
			gone(r, role, roles[role.Value])
		}
		for _, subject := range node.Items(r.Peek(), "subjects") {
			if name := node.Get(subject, "name"); isOld(name, node.Text(subject, "namespace")) {
				gone(r, name, account).fix(in(r, name), SetText, account)
			} else if user := "system:serviceaccount:" + namespace + ":"; node.Text(name) == user+oldAccount {
				gone(r, name, user+account).fix(in(r, name), SetText, user+account)
			}
		}
	}
}

// debugClients knows only Kiali, the one common client of the debug endpoints.
func (t *trial) debugClients() {
	allowed := []string{install.DefaultNamespace}
	for _, r := range t.of(settings.Istiod) {
		if r.install != nil {
			allowed = append(allowed, r.install.Namespace)
		}
		allowed = append(allowed, strings.Split(r.text(changes.IstiodFlag("DEBUG_ENDPOINT_AUTH_ALLOWED_NAMESPACES", "").Keys...), ",")...)
	}
	check := func(r *manifest.Resource, namespace string) {
		if namespace != "" && !slices.Contains(allowed, namespace) {
			t.report(fn.Warning, fn.At(r, nil), "Kiali in the namespace %s no longer gets the mesh's state from istiod's debug endpoints", namespace)
		}
	}
	for _, w := range t.Workloads() {
		if slices.ContainsFunc(w.Containers(), func(c *node.Node) bool {
			image, _ := istio.SplitImage(node.Text(c, "image"))
			return image == "kiali"
		}) {
			check(w.Resource, w.Namespace)
		}
	}
	for _, r := range t.Select(mesh.Kind{Group: "kiali.io", Name: "Kiali"}) {
		check(r, cmp.Or(node.Text(r.Peek(), "spec", "deployment", "namespace"), r.Namespace()))
	}
	for _, r := range t.Releases() {
		switch r.Chart {
		case "kiali-server":
			check(r.Resource, r.Namespace)
		case "kiali-operator":
			if cr := values.Merge(r.Layers).Get("cr"); node.IsTrue(cr, "create") {
				check(r.Resource, cmp.Or(node.Text(cr, "spec", "deployment", "namespace"), node.Text(cr, "namespace"), r.Namespace))
			}
		}
	}
}
