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

// address is where a browser sends a request. The path is "" if it is unknown.
type address struct{ host, path string }

// holds answers for any request to the address.
func (a address) holds(c policy.Condition) match.Answer {
	has := func(part string) bool {
		return slices.ContainsFunc(c.Values, func(value string) bool { return strings.Contains(strings.ToLower(value), part) })
	}
	switch {
	case c.Attribute == policy.Host && !strings.HasPrefix(a.host, "*"):
		// The Host header may have a port.
		if c.HoldsFor(a.host) == match.No && has(a.host+":") {
			return match.Unknown
		}
		return c.HoldsFor(a.host)
	case c.Attribute != policy.Path:
	case slices.Contains(c.Values, "*") || slices.Contains(c.Values, "/*"):
		return match.Is(!c.Negated)
	case a.path != "" && !has("{"):
		return c.HoldsFor(a.path)
	}
	return match.Unknown
}

// holdsOnPreflight answers for a preflight, which has no token and no cookie.
func (a address) holdsOnPreflight(c policy.Condition) match.Answer {
	switch header := c.Attribute.Header(); {
	case c.Attribute == policy.Method:
		return c.HoldsFor("OPTIONS")
	case c.Attribute.OfToken(), header == "authorization", header == "cookie":
		return c.HoldsFor("")
	}
	return a.holds(c)
}

// mostPaths bounds the paths that are tried for one match of a route.
const mostPaths = 16

// pathsIn gives a path for the route, and one for each part of it that a rule names. A * stands for any rest.
func pathsIn(p route.Path, rules []guardRule) []string {
	if p.Exact || p.Text == "" {
		return []string{p.Text}
	}
	paths := []string{strings.TrimSuffix(p.Text, "/") + "/*"}
	for _, rule := range rules {
		for _, to := range rule.To {
			named, _ := to.Find(policy.Path, false)
			for _, value := range named.Values {
				if strings.HasPrefix(value, p.Text) && len(paths) < mostPaths {
					paths = append(paths, value)
				}
			}
		}
	}
	return paths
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
	for _, b := range c.routesOf(g) {
		for _, path := range route.Read(b.Resource).CORSPaths() {
			for _, host := range b.Hosts {
				rules := slices.Concat(byHost[host], byHost[route.AnyHost])
				if strings.HasPrefix(host, "*") {
					rules = g.rules()
				}
				c.checkPreflight(g, b, host, pathsIn(path, rules), rules)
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

// checkPreflight looks for a path on which some request may pass, and its preflight cannot.
func (c *checker) checkPreflight(g *guard, b route.Binding, host string, paths []string, rules []guardRule) {
	const harm = "%s denies every preflight for %s, so the CORS settings of %s never answer one there; %s"
	// Who allows OPTIONS on a part of the route has chosen where browsers may call.
	chosen := slices.ContainsFunc(paths, func(path string) bool {
		return mayAllow(rules, func(rule policy.Rule) match.Answer {
			names := slices.ContainsFunc(rule.Conditions(), func(c policy.Condition) bool { return slices.Contains(c.Values, "OPTIONS") })
			return min(match.Is(names), rule.Matches(address{host, path}.holdsOnPreflight))
		})
	})
	for _, path := range paths {
		at := address{host, path}
		matches := func(rule policy.Rule) match.Answer { return rule.Matches(at.holdsOnPreflight) }
		isShut := func(rule guardRule) bool { return rule.of.Action == policy.Deny && rule.Matches(at.holds) == match.Yes }
		if slices.ContainsFunc(rules, isShut) {
			continue
		}
		allowed := chosen || mayAllow(rules, matches)
		for _, rule := range rules {
			switch {
			// A rule that tells some requests to the address from others shows that it is meant to be open.
			case !rule.sure || rule.Matches(at.holds) != match.Unknown:
			case rule.of.Action == policy.Deny && matches(rule.Rule) == match.Yes:
				c.report(preflightDenied, rule.of.Resource, rule.Node, harm, g, host+path, b.Resource, "add notMethods: [OPTIONS] to this rule's operation")
				return
			case rule.of.Action == policy.Allow && !allowed:
				c.report(preflightDenied, rule.of.Resource, rule.Node, harm, g, host+path, b.Resource, "add a rule that allows the method OPTIONS")
				return
			}
		}
	}
}
