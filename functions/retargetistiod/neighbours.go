package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var isolated = rules.Add(fn.Rule{
	Code: "istiod-isolated", Severity: fn.Warning,
	Summary: "A NetworkPolicy would cut istiod off in its new namespace.",
	Effect:  "Proxies in other namespaces and the API server cannot reach istiod, so pods do not start.",
	Advice:  "Add a NetworkPolicy that admits ports 15012 and 15017 to istiod's pods.",
})

var neighbourLeft = rules.Add(fn.Rule{
	Code: "istiod-neighbour-left", Severity: fn.Warning,
	Summary: "A resource that serves istiod stays in the namespace that istiod leaves.",
	Effect:  "A NetworkPolicy or monitor stops matching istiod. Without its `cacerts`, istiod makes a new root certificate.",
	Advice:  "Move the resource, or change the namespace that it names.",
})

const (
	networkPolicy = "NetworkPolicy"
	xdsPort       = "15012"
	pluggedCA     = "cacerts"
)

// selectingKinds find istiod by its labels, which no search for its host name shows.
var selectingKinds = []string{networkPolicy, "CiliumNetworkPolicy", "ServiceMonitor", "PodMonitor", "PodDisruptionBudget", "Service"}

// reportNeighbours is for what depends on istiod's namespace without being a part of it.
func (t *repair) reportNeighbours() {
	t.reportIsolation()
	selects := func(id manifest.Identity) bool { return slices.Contains(selectingKinds, id.Kind) }
	for _, r := range selectMentioning(t.Set, selects, istiodName, "pilot", xdsPort) {
		spec := node.Get(r.Root(), "spec")
		concernsOld := t.home(r) == t.source.namespace || holds(spec, t.source.namespace)
		aimsAtIstiod := selectsIstiod(spec) || holds(node.Get(spec, "egress"), xdsPort)
		if concernsOld && !slices.Contains(t.parts, r) && aimsAtIstiod && !t.keepsAnotherPlane(t.source.namespace) {
			t.Report(neighbourLeft, fn.At(r, nil), "this looks for istiod in %s, which it leaves for %s", t.source.namespace, t.to.namespace)
		}
	}
	for _, r := range selectMentioning(t.Set, notCRD, pluggedCA) {
		if t.home(r) == t.source.namespace && makesCA(r) {
			t.Report(neighbourLeft, fn.At(r, nil), "this makes istiod's CA in %s; move it to %s, or istiod makes a new root certificate there", t.source.namespace, t.to.namespace)
		}
	}
}

func (t *repair) reportIsolation() {
	var blanket *manifest.Resource
	for _, r := range selectMentioning(t.Set, func(id manifest.Identity) bool { return id.Kind == networkPolicy }, "podSelector") {
		spec := node.Get(r.Root(), "spec")
		types := node.Texts(spec, "policyTypes")
		switch selector := node.Get(spec, "podSelector"); {
		case t.home(r) != t.to.namespace, len(types) > 0 && !slices.Contains(types, "Ingress"):
		case selectsIstiod(selector):
			return
		case len(node.TextMap(selector, "matchLabels"))+len(node.Items(selector, "matchExpressions")) > 0:
		case slices.ContainsFunc(node.Items(spec, "ingress"), admitsProxies):
			return
		default:
			blanket = r
		}
	}
	if blanket != nil {
		t.Report(isolated, fn.At(blanket, nil), "this policy will cover istiod too; admit ports 15012 and 15017 to its pods, or proxies and webhooks cannot reach it")
	}
}

func admitsProxies(rule *node.Node) bool {
	return holds(rule, xdsPort) || len(node.Items(rule, "from"))+len(node.Items(rule, "ports")) == 0
}

// selectsIstiod reports whether a selector at or below n names the labels of istiod's pods.
func selectsIstiod(n *node.Node) bool {
	names := func(n *node.Node, key, value string) bool {
		return node.Text(n, key) == value ||
			node.Text(n, "key") == key && node.Text(n, "operator") == "In" && slices.Contains(node.Texts(n, "values"), value)
	}
	return node.Find(n, func(n *node.Node) bool { return names(n, "app", istiodName) || names(n, "istio", "pilot") }) != nil
}

func holds(n *node.Node, text string) bool {
	return node.Find(n, func(n *node.Node) bool { return n.Value == text }) != nil
}

// makesCA knows the operators that write a Secret into their own namespace.
func makesCA(r *manifest.Resource) bool {
	switch r.Kind() {
	case "Certificate":
		return node.Text(r.Root(), "spec", "secretName") == pluggedCA
	case "ExternalSecret", "SealedSecret":
		return r.Name() == pluggedCA || node.Text(r.Root(), "spec", "target", "name") == pluggedCA
	}
	return false
}
