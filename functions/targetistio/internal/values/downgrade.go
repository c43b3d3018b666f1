package values

import (
	"regexp"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var allowedHeaders = rewrite.DeclareWithout(istio.ExtAuthzAllowedHeaders, fn.Rule{
	Code: "ext-authz-allowed-headers", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Up to Istio 1.16 the auth server does not get the headers in `allowed_headers`.",
	Effect:   "istiod drops the field. Without the cookie or token, the server denies everyone.",
	Advice:   "Run `target-istio`, which moves it to `http_service.authorization_request`. For a gRPC service there is no older form.",
	Symptoms: []string{`unknown field \\?"(allowed_headers|allowedHeaders)`},
})

var stringMatch = rewrite.DeclareWithout(istio.HeaderStringMatch, fn.Rule{
	Code: "header-string-match", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Up to Istio 1.11 a header's `string_match` matches any value.",
	Effect:   "istiod drops the field.",
	Advice:   "Run `target-istio`, which writes `exact_match`, `prefix_match` or the like, or for `ignore_case` a regular expression.",
	Symptoms: []string{`unknown field \\?"(string_match|stringMatch)`},
})

var appendAction = rewrite.DeclareWithout(istio.AppendAction, fn.Rule{
	Code: "header-append-action", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Up to Istio 1.15 a header that should be overwritten keeps the client's value.",
	Effect:  "`append_action` is dropped or ignored.",
	Advice:  "Run `target-istio`, which writes `append`. `ADD_IF_ABSENT` and `OVERWRITE_IF_EXISTS` have no older form.",
})

var regexEngine = rewrite.DeclareWithout(istio.DefaultRegexEngine, fn.Rule{
	Code: "regex-engine", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Up to Istio 1.14 Envoy rejects a regular expression that names no engine.",
	Effect:   "The listener or the routes are not loaded.",
	Advice:   "Run `target-istio`, which adds `google_re2: {}`.",
	Symptoms: []string{`field: "engine_type", reason: is required`},
})

var typedStruct = rewrite.DeclareWithout(istio.XDSTypedStruct, fn.Rule{
	Code: "typed-struct", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Up to Istio 1.13 istiod rejects `xds.type.v3.TypedStruct`.",
	Effect:   "None of the EnvoyFilter's patches is applied.",
	Advice:   "Run `target-istio`, which writes `udpa.type.v1.TypedStruct`. Every version reads that.",
	Symptoms: []string{`could not resolve Any message type.*xds\.type\.v3\.TypedStruct`},
})

const (
	headerOptionType = "envoy.config.core.v3.HeaderValueOption"
	regexType        = "envoy.type.matcher.v3.RegexMatcher"
)

func dropLuaExtras(p rewrite.Patch, o *envoy.Object) {
	if envoy.Get(o.Node, "stat_prefix") != nil && !p.Target().HasField(o, "stat_prefix") {
		dropField(p, o, "stat_prefix", "it only names statistics")
	}
	if envoy.IsTrue(o.Node, "clear_route_cache") && !p.Target().HasField(o, "clear_route_cache") {
		dropField(p, o, "clear_route_cache", "true is how that version behaves")
	}
}

func moveAllowedHeaders(p rewrite.Patch, o *envoy.Object) {
	const field = "allowed_headers"
	key := envoy.Key(o.Node, field)
	if envoy.Get(o.Node, field) == nil || envoy.Get(o.Node, "http_service") == nil || p.Target().HasField(o, field) {
		return
	}
	request, err := envoy.Ensure(o.Node, "http_service", "authorization_request")
	if err != nil || envoy.Get(request, field) != nil {
		p.Report(rewrite.ValueMalformed, key, "Envoy rejects allowed_headers together with that of authorization_request; keep one")
		return
	}
	p.Report(allowedHeaders, key, "Istio %s lacks ExtAuthz.allowed_headers", p.On(allowedHeaders)).Changed("moved it to http_service.authorization_request")
	envoy.Put(request, field, envoy.Delete(o.Node, field))
}

// stringMatches gives, for each kind of match, what stands before and after its text in a regular expression.
// \C is any byte, where a dot would stop at one that is not UTF-8.
var stringMatches = []struct{ kind, before, after string }{
	{"exact", "", ""}, {"prefix", "", `\C*`}, {"suffix", `\C*`, ""}, {"contains", `\C*`, `\C*`}, {"safe_regex", "", ""},
}

func replaceStringMatch(p rewrite.Patch, o *envoy.Object) {
	matcher := envoy.Get(o.Node, "string_match")
	for _, match := range stringMatches {
		value, field := envoy.Get(matcher, match.kind), match.kind+"_match"
		if value == nil || rewrite.OnlyFields(matcher, match.kind, "ignore_case") != nil {
			continue
		}
		// An empty exact_match would match every value.
		if ignoresCase := envoy.IsTrue(matcher, "ignore_case"); match.kind != "safe_regex" && (ignoresCase || value.Value == "") {
			field, value = "safe_regex_match", regexMatcher(node.String("^"+match.before+inAnyCase(value.Value)+match.after+"$"))
		}
		p.Report(stringMatch, envoy.Key(o.Node, "string_match"), "Istio %s lacks HeaderMatcher.string_match", p.On(stringMatch)).Changed("wrote it as %s", field)
		envoy.Replace(o.Node, "string_match", field, value)
		return
	}
}

var letter = lazy.NewRegexp(`[A-Za-z]`)

// inAnyCase folds ASCII only, as ignore_case does. RE2's own flag would also take the Kelvin sign for a k.
func inAnyCase(text string) string {
	return letter().ReplaceAllStringFunc(regexp.QuoteMeta(text), func(char string) string {
		return "[" + strings.ToLower(char) + strings.ToUpper(char) + "]"
	})
}

func replaceAppendAction(p rewrite.Patch, o *envoy.Object) {
	action, key := node.Text(envoy.Get(o.Node, "append_action")), envoy.Key(o.Node, "append_action")
	appends, known := map[string]bool{"APPEND_IF_EXISTS_OR_ADD": true, "OVERWRITE_IF_EXISTS_OR_ADD": false}[action]
	switch old := envoy.Get(o.Node, "append"); {
	case !known:
	case old != nil && !appends:
		p.Report(rewrite.ValueMalformed, key, "Envoy rejects append together with this append_action; keep one")
	case old != nil || appends:
		dropField(p, o, "append_action", "it names the default")
	default:
		p.Report(appendAction, key, "Istio %s drops or ignores append_action", p.On(appendAction)).Changed("wrote append: false")
		envoy.Replace(o.Node, "append_action", "append", node.Bool(false))
	}
}

func nameRegexEngine(p rewrite.Patch, o *envoy.Object) {
	if envoy.Get(o.Node, "google_re2") == nil {
		p.Report(regexEngine, o.Node, "Istio %s rejects a regular expression that names no engine", p.On(regexEngine)).Changed("added google_re2")
		envoy.Put(o.Node, "google_re2", node.Map())
	}
}

func useUDPATypedStruct(p rewrite.Patch, o *envoy.Object) {
	if url := node.Get(o.Node, "@type"); envoy.TypeName(node.Text(url)) == envoy.XDSTypedStruct {
		p.Report(typedStruct, url, "Istio %s lacks %s", p.On(typedStruct), envoy.XDSTypedStruct).Changed("it is now %s", envoy.UDPATypedStruct)
		node.SetText(url, envoy.TypeURL(envoy.UDPATypedStruct))
	}
}

var disabledByDefault = rewrite.DeclareWithout(istio.DisabledByDefault, fn.Rule{
	Code: "filter-disabled-by-default", Severity: fn.Error,
	Summary: "Up to Istio 1.19 this filter runs on every route, and `disabled: true` has no older form here.",
	Effect:  "istiod drops the field.",
	Advice:  "Remove `disabled`, and switch the filter off with its own per-route entry on each virtual host.",
})

// refuseDisabled runs after the dispatcher has taken over what it can.
func refuseDisabled(p rewrite.Patch, o *envoy.Object) {
	switch key := envoy.Key(o.Node, "disabled"); {
	case envoy.IsTrue(o.Node, "disabled"):
		caution := ""
		if p.Minors.Meets(istio.KeyIsCanonicalName.Set) {
			caution = ", which up to Istio 1.14 switches off every filter of its type"
		}
		p.Report(disabledByDefault, key, "Istio %s lacks HttpFilter.disabled, so this filter would run on every route; remove the field, "+
			"and switch the filter off with a per-route entry on each virtual host%s", p.On(disabledByDefault), caution)
	case key != nil:
		dropField(p, o, "disabled", "false is how that version behaves")
	}
}
