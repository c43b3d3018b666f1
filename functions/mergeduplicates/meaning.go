package mergeduplicates

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file holds the cases where a field that only one copy has is more than an addition.

var meaningChanged = rules.Add(fn.Rule{
	Code: "merge-meaning-changed", Severity: fn.Warning,
	Summary: "Merging sends traffic to other pods or ports.",
	Effect:  "A later copy adds a field that narrows the first copy's selector, or replaces one of its defaults.",
	Advice:  "If that is intended, state the value in the first copy too. If not, remove it from the later one.",
})

func isSelector(p node.Path) bool {
	return endsIn(p, "selector", "workloadSelector", "podSelector", "namespaceSelector", "objectSelector")
}

// mergeSelectors keeps a selector that one of the copies states. The labels of both together might select nothing.
func (m *merger) mergeSelectors(p node.Path, ours, theirs *node.Node) *node.Node {
	if contains(ours, theirs) {
		return ours
	}
	if !contains(theirs, ours) {
		return m.choose(p, ours, theirs)
	}
	m.pass.Report(meaningChanged, m.place(m.sourceOf(theirs)), "%s narrows the %s of %s to %s; make sure that it still selects what it should",
		p, m.show(p, ours, theirs), m.describe(m.sourceOf(ours)), m.show(p, theirs, ours))
	m.mergeMaps(p, ours, theirs)
	return ours
}

// resolveHook keeps a resource from turning into an Argo CD hook, which is deleted and created again on each sync.
func (m *merger) resolveHook(ours, theirs *node.Node) {
	const key = "argocd.argoproj.io/hook"
	ourMap, theirMap := node.Get(ours, "metadata", "annotations"), node.Get(theirs, "metadata", "annotations")
	our, their := m.get(ourMap, key), node.Get(theirMap, key)
	if (our == nil) == (their == nil) {
		return
	}
	if m.conflict(node.PathOf("metadata", "annotations", key), side{our, orElse(our, ours)}, side{their, orElse(their, theirs)}) {
		node.Delete(ourMap, key)
	} else {
		node.Delete(theirMap, key)
	}
}

// defaultOf returns what Kubernetes or Istio assumes when the map at p lacks key, for the keys that steer traffic or requests.
func (m *merger) defaultOf(p node.Path, object *node.Node, key string) *node.Node {
	switch {
	case m.kind == service && p.Is("spec", "ports") && key == "targetPort":
		return node.Get(object, "port")
	case m.kind == service && p.Is("spec") && key == "type":
		return node.String("ClusterIP")
	case m.id.Kind == "AuthorizationPolicy" && p.Is("spec") && key == "action":
		return node.String("ALLOW")
	case m.id.Kind == "VirtualService" && p.Is("spec") && key == "gateways":
		return node.Strings("mesh")
	case m.kind == apiGateway && p.Is("spec", "listeners") && key == "allowedRoutes":
		return node.Map(node.Entry("namespaces", node.Map(node.Entry("from", node.String("Same")))))
	case m.id.Group() == admission && p.Is("webhooks") && (key == "namespaceSelector" || key == "objectSelector"):
		return node.Map()
	case m.id.APIVersion == admission+"/v1" && p.Is("webhooks") && key == "failurePolicy":
		return node.String("Fail")
	default:
		return nil
	}
}

func (m *merger) reportOverriddenDefaults(p node.Path, ours, theirs *node.Node) {
	for key, value := range node.Fields(theirs) {
		fallback := m.defaultOf(p, ours, key)
		if fallback == nil || node.IsNull(value) || !node.IsNull(node.Get(ours, key)) || node.Equal(fallback, value) {
			continue
		}
		m.pass.Report(meaningChanged, m.place(m.sourceOf(value)), "%s becomes %s, where %s relied on the default %s; make sure that is intended",
			p.Key(key), m.show(p.Key(key), value, fallback), m.describe(m.sourceOf(ours)), node.JSON(fallback))
	}
}
