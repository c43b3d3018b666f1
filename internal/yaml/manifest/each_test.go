package manifest

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func manyStyles(t *testing.T) *Set {
	t.Helper()
	bodies := []string{
		"data:\n  a: b\n",
		"# head\ndata: # line\n  a: 'b'\n  text: |\n    größe\n  # foot\n",
		"base: &base {a: \"b\", n: 1.5, t: 2001-01-01}\ndata:\n  <<: *base\nlist: [*base, ~]\n",
		"data:\n  a: &a 1.5\n  b: *a\n  c: [~, true]\n",
	}
	var text strings.Builder
	for i := range batchSize + len(bodies) {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c%d\n%s", i, bodies[i%len(bodies)])
	}
	var set Set
	if err := set.Load("in.yaml", []byte(text.String())); err != nil {
		t.Fatal(err)
	}
	return &set
}

func textOfSet(t *testing.T, set *Set) string {
	t.Helper()
	pieces, err := set.Stream()
	if err != nil {
		t.Fatal(err)
	}
	return string(bytes.Join(pieces, nil))
}

func TestEachReleasesTreesAndLosesNothing(t *testing.T) {
	edit := func(r *Resource) {
		node.Set(node.Get(r.Root(), "data"), "added", node.String("novel"))
		node.SetText(node.Get(r.Root(), "metadata", "name"), r.Name()+"-new")
	}
	held, released := manyStyles(t), manyStyles(t)
	for _, r := range held.All() {
		edit(r)
	}
	earlier := released.All()[0].Root()
	var parsed []bool
	for _, r := range released.All() {
		parsed = append(parsed, r.doc.parsed())
	}
	released.Each(released.All(), edit)
	if textOfSet(t, released) != textOfSet(t, held) || textOfSet(t, released.Copy()) != textOfSet(t, held) {
		t.Error("the output differs from that of resources which kept their trees")
	}
	for i, r := range released.All() {
		want := held.All()[i]
		if r.Identity() != want.Identity() || r.Line() != want.Line() || !r.Mentions("novel") || node.Text(r.Peek("data", "added")) != "novel" {
			t.Fatalf("%s does not show its edits", r)
		}
		if r.doc.parsed() != parsed[i] {
			t.Fatalf("%s: parsed is %t", r, r.doc.parsed())
		}
		var got, wanted []node.Node
		for into, root := range map[*[]node.Node]*node.Node{&got: r.Root(), &wanted: want.Root()} {
			node.Walk(root, func(n *node.Node) {
				*into = append(*into, *n)
				(*into)[len(*into)-1].Content = make([]*node.Node, len(n.Content))
			})
		}
		if !reflect.DeepEqual(got, wanted) {
			t.Fatalf("%s came back as\n%+v\nwant\n%+v", r, got, wanted)
		}
		edit(r)
		edit(want)
	}
	removed := manyStyles(t)
	removed.Each(removed.All(), edit)
	if removed.Remove(removed.All()[1]); strings.Contains(textOfSet(t, removed), "c1-new") {
		t.Error("a released resource outlived its removal")
	}
	if released.All()[0].Root() != earlier || textOfSet(t, released) != textOfSet(t, held) {
		t.Error("a later edit was lost")
	}
}
