package splice

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	kubeyaml "sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// kubectlReads holds text to kubectl's own YAML library, which shares no code with the splicer.
func kubectlReads(t *testing.T, text []byte, want *node.Node) {
	t.Helper()
	if got, wanted := kubectlValue(text), kubectlValue([]byte(node.JSON(want))); !reflect.DeepEqual(got, wanted) {
		t.Errorf("kubectl reads\n%s\nas %v, not %v", text, got, wanted)
	}
}

func kubectlValue(text []byte) (value any) {
	var err error
	if !json.Valid(text) {
		text, err = kubeyaml.YAMLToJSON(text)
	}
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		return err
	}
	return value
}

var awkward = []string{
	"plain", "on", "0123", "1e3", "", " lead", "a: b", "a #b", "]]", "{x}", "it's", `"q"\`, "é日本😀", "-", "- x", "*a", "<<",
	"two\nlines\n", "no end\nhere", "keep\n\n", "\ttab\n", " space\nfirst\n", "cr\r\n", "\n", "\u2028", "--- x\n...\n",
}

func randomValue(r *rand.Rand, depth int) *node.Node {
	switch choice := r.IntN(8); {
	case choice == 0 && depth > 0:
		list := node.List()
		for range r.IntN(3) {
			node.Append(list, randomValue(r, depth-1))
		}
		return list
	case choice == 1 && depth > 0:
		m := node.Map()
		for range r.IntN(3) {
			node.Set(m, awkward[r.IntN(len(awkward))], randomValue(r, depth-1))
		}
		return m
	case choice == 2:
		return []*node.Node{node.Int(7), node.Bool(false), node.Null()}[r.IntN(3)]
	}
	return node.String(awkward[r.IntN(len(awkward))])
}

// mutate makes one random edit somewhere below root.
func mutate(r *rand.Rand, root *node.Node) {
	var collections []*node.Node
	node.Walk(root, func(n *node.Node) {
		if isCollection(n) {
			collections = append(collections, n)
		}
	})
	n := collections[r.IntN(len(collections))]
	entries, fresh, name := entriesOf(n), randomValue(r, 2), fmt.Sprint("key", r.IntN(100))
	choice, at := r.IntN(5), r.IntN(max(len(entries), 1))
	switch {
	case node.IsList(n) && (choice < 2 || len(entries) == 0):
		n.Content = slices.Insert(n.Content, r.IntN(len(entries)+1), fresh)
	case node.IsList(n) && choice == 2:
		n.Content[at] = fresh
	case node.IsList(n):
		n.Content = slices.Delete(n.Content, at, at+1)
	case choice == 0 || len(entries) == 0:
		[]func(*node.Node, string, *node.Node) bool{node.Set, node.SetFirst}[r.IntN(2)](n, name, fresh)
	case choice == 1:
		node.Delete(n, entries[at].key.Value)
	case choice == 2:
		node.Rename(n, entries[at].key.Value, name)
	default:
		node.Set(n, entries[at].key.Value, fresh)
	}
}

// rewriteAtRandom returns nil for text that is no collection, or that kubectl reads otherwise to begin with.
func rewriteAtRandom(t *testing.T, text string, seed uint64) error {
	t.Helper()
	source, err := Parse([]byte(text))
	if err != nil || !isCollection(source.root) {
		return nil //nolint:nilerr // text that does not parse is no case
	}
	root, err := source.Value(&node.Budget{})
	if err != nil || !reflect.DeepEqual(kubectlValue([]byte(text)), kubectlValue([]byte(node.JSON(root)))) {
		return nil //nolint:nilerr // nor is text beyond the limits
	}
	if same, err := source.Rewrite(root); err != nil || string(same) != text {
		t.Errorf("without an edit %q became %q, %v", text, same, err)
	}
	r := rand.New(rand.NewPCG(seed, 0))
	for range 1 + r.IntN(4) {
		mutate(r, root)
	}
	got, err := source.Rewrite(root)
	if err != nil {
		return fmt.Errorf("%q to %s: %w", text, node.JSON(root), err)
	}
	kubectlReads(t, got, root)
	return nil
}

func TestRandomEditsAreAllWritten(t *testing.T) {
	for _, c := range rewrites {
		for seed := range uint64(150) {
			if err := rewriteAtRandom(t, c.before, seed); err != nil {
				t.Error(err)
				break
			}
		}
	}
}

func TestRandomEditsLeaveOtherLinesAlone(t *testing.T) {
	const head, tail = "# licence\n\nfirst:   'kept'  # why\nlist: [ a,b ]\n\n", "\n# foot\nlast: >-\n   folded\n     text\n"
	for _, c := range rewrites {
		if IsJSON([]byte(c.before)) || strings.Contains(c.before, "|+") {
			continue
		}
		text := head + "body:\n" + strings.TrimRight(strings.ReplaceAll("\n"+c.before, "\n", "\n   ")[1:], " ") + tail
		for seed := range uint64(30) {
			source, err := Parse([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			root, _ := source.Value(&node.Budget{})
			mutate(rand.New(rand.NewPCG(seed, 1)), node.Get(root, "body"))
			if got, err := source.Rewrite(root); !strings.HasPrefix(string(got), head) || !strings.HasSuffix(string(got), tail) {
				t.Fatalf("%s, seed %d: %v\n%s", c.name, seed, err, got)
			}
		}
	}
}

// FuzzRewrite allows a refusal, but no panic and no wrong text.
func FuzzRewrite(f *testing.F) {
	for i, c := range rewrites {
		f.Add(c.before, uint64(i))
	}
	f.Fuzz(func(t *testing.T, text string, seed uint64) { _ = rewriteAtRandom(t, text, seed) })
}
