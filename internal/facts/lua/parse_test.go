package lua_test

import (
	"errors"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func parse(t *testing.T, source string) *lua.Script {
	t.Helper()
	script, err := lua.Parse(source)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, source)
	}
	return script
}

func TestParseJudgesSyntaxAsLuaJITDoes(t *testing.T) {
	for _, sample := range luatest.SyntaxSamples {
		_, err := lua.Parse(sample.Source)
		var fault *lua.SyntaxError
		if errors.As(err, &fault) != (sample.FaultLine > 0) || fault != nil && fault.Line != sample.FaultLine {
			t.Errorf("%q: got %v, want a fault on line %d (0 is none)", sample.Source, err, sample.FaultLine)
		}
	}
}

func TestParseAcceptsTheLua52SyntaxThatEnvoyEnables(t *testing.T) {
	for _, source := range []string{";;", "while true do break; x = 1 end", "local x = f()\n(g)()"} {
		parse(t, source)
	}
}

func TestSyntaxErrorsQuoteNoString(t *testing.T) {
	if _, err := lua.Parse(`local key = 1 "hunter2"`); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestUnembeddable(t *testing.T) {
	for source, want := range map[string]string{
		`_G.envoy_on_request = print`:          "_G",
		`local json = require("cjson")`:        "require",
		`local run = loadstring`:               "loadstring",
		"#!/usr/bin/lua\nx = 1":                `a "#" line or byte order mark`,
		`local bit = require "bit"`:            "",
		`local module = {}; module.load = nil`: "",
		`function load() end load()`:           "",
	} {
		if use, found := parse(t, source).Unembeddable(); use.Name != want || found != (want != "") {
			t.Errorf("%q: got %q, want %q", source, use.Name, want)
		}
	}
}

func TestHooksAndUses(t *testing.T) {
	script := parse(t, `local function envoy_on_request(h) end
		envoy_on_response = function(h)
			h:headers():remove("a")
			return h:metadata():get("b")
		end`)
	if request, response := script.Hooks(); request || !response {
		t.Errorf("hooks: request %v, response %v", request, response)
	}
	if reads := script.MetadataRead(); reads != 4 {
		t.Errorf("metadata reads: %v", reads)
	}
}
