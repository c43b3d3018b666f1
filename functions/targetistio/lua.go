package targetistio

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var luaSyntax = declare(istio.Always, fn.Rule{
	Code: "lua-syntax", Severity: fn.Error,
	Summary:  "A Lua script does not parse.",
	Effect:   "Envoy rejects the listener or the routes that hold it.",
	Advice:   "Correct the script.",
	Symptoms: []string{`script load error`},
})

var nilMethod = []string{`attempt to call method '\w+' \(a nil value\)`}

var luaMethodMissing = declare(istio.Always, fn.Rule{
	Code: "lua-method-missing", Severity: fn.Error,
	Summary:  "A Lua script uses a method or option that the target's Envoy lacks.",
	Effect:   "Envoy logs the error and lets the request through, so an auth script fails open.",
	Advice:   "Do without it, or target a newer Istio. Inside `pcall` this is a warning.",
	Symptoms: nilMethod,
})

var luaMethodReplaced = declare(^istio.LuaSendXFF.Set, fn.Rule{
	Code: "lua-method-replaced", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "The target lacks `timestampString` or the options table of `httpCall`. A run writes the exact equivalent in the older API.",
	Effect:  "Envoy logs an error and lets the request through.",
	Advice:  "Run `TargetIstio`.",
})

var luaMetadataHidden = declare(^istio.LuaMetadataOnRedirects.Set, fn.Rule{
	Code: "lua-metadata-on-redirects", Severity: fn.Warning,
	Summary: "A script from Istio 1.12 or later reads route metadata, which the target hides on redirect and direct-response routes.",
	Effect:  "On those routes the script finds no keys.",
	Advice:  "Make sure that it does the safe thing without them.",
})

var luaNoHook = declare(istio.Always, fn.Rule{
	Code: "lua-no-hook", Severity: fn.Warning,
	Summary:  "A Lua script has functions, but neither of the two that Envoy calls.",
	Effect:   "The filter lets every request through.",
	Advice:   "Check the spelling of `envoy_on_request`, and that it is not `local`.",
	Symptoms: []string{`envoy_on_request\(\) function not found`},
})

var luaInlineCode = declare(^istio.LuaDefaultSourceCode.Set, fn.Rule{
	Code: "lua-default-source-code", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A Lua filter lacks `inline_code`, which the target requires. A run moves `default_source_code` there, or adds an empty script.",
	Effect:   "istiod drops the field, and Envoy rejects the listener because the filter has no `inline_code`.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`LuaValidationError\.InlineCode`, `unknown field \\?"(default_source_code|defaultSourceCode)`},
})

func checkScripts(p patch, o *envoy.Object) {
	for _, each := range envoyfilter.Scripts(o.Node) {
		script := source{Script: each, patch: p}
		parsed, err := lua.Parse(script.Text)
		if syntax := (*lua.SyntaxError)(nil); errors.As(err, &syntax) {
			script.report(luaSyntax, syntax.Line, "%s", syntax.Message)
			continue
		}
		ported := parsed.Port(p.Minors.First())
		for _, use := range ported.Missing {
			if finding := script.report(luaMethodMissing, use.Line, "%s", describeMissing(use, p.Minors)); use.Guarded {
				finding.Severity = fn.Warning
			}
		}
		if len(ported.Changes) > 0 && !script.loadsAs(ported.Source) {
			continue
		}
		for _, change := range ported.Changes {
			script.report(luaMethodReplaced, change.Line, "Istio %s lacks %s", p.Minors.First(), change.Old).Changed("wrote %s", change.New)
			script.Set(ported.Source)
		}
		script.warnOfIdleParts(parsed)
	}
}

// loadsAs refuses a rewritten script that is past a limit of LuaJIT.
func (s source) loadsAs(rewritten string) bool {
	_, err := lua.Parse(rewritten)
	if syntax := (*lua.SyntaxError)(nil); errors.As(err, &syntax) {
		s.report(luaMethodMissing, syntax.Line, "Istio %s lacks a method that this script calls, and Envoy could not load it with the older equivalent: %s; simplify the script",
			s.patch.Minors.First(), syntax.Message)
	}
	return err == nil
}

// warnOfIdleParts finds what runs without an error on the target, and does nothing.
func (s source) warnOfIdleParts(parsed *lua.Script) {
	p := s.patch
	hidden := p.on(luaMetadataHidden)
	if reads := parsed.MetadataReads(); len(reads) > 0 && hidden != 0 && p.from != 0 && !p.from.Meets(luaMetadataHidden.targets) {
		s.report(luaMetadataHidden, reads[0].Line, "on Istio %s this finds no keys on redirect and direct-response routes", hidden)
	}
	if use, found := parsed.Literal(envoy.IstioAuthn); found && p.on(authnGone) != 0 {
		s.report(authnGone, use.Line, "on Istio %s nothing writes the metadata %s; read claims under %s instead", p.on(authnGone), envoy.IstioAuthn, envoy.JWTFilter).
			Severity = fn.Warning
	}
	request, response := parsed.Hooks()
	if _, escapes := parsed.Unembeddable(); !request && !response && !escapes && parsed.DefinesFunctions() {
		s.report(luaNoHook, 1, "this script defines no global envoy_on_request or envoy_on_response, so Envoy never calls it")
	}
}

func describeMissing(use lua.Missing, minors istio.Set) string {
	effect := "Envoy would log an error and let the request through"
	if use.Guarded {
		effect = "the pcall around it would fail"
	}
	if use.Since == 0 {
		return fmt.Sprintf("no Envoy has %s, so %s%s", use.Name, effect, spell.Hint(use.Method, use.Methods))
	}
	since := use.Since
	instead := "do without it"
	if strings.Contains(use.Name, "httpCall()") {
		instead = "pass the timeout as the fourth argument and asynchronous as the fifth"
	}
	return fmt.Sprintf("Istio %s lacks %s, which came in %s, so %s; %s, or target %s", minors&^istio.From(since), use.Name, since, effect, instead, since)
}

// useInlineCode adds the patch to inlined if its default script becomes inline_code.
func useInlineCode(p patch, o *envoy.Object, inlined *envoyfilter.Index[patch]) {
	minors, key := p.on(luaInlineCode), envoy.Key(o.Node, "default_source_code")
	script, exists := p.sourceAt(o.Node, "default_source_code")
	switch hasInline := node.Text(envoy.Get(o.Node, "inline_code")) != ""; {
	case hasInline || !exists && p.mergesInto(o):
	case exists && !script.Readable:
		p.report(apiLacking, key, "Istio %s takes the default script only as inline_code; put its text there", minors)
	case script.Text != "":
		inlined.Add(p.Scope, p)
		p.report(luaInlineCode, key, "Istio %s lacks default_source_code, and rejects a Lua filter without inline_code", minors).Changed("moved the script there")
		script.moveInline(o.Node)
	default:
		inlined.Add(p.Scope, p)
		p.report(luaInlineCode, o.Node, "Istio %s rejects a Lua filter without inline_code", minors).Changed("gave it a script that does nothing")
		envoy.Delete(o.Node, "default_source_code")
		envoy.Put(o.Node, "inline_code", node.String("function envoy_on_request(handle) end"))
	}
}

// followInlineCode keeps a filter and a MERGE into it from ending up with one field each, where only one of them is pinned.
func followInlineCode(p patch, o *envoy.Object, inlined *envoyfilter.Index[patch]) {
	script, _ := p.sourceAt(o.Node, "default_source_code")
	if script.Node == nil || !slices.ContainsFunc(inlined.Meeting(p.Scope), func(other patch) bool { return other.Merges() != p.Merges() }) {
		return
	}
	const cause = "a MERGE may bring this together with an inline_code that an older target needs, and Envoy rejects both in one filter"
	key := envoy.Key(o.Node, "default_source_code")
	if !script.Readable || script.Text == "" {
		p.report(valueMalformed, key, "%s; write this script as inline_code", cause)
		return
	}
	p.report(luaInlineCode, key, "%s", cause).Changed("moved the script to inline_code")
	script.moveInline(o.Node)
}

func (s source) moveInline(config *node.Node) {
	node.SetText(s.Node, s.Text)
	envoy.Replace(config, "default_source_code", "inline_code", s.Node)
}

func checkOneDefault(p patch, o *envoy.Object) {
	if envoy.Get(o.Node, "default_source_code") != nil && node.Text(envoy.Get(o.Node, "inline_code")) != "" {
		p.report(valueMalformed, envoy.Key(o.Node, "default_source_code"), "Envoy rejects a Lua filter with both inline_code and default_source_code; keep one")
	}
}
