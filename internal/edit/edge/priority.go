package edge

import (
	"math"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var priorityRaised = fn.SharedRules.Add(fn.Rule{
	Code: "filter-priority-raised", Severity: fn.Info,
	Summary: "The generated EnvoyFilter got a `priority`, to keep its place in the chain.",
	Advice:  "Istio 1.9 and 1.10 have no priority: there, set `gateway.priority: 0` and create the generated filter last.",
	Source:  istio.PriorityOrders.Source,
})

var orderUnsure = fn.SharedRules.Add(fn.Rule{
	Code: "filter-order-unsure", Severity: fn.Warning,
	Summary: "Denials may bypass the generated filter, as another EnvoyFilter can take its place.",
	Effect:  "Responses that the other filter makes, such as denials, may pass unchanged.",
	Advice: "Leave `gateway.priority` out. Istio 1.9 and 1.10 go by creation time alone: " +
		"there, create the generated filter last, and set `gateway.priority: 0` to say so.",
	Source: istio.PriorityOrders.Source,
})

// priorityFor returns 0 unless the patches need more to be applied after another EnvoyFilter: of two filters inserted
// in one place the later gets that place, and without priority creation time decides.
func (p *Pods) priorityFor(pass *fn.Pass, patches []*node.Node) int {
	other, theirs := p.lastPredecessor(patches)
	switch {
	case p.priority != nil:
		if other != nil && theirs > *p.priority {
			pass.Report(orderUnsure, fn.At(other, nil), "this has priority %d, so it is applied after the generated filter; "+
				"raise gateway.priority or leave it out", theirs)
		}
		return *p.priority
	case other == nil || theirs < 0:
		return 0
	case p.VersionKnown && !p.filters.Minors.Within(istio.PriorityOrders.Set):
		pass.Report(orderUnsure, fn.At(other, nil), "Istio %s has no priority, so the generated filter must be created after this one; "+
			"see to that, then set gateway.priority: 0", p.filters.Minors.First())
		return 0
	}
	priority := min(theirs, math.MaxInt32-1) + 1
	pass.Report(priorityRaised, fn.At(other, nil),
		"the generated filter gets priority %d, to be applied after this one; that needs Istio %s or later", priority, istio.PriorityOrders.First())
	return priority
}

// lastPredecessor returns, of the EnvoyFilters that must be applied before the patches, the one with the highest priority.
func (p *Pods) lastPredecessor(patches []*node.Node) (other *manifest.Resource, priority int) {
	for _, theirs := range p.Patches {
		precedes := slices.ContainsFunc(patches, func(own *node.Node) bool { return mustPrecede(theirs, &envoyfilter.Patch{Node: own}) })
		if precedes && (other == nil || theirs.Priority > priority) {
			other, priority = theirs.Resource, theirs.Priority
		}
	}
	return other, priority
}

// mustPrecede reports whether their patch inserts the anchor of ours, or a filter in the same place.
// It leaves out Istio's telemetry filters, which never answer a request.
func mustPrecede(theirs, ours *envoyfilter.Patch) bool {
	name := theirs.Inserts()
	if name == "" || ours.Inserts() == "" || strings.HasPrefix(name, "istio.") {
		return false
	}
	return name == node.Text(ours.Anchor()) || theirs.Slot() == ours.Slot()
}
