package mergeduplicates

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// This file holds the kinds that decide on access. A blend of two copies could allow what neither does.

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var policyGroups = []string{"security.istio.io", "authentication.istio.io", "rbac.istio.io"}

// isAccessPolicy is true of the kinds in whose spec every gap has a meaning, such as "all pods" or "allow nothing".
func isAccessPolicy(id manifest.Identity) bool {
	return slices.Contains(policyGroups, id.Group()) || strings.HasSuffix(id.Kind, "NetworkPolicy")
}

// guardsAccess reports whether a conflict over what is one that check leaves to a person.
func guardsAccess(id manifest.Identity, what string) bool {
	return isAccessPolicy(id) || id.Group() == rbac || id.Group() == admission ||
		slices.Contains([]string{"EnvoyFilter", "BackendConfig", "GCPBackendPolicy", "Secret"}, id.Kind) ||
		strings.Contains(what, "backend-config") || what == "spec.loadBalancerSourceRanges"
}

// grants are the fields of a role or a binding that say who may do what.
var grants = []string{"rules", "aggregationRule", "roleRef", "subjects"}

func statesGrants(root *node.Node) bool {
	return slices.ContainsFunc(grants, func(key string) bool { return !node.IsNull(node.Get(root, key)) })
}

// meaningfulKeys returns the keys of the maps at p on which the copies must agree, even where one leaves a key out.
func (f *folder) meaningfulKeys(p path, ours, theirs *node.Node) []string {
	switch {
	case p.is() && f.id.Group() == rbac && statesGrants(ours) && statesGrants(theirs):
		return grants
	case !p.is("spec"):
		return nil
	case isAccessPolicy(f.id):
		keys := keysOf(ours)
		return append(keys, slices.DeleteFunc(keysOf(theirs), func(key string) bool { return slices.Contains(keys, key) })...)
	case strings.HasSuffix(f.id.Group(), ".istio.io") && f.id.Kind != "Gateway":
		return []string{"selector", "workloadSelector", "targetRef", "targetRefs"}
	default:
		return nil
	}
}

// openPolicy gives an access policy without a spec the empty one that it stands for.
// A renamed copy without one is a patch of the metadata.
func (f *folder) openPolicy(ours, theirs *node.Node, index int) {
	hasSpec := func(root *node.Node) bool { return len(node.TextMap(root, "spec")) > 0 }
	if isAccessPolicy(f.id) && (hasSpec(theirs) || hasSpec(ours) && f.copies[index].Annotation(mergeInto) == "") {
		// Another shape is reported as a conflict.
		_, _ = node.EnsureMap(ours, "spec")
		if spec, err := node.EnsureMap(theirs, "spec"); err == nil && f.sourceOf(spec).index == 0 {
			f.sources[spec] = f.sourceOf(theirs)
		}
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
