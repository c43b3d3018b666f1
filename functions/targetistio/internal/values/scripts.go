package values

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var luaSyntax = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-syntax", Severity: fn.Error,
	Summary:  "Envoy cannot load a Lua script.",
	Effect:   "Envoy rejects the listener or the routes that hold it.",
	Advice:   "Correct the syntax at the line shown. If the script is past a limit of LuaJIT, split the function or expression there.",
	Symptoms: []string{`script load error`},
})

var nilMethod = []string{`attempt to call method '\w+' \(a nil value\)`}

var luaMethodMissing = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-method-missing", Severity: fn.Error,
	Summary:  "A Lua script fails at a method or option that Envoy lacks.",
	Effect:   "Envoy logs the error and lets the request through, so an auth script fails open.",
	Advice:   "Correct the name, or upgrade to the Istio version that has it.",
	Symptoms: nilMethod,
})

var luaMethodGuarded = luaMethodMissing.As(fn.Warning, insidePcall)

var luaMethodReplaced = rewrite.Declare(^istio.LuaSendXFF.Set, fn.Rule{
	Code: "lua-method-replaced", Severity: fn.Info, Unfixed: fn.Error,
	Source:  istio.LuaCallOptions.Source,
	Summary: "A Lua script fails on an older Istio, which lacks `timestampString` or the options table of `httpCall`.",
	Effect:  "Envoy logs the error and lets the request through.",
	Advice:  "Run `meshpatch run target-istio`, which writes the exact equivalent in the older API.",
})

var luaMetadataHidden = rewrite.DeclareWithout(istio.LuaMetadataOnRedirects, fn.Rule{
	Code: "lua-metadata-on-redirects", Severity: fn.Warning,
	Summary: "A Lua script finds no route metadata on redirect and direct-response routes.",
	Effect:  "The Envoy of this Istio version hides the metadata on those routes, so a check that depends on it is skipped.",
	Advice:  "Make the script deny the request when `metadata():get()` returns nil.",
})

var luaAuthnGone = rewrite.AuthnGone.As(fn.Warning, "in a Lua script that copes without the metadata: it reads its successor too, or decides nothing")

var luaNoHook = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-no-hook", Severity: fn.Warning,
	Summary:  "Envoy never calls a Lua script.",
	Effect:   "It defines neither `envoy_on_request` nor `envoy_on_response`, so the filter lets every request through.",
	Advice:   "Name the function `envoy_on_request` or `envoy_on_response`, and do not make it `local`.",
	Symptoms: []string{`envoy_on_request\(\) function not found`},
})

var luaInlineCode = rewrite.DeclareWithout(istio.LuaDefaultSourceCode, fn.Rule{
	Code: "lua-default-source-code", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "An older Istio rejects a Lua filter that has no `inline_code`.",
	Effect:   "istiod drops `default_source_code`, and Envoy rejects the listener.",
	Advice:   "Run `meshpatch run target-istio`, which moves the script to `inline_code`, or adds an empty one.",
	Symptoms: []string{`LuaValidationError\.InlineCode`, `unknown field \\?"(default_source_code|defaultSourceCode)`},
})

func checkScripts(p rewrite.Patch, o *envoy.Object) {
	for _, each := range envoyfilter.Scripts(o.Node) {
		script := p.Script(each)
		parsed, err := lua.Parse(script.Text)
		if syntax, ok := errors.AsType[*lua.SyntaxError](err); ok {
			script.Report(luaSyntax, syntax.Line, "%s", syntax.Message)
			continue
		}
		ported := parsed.Port(p.Minors.First())
		for _, use := range ported.Missing {
			rule := luaMethodMissing
			if use.Guarded {
				rule = luaMethodGuarded
			}
			lacking := p.Minors &^ istio.From(cmp.Or(use.Since, envoyfilter.Farthest+1))
			replaced := portsOf(parsed, lacking, func(port lua.Port) bool {
				return !slices.ContainsFunc(port.Missing, func(other lua.Missing) bool { return other.Line == use.Line && other.Name == use.Name })
			})
			script.Report(rule, use.Line, "%s", describeMissing(use, p.Minors)).On(lacking).But(fn.Fixable, replaced)
		}
		reportFailures(script, parsed)
		if len(ported.Changes) > 0 && !loadsAs(script, ported.Source) {
			continue
		}
		for _, change := range ported.Changes {
			script.Report(luaMethodReplaced, change.Line, "Istio %s lacks %s", p.Minors.First(), change.Old).Changed("wrote %s", change.New).
				On(portsOf(parsed, p.Minors, func(port lua.Port) bool { return slices.Contains(port.Changes, change) }))
			script.Set(ported.Source)
		}
		checkAuthnReads(script, parsed)
		warnOfIdleParts(script, parsed)
	}
}

// portsOf gives the minors for which the port of a script passes a test.
func portsOf(script *lua.Script, minors istio.Set, test func(lua.Port) bool) (passing istio.Set) {
	for _, minor := range minors.List() {
		if test(script.Port(minor)) {
			passing |= istio.Only(minor).Set()
		}
	}
	return passing
}

// loadsAs refuses a rewritten script that is past a limit of LuaJIT.
func loadsAs(s rewrite.Script, rewritten string) bool {
	_, err := lua.Parse(rewritten)
	if syntax, ok := errors.AsType[*lua.SyntaxError](err); ok {
		s.Report(luaMethodMissing, syntax.Line, "Istio %s lacks a method that this script calls, and Envoy could not load it with the older equivalent: %s; simplify the script",
			s.Patch.Minors.First(), syntax.Message)
	}
	return err == nil
}

// checkAuthnReads is for a script that takes the caller's identity from the metadata of istio_authn.
func checkAuthnReads(s rewrite.Script, parsed *lua.Script) {
	named, gone := parsed.StringLine(envoy.IstioAuthn), s.Patch.On(rewrite.AuthnGone)
	if named == 0 || gone == 0 {
		return
	}
	line, raises := parsed.RaisesWithout(envoy.IstioAuthn)
	decides := parsed.Calls("respond") || len(parsed.RequestEdits()) > 0
	readsSuccessor := slices.ContainsFunc([]string{envoy.JWTFilter, "uriSanPeerCertificate", "x-forwarded-client-cert"}, parsed.Mentions)
	const advice = "read claims under " + envoy.JWTFilter + ", and the peer from uriSanPeerCertificate()"
	switch {
	case raises:
		s.Report(rewrite.AuthnGone, line, "on Istio %s nothing writes the metadata %s, so the script raises an error here and Envoy lets the request through; %s",
			gone, envoy.IstioAuthn, advice)
	case decides && !readsSuccessor:
		s.Report(rewrite.AuthnGone, named, "on Istio %s nothing writes the metadata %s, so the script decides as if no caller had an identity; %s",
			gone, envoy.IstioAuthn, advice)
	default:
		s.Report(luaAuthnGone, named, "on Istio %s nothing writes the metadata %s; %s", gone, envoy.IstioAuthn, advice)
	}
}

// warnOfIdleParts finds what runs without an error, and does nothing.
func warnOfIdleParts(s rewrite.Script, parsed *lua.Script) {
	p := s.Patch
	hidden := p.On(luaMetadataHidden)
	if line := parsed.MetadataRead(); line != 0 && hidden != 0 && p.From != 0 && !p.From.Meets(luaMetadataHidden.Targets) {
		s.Report(luaMetadataHidden, line, "on Istio %s this finds no keys on redirect and direct-response routes", hidden)
	}
	request, response := parsed.Hooks()
	if _, escapes := parsed.Unembeddable(); !request && !response && !escapes && parsed.DefinesFunctions() {
		s.Report(luaNoHook, 1, "this script defines no global envoy_on_request or envoy_on_response, so Envoy never calls it")
	}
}

func describeMissing(use lua.Missing, minors istio.Set) string {
	effect := "Envoy logs an error and lets the request through"
	if use.Guarded {
		effect = "the pcall around it fails"
	}
	if use.Since == 0 {
		return fmt.Sprintf("no Envoy has %s, so %s%s", use.Name, effect, spell.Hint(use.Method, use.Methods))
	}
	instead := "do without it"
	if strings.Contains(use.Name, "httpCall()") {
		instead = "pass the timeout as the fourth argument and asynchronous as the fifth"
	}
	return fmt.Sprintf("Istio %s lacks %s, which came in %s, so %s; %s, or upgrade to Istio %[3]s", minors&^istio.From(use.Since), use.Name, use.Since, effect, instead)
}

// useInlineCode adds the patch to inlined if its default script becomes inline_code.
func useInlineCode(p rewrite.Patch, o *envoy.Object, inlined *envoyfilter.Index[rewrite.Patch]) {
	minors, key := p.On(luaInlineCode), envoy.Key(o.Node, "default_source_code")
	script := envoyfilter.ScriptOf(envoy.Get(o.Node, "default_source_code"))
	switch hasInline := node.Text(envoy.Get(o.Node, "inline_code")) != ""; {
	case hasInline || script.Node == nil && mergesInto(p, o):
	case script.Node != nil && !script.Readable:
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
	script := envoyfilter.ScriptOf(envoy.Get(o.Node, "default_source_code"))
	if script.Node == nil || !slices.ContainsFunc(inlined.Meeting(p.Scope), func(other rewrite.Patch) bool { return other.Merges() != p.Merges() }) {
		return
	}
	const cause = "a MERGE may bring this together with an inline_code that an older Istio needs, and Envoy rejects both in one filter"
	key := envoy.Key(o.Node, "default_source_code")
	if !script.Readable || script.Text == "" {
		p.Report(rewrite.ValueMalformed, key, "%s; write this script as inline_code", cause)
		return
	}
	p.Report(rewrite.Rule{Rule: luaInlineCode.OnlyInRun()}, key, "%s", cause).Changed("moved the script to inline_code")
	moveInline(script, o.Node)
}

func moveInline(s envoyfilter.Script, config *node.Node) {
	node.SetText(s.Node, s.Text)
	envoy.Replace(config, "default_source_code", "inline_code", s.Node)
}

func checkOneDefault(p rewrite.Patch, o *envoy.Object) {
	if envoy.Get(o.Node, "default_source_code") != nil && node.Text(envoy.Get(o.Node, "inline_code")) != "" {
		p.Report(rewrite.ValueMalformed, envoy.Key(o.Node, "default_source_code"), "Envoy rejects a Lua filter with both inline_code and default_source_code; keep one")
	}
}
