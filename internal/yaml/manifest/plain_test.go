package manifest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

func plainMatchesParser(t *testing.T, text []byte) (plain bool) {
	t.Helper()
	got := plainTree(text)
	if got == nil {
		return false
	}
	var want *node.Node
	source, err := splice.Parse(text)
	if err == nil {
		want, err = source.Value(&node.Budget{})
	}
	describe := func(root *node.Node) (nodes []string) {
		node.Walk(root, func(n *node.Node) {
			nodes = append(nodes, fmt.Sprintf("%d:%d %v %v %s %q %d", n.Line, n.Column, n.Kind, n.Style, n.Tag, n.Value, len(n.Content)))
		})
		return nodes
	}
	if !slices.Equal(describe(got), describe(want)) {
		t.Errorf("%q was built as\n%s\nand parsed as\n%s, %v", text, describe(got), describe(want), err)
	}
	return true
}

const plainSeed = "a:\n- 1\n-   - 'x'\n    - on\n-\n  \"k\": {}\n\n  l :\n     -1.5\nb:\n  - c: []\n    d: http://e:80/ ~\n7: ~\n"

func TestOnlyPlainDocumentsSkipTheParser(t *testing.T) {
	for text, want := range map[string]bool{
		plainSeed: true, "a: 1\na: 2\n": false, "a:\nb: 1\n": false, "a: 1 # why\n": false, "a: b\n  c\n": false,
		"a: \"\\n\"\n": false, "a: [b]\n": false, "a: &x b\n": false, "": false, "a\n": false,
	} {
		if plainMatchesParser(t, []byte(text)) != want {
			t.Errorf("%q: plain is not %v", text, want)
		}
	}
}

// FuzzPlain checks that a tree built from the scan is the parser's, down to each position.
func FuzzPlain(f *testing.F) {
	addSeeds(f)
	f.Add(plainSeed)
	f.Fuzz(func(t *testing.T, text string) { plainMatchesParser(t, []byte(text)) })
}

func TestRandomLinesAreBuiltAsTheParserReadsThem(t *testing.T) {
	words := strings.Split(`a|b|word-long|on|FALSE|null|~|~tilde|0x1F|-1|1e3|.inf|2001-01-01|12:30|=|-x|-|--|---|...|a b|a:b|a :b|x,y|x[0]|"q"|'q'|""|"a: b"|'it''s'|{}|[]|{} |?x|? x|<<|%|!|*|\|a"b|`, "|")
	r, plain := rand.New(rand.NewPCG(1, 2)), 0
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	for range 100_000 {
		var text strings.Builder
		for range 1 + r.IntN(3) {
			text.WriteString(pick("", "", " ", "  ", "  ", "    ") + pick("", "", "", "- ", "- ", "-  - ") + pick(words...))
			text.WriteString(pick(": "+pick(words...), ": "+pick(words...), ":", " : "+pick(words...), "") + pick("\n", "\n", " \n", "\n\n"))
		}
		if plainMatchesParser(t, []byte(text.String())) {
			plain++
		}
		if t.Failed() {
			return
		}
	}
	if plain < 5000 {
		t.Errorf("only %d documents were plain", plain)
	}
}
