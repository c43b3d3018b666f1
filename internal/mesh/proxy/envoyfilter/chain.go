package envoyfilter

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Chain is the HTTP filters of a proxy.
type Chain struct {
	// Filters is in the order that a request passes them.
	Filters []*HTTPFilter
	// Skipped holds the patches whose anchor is not in the chain when istiod gets to them.
	Skipped []*Patch
}

// ChainOf applies the HTTP_FILTER patches that reach a proxy to Istio's own filters, as patchHTTPFilters in istiod does.
func (s *Set) ChainOf(proxy Proxy) Chain {
	c := Chain{Filters: s.IstioFilters(proxy)}
	var merges []Applied
	for _, a := range s.PatchesOf(proxy) {
		switch {
		case a.ApplyTo() != "HTTP_FILTER" || !a.matchesConnectionManager(proxy.Minor):
		case a.Merges():
			merges = append(merges, a)
		default:
			c.apply(a, proxy.Minor)
		}
	}
	for _, a := range merges {
		c.merge(a.Patch, proxy.Minor)
	}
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
			for _, policy := range s.Mesh.Policies(kind, proxy.Workload) {
				if CallsFor(policy.Resource, own.Need) && policy.Reaches > f.Present {
					f.Policy, f.Present = policy.Resource, policy.Reaches
				}
			}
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
func CallsFor(policy *manifest.Resource, need istio.FilterNeed) bool {
	spec := node.Get(policy.Root(), "spec")
	if need == istio.NeedsRequestAuthentication {
		return len(node.Items(spec, "jwtRules")) > 0
	}
	return (node.Text(spec, "action") == "CUSTOM") == (need == istio.NeedsCustomPolicy)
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

// onEveryListener is Unknown for a patch that picks some of a proxy's listeners or filter chains.
func (p *Patch) onEveryListener() match.Answer {
	for key := range node.Fields(p.Match("listener")) {
		if envoy.Snake(key) != "filter_chain" {
			return match.Unknown
		}
	}
	for key := range node.Fields(p.Match("listener", "filter_chain")) {
		if key != "filter" {
			return match.Unknown
		}
	}
	return match.Yes
}

func (c *Chain) apply(a Applied, minor istio.Minor) {
	added, anchor := a.ReadHTTPFilter(a.Value()), node.Text(a.Anchor())
	added.Present = min(a.Reaches, a.onEveryListener())
	isAnchor := func(f *HTTPFilter) bool { return anchor != "" && namesFilter(envoy.HTTPFilter, anchor, f.Name, minor) }
	at, slot, operation := slices.IndexFunc(c.Filters, isAnchor), a.Slot(), a.Operation()
	inserts := operation != "REMOVE" && operation != "REPLACE"
	switch {
	case operation == "INSERT_FIRST" && !istio.InsertFirstOfHTTPFilter.Has(minor):
		c.Skipped = append(c.Skipped, a.Patch)
	case inserts && slot == Slot{}:
		c.Filters = slices.Insert(c.Filters, 0, added)
	case inserts && slot == Slot{After: true}:
		c.Filters = append(c.Filters, added)
	case at < 0:
		c.Skipped = append(c.Skipped, a.Patch)
	case inserts:
		added.Present = min(added.Present, c.Filters[at].Present)
		if slot.After {
			at++
		}
		c.Filters = slices.Insert(c.Filters, at, added)
	default:
		c.displace(isAnchor, at, added, operation == "REPLACE")
	}
}

// displace removes every filter of the anchor's name, or replaces the first. After a patch that may not apply, each may still be there.
func (c *Chain) displace(isAnchor func(*HTTPFilter) bool, first int, by *HTTPFilter, replaces bool) {
	left := match.Yes - by.Present
	if replaces {
		old := c.Filters[first]
		by.Present, old.Present = min(by.Present, old.Present), min(old.Present, left)
		c.Filters = slices.Insert(c.Filters, first, by)
	}
	c.Filters = slices.DeleteFunc(c.Filters, func(f *HTTPFilter) bool {
		if !replaces && isAnchor(f) {
			f.Present = min(f.Present, left)
		}
		return f.Present == match.No
	})
}

// merge comes after all other operations, and may rename the filter.
func (c *Chain) merge(p *Patch, minor istio.Minor) {
	anchor, merged := node.Text(p.Anchor()), false
	for _, f := range c.Filters {
		if anchor == "" || namesFilter(envoy.HTTPFilter, anchor, f.Name, minor) {
			f.Name, f.Merges, merged = cmp.Or(node.Text(p.Value(), "name"), f.Name), append(f.Merges, p), true
		}
	}
	if !merged {
		c.Skipped = append(c.Skipped, p)
	}
}
