package lua_test

import "testing"

func TestAMethodThatIsHandedOnMayEditAnyHeader(t *testing.T) {
	for body, want := range map[string]int{
		`pcall(h:headers().replace, h:headers(), ":path", "/")`:       1,
		`local set = h:headers().add; set(h:headers(), "host", "a")`:  1,
		`local remove = table.remove; pcall(h:headers().get, remove)`: 0,
	} {
		if got := parse(t, hook(body)).RequestEdits(); len(got) != want || want > 0 && got[0].Name != "" {
			t.Errorf("%s: %+v", body, got)
		}
	}
}

func TestAMethodThatIsHandedOnIsFoundAtItsLine(t *testing.T) {
	const source = "function envoy_on_request(h)\n  if false then return (nil).add end\n  pcall(h:headers().add)\nend"
	if got := parse(t, source).RequestEdits(); len(got) != 1 || got[0].Line != 3 {
		t.Errorf("%+v", got)
	}
}

func TestARequestThatIsHandedOnMayGetAnyEdit(t *testing.T) {
	for source, want := range map[string]bool{
		hook(`require("paths").rewrite(h)`):                                    true,
		hook(`local all = h:headers() all[method](all, ":path", "/")`):         true,
		hook(`local all = {h:headers()} all[1].replace(all[1], ":path", "/")`): true,
		`envoy_on_request = require("paths").rewrite`:                          true,
		`dofile("/etc/hooks.lua")`:                                             true,
		`require("hooks") function envoy_on_response(h) end`:                   true,
		`package.loaded._G.NAME = ":path" ` + hook(""):                         true,
		`package.path = package.path .. ";/lua/?.lua" ` + hook(""):             false,
		hook(`xpcall(function(to) to:logInfo("a") end, debug.traceback, h)`):   false,
		`require("hooks")`: true,
		hook(`for name in pairs(h:headers()) do h:logInfo(require("cjson").encode(name)) end`): false,
		hook(`local function log(to) to:logInfo(type(to)) end pcall(log, h)`):                  false,
		`function envoy_on_response(h) require("paths").rewrite(h) end`:                        false,
	} {
		if parse(t, source).HandsOnRequest() != want {
			t.Errorf("%s: want %t", source, want)
		}
	}
}
