package envoyfilter

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Chains finds the patches that bear on a filter, by its name or its type. It needs no workload in the input.
// Whether a filter is there is not for it to say: it gives those patches to a Chain.
type Chains struct {
	set              *Set
	byName, byFamily Indexes[*HTTPFilter]
	merges           Indexes[*Patch]
	withIstio        map[string]bool
	// inserting and displacing hold, by the filter's canonical name, the patches that put a filter of any kind in a chain or take it out.
	// ending holds, by applyTo, those that do so to a filter that may end a chain. Query them with Patch.seeing.
	inserting, displacing, ending Indexes[*Patch]
	// users counts the patches that name each anchor.
	users  map[string]int
	common map[string][]*Patch
	// wasmPlugins gives the namespaces of those of each name that the mesh has, or that a patch is anchored on.
	wasmPlugins map[string][]string
	// copies gives the minors on which one of the patches that differ only in the form of a plugin's name finds its anchor.
	// variants does so for patches whose settings may differ too.
	copies   map[alternative]istio.Set
	variants map[string]istio.Set
}

// Chains reads the patches as they are now.
func (s *Set) Chains() *Chains {
	type patches = Indexes[*Patch]
	c := &Chains{
		set: s, withIstio: map[string]bool{}, inserting: patches{}, displacing: patches{}, ending: patches{},
		users: map[string]int{}, common: map[string][]*Patch{},
	}
	all := s.Patches()
	for _, p := range all {
		c.users[p.CanonicalAnchor()]++
	}
	delete(c.users, "")
	crowded := readCrowds(all, c.users)
	for _, p := range all {
		scope := p.Scope
		if crowded[p] != nil {
			scope = p.With(crowded[p])
		}
		c.add(p, scope)
	}
	c.readPlugins()
	return c
}

func (c *Chains) add(p *Patch, s Scope) {
	if p.TakesOut() {
		c.displacing.Add(p.CanonicalAnchor(), s, p)
	}
	if p.changesEnd() {
		c.ending.Add(p.ApplyTo(), s, p)
	}
	keepsName := p.Merges() && node.Text(p.Value(), "name") == node.Text(p.Anchor())
	p.Walk(func(o *envoy.Object) {
		if slices.Contains(envoy.FilterTypes, o.Message) && (o.Parent != nil || !keepsName) {
			c.inserting.Add(envoy.Canonical(o.Message, node.Text(o.Node, "name")), s, p)
		}
	})
}

// TakeOut reports whether a patch removes or replaces the filter of a canonical name somewhere in a scope.
func (c *Chains) TakeOut(name string, s Scope) bool { return c.displacing[name].Any(s) }

// displaces reports whether the patch leaves no filter of its anchor's name.
func (p *Patch) displaces() bool {
	return p.NeedsAnchor() && (p.Operation() == "REMOVE" || p.Operation() == "REPLACE" && node.Text(p.Value(), "name") != p.Anchor().Value)
}

// PolicyForAnchor names the kind of policy without which istiod does not add the patch's anchor, or gives "".
func (p *Patch) PolicyForAnchor() string {
	if kind := KindCallingFor(p.CanonicalAnchor()); p.ApplyTo() == "HTTP_FILTER" && kind != mesh.ServiceKind.Name {
		return kind
	}
	return ""
}

// OfFamily lists the HTTP filters of one type that may be in the chains of a scope, Istio's own included.
func (c *Chains) OfFamily(family string, s Scope) []*HTTPFilter {
	c.readFilters()
	if !c.withIstio[family] {
		c.withIstio[family] = true
		c.addIstioFilters(family)
	}
	return c.byFamily[family].Meeting(s)
}

// Named lists the HTTP filters of one name that patches may leave in the chains of a scope, and also what a MERGE holds.
func (c *Chains) Named(name string, s Scope) []*HTTPFilter {
	c.readFilters()
	return c.byName[name].Meeting(s)
}

// MergesInto lists the patches that merge into the config of an HTTP filter of one type.
func (c *Chains) MergesInto(family string, s Scope) []*Patch {
	c.readFilters()
	return c.merges[family].Meeting(s)
}

func (c *Chains) readFilters() {
	if c.byFamily != nil {
		return
	}
	c.byName, c.byFamily, c.merges = Indexes[*HTTPFilter]{}, Indexes[*HTTPFilter]{}, Indexes[*Patch]{}
	for _, p := range c.set.Patches() {
		for _, f := range p.HTTPFilters() {
			switch {
			case f.Node == p.Value() && p.Merges():
				c.merges.Add(f.Family, p.Scope, p)
			case f.Node == p.Value() && c.isTakenOut(f):
				continue
			default:
				c.byFamily.Add(f.Family, p.Scope, f)
			}
			c.byName.Add(f.Name, p.Scope, f)
		}
	}
	for _, p := range c.set.Patches() {
		c.addRenamed(p)
	}
}

func (c *Chains) addRenamed(p *Patch) {
	name := node.Text(p.Value(), "name")
	if p.ApplyTo() != "HTTP_FILTER" || !p.Merges() || name == "" || envoy.Canonical(envoy.HTTPFilter, name) == p.CanonicalAnchor() {
		return
	}
	for _, filters := range c.byFamily {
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
func (c *Chains) addIstioFilters(family string) {
	for _, own := range istio.HTTPFilters {
		switch kind, byPolicy := policyKinds[own.Need]; {
		case own.Name != family:
		case own.Need == istio.NeedsNothing:
			c.byFamily.Add(family, Scope{Minors: own.Set}, &HTTPFilter{Name: family, Family: family})
		case byPolicy:
			for _, r := range c.set.Mesh.Select(kind) {
				if CallsFor(r, own.Need) {
					c.byFamily.Add(family, c.set.ScopeOf(policy.AttachmentOf(c.set.Mesh, r)), &HTTPFilter{Name: family, Family: family, Policy: r})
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
	need := lists.First(istio.HTTPFilters, func(own istio.HTTPFilter) bool { return own.Name == name }).Need
	if need == istio.NeedsSetting {
		return mesh.ServiceKind.Name
	}
	return policyKinds[need].Name
}
