package values

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var luaSyntax = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-syntax", Severity: fn.Error,
	Summary:  "A Lua script does not parse.",
	Effect:   "Envoy rejects the listener or the routes that hold it.",
	Advice:   "Correct the script.",
	Symptoms: []string{`script load error`},
})

var nilMethod = []string{`attempt to call method '\w+' \(a nil value\)`}

var luaMethodMissing = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-method-missing", Severity: fn.Error,
	Summary:  "A Lua script uses a method or option that the chosen Istio's Envoy lacks.",
	Effect:   "Envoy logs the error and lets the request through, so an auth script fails open.",
	Advice:   "Do without it, or target a newer Istio. Inside `pcall` this is a warning.",
	Symptoms: nilMethod,
})

var luaMethodReplaced = rewrite.Declare(^istio.LuaSendXFF.Set, fn.Rule{
	Code: "lua-method-replaced", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "The chosen Istio lacks `timestampString` or the options table of `httpCall`. `TargetIstio` writes the exact equivalent in the older API.",
	Effect:  "Envoy logs an error and lets the request through.",
	Advice:  "Run `TargetIstio`.",
})

var luaMetadataHidden = rewrite.Declare(^istio.LuaMetadataOnRedirects.Set, fn.Rule{
	Code: "lua-metadata-on-redirects", Severity: fn.Warning,
	Summary: "A script from Istio 1.12 or later reads route metadata, which the chosen Istio hides on redirect and direct-response routes.",
	Effect:  "On those routes the script finds no keys.",
	Advice:  "Make sure that it does the safe thing without them.",
})

var luaNoHook = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-no-hook", Severity: fn.Warning,
	Summary:  "A Lua script has functions, but neither of the two that Envoy calls.",
	Effect:   "The filter lets every request through.",
	Advice:   "Check the spelling of `envoy_on_request`, and that it is not `local`.",
	Symptoms: []string{`envoy_on_request\(\) function not found`},
})

var luaInlineCode = rewrite.Declare(^istio.LuaDefaultSourceCode.Set, fn.Rule{
	Code: "lua-default-source-code", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A Lua filter lacks `inline_code`, which the chosen Istio requires. `TargetIstio` moves `default_source_code` there, or adds an empty script.",
	Effect:   "istiod drops the field, and Envoy rejects the listener because the filter has no `inline_code`.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`LuaValidationError\.InlineCode`, `unknown field \\?"(default_source_code|defaultSourceCode)`},
})

func checkScripts(p rewrite.Patch, o *envoy.Object) {
	for _, each := range envoyfilter.Scripts(o.Node) {
		script := rewrite.Script{Script: each, Patch: p}
		parsed, err := lua.Parse(script.Text)
		if syntax := (*lua.SyntaxError)(nil); errors.As(err, &syntax) {
			script.Report(luaSyntax, syntax.Line, "%s", syntax.Message)
			continue
		}
		ported := parsed.Port(p.Minors.First())
		for _, use := range ported.Missing {
			if finding := script.Report(luaMethodMissing, use.Line, "%s", describeMissing(use, p.Minors)); use.Guarded {
				finding.Severity = fn.Warning
			}
		}
		if len(ported.Changes) > 0 && !loadsAs(script, ported.Source) {
			continue
		}
		for _, change := range ported.Changes {
			script.Report(luaMethodReplaced, change.Line, "Istio %s lacks %s", p.Minors.First(), change.Old).Changed("wrote %s", change.New)
			script.Set(ported.Source)
		}
		warnOfIdleParts(script, parsed)
	}
}

// loadsAs refuses a rewritten script that is past a limit of LuaJIT.
func loadsAs(s rewrite.Script, rewritten string) bool {
	_, err := lua.Parse(rewritten)
	if syntax := (*lua.SyntaxError)(nil); errors.As(err, &syntax) {
		s.Report(luaMethodMissing, syntax.Line, "Istio %s lacks a method that this script calls, and Envoy could not load it with the older equivalent: %s; simplify the script",
			s.Patch.Minors.First(), syntax.Message)
	}
	return err == nil
}

// warnOfIdleParts finds what runs without an error on the target, and does nothing.
func warnOfIdleParts(s rewrite.Script, parsed *lua.Script) {
	p := s.Patch
	hidden := p.On(luaMetadataHidden)
	if reads := parsed.MetadataReads(); len(reads) > 0 && hidden != 0 && p.From != 0 && !p.From.Meets(luaMetadataHidden.Targets) {
		s.Report(luaMetadataHidden, reads[0].Line, "on Istio %s this finds no keys on redirect and direct-response routes", hidden)
	}
	if use, found := parsed.Literal(envoy.IstioAuthn); found && p.On(rewrite.AuthnGone) != 0 {
		s.Report(rewrite.AuthnGone, use.Line, "on Istio %s nothing writes the metadata %s; read claims under %s instead", p.On(rewrite.AuthnGone), envoy.IstioAuthn, envoy.JWTFilter).
			Severity = fn.Warning
	}
	request, response := parsed.Hooks()
	if _, escapes := parsed.Unembeddable(); !request && !response && !escapes && parsed.DefinesFunctions() {
		s.Report(luaNoHook, 1, "this script defines no global envoy_on_request or envoy_on_response, so Envoy never calls it")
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
func useInlineCode(p rewrite.Patch, o *envoy.Object, inlined *envoyfilter.Index[rewrite.Patch]) {
	minors, key := p.On(luaInlineCode), envoy.Key(o.Node, "default_source_code")
	script, exists := p.ScriptAt(o.Node, "default_source_code")
	switch hasInline := node.Text(envoy.Get(o.Node, "inline_code")) != ""; {
	case hasInline || !exists && mergesInto(p, o):
	case exists && !script.Readable:
		p.Report(rewrite.ApiLacking, key, "Istio %s takes the default script only as inline_code; put its text there", minors)
	case script.Text != "":
		inlined.Add(p.Scope, p)
		p.Report(luaInlineCode, key, "Istio %s lacks default_source_code, and rejects a Lua filter without inline_code", minors).Changed("moved the script there")
		moveInline(script, o.Node)
	default:
		inlined.Add(p.Scope, p)
		p.Report(luaInlineCode, o.Node, "Istio %s rejects a Lua filter without inline_code", minors).Changed("gave it a script that does nothing")
		envoy.Delete(o.Node, "default_source_code")
		envoy.Put(o.Node, "inline_code", node.String("function envoy_on_request(handle) end"))
	}
}

// followInlineCode keeps a filter and a MERGE into it from ending up with one field each, where only one of them is pinned.
func followInlineCode(p rewrite.Patch, o *envoy.Object, inlined *envoyfilter.Index[rewrite.Patch]) {
	script, _ := p.ScriptAt(o.Node, "default_source_code")
	if script.Node == nil || !slices.ContainsFunc(inlined.Meeting(p.Scope), func(other rewrite.Patch) bool { return other.Merges() != p.Merges() }) {
		return
	}
	const cause = "a MERGE may bring this together with an inline_code that an older target needs, and Envoy rejects both in one filter"
	key := envoy.Key(o.Node, "default_source_code")
	if !script.Readable || script.Text == "" {
		p.Report(rewrite.ValueMalformed, key, "%s; write this script as inline_code", cause)
		return
	}
	p.Report(luaInlineCode, key, "%s", cause).Changed("moved the script to inline_code")
	moveInline(script, o.Node)
}

func moveInline(s rewrite.Script, config *node.Node) {
	node.SetText(s.Node, s.Text)
	envoy.Replace(config, "default_source_code", "inline_code", s.Node)
}

func checkOneDefault(p rewrite.Patch, o *envoy.Object) {
	if envoy.Get(o.Node, "default_source_code") != nil && node.Text(envoy.Get(o.Node, "inline_code")) != "" {
		p.Report(rewrite.ValueMalformed, envoy.Key(o.Node, "default_source_code"), "Envoy rejects a Lua filter with both inline_code and default_source_code; keep one")
	}
}
