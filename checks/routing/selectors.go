package routing

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkSelectors finds the Istio Gateways that no pods serve. A selector reaches every namespace.
func (c *checker) checkSelectors() {
	var gateways []*mesh.Workload
	var missed []*manifest.Resource
	selected := map[*mesh.Workload]bool{}
	for _, r := range c.Mesh.Select(mesh.IstioGateway) {
		selector, served := route.SelectorOf(r), false
		for _, w := range c.Mesh.WorkloadsMaybeSelectedBy("", selector) {
			if answer := w.SelectedBy(selector); answer == match.Yes || answer.Possible() && w.SharesLabel(selector) {
				served, selected[w] = true, true
			}
		}
		if !served && len(selector) > 0 {
			missed = append(missed, r)
		}
	}
	if len(missed) > 0 {
		gateways = slices.DeleteFunc(c.Mesh.Workloads(), func(w *mesh.Workload) bool { return w.Proxy != workload.Gateway || w.ByIstiod })
	}
	for _, r := range missed {
		c.reportSelector(r, gateways, selected)
	}
}

func (c *checker) reportSelector(r *manifest.Resource, gateways []*mesh.Workload, selected map[*mesh.Workload]bool) {
	const harm = "nothing listens for this Gateway: the selector %s matches no gateway in the input, and the pods of %s have %s"
	selector, at := route.SelectorOf(r), node.Get(r.Root(), "spec", "selector")
	for _, w := range gateways {
		// A gateway that nothing selects was installed for some Gateway, so a looser likeness counts.
		idle := !selected[w] && slices.ContainsFunc(selector.Keys(), func(key string) bool {
			return spell.Related(selector[key], []string{w.Labels[key]}) != "" && !workload.OtherGateway(selector[key], w.Labels[key])
		})
		if idle || w.Resembles(selector) {
			proven := c.Mesh.IsWhole() || selector.SlipOf(w.Labels) != "" || idle && len(c.Mesh.Installs()) > 0 && !c.Mesh.IsPartial()
			c.reportUnresolved(proven, r, at, harm, selector, w.Title(), shown(w.Labels, selector))
			return
		}
	}
	if len(gateways) > 0 && c.Mesh.HasAllGateways() && !c.Mesh.RoutesAreGenerated() {
		c.reportUnresolved(c.Mesh.OwnsGateways(), r, at, harm, selector, gateways[0].Title(), shown(gateways[0].Labels, selector))
	} else if c.Mesh.OwnsGateways() && !c.Mesh.PodsAreGenerated(r.Namespace()) {
		c.reportUnresolved(true, r, at, "nothing listens for this Gateway: the selector %s matches no pods of the cluster", selector)
	}
}

// shown leaves out the labels that a selector has no key for, unless that leaves none.
func shown(labels, selector match.Labels) match.Labels {
	kept := maps.Clone(labels)
	maps.DeleteFunc(kept, func(key, _ string) bool { return selector[key] == "" })
	if len(kept) < len(selector) {
		return labels
	}
	return kept
}
