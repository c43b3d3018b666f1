package envoyfilter

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// InRoot reports whether the filter is known to be in the root namespace.
func (f *Filter) InRoot() bool { return f.Attachment.InRoot == match.Yes }

// compareOn orders two filters of one proxy by what their manifests settle on a minor.
// It gives 0 where creation time decides, or a namespace that is unknown.
func (f *Filter) compareOn(other *Filter, minor istio.Minor) int {
	var byPriority int
	if istio.PriorityOrders.Has(minor) {
		byPriority = cmp.Compare(f.Priority, other.Priority)
	}
	if f.Attachment.Namespace == other.Attachment.Namespace {
		return byPriority
	}
	// The root namespace comes first, which is the higher answer.
	byRoot := cmp.Compare(other.Attachment.InRoot, f.Attachment.InRoot)
	sure := f.Attachment.InRoot != match.Unknown && other.Attachment.InRoot != match.Unknown
	switch {
	case istio.PrioritySpansRoot.Has(minor) && (byPriority != 0 || !sure):
		return byPriority
	case sure || byRoot == byPriority:
		return byRoot
	default:
		return 0
	}
}

// PrecedesOn reports whether istiod applies f before other on each of the minors, whichever was created first.
func (f *Filter) PrecedesOn(other *Filter, minors istio.Set) bool {
	parts := minors.Split(istio.PriorityOrders.Set, istio.PrioritySpansRoot.Set)
	return !slices.ContainsFunc(parts, func(part istio.Set) bool { return f.compareOn(other, part.First()) >= 0 })
}

// Before reports whether istiod applies p before other on every minor of the set, whichever was created first.
func (p *Patch) Before(other *Patch) bool {
	if p.Filter == other.Filter {
		return p.Index < other.Index
	}
	return p.PrecedesOn(other.Filter, p.Set.Minors)
}

// compareAsApplied puts the filters of one proxy in the order that istiod applies them on a minor. Where creation time decides,
// those that the cluster shows as older come first, and those that are applied together go by name, as istiod breaks a tie.
func (f *Filter) compareAsApplied(other *Filter, minor istio.Minor) int {
	created := func(f *Filter) string {
		const notYet = "9999"
		return cmp.Or(node.Text(f.Resource.Root(), "metadata", "creationTimestamp"), notYet)
	}
	return cmp.Or(f.compareOn(other, minor), cmp.Compare(created(f), created(other)), cmp.Compare(f.Resource.Name(), other.Resource.Name()))
}

// filtersFor returns the EnvoyFilters whose namespace and selector do not rule a proxy out, in the order that istiod applies them.
func (s *Set) filtersFor(proxy Proxy) []*Filter {
	var filters []*Filter
	for _, a := range policy.Candidates(s.Mesh, mesh.EnvoyFilter, proxy.Workload) {
		if f := s.byResource[a.Resource]; f != nil {
			filters = append(filters, f)
		}
	}
	slices.SortStableFunc(filters, func(a, b *Filter) int { return a.compareAsApplied(b, proxy.Minor) })
	return filters
}
