package edge

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var selectorUnmatched = fn.SharedRules.Add(fn.Rule{
	Code: "filter-selector-unmatched", Severity: fn.Warning,
	Summary: "A gateway may not get the generated filter.",
	Effect:  "Istio ignores an EnvoyFilter that selects no pod, and reports nothing.",
	Advice:  "Correct the selector or its namespace, or set `version`. If the gateway is deployed from elsewhere, add it to `--live`.",
})

// checkSelector is for a selector that the config or an Istio Gateway gives, and that no gateway is known to have.
// Gateways that have nothing in common with it are no sign of a mistake.
func (l *Locator) checkSelector(p *Pods, g *gateway.Gateway) {
	m, namespace := l.pass.Mesh, p.Workload.Namespace
	inReach := func(other *gateway.Gateway) bool {
		return namespace == "" || max(m.IsRoot(namespace), match.SameNamespace(namespace, other.Namespace)).Possible()
	}
	selected := func(other *gateway.Gateway) bool {
		minors, known := m.MinorsOf(other.Pods())
		if !known {
			return other.Pods().SelectedBy(p.selector).Possible()
		}
		return !slices.ContainsFunc(minors.List(), func(minor istio.Minor) bool { return other.Pods().SelectedOn(p.selector, minor) == match.No })
	}
	related := lists.Filter(m.Gateways(), func(other *gateway.Gateway) bool {
		if g.Shape == gateway.Unseen {
			return other.Shape != gateway.GatewayAPI && other.Role == g.Role
		}
		return inReach(other) || other.SelectedBy(p.selector)
	})
	if len(related) == 0 || slices.ContainsFunc(related, func(other *gateway.Gateway) bool { return inReach(other) && selected(other) }) ||
		g.Shape == gateway.Unseen && len(m.WorkloadsSelectedBy(namespace, p.selector)) > 0 {
		return
	}
	p.unmatched = true
	place, where := fn.Place{}, " in namespace "+namespace
	if g.Shape == gateway.Unseen {
		place, where = fn.At(g.Resource, node.Get(g.Resource.Root(), "spec", "selector")), ""
	}
	l.pass.Report(selectorUnmatched, place, "the filter may reach no gateway: no pod%s has the labels %s, and %s has %s; correct the selector, "+
		"or add the gateway to --live", where, p.selector, related[0].Title(), related[0].PodLabels)
}
