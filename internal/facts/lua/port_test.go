package lua_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
)

func hook(body string) string { return "function envoy_on_request(h) " + body + " end" }

func describe(missing []lua.Missing) string {
	var parts []string
	for _, use := range missing {
		part := fmt.Sprintf("%d %s %d", use.Line, use.Name, int(use.Since))
		if use.Guarded {
			part += " guarded"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func TestPortReportsWhatIstio14Lacks(t *testing.T) {
	const routeName = "1 streamInfo:routeName() 25"
	for name, test := range map[string]struct{ source, want string }{
		"chain":               {hook("h:streamInfo()\n:routeName()"), "2 streamInfo:routeName() 25"},
		"local":               {hook("local s = h:streamInfo() s:routeName()"), routeName},
		"late assignment":     {hook("local s if x then s = h and h:streamInfo() or nil end s:routeName()"), routeName},
		"global":              {hook("s = h:streamInfo() s:routeName()"), routeName},
		"assert":              {hook("assert(h:streamInfo()):routeName()"), routeName},
		"empty fallback":      {hook("local s = h:streamInfo() or {} s:routeName()"), routeName},
		"dot call":            {hook("h.clearRouteCache(h)"), "1 handle:clearRouteCache() 26"},
		"helper":              {hook("name(h:streamInfo())") + " function name(s) return s:routeName() end", routeName},
		"helper's result":     {"local function info(x) return x:streamInfo() end " + hook("info(h):routeName()"), routeName},
		"recursion":           {"local function f(x, y) if y then y:routeName() else f(nil, x) end end " + hook("f(h:streamInfo())"), routeName},
		"field":               {hook("local c = {s = h:streamInfo()} c.s:routeName()"), routeName},
		"hook by assignment":  {"local function run(x) x:streamInfo():routeName() end envoy_on_response = run", routeName},
		"object":              {"local A = {} A.__index = A function A:go() self.s:routeName() end " + hook("setmetatable({s = h:streamInfo()}, A):go()"), routeName},
		"pcall":               {hook("pcall(function(s) s:routeName() end, h:streamInfo())"), routeName + " guarded"},
		"chunk":               {hook("for c in h:bodyChunks() do c:size() end"), "1 buffer:size() 0"},
		"never existed":       {hook(`h:headers():set("a", "b")`), "1 headers:set() 0"},
		"log on any object":   {hook(`h:headers():logInfo("a") h:logInfo("a")`), "1 headers:logInfo() 25"},
		"microseconds":        {hook("x = h:timestampString(EnvoyTimestampResolution.MICROSECOND)"), "1 handle:timestampString() 15; 1 EnvoyTimestampResolution.MICROSECOND 15"},
		"string is shadowed":  {hook("local string = h:timestampString()"), "1 handle:timestampString() 15"},
		"option":              {hook(`h:httpCall("c", {}, "", {trace_sampled = true})`), "1 the httpCall() option trace_sampled 16"},
		"misspelt option":     {hook(`h:httpCall("c", {}, "", {timeout = 5})`), "1 the httpCall() option timeout 0"},
		"options in variable": {hook(`local o = {timeout_ms = 5} h:httpCall("c", {}, "", o)`), "1 the httpCall() option timeout_ms 16"},
		"empty options":       {hook(`local o = {} h:httpCall("c", {}, "", o)`), "1 the options table of httpCall() 16"},

		"positional call":   {hook(`h:httpCall("c", {}, "", 5, true)`), ""},
		"own method":        {"local M = {} function M:routeName() end " + hook("M:routeName()"), ""},
		"string method":     {hook(`h:headers():get("a"):lower()`), ""},
		"shadowed handle":   {hook("for _, h in ipairs(list) do h:route() end local h = new() h:route()"), ""},
		"reused variable":   {hook(`local x = h:headers() x = tostring(x) x:lower()`), ""},
		"reused for field":  {hook(`local x = h:headers() x = config.name x:lower()`), ""},
		"second result":     {hook(`local x = h:headers() _, x = f() x:lower()`), ""},
		"helper for both":   {"local function f(x) if x.own then x:route() end end " + hook("f(h) f({own = true})"), ""},
		"not a hook":        {"function other(request_handle) request_handle:route() end", ""},
		"tested for":        {hook("if h.route then h:route() end"), ""},
		"comment or string": {hook("x = 'h:route()' --[[ h:route() ]]"), ""},
	} {
		port := parse(t, test.source).Port(14)
		if got := describe(port.Missing); got != test.want || port.Source != test.source {
			t.Errorf("%s: got %q, want %q; source %s", name, got, test.want, port.Source)
		}
	}
}

func TestPortKnowsTheFirstMinorOfAMethod(t *testing.T) {
	script := parse(t, hook("h:streamInfo():downstreamRemoteAddress()"))
	if before, from := script.Port(19).Missing, script.Port(20).Missing; len(before) != 1 || len(from) != 0 {
		t.Errorf("1.19 lacks %v, 1.20 lacks %v", before, from)
	}
}

func TestPortRewritesExactEquivalents(t *testing.T) {
	for _, test := range []struct {
		minor      istio.Minor
		body, want string
	}{
		{14, `x = h:timestampString():len()`, `x = string.format("%.0f", h:timestamp()):len()`},
		{10, `x = h:timestampString(EnvoyTimestampResolution.MILLISECOND)`, `x = string.format("%.0f", h:timestamp(EnvoyTimestampResolution.MILLISECOND))`},
		{15, `h:httpCall("c", {}, "", {asynchronous = true, ["timeout_ms"] = 50})`, `h:httpCall("c", {}, "", 50, true)`},
		{15, "h:httpCall('c', {}, '', {\n  timeout_ms = limit,\n })", "h:httpCall('c', {}, '', limit or 0, false\n\n )"},
		{17, `h:httpCall("c", {}, "", {send_xff = true})`, `h:httpCall("c", {}, "", 0, false)`},
	} {
		script := parse(t, hook(test.body))
		port := script.Port(test.minor)
		if port.Source != hook(test.want) || len(port.Changes) != 1 || len(port.Missing) != 0 {
			t.Errorf("%s: got %+v", test.body, port)
		}
		for _, again := range []lua.Port{parse(t, port.Source).Port(test.minor), script.Port(lua.NewestMinor)} {
			if len(again.Changes)+len(again.Missing) > 0 {
				t.Errorf("%s: a script that suits its target gave %+v", test.body, again)
			}
		}
	}
}
