package probe

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

func (r reader) routeMatch(m *route.RouteMatch) *condition {
	ignoreCase := m.GetCaseSensitive() != nil && !m.GetCaseSensitive().GetValue()
	parts := []*condition{unknown(":connect")}
	switch specifier := m.GetPathSpecifier().(type) {
	case *route.RouteMatch_Prefix:
		parts[0] = anyOf(truth(specifier.Prefix == "" || specifier.Prefix == "/"), textTest(path, byPrefix, specifier.Prefix, ignoreCase).condition())
	case *route.RouteMatch_Path:
		parts[0] = textTest(path, exactly, specifier.Path, ignoreCase).condition()
	case *route.RouteMatch_PathSeparatedPrefix:
		parts[0] = anyOf(textTest(path, exactly, specifier.PathSeparatedPrefix, ignoreCase).condition(),
			textTest(path, byPrefix, specifier.PathSeparatedPrefix+"/", ignoreCase).condition())
	case *route.RouteMatch_SafeRegex:
		parts[0] = textTest(path, byRegex, specifier.SafeRegex.GetRegex(), false).condition()
	case *route.RouteMatch_PathMatchPolicy:
		parts[0] = templateCondition(specifier.PathMatchPolicy)
	}
	parts = append(parts, lists.Map(m.GetHeaders(), headerCondition)...)
	parts = append(parts, lists.Map(m.GetDynamicMetadata(), r.metadata)...)
	for _, parameter := range m.GetQueryParameters() {
		a := attribute(queryPrefix + parameter.GetName())
		if parameter.GetStringMatch() != nil {
			parts = append(parts, stringTest(a, parameter.GetStringMatch()).condition())
		} else {
			parts = append(parts, present(a))
		}
	}
	if m.GetGrpc() != nil {
		parts = append(parts, textTest("content-type", byPrefix, "application/grpc", false).condition())
	}
	rest := &route.RouteMatch{RuntimeFraction: m.GetRuntimeFraction(), TlsContext: m.GetTlsContext(), FilterState: m.GetFilterState()}
	if unread := settingsOf(rest); len(unread) > 0 {
		parts = append(parts, unknown(unread.String()))
	}
	return all(parts...)
}

// domains picks among things by a host, as Envoy does among virtual hosts and among server names.
type domains[T comparable] struct {
	exact map[string]T
	// wildcards is in the order in which Envoy tries them.
	wildcards   []wildcard[T]
	ignoresPort bool
}

type wildcard[T any] struct {
	pattern string
	owner   T
}

func (d *domains[T]) add(pattern string, owner T) {
	pattern = strings.ToLower(pattern)
	if !strings.Contains(pattern, "*") {
		if d.exact == nil {
			d.exact = map[string]T{}
		}
		d.exact[pattern] = owner
		return
	}
	d.wildcards = append(d.wildcards, wildcard[T]{pattern, owner})
	rank := func(w wildcard[T]) int {
		if len(w.pattern) > 1 && w.pattern[0] == '*' {
			return math.MaxInt16 + len(w.pattern)
		}
		return len(w.pattern)
	}
	slices.SortStableFunc(d.wildcards, func(a, b wildcard[T]) int { return cmp.Compare(rank(b), rank(a)) })
}

var portSuffix = regexp.MustCompile(`:\d+$`)

func withoutPort(host string) string {
	if !strings.Contains(host, ":") {
		return host
	}
	return portSuffix.ReplaceAllString(host, "")
}

func (d *domains[T]) lookup(host string) (owner T) {
	if d.ignoresPort {
		host = withoutPort(host)
	}
	host = strings.ToLower(host)
	if owner, found := d.exact[host]; found {
		return owner
	}
	for _, w := range d.wildcards {
		prefix, suffix, _ := strings.Cut(w.pattern, "*")
		if len(host) >= len(w.pattern) && strings.HasPrefix(host, prefix) && strings.HasSuffix(host, suffix) {
			return w.owner
		}
	}
	return owner
}

func exampleHost(pattern string) string {
	if pattern == "*" {
		return authority.others()[0]
	}
	return strings.ReplaceAll(pattern, "*", anyWord)
}

// picks holds for the hosts that lead to the owner, whose own patterns give the samples.
func (d *domains[T]) picks(owner T, key string, patterns []string) *condition {
	t := &test{attribute: authority, key: key, holds: func(host string) bool { return d.lookup(host) == owner }}
	for _, pattern := range patterns {
		t.samples = append(t.samples, exampleHost(pattern))
		if suffix, isWildcard := strings.CutPrefix(pattern, "*"); isWildcard {
			t.suffix = suffix
		}
	}
	return t.condition()
}

// host is a virtual host, with the match of each route.
type host struct {
	*route.VirtualHost
	picked  *condition
	matches []*condition
}

// takes holds for the requests to the host that end at one of its routes.
func (h *host) takes(index int) *condition {
	return all(h.matches[index], not(anyOf(h.matches[:index]...)))
}

// takesAny holds for the requests to the host that end at a route for which wanted is true.
func (h *host) takesAny(wanted func(index int) bool) *condition {
	c := never
	for index, matches := range slices.Backward(h.matches) {
		if wanted(index) {
			c = anyOf(matches, c)
		} else {
			c = all(not(matches), c)
		}
	}
	return c
}

// table is a route table.
type table struct {
	*route.RouteConfiguration
	hosts    []*host
	byDomain domains[*host]
	// routed holds for the requests that some route takes, and forwarded for those that it sends to a backend.
	routed, forwarded *condition
}

func (r reader) table(config *route.RouteConfiguration, side string, fixed request) *table {
	t := &table{RouteConfiguration: config}
	t.byDomain.ignoresPort = config.GetIgnorePortInHostMatching()
	var routed, forwarded []*condition
	for _, virtual := range config.GetVirtualHosts() {
		h := &host{VirtualHost: virtual}
		for _, domain := range virtual.GetDomains() {
			t.byDomain.add(domain, h)
		}
		h.picked = t.byDomain.picks(h, side+" "+config.GetName()+" "+virtual.GetName(), virtual.GetDomains())
		for _, each := range virtual.GetRoutes() {
			h.matches = append(h.matches, r.routeMatch(each.GetMatch()).givenAll(fixed))
		}
		t.hosts = append(t.hosts, h)
		// A host that only redirects to HTTPS shows nothing of the filters.
		if virtual.GetRequireTls() == route.VirtualHost_NONE || fixed[scheme] == "https" {
			routed = append(routed, all(h.picked, anyOf(h.matches...)))
			forwarded = append(forwarded, all(h.picked, h.forwards()))
		}
	}
	t.routed, t.forwarded = anyOf(routed...), anyOf(forwarded...)
	return t
}

func (h *host) forwards() *condition {
	answers := func(r *route.Route) bool {
		return r.GetRoute() == nil || r.GetTypedPerFilterConfig()["envoy.filters.http.fault"] != nil
	}
	if !slices.ContainsFunc(h.GetRoutes(), answers) {
		return anyOf(h.matches...)
	}
	return h.takesAny(func(index int) bool { return !answers(h.GetRoutes()[index]) })
}

// routeFor returns nil if no route takes the request.
func (t *table) routeFor(r request) *route.Route {
	if h := t.byDomain.lookup(r.get(authority)); h != nil {
		if index := slices.IndexFunc(h.matches, func(c *condition) bool { return c.holds(r) }); index >= 0 {
			return h.GetRoutes()[index]
		}
	}
	return nil
}

// clusterOf returns the cluster of a route, or the first of its weighted ones.
func clusterOf(r *route.Route) string {
	if weighted := r.GetRoute().GetWeightedClusters().GetClusters(); len(weighted) > 0 {
		return weighted[0].GetName()
	}
	return r.GetRoute().GetCluster()
}
