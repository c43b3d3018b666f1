package lua_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func TestEachSampleFailsOnceAndItsTwinNever(t *testing.T) {
	kinds := map[string]lua.FailureKind{
		"lua-hook-wrong": lua.WrongHook, "lua-argument-invalid": lua.BadArgument, "lua-name-undefined": lua.Undefined, "lua-module-missing": lua.ModuleMissing,
		"lua-raises": lua.Raises,
	}
	for _, sample := range luatest.FailureSamples {
		if got := parse(t, sample.Broken).Failures(); len(got) != 1 || got[0].Kind != kinds[sample.Code] {
			t.Errorf("%s\ngot %+v, want %s", sample.Broken, got, sample.Code)
		}
		if got := parse(t, sample.Fixed).Failures(); len(got) != 0 {
			t.Errorf("%s\ngot %+v", sample.Fixed, got)
		}
	}
}

func TestAFailureSaysWhereItHappens(t *testing.T) {
	got := parse(t, "a()\n"+hook("pcall(function()\nb() end)\nc()")).Failures()
	if len(got) != 3 || !got[0].AtLoad || got[1].Line != 3 || !got[1].Guarded || got[2].AtLoad || got[2].Guarded || got[2].Line != 4 {
		t.Errorf("got %+v", got)
	}
}

func TestCallsThatDoNothingInTheirHook(t *testing.T) {
	for source, want := range map[string]int{
		`function envoy_on_response(h) h:headers():get(":path") end`:                                     1,
		`function envoy_on_response(h) h:clearRouteCache() end`:                                          1,
		`function envoy_on_request(h) h:headers():get(":status") end`:                                    1,
		`function envoy_on_response(h) h:headers():get(":status") end`:                                   0,
		`function envoy_on_request(h) h:headers():get(":path") end envoy_on_response = envoy_on_request`: 0,
	} {
		if got := parse(t, source).Failures(); len(got) != want || want == 1 && got[0].Kind != lua.NoEffect {
			t.Errorf("%s\ngot %+v", source, got)
		}
	}
}

func TestAScriptPastTheLimitSaysSo(t *testing.T) {
	for count, want := range map[int]int{lua.MaxValues: 0, lua.MaxValues + 5: lua.MaxValues + 1} {
		if line, _ := parse(t, strings.Repeat("f = function(h) end\n", count)+hook("f(h)")).Unfollowed(); line != want {
			t.Errorf("%d functions: line %d, want %d", count, line, want)
		}
	}
}

func TestAPseudoHeaderThatDoesNotExist(t *testing.T) {
	for name, want := range map[string]string{":team": "leave the colon out", ":host": "write :authority", ":pth": "write :path", ":protocol": ""} {
		script, err := lua.Parse(`function envoy_on_request(h) local a = h:headers():get("` + name + `") end`)
		if err != nil {
			t.Fatal(err)
		}
		if got := script.Failures(); len(got) != min(len(want), 1) || want != "" && (got[0].Kind != lua.AlwaysNil || got[0].Fix != want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestALocalThatMayHoldAValueIsNoFailure(t *testing.T) {
	for _, source := range []string{
		hook("local t if h:body() then t = {} end t.a = 1"),
		hook("local t = {} if h:body() then t = nil else t.a = 1 end"),
		hook("local t for i = 1, 2 do if i == 2 then t.a = 1 end t = {} end"),
		hook("local t, n = nil, 0 while n == 0 or t.a do t, n = {}, 1 end"),
		hook("local t, n = nil, 0 ::again:: if n == 1 then t.a = 1 return end t, n = {}, 1 goto again"),
		hook("local t local function fill() t = {} end t = nil fill() t.a = 1"),
		hook("local f local function g() f() end function f() end g()"),
		hook("local t local function use() t.a = 1 end if t then use() end"),
		hook("if h:body() then error('a') end"),
		hook("if h:body() then return end error('a')"),
		hook("local t local a = t and t.a"),
		hook("local t while t do h:logInfo(t.a) end"),
		hook("local t = {} t, t.a = nil, 1"),
		hook("local t = {} do local t end t.a = 1"),
		hook("local a, b = pcall(print) b()"),
		hook("local t = {} setmetatable(t, {__call = print, __concat = print}) t() local a = t .. nil"),
		hook("debug.setmetatable(nil, {__index = {}}) local t local a = t.a"),
		"local t, seen " + hook("if seen then t.a = 1 end t, seen = {}, true"),
	} {
		if got := parse(t, source).Failures(); len(got) != 0 {
			t.Errorf("%s\ngot %+v", source, got)
		}
	}
}

func TestAnOperandFailsAtItsLine(t *testing.T) {
	for _, operand := range []string{"nil", "true", "{}", "function() end", "not h", "(nil)"} {
		if got := parse(t, hook("\n\nlocal a = 'a' .. "+operand)).Failures(); len(got) != 1 || got[0].Line != 3 {
			t.Errorf("%s: got %+v", operand, got)
		}
	}
}
