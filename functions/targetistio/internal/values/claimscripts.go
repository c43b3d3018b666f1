package values

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
)

// claimReader is a script that reads the JWT filter's metadata.
type claimReader struct {
	rewrite.Script
	parsed *lua.Script
	keys   *claimKeys
	reads  []lua.KeyRead
	// iterates means that it goes through every key, and so finds the claims on any version.
	iterates bool
}

func portClaimReads(s rewrite.Script, keys *claimKeys) {
	parsed, err := lua.Parse(s.Text)
	if err != nil {
		return // checkScripts reports it.
	}
	r := claimReader{Script: s, parsed: parsed, keys: keys}
	r.reads, r.iterates = parsed.KeyReads(envoy.JWTFilter)
	r.checkPayloadReads()
	if !r.portIssuerReads() {
		r.checkUnfollowedIssuers()
	}
}

func mayReadPayload(read lua.KeyRead) bool { return slices.Contains(read.Keys, istio.ClaimsKey) }

// mayReadIssuer leaves out the keys of a JWT filter that a patch configures.
func (r claimReader) mayReadIssuer(read lua.KeyRead) bool {
	return read.Computed && (len(read.Keys) == 0 || read.Key == "") || slices.ContainsFunc(read.Keys, func(key string) bool {
		return key != istio.ClaimsKey && !r.keys.own[key].Any(r.Patch.Scope)
	})
}

// checkPayloadReads reports a script that has no way to the claims before Istio 1.21.
func (r claimReader) checkPayloadReads() {
	minors, sure := r.keys.emptyOn(r.Patch, istio.ClaimsKey)
	if minors == 0 || r.iterates || slices.ContainsFunc(r.reads, r.mayReadIssuer) {
		return
	}
	for _, read := range r.reads {
		if mayReadPayload(read) {
			rule, text := describeMove(istio.ClaimsKey, minors, sure)
			r.Report(rule, read.Line, "%s", text).On(minors)
		}
	}
}

// emptyOn is claimKeys.emptyOn for the issuer that a read is surest to be of.
func (r claimReader) emptyOn(read lua.KeyRead) (key string, minors istio.Set, sure bool) {
	if len(read.Keys) == 0 && !r.iterates && !r.parsed.Mentions(istio.ClaimsKey) && r.keys.policies.Any(r.Patch.Scope) {
		return "", r.Patch.Minors & istio.ClaimsUnderPayload.Set, !r.keys.ownFilters.Any(r.Patch.Scope)
	}
	for _, each := range read.Keys {
		if empty, known := r.keys.emptyOn(r.Patch, each); empty != 0 && !sure {
			key, minors, sure = each, empty, known
		}
	}
	return key, minors, sure
}

// portIssuerReads reports whether it had a finding.
func (r claimReader) portIssuerReads() (found bool) {
	// A script with a read of its own for payload was written for both sides of the move.
	if slices.ContainsFunc(r.reads, func(read lua.KeyRead) bool {
		return mayReadPayload(read) && !read.InKey && (read.Key != "" || !read.Computed)
	}) {
		return false
	}
	var ported []lua.KeyRead
	for _, read := range r.reads {
		key, minors, sure := r.emptyOn(read)
		if minors == 0 || mayReadPayload(read) {
			continue
		}
		found = true
		rule, text := describeMove(key, minors, sure)
		switch {
		case !sure || read.Table == "":
			r.Report(rule, read.Line, "%s", text).On(minors)
		case read.Iterated || slices.ContainsFunc(istio.ListClaims, r.parsed.Mentions):
			r.Report(rule, read.Line, "%s. The claims %s and %s are lists there, not strings", text, istio.ListClaims[0], istio.ListClaims[1]).
				On(minors)
		default:
			r.Patch.RefuseIfDead(r.Node, "reading JWT claims under the issuer", ^istio.ClaimsUnderPayload.Set)
			r.Report(claimsKeyPorted, read.Line, "on Istio %s the claims are under %s, so this reads nil", minors, istio.ClaimsKey).
				Changed("it now reads %s if that is from the issuer %s", istio.ClaimsKey, read.Key)
			ported = append(ported, read)
		}
	}
	if len(ported) > 0 {
		r.Set(r.parsed.WithKeys(ported, func(read lua.KeyRead) string {
			return fmt.Sprintf(`%[1]s.%[2]s and %[1]s.%[2]s.iss == %[3]s and "%[2]s" or %[3]s`, read.Table, istio.ClaimsKey, read.Key)
		}))
	}
	return found
}

// checkUnfollowedIssuers is for a script that names the JWT filter and an issuer, but nothing that holds the issuer from Istio 1.21.
// It may compare keys with the issuer, or get the metadata in a way that is not followed.
func (r claimReader) checkUnfollowedIssuers() {
	minors := r.Patch.Minors & istio.ClaimsUnderPayload.Set
	if minors == 0 || !r.parsed.Mentions(envoy.JWTFilter) || r.parsed.Mentions(istio.ClaimsKey) || r.parsed.ReadsField("iss") {
		return
	}
	for _, text := range r.parsed.Constants() {
		if _, isIssuer := r.keys.emptyOn(r.Patch, text); isIssuer {
			r.Report(claimsMayHaveMoved, max(r.parsed.StringLine(text), 1), "on Istio %s a RequestAuthentication keeps the claims under %s, so this finds none if it takes %s for their key; read %s, and test its claim iss",
				minors, istio.ClaimsKey, text, istio.ClaimsKey)
			return
		}
	}
}
