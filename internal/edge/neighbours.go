package edge

import (
	"math"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var priorityRaised = fn.SharedRules.Add(fn.Rule{
	Code: "filter-priority-raised", Severity: fn.Info,
	Summary: "A generated EnvoyFilter got a `priority`, because another one decides where its filters land in the gateway's chain.",
	Advice:  "Istio 1.9 and 1.10 have no priority: there, set `gateway.priority: 0` and create the generated filter last.",
})

var orderUnsure = fn.SharedRules.Add(fn.Rule{
	Code: "filter-order-unsure", Severity: fn.Warning,
	Summary: "A generated EnvoyFilter has to be applied after another one, and its `priority` does not see to that.",
	Effect:  "Responses that the other filter makes, such as denials, may pass unchanged.",
	Advice: "Leave `gateway.priority` out. Istio 1.9 and 1.10 go by creation time alone: " +
		"there, create the generated filter last, and set `gateway.priority: 0` to say so.",
})

const firstPriority istio.Minor = 11

// priorityFor returns 0 unless the patches need more to be applied after a rival: of two filters inserted
// in one place the later gets that place, and without priority creation time decides.
func (s *Site) priorityFor(pass *fn.Pass, patches []*node.Node) int {
	rival, theirs := s.lastRival(patches)
	switch {
	case s.priority != nil:
		if rival != nil && theirs > *s.priority {
			pass.Report(orderUnsure, fn.At(rival, nil), "this has priority %d, so it is applied after the generated filter; "+
				"raise gateway.priority or leave it out", theirs)
		}
		return *s.priority
	case rival == nil || theirs < 0:
		return 0
	case s.minor != 0 && s.minor < firstPriority:
		pass.Report(orderUnsure, fn.At(rival, nil), "Istio %s has no priority, so the generated filter must be created after this one; "+
			"see to that, then set gateway.priority: 0", s.minor)
		return 0
	}
	priority := min(theirs, math.MaxInt32-1) + 1
	pass.Report(priorityRaised, fn.At(rival, nil),
		"the generated filter gets priority %d, to be applied after this one; that needs Istio %s or later", priority, firstPriority)
	return priority
}

func (s *Site) lastRival(patches []*node.Node) (rival *manifest.Resource, priority int) {
	for _, n := range s.Neighbours {
		theirs, _ := node.Number(n.Resource.Root(), "spec", "priority")
		if (rival == nil || theirs > priority) && slices.ContainsFunc(patches, n.mustPrecede) {
			rival, priority = n.Resource, theirs
		}
	}
	return rival, priority
}

// mustPrecede reports whether the neighbour inserts the anchor of own, or a filter in the same place.
// It leaves out Istio's telemetry filters, which never answer a request.
func (n Neighbour) mustPrecede(own *node.Node) bool {
	name := Inserts(n.Patch)
	if name == "" || Inserts(own) == "" || strings.HasPrefix(name, "istio.") {
		return false
	}
	return name == slotOf(own).anchor || slotOf(n.Patch) == slotOf(own)
}

// Inserts returns the name of the HTTP filter that a patch inserts, or "".
func Inserts(patch *node.Node) string {
	if node.Text(patch, "applyTo") != httpFilter || !strings.HasPrefix(node.Text(patch, "patch", "operation"), "INSERT_") {
		return ""
	}
	return node.Text(patch, "patch", "value", "name")
}

// slot is a place in the chain.
type slot struct{ operation, anchor string }

func slotOf(patch *node.Node) slot {
	s := slot{node.Text(patch, "patch", "operation"), node.Text(patch, "match", "listener", "filterChain", "filter", "subFilter", "name")}
	switch {
	case s.operation == "INSERT_FIRST":
		return slot{insertBefore, ""}
	case s.anchor == "envoy.router":
		s.anchor = router
	}
	return s
}
