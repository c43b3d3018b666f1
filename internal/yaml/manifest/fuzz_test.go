package manifest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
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
		// A document that is one plain scalar, and so no resource, takes in the directive of the next.
		ok = ok && !slices.ContainsFunc(want, func(root *node.Node) bool { return strings.Contains(node.Text(root), "%") })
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
			if want := IdentityOf(parsed.tree); d.outline.identity != want {
				t.Errorf("scanned %#v, parsed %#v", d.outline.identity, want)
			}
			for _, keys := range [][]string{{"metadata"}, {"spec", "names"}, {"data"}} {
				if got, sure := d.peek(keys); sure && !node.Equal(got, node.Get(parsed.tree, keys...)) {
					t.Errorf("peeking at %v gave %s", keys, node.JSON(got))
				}
			}
			for key, want := range node.TextMap(parsed.tree, "metadata", "annotations") {
				if got := (&Resource{set: &set, doc: d}).Annotation(key); got != want && !strings.ContainsAny(key, " \t\r\n'\"\\") {
					t.Errorf("the annotation %q is %q, not %q", key, got, want)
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
