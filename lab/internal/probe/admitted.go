package probe

import (
	"slices"
	"strings"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	cors "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// Probe is a request for one route of a filter chain.
type Probe struct {
	Listener *listener.Listener
	Chain    *listener.FilterChain
	// VirtualHost and Route are nil for a TCP proxy, which gets an HTTP request too.
	VirtualHost *route.VirtualHost
	Route       *route.Route
	Case        suite.Case
	// Refused is true if no request for the route can pass the chain's JWT and RBAC filters. The case then only matches the route.
	Refused bool
	// Shadowed is true if earlier routes take every request that was tried. The case may then be empty.
	Shadowed bool

	entrance *entrance
	taken    *condition
}

// Admitted returns, for each route of each filter chain, a request that is built to take the route and to pass the policies before it.
func Admitted(p *proxyconfig.Proxy, config *proxyconfig.Config) []Probe {
	var probes []Probe
	for _, e := range readSide("", p, config).entrances {
		if e.listener.GetName() == outboundListener {
			continue // No route is meant for it.
		}
		in, isHTTP := e.within(), proxyconfig.Manager(e.chain) != nil
		for _, h := range in.table.hosts {
			// The chains of a TLS port may share a route table, of which each serves its own hosts.
			if served, _ := e.find(h.picked, nil); served == nil {
				continue
			}
			for i, each := range h.GetRoutes() {
				probe := e.admitted(all(h.picked, h.takes(i)), all(h.picked, h.matches[i]))
				if isHTTP {
					probe.VirtualHost, probe.Route = h.VirtualHost, each
					probe.Refused = probe.Refused && !overridesPolicies(each.GetTypedPerFilterConfig(), h.GetTypedPerFilterConfig())
				}
				probes = append(probes, probe)
			}
		}
	}
	return probes
}

func (e *entrance) admitted(taken, matches *condition) Probe {
	probe := Probe{Listener: e.listener, Chain: e.chain, entrance: e, taken: taken}
	found, proven := e.find(all(taken, e.within().admits), nil)
	if found == nil {
		found, _ = e.find(taken, nil)
		probe.Refused, probe.Shadowed = proven && found != nil, found == nil
	}
	if found == nil {
		found, _ = e.find(matches, nil)
	}
	if found != nil {
		probe.Case = e.caseOf(found, nil, nil)
	}
	return probe
}

func overridesPolicies(configs ...map[string]*anypb.Any) bool {
	return slices.ContainsFunc(configs, func(byFilter map[string]*anypb.Any) bool {
		for name := range byFilter {
			if strings.Contains(name, "rbac") || strings.Contains(name, "jwt") {
				return true
			}
		}
		return false
	})
}

// Preflight returns the request that a browser on an allowed origin sends first, which has no token. It is false for a route without CORS.
func Preflight(p Probe) (suite.Case, bool) {
	for _, origin := range allowedOrigins(p.Route, p.VirtualHost) {
		at := slices.IndexFunc(origin.samples, func(sample string) bool { return origin.holds(sample) && strings.Contains(sample, "://") })
		if at < 0 {
			continue
		}
		pinned := preflight(origin.samples[at]).with(request{token: ""})
		for _, goal := range []*condition{all(p.taken, p.entrance.within().admits), p.taken} {
			if found, _ := p.entrance.find(goal, pinned); found != nil {
				return p.entrance.caseOf(found, nil, nil), true
			}
		}
	}
	return suite.Case{}, false
}

const origin attribute = "origin"

func preflight(from string) request {
	return request{method: "OPTIONS", origin: from, "access-control-request-method": "POST"}
}

// allowedOrigins returns a test for each origin of a route's and its host's CORS policies.
//
//nolint:staticcheck // Envoy still reads the older field, and EnvoyFilters use it.
func allowedOrigins(r *route.Route, h *route.VirtualHost) []*test {
	matchers := slices.Concat(r.GetRoute().GetCors().GetAllowOriginStringMatch(), h.GetCors().GetAllowOriginStringMatch())
	for _, configs := range []map[string]*anypb.Any{r.GetTypedPerFilterConfig(), h.GetTypedPerFilterConfig()} {
		var policy cors.CorsPolicy
		if configs["envoy.filters.http.cors"].UnmarshalTo(&policy) == nil {
			matchers = append(matchers, policy.GetAllowOriginStringMatch()...)
		}
	}
	var tests []*test
	for _, m := range matchers {
		if m.GetExact() == "*" {
			m = &matcher.StringMatcher{MatchPattern: &matcher.StringMatcher_Prefix{}}
		}
		t := stringTest(origin, m)
		t.samples = origin.fit(append([]string{"https://" + anyWord + ".example"}, t.samples...))
		tests = append(tests, t)
	}
	return tests
}
