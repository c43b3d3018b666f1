package enableiap

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var tokenWidens = rules.Add(fn.Rule{
	Code: "iap-token-widens-policy", Severity: fn.Error,
	Summary: "Anyone whom IAP admits would pass an AuthorizationPolicy meant for another login.",
	Effect:  "The policy trusts a token from any issuer, and `audience` would add IAP to the issuers.",
	Advice:  "Name the issuers in that policy, as in `ISSUER/*` for `*`. Add `https://cloud.google.com/iap/*` if IAP's users should pass.",
})

var tokenMayWiden = tokenWidens.As(fn.Warning, "if no other issuer is in sight, since the policy may be written for IAP")

var tokenCompetes = rules.Add(fn.Rule{
	Code: "iap-token-competes", Severity: fn.Error,
	Summary: "With IAP's token, a request would get past the gateway's check of another token.",
	Effect: "Istio's JWT filter stops at the first valid token. A badly signed token of the other issuer then passes, " +
		"as does a forged header that should hold one of its claims.",
	Advice: "Verify the other token at the workloads' sidecars, or leave out `audience` and close the other ways to the gateway.",
})

// guardOtherPolicies reports what accepting IAP's token would do to the gateway's existing policies.
func (j *job) guardOtherPolicies() {
	widens := tokenMayWiden
	for _, rule := range j.otherJWTRules() {
		issuer := fn.At(rule.Resource, node.Get(rule.Node, "issuer"))
		switch {
		case rule.Issuer != iapIssuer:
			widens = tokenWidens
			j.Report(tokenCompetes, issuer, "a request with IAP's token would skip this check, so a badly signed token "+
				"or a forged claim header would pass; verify this issuer at the workloads, or leave out audience")
		case rule.WritesClaims:
			j.Report(tokenCompetes, issuer, "the generated rule for the same token could be tried first, and a forged "+
				"header would then pass in place of the one that this rule writes; leave out audience, and demand this rule's token in a policy")
		}
	}
	if j.alreadyAcceptsIAP() {
		return
	}
	for _, r := range j.securityPolicies(mesh.AuthorizationPolicy) {
		for _, trust := range trustsInAnyIssuer(policy.ReadAuthorization(r)) {
			j.Report(widens, fn.At(r, trust),
				"this trusts any issuer, so IAP's token would pass it too; name the issuers, as in ISSUER/*, with %s if that is meant", iapPrincipal)
		}
	}
}

// otherJWTRules returns the rules by which the gateway accepts tokens without this config.
func (j *job) otherJWTRules() []policy.JWTRule {
	var others []policy.JWTRule
	for _, r := range j.surviving(j.securityPolicies(mesh.RequestAuthentication), false) {
		others = append(others, policy.JWTRules(r)...)
	}
	return others
}

func (j *job) alreadyAcceptsIAP() bool {
	return slices.ContainsFunc(j.otherJWTRules(), func(rule policy.JWTRule) bool { return rule.Issuer == iapIssuer })
}

// trustsInAnyIssuer returns the fields of a policy that favour a request for its token, whoever issued that.
func trustsInAnyIssuer(p *policy.Authorization) []*node.Node {
	negated := p.Action == policy.Deny || p.Action == policy.Custom
	var trusts []*node.Node
	for _, rule := range p.Rules {
		var open []*node.Node
		// An ALLOW rule matches if any one of its sources does, so each has to name an issuer.
		namesIssuer := len(rule.From) > 0
		for _, from := range rule.From {
			principals, named := from.Find(policy.RequestPrincipal, negated)
			if slices.ContainsFunc(principals.Values, fitsIAPByChance) {
				open = append(open, principals.List)
			}
			namesIssuer = namesIssuer && named
		}
		for _, c := range rule.When {
			switch fits := slices.ContainsFunc(c.Values, fitsIAPByChance); {
			case c.Negated != negated:
			case c.Attribute == policy.IssuerClaim && !fits:
				if !negated { // conditions are ANDed, so this one narrows the whole rule
					open, namesIssuer = nil, true
				}
			case !namesIssuer && (c.Attribute.IsClaim() || c.Attribute.OfToken() && fits):
				open = append(open, c.Item)
			}
		}
		trusts = append(trusts, open...)
	}
	return trusts
}

// fitsIAPByChance is true of a pattern that matches IAP's issuer, or its users, without naming it.
func fitsIAPByChance(pattern string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return strings.HasPrefix(pattern, "*") || isPrefix && prefix != iapIssuer && strings.HasPrefix(iapIssuer, prefix)
}
