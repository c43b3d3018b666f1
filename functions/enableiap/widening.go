package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var tokenWidens = rules.Add(fn.Rule{
	Code: "iap-token-widens-policy", Severity: fn.Error,
	Summary: "Anyone whom IAP admits would pass a policy, route or filter that refuses them today.",
	Effect:  "It trusts a token from any issuer, and `audience` would add IAP to the issuers, on every port of the gateway.",
	Advice:  "Name the issuers there, as in `ISSUER/*` for `*`, or by the claim `iss`. Name `https://cloud.google.com/iap` if IAP's users should pass.",
})

var tokenWidened = tokenWidens.As(fn.Warning, "if the input holds an earlier run's RequestAuthentication for these audiences, so that this run opens nothing")

var tokenCompetes = rules.Add(fn.Rule{
	Code: "iap-token-competes", Severity: fn.Error,
	Summary: "With IAP's token, a request would get past the gateway's check of another token.",
	Effect: "Istio's JWT filter stops at the first valid token. A badly signed token of the other issuer then passes, " +
		"as does a forged header that should hold one of its claims.",
	Advice: "Verify the other token at the workloads' sidecars, or leave out `audience` and close the other ways to the gateway.",
})

// guardOtherPolicies reports what accepting IAP's token would do to the gateway's existing policies.
func (j *job) guardOtherPolicies() {
	for _, rule := range j.otherJWTRules() {
		issuer := fn.At(rule.Resource, node.Get(rule.Node, "issuer"))
		switch {
		case rule.Issuer != iapIssuer:
			j.Report(tokenCompetes, issuer, "a request with IAP's token would skip this check, so a badly signed token "+
				"or a forged claim header would pass; verify this issuer at the workloads, or leave out audience")
		case rule.WritesClaims:
			j.Report(tokenCompetes, issuer, "the generated rule for the same token could be tried first, and a forged "+
				"header would then pass in place of the one that this rule writes; leave out audience, and demand this rule's token in a policy")
		}
	}
}

// guardTokenReaders reports what refuses a request today, and would let it through once IAP's token is verified.
func (j *job) guardTokenReaders(patches []*envoyfilter.Patch) {
	if slices.ContainsFunc(j.otherJWTRules(), j.acceptsSameTokens) {
		return
	}
	rule, passes := tokenWidens, "would pass"
	if slices.ContainsFunc(lists.FlatMap(j.securityPolicies(mesh.RequestAuthentication), policy.JWTRules), j.acceptsSameTokens) {
		rule, passes = tokenWidened, "passes"
	}
	// A policy counts even if the input does not show that the pods have the labels which it selects.
	for _, p := range policy.Reaching(j.Mesh, mesh.AuthorizationPolicy, j.pods()) {
		if j.Owns(p.Resource) {
			continue
		}
		for _, c := range j.trustsInAnyIssuer(policy.ReadAuthorization(p.Resource)) {
			at, advice := c.List, "name the issuers, as in ISSUER/*, with "+iapPrincipal
			switch {
			case c.Item != nil && c.Negated:
				at, advice = c.Item, "leave out audience, or add a rule for the same operations whose notRequestPrincipals is "+iapPrincipal
			case c.Item != nil:
				at, advice = c.Item, "name the issuers in this rule's source too, with "+iapPrincipal
			}
			j.Report(rule, fn.At(p.Resource, at), "this trusts any issuer, so IAP's token %s it; %s if that is meant", passes, advice)
		}
	}
	for _, r := range j.Mesh.Mentioning(claimHeader, mesh.VirtualService) {
		if route.Read(r).Reaches(j.Mesh, j.pods()).Possible() {
			for _, at := range claimMatches(route.Rules(r)) {
				j.Report(rule, fn.At(r, at), "this takes the claims of any issuer, so IAP's token %s it; match %s.iss exactly too, with %s if that is meant",
					passes, claimHeader, iapIssuer)
			}
		}
	}
	for _, p := range patches {
		if readsAnyToken(p) {
			j.Report(rule, fn.At(p.Resource, p.Value()), "this reads the claims of whichever token is verified, so IAP's token %s for the one that it expects; "+
				"test the issuer in it, against %s if that is meant, or leave out audience", passes, iapIssuer)
		}
	}
}

// otherJWTRules returns the rules by which the gateway accepts tokens without this config.
func (j *job) otherJWTRules() []policy.JWTRule {
	return lists.FlatMap(j.surviving(j.securityPolicies(mesh.RequestAuthentication), false), policy.JWTRules)
}

// acceptsSameTokens reports whether the rule verifies every token that the generated one would.
func (j *job) acceptsSameTokens(rule policy.JWTRule) bool {
	listed := func(audience string) bool {
		return len(rule.Audiences) == 0 || slices.Contains(rule.Audiences, audience)
	}
	return rule.Issuer == iapIssuer && slices.Contains(rule.Headers, iapHeader) && lists.All(j.config.Audience, listed)
}
