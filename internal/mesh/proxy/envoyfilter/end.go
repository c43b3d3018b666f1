package envoyfilter

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// isTerminal tells by its type whether a filter has to be last, as the router, the HTTP connection manager and the TCP proxy do.
func isTerminal(filter *node.Node) match.Answer {
	message := envoy.ConfigIn(filter).Name
	if envoy.FilterOf(message) == "" && envoy.Family(message) == "" {
		return match.Unknown
	}
	return match.Is(envoy.IsTerminal(envoy.FilterOf(message)))
}

// changesEnd reports whether the patch takes out the filter that ends a chain, or adds one that may.
func (p *Patch) changesEnd() bool {
	if p.TakesOut() && envoy.IsTerminal(p.CanonicalAnchor()) {
		return p.displaces() || isTerminal(p.Value()) != match.Yes
	}
	return p.Adds() && isTerminal(p.Value()).Possible()
}

// BreaksEnd gives the minors on which the patch keeps a chain of HTTP or network filters from ending with its one terminal filter.
func (c *Chains) BreaksEnd(p *Patch) (minors istio.Set) {
	hasChain := p.ApplyTo() == "NETWORK_FILTER" || p.ApplyTo() == "HTTP_FILTER" && p.InConnectionManager()
	atEnd := envoy.IsTerminal(p.CanonicalAnchor()) && p.Operation() != "INSERT_BEFORE" || p.Slot() == Slot{After: true}
	if !hasChain || p.Merges() || !atEnd && isTerminal(p.Value()) != match.Yes {
		return 0
	}
	ending := append([]*Patch{p}, c.ending[p.ApplyTo()].Meeting(p.seeing())...)
	bearing := lists.Unique(lists.FlatMap(ending, func(each *Patch) []*Patch {
		return slices.Concat([]*Patch{each}, c.bearingOn(p, each.CanonicalAnchor()), c.displacing[node.Text(each.Value(), "name")].Meeting(p.seeing()))
	}))
	// A listener is taken to end with the terminal filter that the patches name.
	last := cmp.Or(lists.First(lists.Map(ending, (*Patch).CanonicalAnchor), envoy.IsTerminal), envoy.ConnectionManager)
	for _, part := range c.partsOf(p, bearing) {
		for _, proxy := range p.proxiesOn(part.First()) {
			chain := c.chainAround(p, proxy, bearing, func(other *Patch) match.Answer {
				return max(match.Unknown, match.Is(!other.isUnorderedWith(p, proxy.Minor) || !slices.Contains(ending, other)))
			}, last)
			if chain.isBrokenBy(p) {
				minors |= part
			}
		}
	}
	return minors
}

func (c *Chain) isBrokenBy(p *Patch) bool {
	ends := func(f *HTTPFilter) match.Answer {
		if f.Patch == nil {
			return min(f.Present, match.Is(envoy.IsTerminal(f.Name)))
		}
		return min(f.Present, isTerminal(f.Node))
	}
	at := slices.IndexFunc(c.Filters, func(f *HTTPFilter) bool { return f.Patch == p })
	for i, f := range c.Filters {
		if at >= 0 && ends(f) == match.Yes && (i < at || i > at && isTerminal(p.Value()) == match.Yes) {
			return true
		}
	}
	// The anchor of a skipped terminal filter may come from outside the input, and a chain of network filters may be empty.
	mayEnd := slices.ContainsFunc(c.Filters, func(f *HTTPFilter) bool { return ends(f).Possible() }) || at < 0 && c.kind != envoy.HTTPFilter ||
		slices.ContainsFunc(c.Skipped, func(other *Patch) bool { return other.changesEnd() && c.lostTo[other.CanonicalAnchor()] == nil })
	return !mayEnd && envoy.IsTerminal(p.CanonicalAnchor()) && c.lostTo[p.CanonicalAnchor()] == p
}
