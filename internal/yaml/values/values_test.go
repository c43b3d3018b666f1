package values_test

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

func layers(t *testing.T, texts ...string) []values.Layer {
	t.Helper()
	var all []values.Layer
	for _, text := range texts {
		root, err := manifest.ParseText(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, values.Layer{Root: root})
	}
	return all
}

func TestMerge(t *testing.T) {
	for _, c := range []struct{ base, top, want string }{
		{"a: {b: 1, c: 2}", "a: {c: 3}", `{"a":{"b":1,"c":3}}`},
		{"a: [{name: p}]", "a: [{name: q}]", `{"a":[{"name":"q"}]}`},
		{"a: {b: 1, c: 2}", "a: {b: null}", `{"a":{"c":2}}`},
		{"a: {b: 1}", "a: {}", `{"a":{"b":1}}`},
		{"a: text", "a: {b: false}", `{"a":{"b":false}}`},
		{"named: [{name: p, a: 1}, {name: q}]", "named: [{name: p, b: 2}]", `{"named":[{"name":"p","a":1,"b":2},{"name":"q"}]}`},
	} {
		given := layers(t, c.base, c.top)
		before := node.JSON(given[0].Root) + node.JSON(given[1].Root)
		if got := node.JSON(values.Merge(given, "named").Get()); got != c.want {
			t.Errorf("%s under %s: got %s, want %s", c.base, c.top, got, c.want)
		}
		if after := node.JSON(given[0].Root) + node.JSON(given[1].Root); after != before {
			t.Errorf("the layers changed from %s to %s", before, after)
		}
	}
}

func TestSettingIsTheStrongestPlace(t *testing.T) {
	given := layers(t, "a: {kept: 1, same: 2, list: [{name: p}]}", "a: {same: 2}")
	merged := values.Merge(given)
	for key, layer := range map[string]int{"kept": 0, "same": 1, "list": 0} {
		if got := merged.Setting("a", key); got.Root != given[layer].Root || got.Node != node.Get(got.Root, "a", key) {
			t.Errorf("%s is not set by layer %d", key, layer)
		}
	}
	if got := merged.SettingOf(node.Items(merged.Get("a", "list"))[0]); got.Node != node.Items(given[0].Root, "a", "list")[0] {
		t.Error("a list's item has lost its place")
	}
	if got := merged.Setting("a", "unset"); got != (values.Setting{}) {
		t.Errorf("got %v", got)
	}
}
