package enableiap

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// trustsInAnyIssuer returns the conditions by which a policy that does not name IAP favors a request with IAP's token over one without.
func (j *job) trustsInAnyIssuer(p *policy.Authorization) []policy.Condition {
	var trusts []policy.Condition
	refuses := p.Action == policy.Deny || p.Action == policy.Custom
	for _, rule := range p.Rules {
		if p.Action == policy.Audit || refuses && isKeptToIAP(p, rule) {
			continue
		}
		sources := rule.From
		if len(sources) == 0 {
			sources = []policy.Clause{nil}
		}
		for _, source := range sources {
			trusts = append(trusts, j.trustsIn(slices.Concat(source, rule.When), refuses)...)
		}
	}
	return lists.UniqueBy(trusts, func(c policy.Condition) *node.Node { return c.List })
}

// isKeptToIAP reports whether the policy also refuses all but IAP's token wherever the rule applies, which shows whose claims the rule means.
func isKeptToIAP(p *policy.Authorization, rule policy.Rule) bool {
	return slices.ContainsFunc(p.Rules, func(other policy.Rule) bool {
		return lacksToken(other) && (len(other.To) == 0 || node.Equal(node.Get(other.Node, "to"), node.Get(rule.Node, "to")))
	})
}

// trustsIn is for conditions that must all hold. Without a token, exactly the negated ones on a token do.
func (j *job) trustsIn(clause policy.Clause, refuses bool) []policy.Condition {
	var trusts []policy.Condition
	for _, c := range clause {
		if !c.Attribute.OfToken() {
			continue
		}
		listed := j.listsToken(c)
		switch {
		case c.Negated == refuses && slices.ContainsFunc(c.Values, j.namesIAP):
			return nil
		case refuses && !c.Negated: // It refuses nobody today.
			return nil
		case !refuses && listed == match.Is(c.Negated): // It does not admit IAP's token.
			return nil
		case c.Negated == refuses && listed.Possible():
			trusts = append(trusts, c)
		}
	}
	return trusts
}

func (j *job) namesIAP(pattern string) bool {
	return strings.TrimSuffix(pattern, "*") == iapIssuer || strings.HasPrefix(pattern, iapIssuer+"/") || slices.Contains(j.config.Audience, pattern)
}

// listsToken tells whether the condition's values take in IAP's token, of which only the issuer and the audiences are known.
func (j *job) listsToken(c policy.Condition) match.Answer {
	c.Negated = false
	switch c.Attribute {
	case policy.IssuerClaim:
		return c.HoldsFor(iapIssuer)
	case policy.Audiences, "request.auth.claims[aud]":
		first := c.HoldsFor(j.config.Audience[0])
		if !slices.ContainsFunc(j.config.Audience, func(audience string) bool { return c.HoldsFor(audience) != first }) {
			return first
		}
	case policy.RequestPrincipal:
		fitsSome := func(pattern string) bool {
			return strings.HasPrefix(pattern, "*") || strings.HasPrefix(pattern, iapIssuer+"/")
		}
		if !slices.ContainsFunc(c.Values, fitsSome) || slices.Contains(c.Values, "*") || slices.Contains(c.Values, iapPrincipal) {
			return c.HoldsFor(iapIssuer + "/")
		}
	}
	return match.Unknown
}

// claimHeader starts the name of a header in a VirtualService's match that stands for a claim.
const claimHeader = "@request.auth.claims"

// claimMatches returns the headers of the matches that demand a claim, and leave the issuer open.
func claimMatches(routes []*node.Node) []*node.Node {
	var open []*node.Node
	for _, r := range routes {
		for _, m := range node.Items(r, "match") {
			headers := node.Get(m, "headers")
			demands, namesIssuer := false, false
			for name, value := range node.Fields(headers) {
				claim, isClaim := strings.CutPrefix(name, claimHeader)
				demands = demands || isClaim
				namesIssuer = namesIssuer || isClaim && (claim == ".iss" || claim == "[iss]") && node.Text(value, "exact") != ""
			}
			if demands && !namesIssuer {
				open = append(open, headers)
			}
		}
	}
	return open
}

// readsAnyToken recognizes a filter, such as a script or an RBAC filter, that looks into the metadata of verified tokens and does not name IAP.
func readsAnyToken(p *envoyfilter.Patch) bool {
	if p.ApplyTo() != "HTTP_FILTER" && len(p.Scripts()) == 0 || p.Value() == nil || p.Inserts() == envoy.JWTFilter {
		return false
	}
	text := node.JSON(p.Value())
	reads := strings.Contains(text, envoy.JWTFilter) || strings.Contains(text, envoy.IstioAuthn) && strings.Contains(text, "request.auth.")
	return reads && !strings.Contains(text, iapIssuer)
}
