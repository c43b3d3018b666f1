package envoyfilter

import (
	"cmp"
	"math"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Phase is where istiod puts an extension among its own filters.
type Phase int

// The phases, in the order that a request passes them.
const (
	BeforeJWT Phase = iota
	BeforeRBAC
	AfterRBAC
	LastPhase
)

var phaseNames = []string{"AUTHN", "AUTHZ", "STATS", ""}

// String gives the value of spec.phase, which the last phase leaves out.
func (p Phase) String() string { return phaseNames[p] }

// Rank is the place of a WasmPlugin or a TrafficExtension.
type Rank struct {
	Phase    Phase
	Priority int
}

// RankOf follows sortByPriority in istiod, where an extension without a priority comes after all that have one.
func RankOf(extension *manifest.Resource) Rank {
	spec, r := node.Get(extension.Root(), "spec"), Rank{LastPhase, math.MinInt32}
	if i := slices.Index(phaseNames, node.Text(spec, "phase")); i >= 0 {
		r.Phase = Phase(i)
	}
	if priority, set := node.Number(spec, "priority"); set {
		r.Priority = priority
	}
	return r
}

// Compare puts the extension that runs first first. It gives 0 where creation time decides.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Phase, other.Phase), cmp.Compare(other.Priority, r.Priority))
}

// Rank reports false for a filter that is not an extension's.
func (f *HTTPFilter) Rank() (Rank, bool) {
	if f.Policy == nil || f.Policy.Identity().Group() != mesh.WasmPlugin.Group {
		return Rank{}, false
	}
	return RankOf(f.Policy), true
}
