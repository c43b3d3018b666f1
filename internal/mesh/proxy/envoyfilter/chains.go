package envoyfilter

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Chains finds the patches that bear on a filter, by its name or its type. It needs no workload in the input.
// Whether a filter is there is not for it to say: it gives those patches to a Chain.
type Chains struct {
	// ByName has every HTTP filter that a patch holds, and also what a MERGE holds.
	ByName Indexes[*HTTPFilter]
	// Merges holds, by family, the patches that merge into an HTTP filter's config.
	Merges Indexes[*Patch]

	set       *Set
	byFamily  Indexes[*HTTPFilter]
	withIstio map[string]bool
	// inserting and displacing hold, by the filter's canonical name, the patches that put a filter of any kind in a chain or take it out.
	inserting, displacing Indexes[*Patch]
	// appending and displacingLast hold, by applyTo, the patches that may change the end of a chain.
	appending, displacingLast Indexes[*Patch]
	plugins
}

// Chains reads the patches as they are now.
func (s *Set) Chains() *Chains {
	type patches = Indexes[*Patch]
	c := &Chains{
		ByName: Indexes[*HTTPFilter]{}, Merges: patches{}, set: s, withIstio: map[string]bool{},
		inserting: patches{}, displacing: patches{}, appending: patches{}, displacingLast: patches{},
	}
	for _, p := range s.Patches() {
		c.add(p)
	}
	c.readPlugins()
	return c
}

func (c *Chains) add(p *Patch) {
	anchor, name := node.Text(p.Anchor()), node.Text(p.Value(), "name")
	removes, replaces := p.Operation() == "REMOVE", p.Operation() == "REPLACE"
	if p.displaces() {
		c.displacing.Add(p.CanonicalAnchor(), p.Scope, p)
	}
	if (removes || replaces) && envoy.IsTerminal(p.CanonicalAnchor()) {
		c.displacingLast.Add(p.ApplyTo(), p.Scope, p)
	}
	if p.Slot().After {
		c.appending.Add(p.ApplyTo(), p.Scope, p)
	}
	p.Walk(func(o *envoy.Object) {
		merged := o.Parent == nil && p.Merges()
		if slices.Contains(envoy.FilterTypes, o.Message) && (!merged || name != anchor) {
			c.inserting.Add(envoy.Canonical(o.Message, node.Text(o.Node, "name")), p.Scope, p)
		}
		if p.holdsHTTPFilter(o) {
			f := p.ReadHTTPFilter(o.Node)
			c.ByName.Add(f.Name, p.Scope, f)
			if merged {
				c.Merges.Add(f.Family, p.Scope, p)
			}
		}
	})
}

// displaces reports whether the patch leaves no filter of its anchor's name.
func (p *Patch) displaces() bool {
	return p.NeedsAnchor() && (p.Operation() == "REMOVE" || p.Operation() == "REPLACE" && node.Text(p.Value(), "name") != p.Anchor().Value)
}

func (c *Chains) inserts(p *Patch, name string) bool {
	return slices.Contains(c.inserting[name].Meeting(p.Scope), p)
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
	if c.byFamily == nil {
		c.readFamilies()
	}
	if !c.withIstio[family] {
		c.withIstio[family] = true
		c.addIstioFilters(family)
	}
	return c.byFamily[family].Meeting(s)
}

func (c *Chains) readFamilies() {
	c.byFamily = Indexes[*HTTPFilter]{}
	for _, p := range c.set.Patches() {
		for _, f := range p.HTTPFilters() {
			if f.Node != p.Value() || !p.Merges() && !c.isTakenOut(f) {
				c.byFamily.Add(f.Family, p.Scope, f)
			}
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
	for _, own := range istio.HTTPFilters {
		switch {
		case own.Name != name:
		case own.Need == istio.NeedsSetting:
			return mesh.ServiceKind.Name
		default:
			return policyKinds[own.Need].Name
		}
	}
	return ""
}

// KeepsLast reports whether the patch is for chains of HTTP or network filters that still end as Istio made them.
func (c *Chains) KeepsLast(p *Patch) bool {
	switch p.ApplyTo() {
	case "HTTP_FILTER":
		if !p.InConnectionManager() {
			return false
		}
	case "NETWORK_FILTER":
	default:
		return false
	}
	return len(c.displacingLast[p.ApplyTo()].Meeting(p.Scope)) == 0
}

// AfterLast reports whether the patch puts a filter after the one that has to end its chain: the router, the HTTP
// connection manager or the TCP proxy.
func (c *Chains) AfterLast(p *Patch) bool {
	slot := p.Slot()
	return slot.After && (slot.Anchor == "" || envoy.IsTerminal(slot.Anchor)) && c.KeepsLast(p)
}

// ReplacesLast reports whether the patch's filter takes the place of the one that ends its chain, and nothing is put after it.
func (c *Chains) ReplacesLast(p *Patch) bool {
	return p.Operation() == "REPLACE" && envoy.IsTerminal(p.CanonicalAnchor()) && len(c.appending[p.ApplyTo()].Meeting(p.Scope)) == 0
}
