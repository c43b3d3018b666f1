package setheaders

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/header"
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
	securityHeader = regexp.MustCompile(`(?i)^(strict-transport-security|content-security-policy(-report-only)?|(referrer|permissions|feature)-policy|` +
		`cross-origin-(opener|embedder|resource)-policy|x-(frame-options|content-type-options|xss-protection|permitted-cross-domain-policies))$`)
	identityHeader = regexp.MustCompile(`(?i)(^|[-_])(auth|authenticated|user(id|name)?$|user[-_](id|name|email)|e?mail|groups?|roles?|jwt|claims?|identity|principal|tenant)($|[-_])`)
)

// adviseGateway is for after routes were edited, if the headers are of a kind that belongs on the gateway.
func (j job) adviseGateway(pass *fn.Pass) {
	belongs := func(change header.Change) bool {
		if j.direction == header.Request {
			return change.Action == header.Remove && identityHeader.MatchString(change.Name)
		}
		return change.Action != header.Remove && securityHeader.MatchString(change.Name)
	}
	var names, pairs []string
	for _, change := range slices.DeleteFunc(slices.Clone(j.changes), func(change header.Change) bool { return !belongs(change) }) {
		names, pairs = append(names, change.Name), append(pairs, shellWord(string(change.Action)+"."+change.Name+"="+change.Value))
	}
	switch {
	case len(names) == 0:
	case j.direction == header.Request:
		pass.Report(afterAuth, fn.Place{}, "auth filters still see a forged %s, and a route also removes the value that they add; "+
			"to remove it before them, use: meshpatch run set-request-headers gateways=all %s", strings.Join(names, ", "), shellWord("remove="+strings.Join(names, ",")))
	default:
		pass.Report(routesOnly, fn.Place{}, "404s, denials and HTTPS redirects do not get %s from a route; "+
			"to cover every response, use: meshpatch run set-response-headers gateways=all %s", strings.Join(names, ", "), strings.Join(pairs, " "))
	}
}

var plainWord = regexp.MustCompile(`^[\w.,=/:-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
