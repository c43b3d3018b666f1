package driver

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// patch applies a unified diff as strictly as git does: each hunk at its stated lines of both texts.
func patch(t *testing.T, before, diff string) (after string, changed int) {
	t.Helper()
	old, at := strings.SplitAfter(before, "\n"), 0
	var out []string
	for _, line := range strings.SplitAfter(strings.TrimPrefix(diff, "--- a/stdin\n+++ b/stdin\n"), "\n") {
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
	var stream strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&stream, "---\n%s  namespace: team-%d\nspec:\n  type: NodePort\n", service, i)
	}
	in := NewInput("")
	must(t, in.Set.Load(StdinName, []byte(stream.String())))
	for _, r := range in.Set.Select("", "Service") {
		node.SetText(node.Get(r.Root(), "spec", "type"), "ClusterIP")
	}
	changes := changesOf(t, in)
	if got, changed := patch(t, stream.String(), string(changes[0].Diff())); got != string(changes[0].Data) || changed != 2*3000 {
		t.Errorf("the diff has %d changed lines; it applies: %t", changed, got == string(changes[0].Data))
	}
}
