package policy

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var tokenDropped = rules.Add(fn.Rule{
	Code: "auth-token-dropped", Severity: fn.Warning,
	Summary: "One auth filter drops a token or a cookie that a later one, or the backend, needs.",
	Effect:  "Users who have logged in are refused, or are sent to log in again and again.",
	Advice: "Set `forwardOriginalToken: true` on the JWT rule. " +
		"List `cookie` in the `includeRequestHeadersInCheck` of a provider that keeps its sessions in one.",
	Symptoms: []string{`authorization header.*\b(missing|removed|stripped|not (forwarded|passed))`, `redirect loop|ERR_TOO_MANY_REDIRECTS`},
})

// allStrip reports whether there are JWT rules, and each of them removes a header.
func allStrip(tokens []policy.JWTRule, header string) bool {
	return len(tokens) > 0 && lists.All(tokens, func(rule policy.JWTRule) bool { return slices.Contains(rule.Strips, header) })
}

func (c *checker) reportStripped(rule policy.JWTRule, header, format string, args ...any) {
	c.report(tokenDropped, rule.Resource, rule.Node, "this rule removes the header %s once it has verified the token, but %s; "+
		"set forwardOriginalToken: true", header, fmt.Sprintf(format, args...))
}

func (c *checker) checkTokens(g *guard) {
	for _, p := range g.withAction(policy.Custom) {
		provider := c.providerOf(p)
		sessions := provider.Lists("set-cookie", "headersToDownstreamOnDeny", "headersToDownstreamOnAllow") || strings.Contains(provider.Host, "oauth2-proxy")
		if provider.HTTP && sessions && !provider.Lists("cookie", "includeRequestHeadersInCheck", "includeHeadersInCheck") {
			c.report(tokenDropped, p.Resource, p.Provider, "the provider %s sets a cookie and is never sent one, so users log in again and again; "+
				"add cookie to its includeRequestHeadersInCheck", p.Provider.Value)
		}
		if provider.HTTP && sessions && c.demandsTokenOf(g, provider) {
			c.report(tokenDropped, p.Resource, p.Provider, "users who log in get 403: %s lets no request through without a token, "+
				"and the provider %s passes none on; add %s to its headersToUpstreamOnAllow", g, p.Provider.Value, g.tokens[0].Headers[0])
		}
	}
	if len(g.tokens) == 0 {
		return
	}
	for _, header := range g.tokens[0].Strips {
		if allStrip(g.tokens, header) {
			c.checkStripped(g, g.tokens[0], header)
		}
	}
	if g.Proxy == workload.Gateway {
		c.checkBackends(g)
	}
}

// demandsTokenOf reports whether every request needs a token, in a header that the provider does not pass on and no patch can set.
func (c *checker) demandsTokenOf(g *guard, provider policy.Provider) bool {
	mayGetOne := func(rule policy.JWTRule) bool {
		return len(rule.Headers) == 0 || node.Get(rule.Node, "fromCookies") != nil ||
			slices.ContainsFunc(rule.Headers, func(header string) bool { return provider.Lists(header, "headersToUpstreamOnAllow") })
	}
	if len(g.tokens) == 0 || slices.ContainsFunc(g.tokens, mayGetOne) || c.Mesh.IsPartial() || len(policy.Candidates(c.Mesh, mesh.EnvoyFilter, g.Workload)) > 0 {
		return false
	}
	withoutToken := func(rule policy.Rule) match.Answer {
		return rule.Matches(func(c policy.Condition) match.Answer {
			if c.Attribute.OfToken() {
				return c.HoldsFor("")
			}
			return match.Unknown
		})
	}
	denies := func(rule guardRule) bool {
		return rule.sure && rule.of.Action == policy.Deny && withoutToken(rule.Rule) == match.Yes
	}
	return len(g.withAction(policy.Allow)) > 0 && !mayAllow(g.rules(), withoutToken) || slices.ContainsFunc(g.rules(), denies)
}

func (c *checker) checkStripped(g *guard, rule policy.JWTRule, header string) {
	allows := len(g.withAction(policy.Allow))
	for _, p := range g.policies {
		if p.Action == policy.Custom && !rule.WritesClaims && c.providerOf(p).Lists(header, "headersToUpstreamOnAllow") {
			c.reportStripped(rule, header, "the provider %s passes it on for the backend", p.Provider.Value)
		}
		needs := func(c policy.Condition) bool {
			return c.Attribute.Header() == header && c.Negated == (p.Action == policy.Deny)
		}
		decides := p.Action == policy.Deny && len(p.Conditions()) == 1 || len(g.policies) == 1 || p.Action == policy.Allow && allows == 1
		if decides && p.Action != policy.Custom && p.Action != policy.Audit && slices.ContainsFunc(p.Conditions(), needs) {
			c.reportStripped(rule, header, "%s tests it afterwards", p.Resource)
		}
	}
}

// checkBackends goes by issuer, since the rule that verifies a token decides whether it stays.
func (c *checker) checkBackends(g *guard) {
	for _, backend := range c.backendsOf(g) {
		needs := slices.IndexFunc(backend.policies, func(p *policy.Authorization) bool {
			return slices.ContainsFunc(p.Conditions(), func(c policy.Condition) bool { return c.Attribute.OfToken() })
		})
		for _, own := range backend.tokens {
			ofIssuer := lists.Filter(g.tokens, func(rule policy.JWTRule) bool { return rule.Issuer == own.Issuer })
			for _, header := range own.Headers {
				if allStrip(ofIssuer, header) && needs >= 0 {
					c.reportStripped(ofIssuer[0], header, "%s needs that token at %s, behind this gateway", backend.policies[needs].Resource, backend)
				}
			}
		}
	}
}

// backendsOf lists the guards of the pods that a gateway's routes lead to.
func (c *checker) backendsOf(g *guard) []*guard {
	var backends []*guard
	podsOf := func(s *xds.Service) []*mesh.Workload { return c.Mesh.PodsOf(s.Resource) }
	for _, b := range c.routesOf(g) {
		for _, to := range route.Read(b.Resource).Destinations(c.Mesh.ClusterDomain()) {
			for _, w := range lists.FlatMap(c.model.Services(to.Host), podsOf) {
				if c.own[w] != nil && c.own[w] != g {
					backends = append(backends, c.own[w])
				}
			}
		}
	}
	return backends
}
