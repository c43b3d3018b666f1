package enableiap

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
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
	for r, rule := range j.otherJWTRules {
		issuer := node.Get(rule, "issuer")
		switch {
		case node.Text(issuer) != iapIssuer:
			widens = tokenWidens
			j.Report(tokenCompetes, fn.At(r, issuer), "a request with IAP's token would skip this check, so a badly signed token "+
				"or a forged claim header would pass; verify this issuer at the workloads, or leave out audience")
		case node.Get(rule, "outputClaimToHeaders") != nil || node.Get(rule, "outputPayloadToHeader") != nil:
			j.Report(tokenCompetes, fn.At(r, issuer), "the generated rule for the same token could be tried first, and a forged "+
				"header would then pass in place of the one that this rule writes; leave out audience, and demand this rule's token in a policy")
		}
	}
	if j.alreadyAcceptsIAP() {
		return
	}
	for _, r := range j.securityPolicies(mesh.AuthorizationPolicy) {
		for _, trust := range trustsInAnyIssuer(node.Get(r.Root(), "spec")) {
			j.Report(widens, fn.At(r, trust),
				"this trusts any issuer, so IAP's token would pass it too; name the issuers, as in ISSUER/*, with %s if that is meant", iapPrincipal)
		}
	}
}

// otherJWTRules yields the rules by which the gateway accepts tokens without this config.
func (j *job) otherJWTRules(yield func(*manifest.Resource, *node.Node) bool) {
	for _, r := range j.surviving(j.securityPolicies(mesh.RequestAuthentication), false) {
		for _, rule := range node.Items(r.Root(), "spec", "jwtRules") {
			if !yield(r, rule) {
				return
			}
		}
	}
}

func (j *job) alreadyAcceptsIAP() bool {
	for _, rule := range j.otherJWTRules {
		if node.Text(rule, "issuer") == iapIssuer {
			return true
		}
	}
	return false
}

// trustsInAnyIssuer returns the fields of a policy that favour a request for its token, whoever issued that.
func trustsInAnyIssuer(spec *node.Node) []*node.Node {
	principals, values := "requestPrincipals", "values"
	if action := node.Text(spec, "action"); action == "DENY" || action == "CUSTOM" {
		principals, values = "notRequestPrincipals", "notValues"
	}
	var trusts []*node.Node
	for _, rule := range node.Items(spec, "rules") {
		var open []*node.Node
		// An ALLOW rule matches if any one of its sources does, so each has to name an issuer.
		sources := node.Items(rule, "from")
		named := 0
		for _, from := range sources {
			list := node.Get(from, "source", principals)
			if slices.ContainsFunc(node.Texts(list), fitsIAPByChance) {
				open = append(open, list)
			}
			if list != nil {
				named++
			}
		}
		namesIssuer := named > 0 && named == len(sources)
		for _, when := range node.Items(rule, "when") {
			switch key := node.Text(when, "key"); {
			case node.Get(when, values) == nil:
			case key == "request.auth.claims[iss]" && !slices.ContainsFunc(node.Texts(when, values), fitsIAPByChance):
				if values == "values" { // conditions are ANDed, so this one narrows the whole rule
					open, namesIssuer = nil, true
				}
			case !namesIssuer && isAboutUser(key, node.Texts(when, values)):
				open = append(open, when)
			}
		}
		trusts = append(trusts, open...)
	}
	return trusts
}

// isAboutUser is true for a condition on a token that IAP's could meet.
func isAboutUser(key string, values []string) bool {
	return strings.HasPrefix(key, "request.auth.claims[") || strings.HasPrefix(key, "request.auth.") && slices.ContainsFunc(values, fitsIAPByChance)
}

// fitsIAPByChance is true of a pattern that matches IAP's issuer, or its users, without naming it.
func fitsIAPByChance(pattern string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	return strings.HasPrefix(pattern, "*") || isPrefix && prefix != iapIssuer && strings.HasPrefix(iapIssuer, prefix)
}
