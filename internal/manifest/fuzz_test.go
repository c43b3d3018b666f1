package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/splice"
)

func addSeeds(f *testing.F) {
	for _, form := range savedForms {
		f.Add(strings.Replace(form, "@", "a", 1))
	}
	f.Add("kind: A\nspec:\n  list:\n  - names: x\n  -\n    - 'a''\n      b'\n  - [\"a\", b]\n  names:\n    k: >-\n      x\n\n  # c\n  p: a\n   b\n")
}

// parseStream is the judge: the full parser on the whole text. It leaves out documents without content.
func parseStream(text string) (roots []*node.Node, ok bool) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document node.Node
		if err := decoder.Decode(&document); err != nil {
			return roots, errors.Is(err, io.EOF)
		}
		root, err := node.Expand(document.Content[0], &node.Budget{})
		if err != nil {
			return nil, false
		}
		if !node.IsNull(root) {
			roots = append(roots, root)
		}
	}
}

// FuzzSplit checks that no byte is lost, and that the documents are those that the parser finds.
func FuzzSplit(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		var joined []byte
		for _, d := range split([]byte(text)) {
			joined = slices.Concat(joined, d.lead, d.text, d.trail)
		}
		if string(joined) != text {
			t.Fatalf("the pieces join to %q", joined)
		}
		got, err := ParseFile("f", []byte(text))
		_, form, _ := decode([]byte(text))
		want, ok := parseStream(text)
		// kubectl splits before it parses, so it drops a byte order mark after "---". The parser alone does not.
		if err == nil && ok && form == (encoding{}) && !strings.Contains(text, byteOrderMark) && !slices.EqualFunc(got, want, node.Equal) {
			t.Errorf("split into %s, parsed into %s", node.JSON(node.List(got...)), node.JSON(node.List(want...)))
		}
	})
}

// FuzzOutline checks that what the scan is sure of is what the parser says.
func FuzzOutline(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		var set Set
		if set.Load("f", []byte(text)) != nil {
			return
		}
		for _, d := range set.files[0].docs {
			parsed := *d
			if d.parsed() || parsed.parse() != nil {
				continue
			}
			if want := identityOf(parsed.tree); d.outline.identity != want {
				t.Errorf("scanned %#v, parsed %#v", d.outline.identity, want)
			}
			for _, keys := range [][]string{{"metadata"}, {"spec", "names"}} {
				if got, sure := d.peek(keys); sure && !node.Equal(got, node.Get(parsed.tree, keys...)) {
					t.Errorf("peeking at %v gave %s", keys, node.JSON(got))
				}
			}
			node.Walk(parsed.tree, func(n *node.Node) {
				for _, word := range strings.FieldsFunc(n.Value, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"\\", r) }) {
					if !node.IsNull(n) && !d.outline.escapes && !bytes.Contains(d.text, []byte(word)) {
						t.Errorf("Mentions would miss %q", word)
					}
				}
			})
		}
	})
}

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
