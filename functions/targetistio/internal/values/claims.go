package values

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var claimsMoved = rewrite.Declare(istio.Always, fn.Rule{
	Code: "jwt-claims-moved", Severity: fn.Error,
	Summary: "A filter finds no JWT claims: Istio 1.21 moved them from the issuer's name to `payload`.",
	Effect:  "A rule on a claim never matches, so a DENY lets the request through. A script that indexes the missing table fails, and Envoy lets the request through.",
	Advice:  "In the metadata of `envoy.filters.http.jwt_authn`, read `payload` from Istio 1.21, and test its claim `iss` if there are several issuers.",
	Source:  istio.ClaimsUnderPayload.Source,
})

var claimsMayHaveMoved = claimsMoved.As(fn.Warning, "if the input does not show that the key is a RequestAuthentication's issuer")

var claimsKeyPorted = rewrite.Declare(istio.ClaimsUnderPayload.Set, fn.Rule{
	Code: "lua-claims-key", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "From Istio 1.21 a Lua script finds no JWT claims under the issuer's name.",
	Effect:   "The script reads nil. If it then fails, Envoy lets the request through.",
	Advice:   "Run `target-istio`. The script then reads `payload` if that holds a token of the same issuer, and works on every version.",
	Source:   istio.ClaimsUnderPayload.Source,
	Symptoms: []string{`attempt to index (local '(claims|jwt|payload|token)\w*'|field 'https?://[^']*') \(a nil value\)`, `\bjwt.*(metadata|claims).*\b(nil|empty|missing|broken)\b`},
})

// claimKeys knows who writes each key in the JWT filter's metadata.
type claimKeys struct {
	issuers envoyfilter.Indexes[bool]
	// policies holds the scopes of the RequestAuthentications, and own the keys that patches configure a JWT filter with.
	policies envoyfilter.Index[bool]
	own      envoyfilter.Indexes[bool]
	// ownFilters holds the scopes of those patches.
	ownFilters envoyfilter.Index[bool]
}

func readClaimKeys(j *rewrite.Job) *claimKeys {
	keys := &claimKeys{issuers: envoyfilter.Indexes[bool]{}, own: envoyfilter.Indexes[bool]{}}
	for _, r := range j.Mesh.Select(mesh.RequestAuthentication) {
		scope := j.EnvoyFilters.ScopeOf(policy.AttachmentOf(j.Mesh, r))
		for _, rule := range policy.JWTRules(r) {
			keys.issuers.Add(rule.Issuer, scope, true)
			keys.policies.Add(scope, true)
		}
	}
	for _, p := range j.EnvoyFilters.Patches() {
		p.Walk(func(o *envoy.Object) {
			if o.Message == "envoy.extensions.filters.http.jwt_authn.v3.JwtProvider" {
				keys.ownFilters.Add(p.Scope, true)
				for _, field := range []string{"payload_in_metadata", "header_in_metadata", "failed_status_in_metadata"} {
					keys.own.Add(node.Text(envoy.Get(o.Node, field)), p.Scope, true)
				}
			}
		})
	}
	return keys
}

// emptyOn gives the patch's minors on which nothing writes a key that Istio writes on others. It is sure if a policy shows that.
func (keys *claimKeys) emptyOn(p rewrite.Patch, key string) (minors istio.Set, sure bool) {
	switch {
	case keys.own[key].Any(p.Scope):
	case key == istio.ClaimsKey:
		return p.Minors &^ istio.ClaimsUnderPayload.Set, keys.policies.Any(p.Scope)
	case keys.issuers[key].Any(p.Scope):
		return p.Minors & istio.ClaimsUnderPayload.Set, true
	// An issuer is a URL, a host or an email address.
	case strings.ContainsAny(key, ".@"):
		return p.Minors & istio.ClaimsUnderPayload.Set, false
	}
	return 0, false
}

// describeMove takes "" for a key that is not known.
func describeMove(key string, minors istio.Set, sure bool) (rewrite.Rule, string) {
	r := claimsMoved
	if !sure {
		r = claimsMayHaveMoved
	}
	if key == istio.ClaimsKey {
		return r, fmt.Sprintf("on Istio %s a RequestAuthentication keeps the claims under the token's issuer, so this finds none; read the issuer's key there", minors)
	}
	return r, fmt.Sprintf("on Istio %s a RequestAuthentication keeps the claims under %s, so this finds none under %s; read %s, and test its claim iss",
		minors, istio.ClaimsKey, cmp.Or(key, "an issuer's name"), istio.ClaimsKey)
}

// claimsInText matches the first key in a command such as %DYNAMIC_METADATA(envoy.filters.http.jwt_authn:issuer:sub)%, in its JSON form, or in CEL.
var claimsInText = lazy.NewRegexp(strings.ReplaceAll(
	`METADATA\((?:DYNAMIC:)?(?:JWT:([^:)]+)|\[?"JWT",\s*"([^"]+)")|filter_metadata\[['"]JWT['"]\](?:\[['"]([^'"]+)|\.(\w+))`, "JWT", regexp.QuoteMeta(envoy.JWTFilter)))

// PortClaims finds the reads of JWT claims under a key that a target version does not write.
func PortClaims(j *rewrite.Job) {
	known := sync.OnceValue(func() *claimKeys { return readClaimKeys(j) })
	for _, p := range append(j.Patches(), j.ExtensionScripts()...) {
		if !p.Resource.Mentions("jwt_authn") && !p.Resource.Mentions("ytes") {
			continue
		}
		check := func(at *node.Node, key string) {
			if minors, sure := known().emptyOn(p, key); minors != 0 {
				r, text := describeMove(key, minors, sure)
				p.Only(minors).Report(r, at, "%s", text)
			}
		}
		p.Walk(func(o *envoy.Object) {
			if path := node.Items(o.Node, "path"); len(path) > 0 && metadataFields[o.Message] != "" && node.Text(o.Node, metadataFields[o.Message]) == envoy.JWTFilter {
				check(path[0], node.Text(path[0], "key"))
			}
		})
		node.Walk(p.Value(), func(n *node.Node) {
			for _, parts := range claimsInText().FindAllStringSubmatch(n.Value, -1) {
				check(n, strings.Join(parts[1:], ""))
			}
		})
		for _, script := range p.Scripts() {
			if strings.Contains(script.Text, envoy.JWTFilter) {
				portClaimReads(p.Script(script), known())
			}
		}
	}
}
