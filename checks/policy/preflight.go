package policy

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
)

var preflightDenied = rules.Add(fn.Rule{
	Code: "policy-preflight-denied", Severity: fn.Warning,
	Summary:  "Browsers cannot call a route from another origin, because a policy denies every CORS preflight.",
	Effect:   "A preflight is an OPTIONS request without a token or a cookie, and the policy comes before the route's CORS settings.",
	Advice:   "Allow the method OPTIONS in a rule of its own, or add `notMethods: [OPTIONS]` to the DENY rule.",
	Symptoms: []string{`Response to preflight request doesn't pass access control check`, `preflight.*\b403\b`, `CORS preflight did not succeed`},
})

// onPreflight answers for a browser's preflight to a host. Its path is unknown, unless the rule takes in every one.
func onPreflight(host string) func(policy.Condition) match.Answer {
	return func(c policy.Condition) match.Answer {
		switch header := c.Attribute.Header(); {
		case c.Attribute == policy.Method:
			return c.HoldsFor("OPTIONS")
		case c.Attribute.OfToken(), header == "authorization", header == "cookie":
			return c.HoldsFor("")
		case c.Attribute == policy.Host && !strings.HasPrefix(host, "*"):
			// The Host header may have a port.
			if c.HoldsFor(host) == match.No && slices.ContainsFunc(c.Values, func(v string) bool { return strings.HasPrefix(v, host+":") }) {
				return match.Unknown
			}
			return c.HoldsFor(host)
		case c.Attribute == policy.Path && (slices.Contains(c.Values, "*") || slices.Contains(c.Values, "/*")):
			return match.Is(!c.Negated)
		case c.Attribute == policy.Path && c.Negated:
			// The route is taken to have some path that is not exempt.
			return match.Yes
		}
		return match.Unknown
	}
}

// checkPreflights is for a gateway. A sidecar answers preflights on the caller's side, ahead of the callee's policies.
func (c *checker) checkPreflights(g *guard) {
	if g.Proxy != workload.Gateway {
		return
	}
	for _, s := range c.model.Routes.SureServers(g.Workload) {
		for _, b := range c.model.Routes.On(s) {
			if route.Read(b.Resource).CORSPolicy() != nil {
				c.checkPreflight(g, b)
			}
		}
	}
}

func (c *checker) checkPreflight(g *guard, b route.Binding) {
	const harm = "%s denies every preflight for %s, so the CORS settings of %s never answer one; %s"
	host := b.Hosts[0]
	matches := func(rule policy.Rule) match.Answer { return rule.Matches(onPreflight(host)) }
	// A rule that some request for the host could meet shows that the host is meant to be open.
	forHost := func(rule policy.Rule) bool {
		return rule.Matches(func(c policy.Condition) match.Answer {
			if c.Attribute == policy.Host {
				return onPreflight(host)(c)
			}
			return match.Unknown
		}) == match.Unknown
	}
	allowed := g.allows(matches)
	for _, p := range g.policies {
		for _, rule := range p.Rules {
			switch {
			case !forHost(rule):
			case p.Action == policy.Deny && matches(rule) == match.Yes:
				c.report(preflightDenied, p.Resource, rule.Node, harm, g, host, b.Resource, "add notMethods: [OPTIONS] to this rule's operation")
				return
			case p.Action == policy.Allow && !allowed.Possible():
				c.report(preflightDenied, p.Resource, rule.Node, harm, g, host, b.Resource, "add a rule that allows the method OPTIONS")
				return
			}
		}
	}
}
