package targetistio

import (
	"regexp"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var allowedHeaders = declare(^istio.ExtAuthzAllowedHeaders.Set, fn.Rule{
	Code: "ext-authz-allowed-headers", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "The target lacks ext_authz's `allowed_headers`. A run moves it to `http_service.authorization_request`, and refuses a gRPC service.",
	Effect:   "istiod drops the field, so the server does not get the cookie or token, and denies everyone.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`unknown field \\?"(allowed_headers|allowedHeaders)`},
})

var stringMatch = declare(^istio.HeaderStringMatch.Set, fn.Rule{
	Code: "header-string-match", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "The target lacks a header's `string_match`. A run writes `exact_match`, `prefix_match` or the like, or for `ignore_case` a regular expression.",
	Effect:   "istiod drops the field, and any value of the header matches.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`unknown field \\?"(string_match|stringMatch)`},
})

var appendAction = declare(^istio.AppendAction.Set, fn.Rule{
	Code: "header-append-action", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "The target drops or ignores `append_action`. A run writes `append`, and refuses `ADD_IF_ABSENT` and `OVERWRITE_IF_EXISTS`.",
	Effect:  "The field is dropped or ignored, so a header that should be overwritten keeps the client's value.",
	Advice:  "Run `TargetIstio`.",
})

var regexEngine = declare(^istio.DefaultRegexEngine.Set, fn.Rule{
	Code: "regex-engine", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A regular expression names no engine. A run adds `google_re2: {}`.",
	Effect:   "Envoy rejects the listener or the routes.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`field: "engine_type", reason: is required`},
})

var typedStruct = declare(^istio.XDSTypedStruct.Set, fn.Rule{
	Code: "typed-struct", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "The target lacks `xds.type.v3.TypedStruct`. A run writes `udpa.type.v1.TypedStruct`, which every version reads.",
	Effect:   "istiod rejects the EnvoyFilter.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`could not resolve Any message type.*xds\.type\.v3\.TypedStruct`},
})

const (
	headerOptionType = "envoy.config.core.v3.HeaderValueOption"
	regexType        = "envoy.type.matcher.v3.RegexMatcher"
)

func dropLuaExtras(p patch, o *envoy.Object) {
	if envoy.Get(o.Node, "stat_prefix") != nil && !p.target().HasField(o, "stat_prefix") {
		dropField(p, o, "stat_prefix", "it only names statistics")
	}
	if node.IsTrue(envoy.Get(o.Node, "clear_route_cache")) && !p.target().HasField(o, "clear_route_cache") {
		dropField(p, o, "clear_route_cache", "true is how the target behaves")
	}
}

func moveAllowedHeaders(p patch, o *envoy.Object) {
	const field = "allowed_headers"
	key := envoy.Key(o.Node, field)
	if envoy.Get(o.Node, field) == nil || envoy.Get(o.Node, "http_service") == nil || p.target().HasField(o, field) {
		return
	}
	request, err := envoy.Ensure(o.Node, "http_service", "authorization_request")
	if err != nil || envoy.Get(request, field) != nil {
		p.report(valueMalformed, key, "Envoy rejects allowed_headers together with that of authorization_request; keep one")
		return
	}
	p.report(allowedHeaders, key, "Istio %s lacks ExtAuthz.allowed_headers", p.on(allowedHeaders)).Changed("moved it to http_service.authorization_request")
	envoy.Put(request, field, envoy.Delete(o.Node, field))
}

// stringMatches gives, for each kind of match, what stands before and after its text in a regular expression.
// \C is any byte, where a dot would stop at one that is not UTF-8.
var stringMatches = []struct{ kind, before, after string }{
	{"exact", "", ""}, {"prefix", "", `\C*`}, {"suffix", `\C*`, ""}, {"contains", `\C*`, `\C*`}, {"safe_regex", "", ""},
}

func replaceStringMatch(p patch, o *envoy.Object) {
	matcher := envoy.Get(o.Node, "string_match")
	for _, match := range stringMatches {
		value, field := envoy.Get(matcher, match.kind), match.kind+"_match"
		if value == nil || onlyFields(matcher, match.kind, "ignore_case") != nil {
			continue
		}
		// An empty exact_match would match every value.
		if ignoresCase := node.IsTrue(envoy.Get(matcher, "ignore_case")); match.kind != "safe_regex" && (ignoresCase || value.Value == "") {
			field, value = "safe_regex_match", regexMatcher(node.String("^"+match.before+inAnyCase(value.Value)+match.after+"$"))
		}
		p.report(stringMatch, envoy.Key(o.Node, "string_match"), "Istio %s lacks HeaderMatcher.string_match", p.on(stringMatch)).Changed("wrote it as %s", field)
		envoy.Replace(o.Node, "string_match", field, value)
		return
	}
}

var letter = regexp.MustCompile(`[A-Za-z]`)

// inAnyCase folds ASCII only, as ignore_case does. RE2's own flag would also take the Kelvin sign for a k.
func inAnyCase(text string) string {
	return letter.ReplaceAllStringFunc(regexp.QuoteMeta(text), func(char string) string {
		return "[" + strings.ToLower(char) + strings.ToUpper(char) + "]"
	})
}

func replaceAppendAction(p patch, o *envoy.Object) {
	action, key := node.Text(envoy.Get(o.Node, "append_action")), envoy.Key(o.Node, "append_action")
	appends, known := map[string]bool{"APPEND_IF_EXISTS_OR_ADD": true, "OVERWRITE_IF_EXISTS_OR_ADD": false}[action]
	switch old := envoy.Get(o.Node, "append"); {
	case !known:
	case old != nil && !appends:
		p.report(valueMalformed, key, "Envoy rejects append together with this append_action; keep one")
	case old != nil || appends:
		dropField(p, o, "append_action", "it names the default")
	default:
		p.report(appendAction, key, "Istio %s drops or ignores append_action", p.on(appendAction)).Changed("wrote append: false")
		envoy.Replace(o.Node, "append_action", "append", node.Bool(false))
	}
}

func nameRegexEngine(p patch, o *envoy.Object) {
	if envoy.Get(o.Node, "google_re2") == nil {
		p.report(regexEngine, o.Node, "Istio %s rejects a regular expression that names no engine", p.on(regexEngine)).Changed("added google_re2")
		envoy.Put(o.Node, "google_re2", node.Map())
	}
}

func useUDPATypedStruct(p patch, o *envoy.Object) {
	if url := node.Get(o.Node, "@type"); envoy.TypeName(node.Text(url)) == envoy.XDSTypedStruct {
		p.report(typedStruct, url, "Istio %s lacks %s", p.on(typedStruct), envoy.XDSTypedStruct).Changed("it is now %s", envoy.UDPATypedStruct)
		node.SetText(url, envoy.TypeURL(envoy.UDPATypedStruct))
	}
}
