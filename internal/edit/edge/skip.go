package edge

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Unrouted reports whether an Istio Gateway takes the addresses only by a wildcard, and nothing in the input routes them there.
func (l *Locator) Unrouted(g *gateway.Gateway, addresses route.Addresses) bool {
	m := l.pass.Mesh
	named := slices.DeleteFunc(route.HTTPHosts(g.Resource), func(host string) bool { return strings.HasPrefix(host, "*") })
	everyHost := slices.ContainsFunc(addresses.Scopes, func(s route.Scope) bool { return s.Host == route.AnyHost })
	if len(addresses.Via) > 0 || everyHost || overlap(named, addresses) || m.RoutesAreGenerated() {
		return false
	}
	return !slices.ContainsFunc(m.Select(mesh.VirtualService), func(r *manifest.Resource) bool {
		return overlap(node.Texts(r.Root(), "spec", "hosts"), addresses) && route.Read(r).Reaches(m, g.Pods()) == match.Yes
	})
}

// WithoutLogin reports whether the input gives a gateway no auth filter.
func (l *Locator) WithoutLogin(g *gateway.Gateway, _ route.Addresses) bool {
	minors, _ := l.pass.Mesh.PossibleMinors(g.Pods())
	filters := l.filtersOn(minors)
	return !slices.ContainsFunc(minors.List(), func(minor istio.Minor) bool {
		chain := filters.ChainOf(envoyfilter.Proxy{Workload: g.Pods(), Context: envoyfilter.Gateway, Minor: minor})
		return slices.ContainsFunc(chain.Filters, func(f *envoyfilter.HTTPFilter) bool { return f.Authorizes() && f.Present == match.Yes })
	})
}
