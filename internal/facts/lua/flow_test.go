package lua_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnObjectIsFollowedThroughALongSeriesOfCalls(t *testing.T) {
	// Each function is written before its caller, so one pass from the top would get only one step further.
	var source strings.Builder
	source.WriteString("function f0(h) h:route() end\n")
	for i := 1; i <= 5000; i++ {
		fmt.Fprintf(&source, "function f%d(h) return f%d(h) end\n", i, i-1)
	}
	if got := describe(parse(t, source.String()+hook("f5000(h)")).Port(14).Missing); got != "1 handle:route() 28" {
		t.Errorf("got %q", got)
	}
}

func TestTheLastOfManyArmsAndOperandsIsChecked(t *testing.T) {
	for _, body := range []string{
		"if x then " + strings.Repeat("elseif y then ", 5000) + "else h:route() end",
		"x = h:route()" + strings.Repeat(" + 1", 50_000),
	} {
		if got := describe(parse(t, hook(body)).Port(14).Missing); got != "1 handle:route() 28" {
			t.Errorf("%.30s: got %q", body, got)
		}
	}
}

func TestAVariableIsFollowedToSixtyFourFunctions(t *testing.T) {
	for count, want := range map[int]int{64: 64, 200: 64} {
		source := strings.Repeat("f = function(h) h:route() end ", count) + hook("f(h)")
		if got := len(parse(t, source).Port(14).Missing); got != want {
			t.Errorf("%d functions: %d were checked, want %d", count, got, want)
		}
	}
}
