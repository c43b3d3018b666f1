package envoyfilter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// AnchorState is what a patch finds of its anchor when istiod gets to it. A later state is a worse one.
type AnchorState int

// In the first three the anchor is there, or may be. In MayBeLate and MayBeTakenOut the creation times of EnvoyFilters decide.
const (
	Found AnchorState = iota
	MayBeLate
	MayBeTakenOut
	TakenOut
	TooLate
	// InsertSkipped is for an anchor whose own patch finds no anchor.
	InsertSkipped
	// Elsewhere is for an anchor that patches insert only on other proxies.
	Elsewhere
	Absent
)

// Anchoring is how a patch's anchor fares on some minors.
type Anchoring struct {
	State AnchorState
	// Minors is empty for one proxy.
	Minors istio.Set
	// By holds the patches that insert the anchor, or the one that takes out either it or the filter that it was to be inserted beside.
	By []*Patch
	// UnlessPolicy is true if a policy outside the input would make istiod add what is missing.
	UnlessPolicy bool
	// Partly is true if the anchor is taken out only on those of the patch's proxies or listeners that By reaches.
	Partly bool
}

// IsMissing reports whether istiod skips the patch, in any order and with any policies.
func (a Anchoring) IsMissing() bool { return a.State >= TakenOut && !a.UnlessPolicy }

// Suppliers lists the patches whose filter may be the anchor.
func (a Anchoring) Suppliers() []*Patch {
	if a.State > MayBeLate {
		return nil
	}
	return a.By
}

func (a Anchoring) isTakenOut() bool { return a.State == TakenOut || a.State == MayBeTakenOut }

// FromIstio gives the minors on which Istio may put the patch's anchor in a chain. For a plugin's filter it adds those
// on which a copy of the patch, for the same workloads, has the name that the filter has there.
func (c *Chains) FromIstio(p *Patch) istio.Set {
	if plugin, ok := c.PluginAnchor(p); ok {
		return plugin.Form.Set | c.copies[p.asAlternative(plugin)]
	}
	return istio.AddsFilter(p.ApplyTo(), p.CanonicalAnchor())
}

// NeedsAnchor reports whether istiod skips the patch where its anchor is missing.
func (p *Patch) NeedsAnchor() bool {
	return node.Text(p.Anchor()) != "" && p.Operation() != "ADD" && p.Operation() != "INSERT_FIRST"
}

// chainChanges holds the facts by which the same patches give another chain on another minor.
var chainChanges = []istio.Set{
	istio.PriorityOrders.Set, istio.PrioritySpansRoot.Set, istio.RemovesFirst.Set, istio.RemovesInOrder.Set, istio.InsertFirstOfHTTPFilter.Set,
	istio.OldNamesMatch.Set, istio.EnvoyFilterAttachesAsPolicy.Set, istio.StandardGatewayNameLabel.Set, istio.PolicyTargetRef.Set,
}

// partsOf divides a patch's minors into those on which it and the others give one chain.
func (c *Chains) partsOf(p *Patch, bearing []*Patch) []istio.Set {
	sets := lists.FlatMap(append(slices.Clip(bearing), p), func(each *Patch) []istio.Set { return []istio.Set{each.Minors, c.FromIstio(each)} })
	return p.Minors.Split(append(sets, chainChanges...)...)
}

// Anchorings judges a patch's anchor on the chains of the proxies that it reaches. Minors that fare alike share an item.
// An anchor that it cannot judge is taken to be there.
func (c *Chains) Anchorings(p *Patch) []Anchoring {
	bearing, ok := c.bearingOnAnchor(p)
	if !ok || len(bearing) == 0 && p.Minors.Within(c.FromIstio(p)) {
		return []Anchoring{{Minors: p.Minors}}
	}
	var all []Anchoring
	for _, minors := range c.partsOf(p, bearing) {
		a := c.anchoringOn(p, minors.First(), bearing)
		a.Minors = minors
		alike := func(other Anchoring) bool {
			return other.State == a.State && other.UnlessPolicy == a.UnlessPolicy && slices.Equal(other.By, a.By)
		}
		if i := slices.IndexFunc(all, alike); i >= 0 {
			all[i].Minors |= a.Minors
		} else {
			all = append(all, a)
		}
	}
	return all
}

// AnchoringAt judges a patch's anchor on the chain of one proxy.
func (c *Chains) AnchoringAt(p *Patch, proxy Proxy) Anchoring {
	bearing, ok := c.bearingOnAnchor(p)
	if !ok {
		return Anchoring{}
	}
	return c.anchoringAt(p, proxy, bearing)
}

// mostLinks bounds how many anchors of anchors are followed. One further away is taken to be there.
const mostLinks = 8

// bearingOn lists the other patches that may put a filter of a name in p's chains or take it out, and those that they need in turn.
// No other patch changes whether the chain has that filter.
func (c *Chains) bearingOn(p *Patch, name string) []*Patch {
	var bearing []*Patch
	names, seen, scope := []string{name}, map[*Patch]bool{p: true}, p.seeing()
	for i := 0; i < len(names); i++ {
		for _, other := range slices.Concat(c.inserting[names[i]].Meeting(scope), c.displacing[names[i]].Meeting(scope)) {
			if !seen[other] {
				seen[other], bearing = true, append(bearing, other)
			}
			if anchor := other.CanonicalAnchor(); len(names) < mostLinks && !slices.Contains(names, anchor) && other.NeedsAnchor() {
				names = append(names, anchor)
			}
		}
	}
	return bearing
}

// anchoringOn gives the best that any of p's proxies offers, unless a patch takes the anchor of an insert from some of them, or of their listeners.
func (c *Chains) anchoringOn(p *Patch, minor istio.Minor, bearing []*Patch) Anchoring {
	all := lists.Map(p.proxiesOn(minor), func(proxy Proxy) Anchoring { return c.anchoringAt(p, proxy, bearing) })
	best := slices.MinFunc(all, func(a, b Anchoring) int {
		return cmp.Or(cmp.Compare(match.Is(a.IsMissing()), match.Is(b.IsMissing())), cmp.Compare(a.State, b.State))
	})
	for _, a := range all {
		if a.State == Found && slices.ContainsFunc(a.By, func(by *Patch) bool { return !slices.Contains(best.By, by) }) {
			best.By = slices.Concat(best.By, a.By)
		}
	}
	// To remove a filter from some proxies is also to spare them the patches that only change that filter.
	if best.IsMissing() || best.isTakenOut() || !strings.HasPrefix(p.Operation(), "INSERT_") {
		return best
	}
	tried := map[string]bool{}
	for _, other := range lists.Filter(bearing, (*Patch).displaces) {
		narrowed := *p
		if p.onListenersOf(other) == match.Yes {
			narrowed.onlyOn = other
		}
		place := fmt.Sprint(other.Conditions, other.Attachment.Namespace, node.JSON(cmp.Or(narrowed.onlyOn, p).Match("listener")))
		if tried[place] {
			continue
		}
		tried[place] = true
		there := bearing
		if p.listenerPort() == "" && narrowed.onlyOn != nil {
			there = slices.DeleteFunc(c.bearingOn(&narrowed, p.CanonicalAnchor()), func(each *Patch) bool { return each == p })
		}
		for _, proxy := range other.proxiesOn(minor) {
			if p.Reaches(proxy) != match.Yes {
				continue
			}
			if a := c.anchoringAt(&narrowed, proxy, there); a.isTakenOut() && best.State != TakenOut {
				best, best.Partly = a, true
			}
		}
	}
	return best
}

func (c *Chains) anchoringAt(p *Patch, proxy Proxy, bearing []*Patch) Anchoring {
	minor, anchor := proxy.Minor, node.Text(p.Anchor())
	isFirst := func(other *Patch) bool {
		return other.ApplyTo() != p.ApplyTo() || p.Merges() || other.appliedBefore(p, minor)
	}
	isLate := func(other *Patch) bool { return !isFirst(other) && p.appliedBefore(other, minor) }
	// ifUnsettled tells whether to apply a patch that istiod may get to before p or after it.
	chainWith := func(ifUnsettled match.Answer) Chain {
		return c.chainAround(p, proxy, bearing, func(other *Patch) match.Answer {
			return min(match.Is(!isLate(other)), max(match.Is(isFirst(other)), ifUnsettled))
		})
	}
	chain := chainWith(match.Unknown)
	a := Anchoring{State: Absent}
	for _, f := range lists.Filter(chain.Filters, chain.finds(anchor)) {
		switch {
		case f.needsPolicy:
			a.UnlessPolicy = true
			continue
		case f.Patch == nil || isFirst(f.Patch):
			a.State = Found
		default:
			a.State = min(a.State, MayBeLate)
		}
		if f.Patch != nil {
			a.By = append(a.By, f.Patch)
		}
	}
	a.UnlessPolicy = a.UnlessPolicy && a.State == Absent
	if to := chain.lossOf(p, bearing); to != nil {
		return Anchoring{State: TakenOut, By: []*Patch{to}}
	}
	if slices.ContainsFunc(bearing, func(other *Patch) bool { return other.displaces() && !isFirst(other) && !isLate(other) }) {
		worst := chainWith(match.Yes)
		if to := worst.lossOf(p, bearing); to != nil {
			return Anchoring{State: MayBeTakenOut, By: []*Patch{to}}
		}
	}
	if a.State <= MayBeLate {
		return a
	}
	for _, other := range c.inserting[p.CanonicalAnchor()].Meeting(p.seeing()) {
		if a.State <= MayBeLate || !other.Minors.Has(minor) || other == p {
			continue
		}
		state := InsertSkipped
		switch {
		case !other.reachesBeside(p, proxy).Possible():
			state = Elsewhere
		case isLate(other):
			state = TooLate
		case chain.lostTo[p.CanonicalAnchor()] != nil:
			state = MayBeLate
		}
		if state < a.State {
			a.State, a.By = state, []*Patch{other}
		}
	}
	return a
}

// lossOf returns the patch to which p has lost its anchor, or nil.
func (c *Chain) lossOf(p *Patch, bearing []*Patch) *Patch {
	to := c.lostTo[p.CanonicalAnchor()]
	if to == nil || c.Has(node.Text(p.Anchor())) {
		return nil
	}
	// The chain has one of the orders that istiod may choose. In another, the anchor may come back.
	comesBack := func(other *Patch) bool {
		return other.isUnorderedWith(to, c.minor) && !p.appliedBefore(other, c.minor) && node.Text(other.Value(), "name") == p.Anchor().Value
	}
	if slices.ContainsFunc(bearing, comesBack) {
		return nil
	}
	return to
}

// isTakenOut reports whether a later patch removes or replaces a patch's filter, on every chain that it is inserted in.
func (c *Chains) isTakenOut(f *HTTPFilter) bool {
	p, name := f.Patch, envoy.Canonical(envoy.HTTPFilter, f.Name)
	if p.ApplyTo() != "HTTP_FILTER" || !c.TakeOut(name, p.Scope) {
		return false
	}
	if common := c.commonTo(p, name); isTooCrowded(common, len(common)) {
		return false
	}
	bearing := append(c.bearingOn(p, name), p)
	if isTooCrowded(bearing, len(bearing)) {
		return false
	}
	for _, part := range c.partsOf(p, bearing) {
		for _, proxy := range p.proxiesOn(part.First()) {
			chain := c.chainAround(p, proxy, bearing, func(*Patch) match.Answer { return match.Yes })
			to, stays := chain.lostTo[name], slices.ContainsFunc(chain.Filters, func(other *HTTPFilter) bool { return other.Patch == p })
			if stays || to == nil || !p.appliedBefore(to, proxy.Minor) {
				return false
			}
		}
	}
	return true
}

// proxiesOn lists the proxies that a patch may reach, at least one. Stand-ins take the place of pods that the input lacks or need not show.
func (p *Patch) proxiesOn(minor istio.Minor) []Proxy {
	var proxies []Proxy
	add := func(w *mesh.Workload) {
		if w.Proxy == workload.UnknownProxy {
			w = mesh.WithSidecar(w)
		}
		proxies = append(proxies, slices.DeleteFunc(ProxiesOf(w, istio.Only(minor).Set()), func(each Proxy) bool { return !p.HasContext(each.Context) })...)
	}
	a := p.Attachment
	if a.Selects() {
		for _, w := range a.Picked() {
			if a.ReachesOn(w, minor).Possible() {
				add(w)
			}
		}
	}
	if len(proxies) == 0 {
		add(a.StandIn(workload.Gateway))
		add(a.StandIn(workload.Sidecar))
	}
	if len(proxies) == 0 {
		return []Proxy{{a.StandIn(workload.Waypoint), p.Context(), minor}}
	}
	return proxies
}

// reachesBeside tells whether p gets to a proxy of the other patch, on all the listeners that the other matches.
func (p *Patch) reachesBeside(other *Patch, proxy Proxy) match.Answer {
	if !p.Minors.Has(proxy.Minor) || !p.HasContext(proxy.Context) {
		return match.No
	}
	reaches := max(p.Reaches(proxy), match.Is(p.Covers(other.Scope)))
	if proxy.Workload.Resource == nil {
		reaches = max(reaches, match.Unknown)
	}
	return min(reaches, p.onListenersOf(other))
}

// chainAround gives the chain of p's kind of filter, on those of a proxy's listeners that p matches. counts tells whether to apply a patch.
// It starts with each anchor that Istio may add, whether or not the input shows the cause, and each that a patch of a whole listener holds.
// A chain of another kind than HTTP filters also has those of start.
func (c *Chains) chainAround(p *Patch, proxy Proxy, bearing []*Patch, counts func(*Patch) match.Answer, start ...string) Chain {
	chain := Chain{minor: proxy.Minor, kind: p.Message()}
	chain.Filters = lists.Map(start, func(name string) *HTTPFilter { return &HTTPFilter{Name: name, Present: match.Yes} })
	if p.ApplyTo() == "HTTP_FILTER" {
		chain.Filters = c.set.IstioFilters(proxy)
	}
	scope, given := p.seeing(), map[string]bool{}
	for _, user := range append(slices.Clip(bearing), p) {
		name := user.CanonicalAnchor()
		if user.ApplyTo() != p.ApplyTo() || !user.NeedsAnchor() {
			continue
		}
		if c.FromIstio(user).Has(proxy.Minor) && !chain.Has(name) {
			chain.Filters = append(chain.Filters, &HTTPFilter{Name: name, Present: match.Unknown, needsPolicy: user.PolicyForAnchor() != ""})
		}
		if given[user.Anchor().Value] {
			continue
		}
		for _, other := range c.inserting[name].Meeting(scope) {
			// Where the order is open, the chain is that of the order in which the insert finds its anchor.
			mayPrecede := name != p.CanonicalAnchor() && (other.isUnorderedWith(user, proxy.Minor) || other != p && !slices.Contains(bearing, other))
			if (other.ApplyTo() != p.ApplyTo() || mayPrecede) && other.reachesBeside(p, proxy).Possible() {
				chain.Filters = append(chain.Filters, &HTTPFilter{Name: user.Anchor().Value, Present: match.Unknown, Patch: other})
				given[user.Anchor().Value] = true
				break
			}
		}
		// For p's own anchor, every user would find the same.
		if name == p.CanonicalAnchor() {
			given[user.Anchor().Value] = true
		}
	}
	patches := lists.Map(bearing, func(other *Patch) Applied { return Applied{other, min(other.reachesBeside(p, proxy), counts(other))} })
	patches = lists.Filter(patches, func(a Applied) bool { return a.Reaches.Possible() && a.ApplyTo() == p.ApplyTo() })
	slices.SortFunc(patches, func(a, b Applied) int { return cmp.Or(a.compareAsApplied(b.Filter, proxy.Minor), a.Index-b.Index) })
	chain.patch(patches)
	return chain
}
