package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// managed returns the gateways that istiod deploys for Gateway API Gateways.
func (f *finder) managed() []*mesh.Workload {
	if len(f.List(mesh.KubernetesGateway)) == 0 {
		return nil
	}
	return lists.Filter(f.Workloads(), func(w *mesh.Workload) bool { return w.ByIstiod && w.Proxy == workload.Gateway })
}

// scalers holds, for each kind that names a Deployment, the field below spec that does.
var scalers = []struct {
	kind  mesh.Kind
	field string
}{
	{mesh.Kind{Group: "autoscaling", Name: "HorizontalPodAutoscaler"}, "scaleTargetRef"},
	{mesh.Kind{Group: "keda.sh", Name: "ScaledObject"}, "scaleTargetRef"},
	{mesh.Kind{Group: "autoscaling.k8s.io", Name: "VerticalPodAutoscaler"}, "targetRef"},
}

func (t *trial) renamedGateways() {
	const override, account = "gateway.istio.io/name-override", "gateway.istio.io/service-account"
	for _, w := range t.managed() {
		g := w.Resource
		if g.Annotation(override) != "" {
			continue
		}
		renamed := g.Name() + "-" + gateway.ClassOf(g)
		var impact *Impact
		for _, user := range t.usersOf(g) {
			impact = t.report(fn.Error, user, "this names nothing, since the Deployment and Service of %s are named %s", g, renamed)
		}
		if impact == nil {
			impact = t.report(fn.Warning, fn.At(g, nil), "the gateway's Deployment and Service are created anew as %s, with a new address", renamed)
		}
		impact.fix(in(g, g.Root()), SetBelow, g.Name(), "metadata", "annotations", override)
		// Policies know the gateway by its service account, which is renamed too.
		if g.Annotation(account) == "" {
			impact.fix(in(g, g.Root()), SetBelow, "default", "metadata", "annotations", account)
		}
	}
}

// usersOf returns the places that name the Deployment or Service of a Gateway by the Gateway's own name.
func (f *finder) usersOf(g *manifest.Resource) (places []fn.Place) {
	add := func(r *manifest.Resource, name *node.Node) {
		if node.Text(name) == g.Name() && match.SameNamespace(r.Namespace(), g.Namespace()).Possible() {
			places = append(places, fn.At(r, name))
		}
	}
	for _, scaler := range scalers {
		for _, r := range f.Select(scaler.kind) {
			add(r, node.Get(r.Peek(), "spec", scaler.field, "name"))
		}
	}
	for _, r := range f.Select(mesh.Kind{Group: "networking.k8s.io", Name: "Ingress"}) {
		node.Walk(r.Peek(), func(n *node.Node) { add(r, node.Get(n, "service", "name")) })
	}
	f.eachDestination(func(r *manifest.Resource, at *node.Node, host string) {
		if r.Kind() != "Ingress" && host == route.Qualify(g.Name(), g.Namespace(), f.ClusterDomain()) {
			places = append(places, fn.At(r, at))
		}
	})
	return places
}

func (t *trial) gatewayConcurrency() {
	const fact = "the gateway %s runs as many worker threads as its CPU limit, not one for each core of the node"
	setsConcurrency := func(annotations *node.Node) bool {
		return strings.Contains(node.Text(annotations, mesh.ProxyConfigAnnotation), "concurrency")
	}
	setsForAll := func(r *release) bool { return r.get("meshConfig", "defaultConfig", "concurrency").Stated() }
	isMeshWide := func(r *manifest.Resource) bool {
		a := policy.AttachmentOf(t.Mesh, r)
		return a.InRoot == match.Yes && len(a.Selector) == 0 && node.Get(r.Peek("spec"), "concurrency") != nil
	}
	if slices.ContainsFunc(t.of(settings.Istiod), setsForAll) || slices.ContainsFunc(t.List(mesh.ProxyConfig), isMeshWide) {
		return
	}
	hasProxyConfig := func(w *mesh.Workload) bool { return policy.FromProxyConfig(t.Mesh, w, "concurrency") != nil }
	for _, r := range t.helmReleases(settings.Gateway) {
		if slices.ContainsFunc(t.Workloads(), func(w *mesh.Workload) bool { return isOfChart(w, r.helm) && hasProxyConfig(w) }) {
			continue
		}
		if v := r.helm.Values; v.Get("resources", "limits", "cpu") != nil && !setsConcurrency(v.Get("podAnnotations")) {
			impact := t.reportRelease(fn.Warning, r, fact, r.helm.Release.Name)
			if text, ok := onAllCores(v.Get("podAnnotations")); ok && r.helm.Complete() {
				impact.pin(r, node.String(text), "podAnnotations", mesh.ProxyConfigAnnotation)
			}
		}
	}
	for _, g := range t.Gateways() {
		// istioctl's gateways have a limit unless the profile is changed.
		if g.Shape == gateway.Operator && !setsConcurrency(g.Pods().Annotations) && !hasProxyConfig(g.Pods()) {
			impact, annotations := t.report(fn.Warning, fn.At(g.Resource, g.Node), fact, g.Name), g.Pods().Annotations
			if node.Get(g.Node, "name") != nil {
				impact.keepAllCores(in(g.Resource, g.Node), annotations, "k8s", "podAnnotations")
			} else if g.Name == install.DefaultGateway {
				impact.keepAllCores(in(g.Resource, g.Resource.Root()), annotations, install.GatewayValues("podAnnotations")...)
			}
		}
	}
	for _, file := range lists.FlatMap(t.Operators(), func(o *install.Operator) []*manifest.Resource { return o.Files }) {
		for _, entry := range node.Items(file.Root(), "spec", "components", "egressGateways") {
			if annotations := node.Get(entry, "k8s", "podAnnotations"); node.IsTrue(entry, "enabled") && !setsConcurrency(annotations) {
				impact := t.report(fn.Warning, fn.At(file, entry), fact, node.Text(entry, "name"))
				impact.keepAllCores(in(file, entry), annotations, "k8s", "podAnnotations")
			}
		}
	}
	for _, w := range t.Workloads() {
		if w.Proxy != workload.Gateway || w.Pod == nil || w.Resource.Implied() != nil ||
			setsConcurrency(node.Get(w.Pod, "metadata", "annotations")) || hasProxyConfig(w) {
			continue
		}
		isRendered := func(c *install.Chart) bool { return c.Renders(w.Resource) }
		// The gateway chart's release has been reported.
		if slices.ContainsFunc(t.Charts(), func(c *install.Chart) bool { return c.Name == settings.Gateway && isRendered(c) }) {
			continue
		}
		for _, container := range w.Containers() {
			if limit := node.Get(container, "resources", "limits", "cpu"); limit != nil && node.Text(container, "name") == "istio-proxy" {
				impact := t.report(fn.Warning, fn.At(w.Resource, limit), fact, w.Name)
				// Output is rendered anew for the upgrade.
				if !IsChartOutput(w.Resource) && !slices.ContainsFunc(t.Charts(), isRendered) {
					impact.keepAllCores(in(w.Resource, w.Pod), node.Get(w.Pod, "metadata", "annotations"), "metadata", "annotations")
				}
			}
		}
	}
}

// isOfChart reports whether a release of the gateway chart gives the pods.
func isOfChart(w *mesh.Workload, c *install.Chart) bool {
	return w.Pod != nil && w.Name == cmp.Or(c.Values.Text("name"), c.Release.Name) && match.SameNamespace(w.Namespace, c.Namespace).Possible()
}

// onAllCores returns the proxy config of some annotations with the concurrency that stands for one worker for each core.
func onAllCores(annotations *node.Node) (text string, ok bool) {
	text = node.Text(annotations, mesh.ProxyConfigAnnotation)
	if text == "" {
		return "concurrency: 0", true
	}
	text, err := manifest.EditText(text, func(config *node.Node) error {
		node.Set(config, "concurrency", node.Int(0))
		return nil
	})
	return text, err == nil
}

// keepAllCores edits the annotations at some keys, unless the pods get their proxy config from another place.
func (i *Impact) keepAllCores(holder values.Setting, inForce *node.Node, keys ...string) {
	keys = append(keys, mesh.ProxyConfigAnnotation)
	text, ok := onAllCores(inForce)
	switch own := node.Get(holder.Node, keys...); {
	case !ok || node.Text(own) != node.Text(inForce, mesh.ProxyConfigAnnotation):
	case node.IsString(own):
		i.fix(in(holder.Resource, own), SetText, text)
	default:
		i.fix(holder, SetBelow, text, keys...)
	}
	i.EditsKeepOld = true
}

// GatewayPatch returns the text with which a ConfigMap patches the Deployment of a Gateway API Gateway, or the zero Setting.
func GatewayPatch(r *manifest.Resource) values.Setting {
	if mesh.KindOf(r) != mesh.ConfigMap || !node.IsString(node.Get(r.Peek(), "data", "deployment")) {
		return values.Setting{}
	}
	return in(r, node.Get(r.Root(), "data", "deployment"))
}

func (t *trial) managedGateways() {
	for _, w := range t.managed() {
		if rival := lists.First(t.Installs(), fightsOverGateways); rival != nil {
			t.report(fn.Error, fn.At(w.Resource, nil),
				"the new istiod and that of %s overwrite each other's Deployment of this gateway", rival.Version)
		} else {
			t.report(fn.Warning, fn.At(w.Resource, nil), "%s", t.change.Harm)
		}
	}
}

func fightsOverGateways(in *install.Install) bool {
	own, err := istio.ParseRelease(in.Version)
	hasPatch := err == nil && strings.Count(in.Version, ".") == 2
	return hasPatch && slices.ContainsFunc(changes.SharesManagedGateways, func(fixed istio.Release) bool {
		return own.Minor == fixed.Minor && own.Patch < fixed.Patch
	})
}

// watchers select pods, and have no say over their requests.
var watchers = []mesh.Kind{
	{Group: "policy", Name: "PodDisruptionBudget"}, {Group: "monitoring.coreos.com", Name: "PodMonitor"},
	{Group: "monitoring.coreos.com", Name: "ServiceMonitor"},
}

var networkPolicies = []mesh.Kind{
	{Group: "networking.k8s.io", Name: "NetworkPolicy"},
	{Group: "policy.networking.k8s.io", Name: "AdminNetworkPolicy"}, {Group: "policy.networking.k8s.io", Name: "BaselineAdminNetworkPolicy"},
	{Group: "cilium.io", Name: "CiliumNetworkPolicy"}, {Group: "cilium.io", Name: "CiliumClusterwideNetworkPolicy"},
	{Group: "projectcalico.org", Name: "NetworkPolicy"}, {Group: "projectcalico.org", Name: "GlobalNetworkPolicy"},
	{Group: "crd.projectcalico.org", Name: "NetworkPolicy"}, {Group: "crd.projectcalico.org", Name: "GlobalNetworkPolicy"},
}

// labelUse is a place at which a selector asks for a label, with the values that it names. text is that of the key or the node.
type labelUse struct {
	at    *node.Node
	op    Op
	text  string
	names []string
}

var (
	quoted    = lazy.NewRegexp(`["']([\w.-]+)["']`)
	labelName = lazy.NewRegexp(`[\w./-]+`)
)

// renamed returns the use's text with another name for one label. A longer name that contains it stays.
func (u labelUse) renamed(old, name string) string {
	return labelName().ReplaceAllStringFunc(u.text, func(found string) string {
		if found == old {
			return name
		}
		return found
	})
}

// usesOf finds a label as a key, with Cilium's source or without, and in one of Calico's expressions.
func usesOf(label string, n *node.Node) (uses []labelUse) {
	isLabel := func(key string) bool { return key[strings.Index(key, ":")+1:] == label }
	for key, value := range node.Fields(n) {
		switch text := node.Text(value); {
		case isLabel(key):
			uses = append(uses, labelUse{value, RenameKey, key, []string{text}})
		case key == "key" && isLabel(text):
			uses = append(uses, labelUse{value, SetText, text, node.Texts(n, "values")})
		case (key == "selector" || key == "notSelector") && slices.Contains(labelName().FindAllString(text, -1), label):
			names := lists.Map(quoted().FindAllStringSubmatch(text, -1), func(found []string) string { return found[1] })
			uses = append(uses, labelUse{value, SetText, text, names})
		}
	}
	return uses
}

func (t *trial) oldGatewayLabel() {
	const old = workload.OldGatewayNameLabel
	severity, fact := fn.Warning, "the label "+old+" is deprecated, and the pods of a new gateway lack it from 1.24"
	if gone := t.minors & t.change.Lasts; gone != 0 {
		t.minors, severity, fact = gone, fn.Error, "the pods of a new gateway lack the label "+old+", so this no longer applies to them"
	}
	isOwnLabel := func(name string) bool {
		return slices.ContainsFunc(t.WorkloadsSelectedBy("", match.Labels{old: name}), isOwnPods)
	}
	kinds := slices.Concat(mesh.RootKinds, networkPolicies, watchers, []mesh.Kind{mesh.IstioGateway, mesh.VirtualService, mesh.ServiceKind})
	for _, r := range t.List(kinds...) {
		weight := severity
		if kind := mesh.KindOf(r); kind == mesh.Telemetry || slices.Contains(watchers, kind) {
			weight = fn.Warning
		}
		node.Walk(r.Peek("spec"), func(n *node.Node) {
			for _, use := range usesOf(old, n) {
				if !slices.ContainsFunc(use.names, isOwnLabel) {
					t.report(weight, fn.At(r, use.at), "%s", fact).fix(in(r, use.at), use.op, use.renamed(old, workload.GatewayNameLabel))
				}
			}
		})
	}
}

func isOwnPods(w *mesh.Workload) bool { return !w.ByIstiod }

func (t *trial) foreignGateways() {
	managed := t.managed()
	for _, r := range t.Select(mesh.IstioGateway) {
		selector := route.SelectorOf(r)
		for _, w := range managed {
			if len(selector) > 0 && w.SelectedOn(selector, t.to) == match.Yes && r.Namespace() != "" && w.Namespace != "" &&
				r.Namespace() != w.Namespace {
				t.report(fn.Error, fn.At(r, node.Get(r.Peek(), "spec", "selector")),
					"the pods of %s ignore this Gateway, and the routes on it", w.Resource)
			}
		}
	}
}
