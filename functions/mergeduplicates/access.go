package mergeduplicates

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file holds the kinds that control access. Merging two copies field by field could allow a request that neither allows.

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var policyGroups = []string{"security.istio.io", "authentication.istio.io", "rbac.istio.io"}

// isAccessPolicy is true of the kinds in which leaving out any field of spec has a meaning, such as "all pods" or "allow nothing".
func isAccessPolicy(id manifest.Identity) bool {
	return slices.Contains(policyGroups, id.Group()) || strings.HasSuffix(id.Kind, "NetworkPolicy")
}

// guardsAccess reports whether a conflict over a field affects access control. check suggests no fix for such a conflict.
func guardsAccess(id manifest.Identity, field node.Path) bool {
	isBackendConfig := func(key string) bool { return strings.Contains(key, "backend-config") }
	return isAccessPolicy(id) || id.Group() == rbac || id.Group() == admission ||
		slices.Contains([]string{"EnvoyFilter", "BackendConfig", "GCPBackendPolicy", "Secret"}, id.Kind) ||
		slices.ContainsFunc(field.Keys(), isBackendConfig) || field.Is("spec", "loadBalancerSourceRanges")
}

// grants are the fields of a role or a binding that say who may do what.
var grants = []string{"rules", "aggregationRule", "roleRef", "subjects"}

func statesGrants(root *node.Node) bool {
	return slices.ContainsFunc(grants, func(key string) bool { return !node.IsNull(node.Get(root, key)) })
}

// keysThatMustAgree returns the keys of the maps at p on which the copies must agree, even where one leaves a key out.
func (m *merger) keysThatMustAgree(p node.Path, ours, theirs *node.Node) []string {
	switch {
	case p.Is() && m.id.Group() == rbac && statesGrants(ours) && statesGrants(theirs):
		return grants
	case !p.Is("spec"):
		return nil
	case isAccessPolicy(m.id):
		return lists.AppendNew(keysOf(ours), keysOf(theirs)...)
	case strings.HasSuffix(m.id.Group(), ".istio.io") && m.id.Kind != "Gateway":
		return []string{"selector", "workloadSelector", "targetRef", "targetRefs"}
	default:
		return nil
	}
}

// addEmptyPolicySpec gives an access policy without a spec the empty one that it stands for.
// A renamed copy without one is a patch of the metadata.
func (m *merger) addEmptyPolicySpec(ours, theirs *node.Node, index int) {
	hasSpec := func(root *node.Node) bool { return len(node.TextMap(root, "spec")) > 0 }
	if isAccessPolicy(m.id) && (hasSpec(theirs) || hasSpec(ours) && m.copies[index].Annotation(mergeInto) == "") {
		// A spec that is not a map is reported as a conflict.
		m.changed = m.changed || node.IsNull(node.Get(ours, "spec"))
		_, _ = node.EnsureMap(ours, "spec")
		if spec, err := node.EnsureMap(theirs, "spec"); err == nil && m.sourceOf(spec).index == 0 {
			m.sources[spec] = m.sourceOf(theirs)
		}
	}
}

func (m *merger) resolveOmittedFields(p node.Path, ours, theirs *node.Node) {
	for _, key := range m.keysThatMustAgree(p, ours, theirs) {
		our, their := fieldOf(ours, key), fieldOf(theirs, key)
		fallback := m.defaultOf(p, ours, key)
		if node.Equal(orElse(our.value, fallback), orElse(their.value, fallback)) {
			continue
		}
		theirsWins := m.conflict(p.Key(key), our, their)
		node.Delete(theirs, key)
		switch {
		case theirsWins && their.value == nil:
			node.Delete(ours, key)
		case theirsWins:
			node.Set(ours, key, their.value)
		}
	}
}
