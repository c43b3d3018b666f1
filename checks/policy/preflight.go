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
	if g.Proxy != workload.Gateway || len(g.policies) == 0 {
		return
	}
	// A gateway often has a policy for each of its many hosts.
	byHost := map[string][]guardRule{}
	for _, rule := range g.rules() {
		for _, host := range hostsOf(rule.Rule) {
			byHost[host] = append(byHost[host], rule)
		}
	}
	for _, s := range c.model.Routes.SureServers(g.Workload) {
		for _, b := range c.model.Routes.On(s) {
			switch host := b.Hosts[0]; {
			case route.Read(b.Resource).CORSPolicy() == nil:
			case strings.HasPrefix(host, "*"):
				c.checkPreflight(g, b, g.rules())
			default:
				c.checkPreflight(g, b, slices.Concat(byHost[host], byHost[route.AnyHost]))
			}
		}
	}
}

// hostsOf lists the hosts that a rule is limited to, without their ports. It gives AnyHost alone if there is no such list.
func hostsOf(rule policy.Rule) []string {
	var all []string
	for _, to := range rule.To {
		hosts, limited := to.Find(policy.Host, false)
		for _, value := range hosts.Values {
			host, _, _ := strings.Cut(strings.ToLower(value), ":")
			limited, all = limited && !strings.Contains(host, "*"), append(all, host)
		}
		if !limited {
			return []string{route.AnyHost}
		}
	}
	if len(all) == 0 {
		return []string{route.AnyHost}
	}
	return all
}

func (c *checker) checkPreflight(g *guard, b route.Binding, rules []guardRule) {
	const harm = "%s denies every preflight for %s, so the CORS settings of %s never answer one; %s"
	host := b.Hosts[0]
	matches := func(rule policy.Rule) match.Answer { return rule.Matches(onPreflight(host)) }
	// A rule that tells some of the host's requests from others shows that the host is meant to be open.
	byHostAlone := func(c policy.Condition) match.Answer {
		if c.Attribute == policy.Host {
			return onPreflight(host)(c)
		}
		return match.Unknown
	}
	allowed := mayAllow(rules, matches)
	for _, rule := range rules {
		switch {
		case !rule.sure || rule.Matches(byHostAlone) != match.Unknown:
		case rule.of.Action == policy.Deny && matches(rule.Rule) == match.Yes:
			c.report(preflightDenied, rule.of.Resource, rule.Node, harm, g, host, b.Resource, "add notMethods: [OPTIONS] to this rule's operation")
			return
		case rule.of.Action == policy.Allow && !allowed:
			c.report(preflightDenied, rule.of.Resource, rule.Node, harm, g, host, b.Resource, "add a rule that allows the method OPTIONS")
			return
		}
	}
}
