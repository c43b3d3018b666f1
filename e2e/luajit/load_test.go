// Package luajit holds the samples by which meshpatch's Lua parser is tested to the real LuaJIT.
package luajit

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

// loadError compiles a script without running it, and returns LuaJIT's error or "".
func loadError(t *testing.T, source string) string {
	t.Helper()
	message, err := luatest.LuaJIT(harness.Tool(t, "luajit"))("return select(2, loadstring(" + lua.Quote(source) + ", '=script')) or ''")
	if err != nil {
		t.Fatal(err)
	}
	return message
}

var limitError = regexp.MustCompile(`too many syntax levels|more than \d+|too complex|too long`)

func TestLuaJITLoadsEachLimitSampleUpToItsBoundary(t *testing.T) {
	for _, sample := range luatest.LimitSamples {
		if message := loadError(t, sample.Script(sample.Most)); message != "" {
			t.Errorf("%s: %d do not load: %s", sample.Name, sample.Most, message)
		}
		if message := loadError(t, sample.Script(sample.Most+1)); !limitError.MatchString(message) {
			t.Errorf("%s: %d gave %q, and not the error for a limit", sample.Name, sample.Most+1, message)
		}
	}
}

func TestLuaJITJudgesTheSyntaxSamples(t *testing.T) {
	for _, sample := range luatest.SyntaxSamples {
		message := loadError(t, sample.Source)
		if (message == "") != (sample.FaultLine == 0) || message != "" && !strings.HasPrefix(message, fmt.Sprintf("script:%d:", sample.FaultLine)) {
			t.Errorf("%q: got %q, want a fault on line %d (0 is none)", sample.Source, message, sample.FaultLine)
		}
	}
}
