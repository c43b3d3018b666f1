package driver

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// patch applies a unified diff as strictly as git does: each hunk at its stated lines of both texts.
func patch(t *testing.T, before, diff string) (after string, changed int) {
	t.Helper()
	old, at := strings.SplitAfter(before, "\n"), 0
	var out []string
	for _, line := range strings.SplitAfter(strings.TrimPrefix(diff, "--- a\n+++ b\n"), "\n") {
		switch {
		case line == "":
		case line[0] == '@':
			var from, to int
			_, _ = fmt.Sscanf(line, "@@ -%d", &from)
			_, _ = fmt.Sscanf(line[strings.Index(line, "+"):], "+%d", &to)
			if out, at = append(out, old[at:from-1]...), from-1; len(out) != to-1 {
				t.Fatalf("%q starts at new line %d", line, len(out)+1)
			}
		case line[0] == '+':
			out, changed = append(out, line[1:]), changed+1
		case old[at] != line[1:]:
			t.Fatalf("line %d is %q, but the diff has %q", at+1, old[at], line)
		case line[0] == '-':
			at, changed = at+1, changed+1
		default:
			out, at = append(out, old[at]), at+1
		}
	}
	return strings.Join(append(out, old[at:]...), ""), changed
}

func TestDiffOfManyEditsShowsOnlyThose(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var before, after strings.Builder
		edited := 0
		for i := range 5000 {
			line := fmt.Sprintf("common %d\n", i%10)
			if i%10 == 0 && seed%2 == 0 {
				line = fmt.Sprintf("name %d\n", i)
			}
			before.WriteString(line)
			switch choice := random.IntN(10); {
			case i%10 == 3 && choice < 3:
				line, edited = "replaced\n", edited+2
			case i%10 == 5 && choice < 3:
				line, edited = "", edited+1
			case choice == 0:
				line, edited = line+"added\n", edited+1
			}
			after.WriteString(line)
		}
		got, changed := patch(t, before.String(), unified("a", "b", before.String(), after.String()))
		if got != after.String() || changed > edited {
			t.Errorf("seed %d: the diff has %d lines for %d edited ones; it applies: %t", seed, changed, edited, got == after.String())
		}
	}
}
