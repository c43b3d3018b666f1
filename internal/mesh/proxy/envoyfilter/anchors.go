package envoyfilter

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// FromIstio gives the minors on which Istio may put the patch's anchor in a chain. For a plugin's filter it adds those
// on which a copy of the patch, for the same workloads, has the name that the filter has there.
func (c *Chains) FromIstio(p *Patch) istio.Set {
	if plugin, ok := c.PluginAnchor(p); ok {
		return plugin.Form.Set | c.copies[p.asAlternative(plugin)]
	}
	return istio.AddsFilter(p.ApplyTo(), p.CanonicalAnchor())
}

// InsertedBy lists the other patches that may give p's workloads a filter of its anchor's name.
// They are tooLate if istiod applies them all after p, which it never does for a MERGE.
func (c *Chains) InsertedBy(p *Patch) (inserts []*Patch, tooLate bool) {
	inserts = slices.Concat(c.inserting[node.Text(p.Anchor())].Meeting(p.Scope), c.inserting[p.CanonicalAnchor()].Meeting(p.Scope))
	inserts = slices.DeleteFunc(inserts, func(other *Patch) bool { return other == p })
	return inserts, len(inserts) > 0 && !slices.ContainsFunc(inserts, p.sees)
}

// sees reports whether istiod may have applied the other patch when it comes to p, in the order that a Chain follows.
func (p *Patch) sees(other *Patch) bool {
	return p.Merges() || other.ApplyTo() != p.ApplyTo() || p.Minors == 0 ||
		slices.ContainsFunc(p.Minors.List(), func(minor istio.Minor) bool { return !p.appliedBefore(other, minor) })
}

// Loss is why a patch does not find an anchor that Istio or another patch provides.
type Loss struct {
	// Minors is where the anchor is gone when istiod gets to the patch.
	Minors istio.Set
	// To removes or replaces the anchor, or the filter that the anchor was to be inserted beside.
	To *Patch
	// Unsettled is true if that is so only where istiod applies To first, which their creation times decide.
	Unsettled bool
	// Partly is true if it is so only on those of the patch's proxies that To reaches.
	Partly bool
}

// LossOf judges a patch's anchor on the chains of the proxies that it reaches.
func (c *Chains) LossOf(p *Patch) Loss {
	if len(c.threatsTo(p)) == 0 {
		return Loss{}
	}
	var settled, unsettled Loss
	for _, minor := range p.Minors.List() {
		loss := &settled
		to, partly := c.lostOn(p, minor, func(other *Patch) bool { return other.appliedBefore(p, minor) })
		if to == nil {
			loss = &unsettled
			to, partly = c.lostOn(p, minor, func(other *Patch) bool { return other != p && !p.appliedBefore(other, minor) })
		}
		if to != nil {
			*loss = Loss{loss.Minors | istio.Only(minor).Set(), to, loss == &unsettled, partly}
		}
	}
	return cmp.Or(settled, unsettled)
}

// threatsTo lists the patches that may take out p's anchor, or the anchor of a patch that inserts it.
func (c *Chains) threatsTo(p *Patch) []*Patch {
	threats, known := c.threats[p]
	if !known && len(c.displacing) > 0 && p.NeedsAnchor() {
		c.threats[p] = nil
		all := slices.Clone(c.displacing[p.CanonicalAnchor()].Meeting(p.Scope))
		inserts, _ := c.InsertedBy(p)
		for _, other := range inserts {
			all = append(all, c.threatsTo(other)...)
		}
		seen := map[*Patch]bool{p: true}
		for _, other := range all {
			if !seen[other] {
				seen[other], threats = true, append(threats, other)
			}
		}
		c.threats[p] = threats
	}
	return threats
}

// NeedsAnchor reports whether istiod skips the patch where its anchor is missing.
func (p *Patch) NeedsAnchor() bool {
	return node.Text(p.Anchor()) != "" && p.Operation() != "ADD" && p.Operation() != "INSERT_FIRST"
}

// lostOn returns the patch to which p loses its anchor on all its chains or on some, if only the patches that are first can take a filter out.
func (c *Chains) lostOn(p *Patch, minor istio.Minor, first func(*Patch) bool) (to *Patch, partly bool) {
	for proxy := range c.proxiesOf(p, minor) {
		if to = c.lostAt(p, proxy, first); to == nil {
			break
		}
	}
	// To remove a filter from some proxies is also to spare them the patches that only change that filter.
	if to != nil || !strings.HasPrefix(p.Operation(), "INSERT_") {
		return to, false
	}
	for _, threat := range c.threatsTo(p) {
		for proxy := range c.proxiesOf(threat, minor) {
			if p.Reaches(proxy) != match.Yes {
				continue
			}
			if to = c.lostAt(p, proxy, first); to != nil {
				return to, true
			}
		}
	}
	return nil, false
}

func (c *Chains) lostAt(p *Patch, proxy Proxy, first func(*Patch) bool) *Patch {
	minor := proxy.Minor
	chain := c.chainAround(p, proxy, func(other *Patch) match.Answer {
		if other == p || p.appliedBefore(other, minor) {
			return match.No
		}
		return max(match.Is(first(other)), match.Unknown)
	})
	to := chain.lostTo[p.CanonicalAnchor()]
	if to == nil || chain.Has(node.Text(p.Anchor())) {
		return nil
	}
	// The chain has one of the orders that istiod may choose. In another, the anchor may come back.
	inserts, _ := c.InsertedBy(p)
	if slices.ContainsFunc(inserts, func(other *Patch) bool {
		return !p.appliedBefore(other, minor) && other.Filter != to.Filter &&
			!other.appliedBefore(to, minor) && !to.appliedBefore(other, minor)
	}) {
		return nil
	}
	return to
}

// isTakenOut reports whether a later patch removes or replaces a patch's filter, on every chain that it is inserted in.
func (c *Chains) isTakenOut(f *HTTPFilter) bool {
	p, name := f.Patch, envoy.Canonical(envoy.HTTPFilter, f.Name)
	if p.ApplyTo() != "HTTP_FILTER" || !c.displacing[name].Any(p.Scope) {
		return false
	}
	taken := false
	for _, minor := range p.Minors.List() {
		for proxy := range c.proxiesOf(p, minor) {
			chain := c.chainAround(p, proxy, func(*Patch) match.Answer { return match.Yes })
			to := chain.lostTo[name]
			taken = to != nil && p.appliedBefore(to, minor) &&
				!slices.ContainsFunc(chain.Filters, func(other *HTTPFilter) bool { return other.Patch == p })
			if !taken {
				return false
			}
		}
	}
	return taken
}

// proxiesOf yields the proxies that a patch may reach. A stand-in takes the place of pods that the input lacks or need not show.
func (c *Chains) proxiesOf(p *Patch, minor istio.Minor) iter.Seq[Proxy] {
	return func(yield func(Proxy) bool) {
		var workloads []*mesh.Workload
		if a := p.Attachment; len(a.Selector)+len(a.Targets) > 0 {
			workloads = slices.DeleteFunc(a.Picked(), func(w *mesh.Workload) bool { return !a.ReachesOn(w, minor).Possible() })
		}
		if len(workloads) == 0 {
			workloads = []*mesh.Workload{p.Attachment.StandIn(workload.Gateway), p.Attachment.StandIn(workload.Sidecar)}
		}
		for _, w := range workloads {
			if w.Proxy == workload.UnknownProxy {
				w = mesh.WithSidecar(w)
			}
			for _, proxy := range ProxiesOf(w, istio.Only(minor).Set()) {
				if p.HasContext(proxy.Context) && !yield(proxy) {
					return
				}
			}
		}
	}
}

// chainAround gives the chain of p's kind of filter, on those of a proxy's listeners that p matches. counts tells whether to apply a patch.
// It starts with each anchor that Istio may add, whether or not the input shows the cause.
func (c *Chains) chainAround(p *Patch, proxy Proxy, counts func(*Patch) match.Answer) Chain {
	chain := Chain{minor: proxy.Minor, kind: envoy.ValueTypes[p.ApplyTo()]}
	if p.ApplyTo() == "HTTP_FILTER" {
		chain.Filters = c.set.IstioFilters(proxy)
	}
	var patches []Applied
	for _, f := range c.set.filtersFor(proxy) {
		for _, other := range f.Patches {
			if other.ApplyTo() != p.ApplyTo() || !other.Minors.Has(proxy.Minor) || !other.HasContext(proxy.Context) {
				continue
			}
			reaches := max(other.Reaches(proxy), match.Is(other.Covers(p.Scope)))
			if proxy.Workload.Resource == nil && other.Meets(p.Scope) {
				reaches = max(reaches, match.Unknown)
			}
			if reaches = min(reaches, counts(other), other.onListenersOf(p)); reaches.Possible() {
				patches = append(patches, Applied{other, reaches})
			}
			if name := node.Text(other.Anchor()); c.FromIstio(other).Has(proxy.Minor) && !chain.Has(name) {
				chain.Filters = append(chain.Filters, &HTTPFilter{Name: other.CanonicalAnchor(), Present: match.Unknown})
			}
		}
	}
	chain.patch(patches)
	return chain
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
