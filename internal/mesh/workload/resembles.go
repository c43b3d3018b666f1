package workload

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// standardGateways are the values that Istio's charts give their gateways' labels.
var standardGateways = []string{"ingress", "egress", "eastwest"}

// OtherGateway reports whether two values of a label name different ones of Istio's standard gateways, so that neither is a misspelling.
func OtherGateway(a, b string) bool {
	role := func(value string) string { return strings.TrimSuffix(strings.TrimPrefix(value, "istio-"), "gateway") }
	return role(a) != role(b) && slices.Contains(standardGateways, role(a)) && slices.Contains(standardGateways, role(b))
}

// Resembles reports whether each label of a selector is one of the pods' but for its spelling,
// or has the workload's name or a label's value under another key.
func (w *Workload) Resembles(selector match.Labels) bool {
	for key, value := range selector {
		own, has := w.Labels[key]
		misspelt := has && spell.Nearest(value, []string{own}) != "" && !OtherGateway(value, own)
		if !misspelt && value != w.Name && (has || !slices.Contains(slices.Collect(maps.Values(w.Labels)), value)) {
			return false
		}
	}
	return true
}

// SharesLabel reports whether more speaks for a selector than that not all of the pods' labels are known.
func (w *Workload) SharesLabel(selector match.Labels) bool {
	return w.AllLabels || slices.ContainsFunc(selector.Keys(), func(key string) bool { return w.Labels[key] != "" })
}
