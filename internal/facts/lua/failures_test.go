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
