package lua_test

import (
	"errors"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func expectLimit(t *testing.T, name, source, want string) {
	t.Helper()
	_, err := lua.Parse(source)
	if fault, ok := errors.AsType[*lua.SyntaxError](err); !ok || !fault.Limit || !strings.Contains(fault.Message, want) {
		t.Errorf("%s: got %v, want the limit of %s", name, err, want)
	}
}

func TestParseStopsAtLuaJITsLimits(t *testing.T) {
	for _, sample := range luatest.LimitSamples {
		if _, err := lua.Parse(sample.Script(sample.Most)); err != nil {
			t.Errorf("%s: %d were refused: %v", sample.Name, sample.Most, err)
		}
		expectLimit(t, sample.Name, sample.Script(sample.Most+1), sample.Limit)
	}
}

func TestParseRefusesHugeScripts(t *testing.T) {
	const count = 2_000_000
	expectLimit(t, "nested tables", "x = "+strings.Repeat("{", count)+strings.Repeat("}", count), "199 syntax levels")
	expectLimit(t, "a sum", "x = a"+strings.Repeat("+a", count), "1000000 tokens")
}

func TestALimitIsReportedOnItsLine(t *testing.T) {
	_, err := lua.Parse(strings.Repeat("local a\n", 200) + "local b = 1\nx = 1")
	if err == nil || !strings.HasPrefix(err.Error(), "line 201: ") {
		t.Errorf("got %v", err)
	}
}
