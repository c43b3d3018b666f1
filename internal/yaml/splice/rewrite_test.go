package splice

import (
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

type edit func(root *node.Node)

func parent(root *node.Node, path string) (*node.Node, string) {
	steps := strings.Split(path, ".")
	for _, step := range steps[:len(steps)-1] {
		if node.IsList(root) {
			root = root.Content[step[0]-'0']
		} else {
			root = node.Get(root, step)
		}
	}
	return root, steps[len(steps)-1]
}

func set(path string, value *node.Node) edit {
	return func(root *node.Node) {
		switch m, key := parent(root, path); {
		case key == "+":
			node.Append(m, value)
		case node.IsList(m):
			m.Content[key[0]-'0'] = value
		default:
			node.Set(m, key, value)
		}
	}
}

func setFirst(path string, value *node.Node) edit {
	return func(root *node.Node) {
		m, key := parent(root, path)
		node.SetFirst(m, key, value)
	}
}

func remove(path string) edit {
	return func(root *node.Node) {
		m, key := parent(root, path)
		if node.IsMap(m) {
			node.Delete(m, key)
			return
		}
		item := m.Content[key[0]-'0']
		node.Remove(m, func(n *node.Node) bool { return n == item })
	}
}

func rename(path, to string) edit {
	return func(root *node.Node) {
		m, key := parent(root, path)
		node.Rename(m, key, to)
	}
}

func both(first, second edit) edit { return func(root *node.Node) { first(root); second(root) } }

var (
	text1  = node.String
	nested = node.Map(node.Entry("list", node.List(node.Map(node.Entry("k", text1("v")), node.Entry("n", node.Int(1))))))
	script = text1("function f()  \n\treturn 1\nend\n")
)

var rewrites = []struct {
	name, before string
	edit         edit
	after        string
}{
	{"scalar keeps spacing and comment", "a:   old   # why\n\nb: 1\n", set("a", text1("new")), "a:   new   # why\n\nb: 1\n"},
	{"scalar keeps its quotes", "a: 'x'\nb: \"x\"\n", both(set("a", text1("it's")), set("b", text1("y"))), "a: 'it''s'\nb: \"y\"\n"},
	{"strings stay strings", "a: x\n", set("a", node.Strings("on", "no", "0123", "1e3", "", "~", "12:30", "2026-01-02", "a: b", "plain")),
		"a:\n- \"on\"\n- \"no\"\n- \"0123\"\n- \"1e3\"\n- \"\"\n- \"~\"\n- \"12:30\"\n- \"2026-01-02\"\n- \"a: b\"\n- plain\n"},
	{"boolean on becomes the string on", "a: on\n", set("a", text1("on")), "a: \"on\"\n"},
	{"wrapped plain scalar", "a: one\n  two\nb: 1\n", set("a", text1("x")), "a: x\nb: 1\n"},
	{"after non-ASCII text", "é: {ü: \"日本\", b: 1}\n", set("é.b", node.Int(2)), "é: {ü: \"日本\", b: 2}\n"},
	{"absent value", "a:\nb: 1\n", set("a", text1("x")), "a: x\nb: 1\n"},
	{"null becomes a map", "a: null # none\nb: 1\n", set("a", node.StringMap(map[string]string{"k": "v"})), "a: # none\n  k: v\nb: 1\n"},
	{"empty map becomes a block", "m:\n    a: {}\n", set("m.a.k", text1("v")), "m:\n    a:\n        k: v\n"},
	{"emptied map", "a: # why\n  k: v\nb: 1\n", remove("a.k"), "a: {} # why\nb: 1\n"},
	{"four spaces and indented lists", "a:\n    b:\n        -   c: 1\n", set("z", nested),
		"a:\n    b:\n        -   c: 1\nz:\n    list:\n        -   k: v\n            \"n\": 1\n"},
	{"indented document", "  a: 1\n", set("b", node.Int(2)), "  a: 1\n  b: 2\n"},
	{"CRLF", "a: 1\r\n", set("b", script), "a: 1\r\nb: |\r\n  function f()  \r\n  \treturn 1\r\n  end\r\n"},
	{"new key stays above the next comment", "a:\n  b: 1\n    # about b\n\n# about c\nc: 1\n", set("a.x", node.Int(1)),
		"a:\n  b: 1\n    # about b\n  x: 1\n\n# about c\nc: 1\n"},
	{"after a kept block", "a: |+\n  x\n\n\n", set("b", node.Int(1)), "a: |+\n  x\n\n\nb: 1\n"},
	{"folded script is left alone", "a: >\n  x\n    y\n  z\n", set("b", node.Int(1)), "a: >\n  x\n    y\n  z\nb: 1\n"},
	{"one line of a script", "a: | # lua\n      one\n      \n      two\nb: 1\n", set("a", text1("zero\none\n\ntwo\n")),
		"a: | # lua\n      zero\n      one\n      \n      two\nb: 1\n"},
	{"script that starts with a tab", "a: 1\n", set("a", text1("\tx\ny")), "a: |2-\n  \tx\n  y\n"},
	{"a block would swallow the comment", "a: 1\n    # deep\n", set("a", text1("x\ny\n")), "a: \"x\\ny\\n\"\n    # deep\n"},
	{"first key of an item goes", "- a: 1\n  b: 2\n", remove("0.a"), "- b: 2\n"},
	{"new first key of an item", "- a: 1\n", setFirst("0.@type", text1("t")), "- \"@type\": t\n  a: 1\n"},
	{"only key of an item is swapped", "- a: 1\n", both(remove("0.a"), set("0.b", node.Int(2))), "- b: 2\n"},
	{"rename", "\"a\":  # why\n  b: 1\n", rename("a", "z"), "\"z\":  # why\n  b: 1\n"},
	{"middle item goes", "- a # 1\n- b # 2\n- c # 3\n", remove("1"), "- a # 1\n- c # 3\n"},
	{"item becomes a map", "- a\n- b\n", set("0", nested), "- list:\n  - k: v\n    \"n\": 1\n- b\n"},
	{"explicit key", "? a\n: 1\n? b\nc: 1\n", both(set("a", node.Int(2)), set("b", node.Int(3))), "? a\n: 2\n? b\n: 3\nc: 1\n"},
	{"flow map", "a: { b: 1, c: 2 }\n", both(remove("a.b"), set("a.d", text1("x,y"))), "a: { c: 2, d: \"x,y\" }\n"},
	{"flow list on lines", "a: [\n  x, # first\n  z,\n]\n", set("a.+", text1("w")), "a: [\n  x, # first\n  z,\n  w,\n]\n"},
	{"compact JSON", `{"a":{"b":"\/"}}`, set("a.c", node.Strings("x", "y")), `{"a":{"b":"\/","c":["x","y"]}}`},
	{"indented JSON", "{\n\t\"a\": {}\n}\n", both(set("a.k", script), set("b", node.Bool(true))),
		"{\n\t\"a\": {\n\t\t\"k\": \"function f()  \\n\\treturn 1\\nend\\n\"\n\t},\n\t\"b\": true\n}\n"},
	{"comments in empty brackets", "a: { # 1\n  # 2\n  } # 3\n", set("a.k", text1("v")), "a:  # 1\n  # 2\n  # 3\n  k: v\n"},
	{"comments in empty brackets, in flow", "a: [{ # 1\n  }]\n", set("a.0.k", text1("v")), "a: [{ # 1\n  k: v}]\n"},
	{"comments above a null", "a: # 1\r\n  # 2\r\n  null\r\n", set("a", node.Strings("v")), "a: # 1\r\n  # 2\r\n- v\r\n"},
	{"comment above an alias", "a: &x {k: 1}\nb:\n  # 1\n  *x # 2\n", set("b.k", node.Int(2)), "a: &x {k: 1}\nb: # 2\n  # 1\n  k: 2\n"},
	{"merge key beside its anchor stays", "a: &x {k: 1}\n<<: *x\nb: 1\n", set("b", node.Int(2)), "a: &x {k: 1}\n<<: *x\nb: 2\n"},
	{"merge key beside a changed anchor", "a: &x {k: 1}\n<<: *x\n", set("a.k", node.Int(2)), "a: &x {k: 2}\nk: 1\n"},
	{"wrapped item has its comment once", "- a  # 1\n", func(root *node.Node) { root.Content[0] = node.Map(node.Entry("k", root.Content[0])) }, "- k: a  # 1\n"},
	{"through an alias", "a: &x\n  k: 1\nb: *x\n", set("b.k", node.Int(2)), "a: &x\n  k: 1\nb:\n  k: 2\n"},
	{"under an anchor", "a: &x\n  k: 1\nb: *x\n", set("a.k", node.Int(2)), "a: &x\n  k: 2\nb:\n  k: 1\n"},
	{"anchor and alias alike", "a: &x\n  k: 1\nb: *x\n", both(set("a.j", node.Int(2)), set("b.j", node.Int(2))), "a: &x\n  k: 1\n  j: 2\nb: *x\n"},
	{"anchor goes", "a: &x v\nb: [*x]\n", remove("a"), "b: [v]\n"},
	{"merged key is overridden", "a: &x {k: 1}\nb:\n  <<: *x\n", set("b.k", node.Int(2)), "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n"},
	{"merged key goes", "a: &x {k: 1, j: 2}\nb:\n  <<: *x\n", remove("b.k"), "a: &x {k: 1, j: 2}\nb:\n  j: 2\n"},
	{"source of a merge changes", "a: &x {k: 1}\nb:\n  <<: *x\n", set("a.k", node.Int(2)), "a: &x {k: 2}\nb:\n  <<: *x\n  k: 1\n"},
}

func TestRewrite(t *testing.T) {
	for _, c := range rewrites {
		t.Run(c.name, func(t *testing.T) {
			source, err := Parse([]byte(c.before))
			if err != nil {
				t.Fatal(err)
			}
			root, err := source.Value(&node.Budget{})
			if err != nil {
				t.Fatal(err)
			}
			c.edit(root)
			got, err := source.Rewrite(root)
			if err != nil || string(got) != c.after {
				t.Errorf("got %v\n%s\nwant\n%s", err, got, c.after)
			}
			kubectlReads(t, got, root)
		})
	}
}

func TestRewriteRefusesWhatDoesNotReadBack(t *testing.T) {
	source, _ := Parse([]byte("a: 1\n"))
	if got, err := source.Rewrite(node.Map(node.Entry("a", text1("\x00\xff")))); err == nil {
		t.Errorf("wrote %q for a string that is not UTF-8", got)
	}
}

// The time for each item must not grow with their number.
func BenchmarkListOnOneLine(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			source, _ := Parse([]byte(`{"items":[` + strings.Repeat(`{"a":{"b":1}},`, count) + `{"a":{}}]}`))
			root, _ := source.Value(&node.Budget{})
			for _, item := range node.Items(root, "items") {
				node.Set(node.Get(item, "a"), "c", nested)
			}
			for b.Loop() {
				if _, err := source.Rewrite(root); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestTheParserVerifiesAnEditWhoeverBuiltTheTree(t *testing.T) {
	wrong, err := Parse([]byte("a: 1\nb: 2\n"))
	if err != nil {
		t.Fatal(err)
	}
	want, _ := wrong.Value(&node.Budget{})
	node.Set(want, "b", node.Int(3))
	if text, err := FromTree([]byte("a: 9\nb: 2\n"), wrong.root).Rewrite(want); err == nil {
		t.Errorf("wrote %q", text)
	}
}
