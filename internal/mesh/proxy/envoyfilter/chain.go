package envoyfilter

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Chain is the HTTP filters of a proxy.
type Chain struct {
	// Filters is in the order that a request passes them.
	Filters []*HTTPFilter
	// Skipped holds the patches whose anchor is not in the chain when istiod gets to them.
	Skipped []*Patch

	minor istio.Minor
	// kind is the message of the filters. Chains also builds the chains of network and listener filters.
	kind string
	// lostTo gives, by a filter's canonical name, the patch that took it out or that took out the anchor which it needed.
	lostTo map[string]*Patch
}

// ChainOf applies the HTTP_FILTER patches that reach a proxy to Istio's own filters, as patchHTTPFilters in istiod does.
func (s *Set) ChainOf(proxy Proxy) Chain {
	c := Chain{Filters: s.IstioFilters(proxy), minor: proxy.Minor, kind: envoy.HTTPFilter}
	var patches []Applied
	for _, a := range s.PatchesOf(proxy) {
		if a.ApplyTo() == "HTTP_FILTER" {
			patches = append(patches, Applied{a.Patch, min(a.Reaches, a.onListenersOf(&Patch{}))})
		}
	}
	c.patch(patches)
	return c
}

// IstioFilters gives the chain before any patch: Istio's own filters, and those of WasmPlugins and TrafficExtensions.
func (s *Set) IstioFilters(proxy Proxy) []*HTTPFilter {
	var filters []*HTTPFilter
	extensions := s.extensionFilters(proxy)
	for _, own := range istio.HTTPFilters {
		for _, phase := range phasesBefore(own) {
			filters = append(filters, extensions[phase]...)
		}
		f := &HTTPFilter{Name: own.Name, Present: match.Is(own.Need == istio.NeedsNothing)}
		if envoy.ConfigOf(own.Name) != "" {
			f.Family = own.Name
		}
		switch kind, byPolicy := policyKinds[own.Need]; {
		case !own.Has(proxy.Minor):
			continue
		case own.Need == istio.NeedsSetting:
			f.Present = match.Unknown
		case byPolicy && proxy.Context != SidecarOutbound:
			policies := lists.Filter(policy.Reaching(s.Mesh, kind, proxy.Workload), func(p policy.Attached) bool { return CallsFor(p.Resource, own.Need) })
			for _, p := range policies {
				if p.Reaches > f.Present {
					f.Policy, f.Present = p.Resource, p.Reaches
				}
			}
			f.alone = !slices.ContainsFunc(policies, func(p policy.Attached) bool { return policy.ActionOf(p.Resource) != policy.ActionOf(f.Policy) })
		}
		if f.Present.Possible() {
			filters = append(filters, f)
		}
	}
	return filters
}

var policyKinds = map[istio.FilterNeed]mesh.Kind{
	istio.NeedsCustomPolicy: mesh.AuthorizationPolicy, istio.NeedsAuthorizationPolicy: mesh.AuthorizationPolicy,
	istio.NeedsRequestAuthentication: mesh.RequestAuthentication,
}

// CallsFor reports whether a policy of the kind that a filter needs makes istiod add that filter.
func CallsFor(r *manifest.Resource, need istio.FilterNeed) bool {
	if need == istio.NeedsRequestAuthentication {
		return len(policy.JWTRules(r)) > 0
	}
	return (policy.ActionOf(r) == policy.Custom) == (need == istio.NeedsCustomPolicy)
}

// InConnectionManager is false for a patch that names another network filter, which holds no HTTP filters.
func (p *Patch) InConnectionManager() bool {
	name := node.Text(p.Match("listener", "filter_chain", "filter", "name"))
	return name == "" || envoy.Canonical(envoy.NetworkFilter, name) == envoy.ConnectionManager
}

func (p *Patch) matchesConnectionManager(minor istio.Minor) bool {
	name := node.Text(p.Match("listener", "filter_chain", "filter", "name"))
	return name == "" || namesFilter(envoy.NetworkFilter, name, envoy.ConnectionManager, minor)
}

// namesFilter reports whether the name in a match finds a filter. Old Istios also take a name from before Envoy 1.14.
func namesFilter(kind, matched, name string, minor istio.Minor) bool {
	return matched == name || istio.OldNamesMatch.Has(minor) && envoy.Canonical(kind, matched) == name
}

// onListenersOf is Yes if p matches every listener and filter chain that the other patch does, and otherwise Unknown.
func (p *Patch) onListenersOf(other *Patch) match.Answer {
	for _, path := range [][]string{{"listener"}, {"listener", "filter_chain"}} {
		for key, value := range node.Fields(p.Match(path...)) {
			if key == "filter" || key == "filterChain" || key == "filter_chain" {
				continue
			}
			key = envoy.Snake(key)
			isAnchor := key == "listener_filter" && p.ApplyTo() == "LISTENER_FILTER"
			theirs := envoy.Get(cmp.Or(other.onlyOn, other).Match(path...), key)
			if !isAnchor && (theirs == nil || !node.Equal(value, theirs)) {
				return match.Unknown
			}
		}
	}
	return match.Yes
}

// round tells in which of its passes over a chain's patches istiod applies p.
func (p *Patch) round(minor istio.Minor) int {
	removesApart := p.Operation() == "REMOVE" && p.ApplyTo() != "LISTENER_FILTER" && !istio.RemovesInOrder.Has(minor)
	switch {
	case removesApart && istio.RemovesFirst.Has(minor):
		return 0
	case removesApart || p.Merges():
		return 2
	}
	return 1
}

// appliedBefore reports whether istiod gets to p before another patch of its chain, whichever was created first.
func (p *Patch) appliedBefore(other *Patch, minor istio.Minor) bool {
	switch {
	case p.round(minor) != other.round(minor):
		return p.round(minor) < other.round(minor)
	case p.Filter == other.Filter:
		return p.Index < other.Index
	}
	return p.compareOn(other.Filter, minor) < 0
}

func (p *Patch) isUnorderedWith(other *Patch, minor istio.Minor) bool {
	return p != other && !p.appliedBefore(other, minor) && !other.appliedBefore(p, minor)
}

// patch takes the patches in the order of their EnvoyFilters.
func (c *Chain) patch(patches []Applied) {
	c.lostTo = map[string]*Patch{}
	slices.SortStableFunc(patches, func(a, b Applied) int { return a.round(c.minor) - b.round(c.minor) })
	for _, a := range patches {
		switch {
		case c.kind == envoy.HTTPFilter && !a.matchesConnectionManager(c.minor):
		case a.Merges():
			c.merge(a.Patch)
		default:
			c.apply(a)
		}
	}
}

// finds returns the test of whether an anchor finds a filter.
func (c *Chain) finds(anchor string) func(*HTTPFilter) bool {
	return func(f *HTTPFilter) bool { return anchor != "" && namesFilter(c.kind, anchor, f.Name, c.minor) }
}

// Has reports whether an anchor may find a filter.
func (c *Chain) Has(anchor string) bool { return slices.ContainsFunc(c.Filters, c.finds(anchor)) }

func (c *Chain) apply(a Applied) {
	added, isAnchor := a.ReadHTTPFilter(a.Value()), c.finds(node.Text(a.Anchor()))
	added.Present = a.Reaches
	at, slot, operation := slices.IndexFunc(c.Filters, isAnchor), a.Slot(), a.Operation()
	inserts := !a.TakesOut()
	needsPolicy := !slices.ContainsFunc(c.Filters, func(f *HTTPFilter) bool { return isAnchor(f) && !f.needsPolicy })
	switch {
	case operation == "INSERT_FIRST" && c.kind == envoy.HTTPFilter && !istio.InsertFirstOfHTTPFilter.Has(c.minor):
		c.Skipped = append(c.Skipped, a.Patch)
	case inserts && slot == Slot{}:
		c.Filters = slices.Insert(c.Filters, 0, added)
	case inserts && slot == Slot{After: true}:
		c.Filters = append(c.Filters, added)
	case at < 0:
		c.Skipped = append(c.Skipped, a.Patch)
		if to := c.lostTo[a.CanonicalAnchor()]; to != nil {
			c.lostTo[envoy.Canonical(c.kind, added.Name)] = to
		}
	case inserts:
		added.needsPolicy = needsPolicy
		added.Present = min(added.Present, c.Filters[at].Present)
		if slot.After {
			at++
		}
		c.Filters = slices.Insert(c.Filters, at, added)
	default:
		added.needsPolicy = needsPolicy
		c.displace(isAnchor, at, added, operation == "REPLACE")
		if a.Reaches == match.Yes {
			c.lostTo[a.CanonicalAnchor()] = a.Patch
		}
	}
}

// displace removes every filter of the anchor's name, or replaces the first. After a patch that may not apply, each may still be there.
func (c *Chain) displace(isAnchor func(*HTTPFilter) bool, first int, by *HTTPFilter, replaces bool) {
	left := match.Yes - by.Present
	if replaces {
		old := c.Filters[first]
		by.Present, old.Present = min(by.Present, old.Present), min(old.Present, left)
		if old.Patch == nil && old.Name == envoy.RBACFilter && !old.alone {
			old.Present = max(old.Present, match.Unknown)
		}
		c.Filters = slices.Insert(c.Filters, first, by)
	}
	c.Filters = slices.DeleteFunc(c.Filters, func(f *HTTPFilter) bool {
		if !replaces && isAnchor(f) {
			f.Present = min(f.Present, left)
		}
		return f.Present == match.No
	})
}

// merge may rename the filter.
func (c *Chain) merge(p *Patch) {
	anchor, merged := node.Text(p.Anchor()), false
	for _, f := range c.Filters {
		if anchor == "" || c.finds(anchor)(f) {
			f.Name, f.Merges, merged = cmp.Or(node.Text(p.Value(), "name"), f.Name), append(f.Merges, p), true
		}
	}
	if !merged {
		c.Skipped = append(c.Skipped, p)
	}
}
