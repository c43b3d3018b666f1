package policy

import (
	"strconv"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var httpOnTCP = rules.Add(fn.Rule{
	Code: "policy-http-on-tcp", Severity: fn.Error,
	Summary: "A policy about HTTP also decides about a port whose requests the proxy cannot read.",
	Effect: "There istiod leaves the HTTP fields out of a DENY rule, so that it closes every connection. " +
		"It drops an ALLOW rule that has them, and asks no HTTP provider.",
	Advice:   "Limit the rule to the HTTP ports with `ports`, and give the TCP or TLS port a rule of its own.",
	Symptoms: []string{`configured AuthorizationPolicy will deny all traffic to TCP ports`, `skipped rule .* on TCP filter chain`},
})

var mayBeHTTPOnTCP = httpOnTCP.As(fn.Warning, "for an ALLOW or a CUSTOM policy, or a DENY rule that is for some callers only")

// opaquePorts lists the pods' ports that are declared as TCP or TLS.
func (c *checker) opaquePorts(g *guard) []int {
	var ports []int
	switch {
	case g.Proxy == workload.Gateway:
		for _, s := range c.model.Routes.SureServers(g.Workload) {
			if !s.HTTP && s.Protocol != "hbone" && s.Protocol != "udp" {
				ports = append(ports, append(s.PodPorts, s.Port)[0])
			}
		}
	case g.Proxy == workload.Sidecar && g.seen:
		for _, port := range c.model.InboundPorts(g.Workload) {
			if !port.HTTP && port.Target != 0 && g.Captures(port.Target) {
				ports = append(ports, port.Target)
			}
		}
	}
	return ports
}

// onTCP answers for a connection to a port. istiod leaves out the conditions that need HTTP.
func onTCP(port int) func(policy.Condition) match.Answer {
	return func(c policy.Condition) match.Answer {
		switch {
		case c.Attribute.NeedsHTTP():
			return match.Yes
		case c.Attribute == policy.Port:
			return c.HoldsFor(strconv.Itoa(port))
		}
		return match.Unknown
	}
}

func firstHTTPField(rule policy.Rule) *node.Node {
	return lists.First(rule.Conditions(), func(c policy.Condition) bool { return c.Attribute.NeedsHTTP() }).Name
}

func (c *checker) checkTCPPorts(g *guard) {
	for _, port := range c.opaquePorts(g) {
		allowed := mayAllow(g.rules(), func(rule policy.Rule) match.Answer {
			return min(match.Is(firstHTTPField(rule) == nil), rule.Matches(onTCP(port)))
		})
		for _, p := range g.policies {
			for _, rule := range p.Rules {
				field, matches := firstHTTPField(rule), rule.Matches(onTCP(port))
				switch {
				case !matches.Possible():
				case p.Action == policy.Deny && field != nil:
					whose := "every connection"
					if matches != match.Yes {
						whose = "every connection from its callers"
					}
					c.report(either(matches == match.Yes, httpOnTCP, mayBeHTTPOnTCP), p.Resource, field,
						"this rule also denies %s to port %d of %s, since %s cannot be tested there; add the HTTP ports to the rule", whose, port, g, field.Value)
				case p.Action == policy.Allow && field != nil && !allowed:
					c.report(mayBeHTTPOnTCP, p.Resource, field, "%s denies every connection to port %d, since %s cannot be tested there "+
						"and no other rule allows any; add a rule for that port, or declare its protocol as HTTP", g, port, field.Value)
					allowed = true
				case p.Action == policy.Custom && field == nil && c.providerOf(p).HTTP:
					c.report(mayBeHTTPOnTCP, p.Resource, p.Provider, "connections to port %d of %s get through unchecked, "+
						"since an HTTP provider is not asked about TCP or TLS; deny them in another policy, or use a gRPC provider", port, g)
				}
			}
		}
	}
}
