package envoyfilter

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// FilterIndex holds the HTTP filters that may be in the chains of a scope. Unlike a Chain it has no order,
// and so needs no workload in the input.
type FilterIndex struct {
	// ByName has every filter that a patch holds, and also what a MERGE holds.
	ByName Indexes[*HTTPFilter]
	// Merges holds, by family, the patches that merge into a filter's config.
	Merges Indexes[*Patch]

	set       *Set
	byFamily  Indexes[*HTTPFilter]
	withIstio map[string]bool
}

// FilterIndex reads the patches as they are now. OfFamily leaves out the filters of the patches that are forEveryRoute.
func (s *Set) FilterIndex(forEveryRoute func(*Patch) bool) *FilterIndex {
	x := &FilterIndex{ByName: Indexes[*HTTPFilter]{}, Merges: Indexes[*Patch]{}, set: s, byFamily: Indexes[*HTTPFilter]{}, withIstio: map[string]bool{}}
	for _, p := range s.Patches() {
		for _, f := range p.HTTPFilters() {
			x.ByName.Add(f.Name, p.Scope, f)
			switch {
			case f.Node == p.Value() && p.Merges():
				x.Merges.Add(f.Family, p.Scope, p)
			case !forEveryRoute(p):
				x.byFamily.Add(f.Family, p.Scope, f)
			}
		}
	}
	for _, p := range s.Patches() {
		x.addRenamed(p)
	}
	return x
}

// OfFamily lists the filters of one type that a per-route config in the scope can be meant for, Istio's own included.
func (x *FilterIndex) OfFamily(family string, s Scope) []*HTTPFilter {
	if !x.withIstio[family] {
		x.withIstio[family] = true
		x.addIstioFilters(family)
	}
	return x.byFamily[family].Meeting(s)
}

func (x *FilterIndex) addRenamed(p *Patch) {
	name := node.Text(p.Value(), "name")
	if p.ApplyTo() != "HTTP_FILTER" || !p.Merges() || name == "" || envoy.Canonical(envoy.HTTPFilter, name) == p.CanonicalAnchor() {
		return
	}
	for _, filters := range x.byFamily {
		for _, f := range filters.Meeting(p.Scope) {
			if f.Name != name && (p.Anchor() == nil || f.Name == p.Anchor().Value) {
				f.RenamedBy = p
				alias := *f
				alias.Name = name
				filters.Add(f.Patch.Scope, &alias)
			}
		}
	}
}

// addIstioFilters adds the filters of a family that istiod adds always, or for a policy of the mesh.
func (x *FilterIndex) addIstioFilters(family string) {
	for _, own := range istio.HTTPFilters {
		switch kind, byPolicy := policyKinds[own.Need]; {
		case own.Name != family:
		case own.Need == istio.NeedsNothing:
			x.byFamily.Add(family, Scope{Minors: own.Set}, &HTTPFilter{Name: family, Family: family})
		case byPolicy:
			for _, policy := range x.set.Mesh.Select(kind) {
				if CallsFor(policy, own.Need) {
					x.byFamily.Add(family, x.set.ScopeOf(x.set.Mesh.AttachmentOf(policy)), &HTTPFilter{Name: family, Family: family, Policy: policy})
				}
			}
		}
	}
}

// IstioMayAdd reports whether istiod itself adds an HTTP filter of this name to some chains.
func IstioMayAdd(name string) bool {
	return slices.ContainsFunc(istio.HTTPFilters, func(own istio.HTTPFilter) bool { return own.Name == name })
}

// KindCallingFor names the kind of resource that makes istiod add a filter, or gives "" if it adds it always or never.
func KindCallingFor(name string) string {
	for _, own := range istio.HTTPFilters {
		switch {
		case own.Name != name:
		case own.Need == istio.NeedsSetting:
			return "Service"
		default:
			return policyKinds[own.Need].Name
		}
	}
	return ""
}
