package setheaders

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/fn"
)

var routesOnly = fn.SharedRules.Add(fn.Rule{
	Code: "headers-routes-only", Severity: fn.Info,
	Summary: "404s and denials go without the security headers.",
	Effect:  "Only routes were edited. HTTPS redirects and replies to bad requests go without too, while routes inside the mesh get headers that only a browser reads.",
	Advice:  "Set `gateways: [all]` in place of the targets.",
})

var afterAuth = fn.SharedRules.Add(fn.Rule{
	Code: "headers-after-auth", Severity: fn.Warning,
	Summary: "Auth filters still see a forged identity header.",
	Effect:  "A route edits the request after them. A policy may trust the client's value, and the value that an auth filter adds is lost.",
	Advice:  "Set `gateways: [all]` in place of the targets.",
})

var (
	securityHeader = lazy.NewRegexp(`(?i)^(strict-transport-security|content-security-policy(-report-only)?|(referrer|permissions|feature)-policy|` +
		`cross-origin-(opener|embedder|resource)-policy|x-(frame-options|content-type-options|xss-protection|permitted-cross-domain-policies))$`)
	identityHeader = lazy.NewRegexp(`(?i)(^|[-_])(auth|authenticated|user$|user[-_]?(id|name|email|info)|uid|subject|e?mail|groups?|roles?|admin|` +
		`permissions?|scopes?|jwt|oidc|claims?|identity|principal|tenant)($|[-_])`)
)

// dropsIdentity reports whether a change does away with the client's value of what looks like an identity header.
func dropsIdentity(change header.Change) bool {
	return (change.Action == header.Remove || change.Action == header.Set) && identityHeader().MatchString(change.Name)
}

// stopsForgery reports whether a client would gain by getting around the changes.
func (j job) stopsForgery() bool {
	return j.Direction == header.Request && (len(j.Remove) > 0 || slices.ContainsFunc(j.changes, dropsIdentity))
}

// adviseGateway is for after routes were edited, if the headers are of a kind that belongs on the gateway.
func (j job) adviseGateway(pass *fn.Pass) {
	belongs := func(change header.Change) bool {
		if j.Direction == header.Request {
			return dropsIdentity(change)
		}
		return change.Action != header.Remove && securityHeader().MatchString(change.Name)
	}
	var names, removed, pairs []string
	for _, change := range lists.Filter(j.changes, belongs) {
		if names = append(names, change.Name); change.Action == header.Remove {
			removed = append(removed, change.Name)
		} else {
			pairs = append(pairs, shellWord(string(change.Action)+"."+change.Name+"="+change.Value))
		}
	}
	if len(removed) > 0 {
		pairs = append(pairs, shellWord("remove="+strings.Join(removed, ",")))
	}
	switch {
	case len(names) == 0:
	case j.Direction == header.Request:
		pass.Report(afterAuth, fn.Place{}, "auth filters still see a forged %s, and a route also drops the value that they add; "+
			"to edit it before them, use: meshpatch run set-request-headers gateways=all %s", strings.Join(names, ", "), strings.Join(pairs, " "))
	default:
		pass.Report(routesOnly, fn.Place{}, "404s, denials and HTTPS redirects do not get %s from a route; "+
			"to cover every response, use: meshpatch run set-response-headers gateways=all %s", strings.Join(names, ", "), strings.Join(pairs, " "))
	}
}

var plainWord = lazy.NewRegexp(`^[\w.,=/:-]+$`)

func shellWord(text string) string {
	if plainWord().MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
