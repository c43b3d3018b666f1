package mergeduplicates

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

// This file holds the cases where a field that only one copy has is more than an addition.

var meaningChanged = rules.Add(fn.Rule{
	Code: "merge-meaning-changed", Severity: fn.Warning,
	Summary: "A later copy adds a field that changes what the first copy meant: it narrows a selector or replaces a default.",
	Effect:  "Traffic may reach other pods or ports than under the first copy alone.",
	Advice:  "If that is intended, state the value in the first copy too. If not, remove it from the later one.",
})

func isSelector(p path) bool {
	return p.endsIn("selector", "workloadSelector", "podSelector", "namespaceSelector", "objectSelector")
}

// mergeSelectors keeps a selector that one of the copies states. A blend of two might select nothing.
func (f *folder) mergeSelectors(p path, ours, theirs *node.Node) *node.Node {
	if contains(ours, theirs) {
		return ours
	}
	if !contains(theirs, ours) {
		return f.choose(p, ours, theirs)
	}
	f.pass.Report(meaningChanged, f.place(f.sourceOf(theirs)), "%s narrows the %s of %s to %s; make sure that it still selects what it should",
		p.label, f.show(p.label, ours, theirs), f.describe(f.sourceOf(ours)), f.show(p.label, theirs, ours))
	f.mergeMaps(p, ours, theirs)
	return ours
}

// accessPolicies are the kinds in whose spec every gap has a meaning, such as "all pods" or "allow nothing".
var accessPolicies = []groupKind{"AuthorizationPolicy.security.istio.io", "NetworkPolicy.networking.k8s.io"}

// meaningfulKeys returns the keys of the maps at p on which the copies must agree, even where one leaves a key out.
func (f *folder) meaningfulKeys(p path, ours, theirs *node.Node) []string {
	switch {
	case !p.is("spec"):
		return nil
	case slices.Contains(accessPolicies, f.kind):
		keys := keysOf(ours)
		return append(keys, slices.DeleteFunc(keysOf(theirs), func(key string) bool { return slices.Contains(keys, key) })...)
	case strings.HasSuffix(f.id.Group(), ".istio.io") && f.id.Kind != "Gateway":
		return []string{"selector", "workloadSelector", "targetRef", "targetRefs"}
	default:
		return nil
	}
}

// openPolicy gives an access policy without a spec the empty one that it stands for.
func (f *folder) openPolicy(ours, theirs *node.Node) {
	if slices.Contains(accessPolicies, f.kind) && node.IsMap(node.Get(theirs, "spec")) {
		_, _ = node.EnsureMap(ours, "spec") // another shape is reported as a conflict
	}
}

// settleHook keeps a resource from turning into an Argo CD hook, which is deleted and created again on each sync.
func (f *folder) settleHook(ours, theirs *node.Node) {
	const key = "argocd.argoproj.io/hook"
	ourMap, theirMap := node.Get(ours, "metadata", "annotations"), node.Get(theirs, "metadata", "annotations")
	our, their := node.Get(ourMap, key), node.Get(theirMap, key)
	if (our == nil) == (their == nil) {
		return
	}
	if f.conflict(node.JoinPath("metadata.annotations", key), side{our, orElse(our, ours)}, side{their, orElse(their, theirs)}) {
		node.Delete(ourMap, key)
	} else {
		node.Delete(theirMap, key)
	}
}

func (f *folder) settleMeaningfulGaps(p path, ours, theirs *node.Node) {
	for _, key := range f.meaningfulKeys(p, ours, theirs) {
		our, their := fieldOf(ours, key), fieldOf(theirs, key)
		fallback := f.defaultOf(p, ours, key)
		if node.Equal(orElse(our.value, fallback), orElse(their.value, fallback)) {
			continue
		}
		theirsWins := f.conflict(p.field(key).label, our, their)
		node.Delete(theirs, key)
		switch {
		case theirsWins && their.value == nil:
			node.Delete(ours, key)
		case theirsWins:
			node.Set(ours, key, their.value)
		}
	}
}

// defaultOf returns what Kubernetes or Istio assumes when the map at p lacks key, for the keys that steer traffic.
func (f *folder) defaultOf(p path, m *node.Node, key string) *node.Node {
	switch {
	case f.kind == service && p.is("spec", "ports") && key == "targetPort":
		return node.Get(m, "port")
	case f.kind == service && p.is("spec") && key == "type":
		return node.String("ClusterIP")
	case f.id.Kind == "AuthorizationPolicy" && p.is("spec") && key == "action":
		return node.String("ALLOW")
	case f.id.Kind == "VirtualService" && p.is("spec") && key == "gateways":
		return node.Strings("mesh")
	default:
		return nil
	}
}

func (f *folder) reportOverriddenDefaults(p path, ours, theirs *node.Node) {
	for key, value := range node.Fields(theirs) {
		fallback := f.defaultOf(p, ours, key)
		if fallback == nil || node.IsNull(value) || !node.IsNull(node.Get(ours, key)) || node.Equal(fallback, value) {
			continue
		}
		f.pass.Report(meaningChanged, f.place(f.sourceOf(value)), "%s becomes %s, where %s relied on the default %s; make sure that is intended",
			p.field(key).label, f.show(key, value, fallback), f.describe(f.sourceOf(ours)), node.JSON(fallback))
	}
}
