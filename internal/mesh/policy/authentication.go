package policy

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// JWTRule is an item of a RequestAuthentication's jwtRules.
type JWTRule struct {
	Resource *manifest.Resource
	Node     *node.Node
	Issuer   string
	// WritesClaims is true if the proxy puts the payload, or some claims, in headers.
	WritesClaims bool
	Audiences    []string
	// Headers lists, in lower case, those that the token may come in. Strips is the same, unless the proxy leaves a verified token there.
	Headers, Strips []string
}

// JWTRules reads a RequestAuthentication. istiod adds no filter for one without rules.
func JWTRules(r *manifest.Resource) []JWTRule {
	var rules []JWTRule
	for _, item := range node.Items(r.Root(), "spec", "jwtRules") {
		writes := node.Get(item, "outputClaimToHeaders") != nil || node.Get(item, "outputPayloadToHeader") != nil
		rule := JWTRule{
			Resource: r, Node: item, Issuer: node.Text(item, "issuer"), WritesClaims: writes,
			Audiences: node.Texts(item, "audiences"), Headers: tokenHeaders(item),
		}
		if !node.IsTrue(item, "forwardOriginalToken") {
			rule.Strips = rule.Headers
		}
		rules = append(rules, rule)
	}
	return rules
}

func tokenHeaders(rule *node.Node) []string {
	headers := lists.Map(node.Items(rule, "fromHeaders"), func(header *node.Node) string { return strings.ToLower(node.Text(header, "name")) })
	if len(headers)+len(node.Items(rule, "fromParams"))+len(node.Items(rule, "fromCookies")) == 0 {
		return []string{"authorization"}
	}
	return headers
}
