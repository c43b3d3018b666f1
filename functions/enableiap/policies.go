package enableiap

import (
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var tokenWidens = rules.Add(fn.Rule{
	Code: "iap-token-widens-policy", Severity: fn.Error,
	Summary: "An AuthorizationPolicy on the gateway trusts a token from any issuer, and `audience` would add IAP to the issuers.",
	Effect:  "Anyone whom IAP admits would pass a policy that was written for the users of another login.",
	Advice:  "Name the issuers in that policy, as in `ISSUER/*` for `*`. Add `https://cloud.google.com/iap/*` if IAP's users should pass.",
})

var tokenCompetes = rules.Add(fn.Rule{
	Code: "iap-token-competes", Severity: fn.Warning,
	Summary: "The gateway verifies tokens from another issuer besides IAP.",
	Effect:  "Istio keeps one identity for a request. One that carries both tokens may be denied by the policy for the other.",
	Advice:  "Verify the other token at the workload's sidecar, or test requests that carry both.",
})

// guardOtherPolicies reports what accepting IAP's token would do to the gateway's existing policies.
func (j *job) guardOtherPolicies() {
	hasOtherIssuer, acceptsIAP := false, false
	for _, r := range j.surviving(j.securityPolicies(authenticationKind, "issuer"), false) {
		for _, rule := range node.Items(r.Root(), "spec", "jwtRules") {
			if issuer := node.Get(rule, "issuer"); node.Text(issuer) == iapIssuer {
				acceptsIAP = true
			} else {
				hasOtherIssuer = true
				j.Report(tokenCompetes, fn.At(r, issuer),
					"a request with both this issuer's token and IAP's gets one identity only, and may be denied; verify this one at the workload")
			}
		}
	}
	if acceptsIAP {
		return
	}
	for _, r := range j.securityPolicies(authorizationKind, "rules") {
		for _, trust := range trustsInAnyIssuer(node.Get(r.Root(), "spec")) {
			finding := j.Report(tokenWidens, fn.At(r, trust),
				"this trusts any issuer, so IAP's token would pass it too; name the issuers, as in ISSUER/*, with %s if that is meant", iapPrincipal)
			if !hasOtherIssuer {
				finding.Severity = fn.Warning // with no other issuer in sight, it may be written for IAP
			}
		}
	}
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
		namesIssuer := false
		for _, from := range node.Items(rule, "from") {
			list := node.Get(from, "source", principals)
			if slices.ContainsFunc(node.Texts(list), func(p string) bool { return strings.HasPrefix(p, "*") }) {
				open = append(open, list)
			}
			namesIssuer = namesIssuer || list != nil
		}
		for _, when := range node.Items(rule, "when") {
			switch key := node.Text(when, "key"); {
			case node.Get(when, values) == nil:
			case key == "request.auth.claims[iss]" && !slices.Contains(node.Texts(when, values), "*"):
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
	return strings.HasPrefix(key, "request.auth.claims[") || strings.HasPrefix(key, "request.auth.") && slices.Contains(values, "*")
}

// securityPolicies returns Istio's policies of one kind that apply to the gateway's pods and mention word.
func (j *job) securityPolicies(k kind, word string) []*manifest.Resource {
	g := j.gateway
	found := j.stock.in(g.Namespace, k, word)
	if g.Namespace != "" && g.Namespace != gateway.RootNamespace {
		for _, r := range j.stock.in(gateway.RootNamespace, k, word) {
			if r.Namespace() != "" {
				found = append(found, r)
			}
		}
	}
	return slices.DeleteFunc(found, func(r *manifest.Resource) bool {
		spec := node.Get(r.Root(), "spec")
		refs := node.Items(spec, "targetRefs")
		if ref := node.Get(spec, "targetRef"); ref != nil {
			refs = []*node.Node{ref}
		}
		if len(refs) == 0 {
			return !g.SelectedBy(node.TextMap(spec, "selector", "matchLabels"))
		}
		return g.Shape != gateway.GatewayAPI || !slices.ContainsFunc(refs, func(ref *node.Node) bool {
			return refersTo(ref, r, gatewayKind, g.Resource.Name(), g.Namespace)
		})
	})
}

// demandsToken reports whether a policy denies every request to the port that lacks IAP's token.
func (j *job) demandsToken(port gateway.Port) bool {
	for _, r := range j.surviving(j.securityPolicies(authorizationKind, iapIssuer), len(j.config.Audience) > 0) {
		spec := node.Get(r.Root(), "spec")
		deniesAll := func(rule *node.Node) bool { return lacksToken(rule) && coversPort(rule, port) }
		if node.Text(spec, "action") == "DENY" && slices.ContainsFunc(node.Items(spec, "rules"), deniesAll) {
			return true
		}
	}
	return false
}

func lacksToken(rule *node.Node) bool {
	return node.Get(rule, "when") == nil && slices.ContainsFunc(node.Items(rule, "from"), func(from *node.Node) bool {
		return len(node.TextMap(from, "source")) == 1 &&
			slices.Equal(node.Texts(from, "source", "notRequestPrincipals"), []string{iapPrincipal})
	})
}

func coversPort(rule *node.Node, port gateway.Port) bool {
	return node.Get(rule, "to") == nil || slices.ContainsFunc(node.Items(rule, "to"), func(to *node.Node) bool {
		return len(node.TextMap(to, "operation")) == 1 && slices.Contains(node.Texts(to, "operation", "ports"), strconv.Itoa(port.PodPort))
	})
}
