package lua_test

import (
	"slices"
	"testing"
)

func TestAnOutlineChangesOnlyWithWhatAScriptDoes(t *testing.T) {
	const plain = `function envoy_on_request(h) local key = h:headers():get("k") h:logInfo("got " .. key) h:respond({a = key}) end`
	for source, same := range map[string]bool{
		"-- a comment\nfunction envoy_on_request(handle)\n  local k = handle:headers():get('k')\n  handle:logInfo([[is ]] .. k) handle:respond({a = k})\nend": true,
		`function envoy_on_request(h) h:logWarn("in") local key = h:headers():get("k") h:logInfo("got " .. key) h:respond({a = key}) end`:                     true,
		`function envoy_on_request(h) local key = h:headers():get("j") h:logInfo("got " .. key) h:respond({a = key}) end`:                                     false,
		`function envoy_on_request(h) local key = h:headers():get("k") h:logInfo("got " .. key) h:respond({b = key}) end`:                                     false,
		`function envoy_on_response(h) local key = h:headers():get("k") h:logInfo("got " .. key) h:respond({a = key}) end`:                                    false,
		// Without the header, the first raises an error and this does not.
		`function envoy_on_request(h) local key = h:headers():get("k") h:logInfo("got") h:respond({a = key}) end`: false,
	} {
		if got := slices.Equal(parse(t, plain).Outline(), parse(t, source).Outline()); got != same {
			t.Errorf("same is %t for\n%s", got, source)
		}
	}
}
