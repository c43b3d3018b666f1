package setting

import (
	"cmp"
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// output is the resources of an input that one chart gives, by their place in the chart's Implied.
type output struct {
	chart *install.Chart
	// resources has nil for one that the input lacks. before holds them as they were.
	resources []*manifest.Resource
	before    []*node.Node
	fields    [][]install.Field
}

func newOutput(c *install.Chart, set *manifest.Set) *output {
	roots, fields := render(c)
	o := &output{c, make([]*manifest.Resource, len(roots)), make([]*node.Node, len(roots)), fields}
	for i, root := range roots {
		if r := set.Namesake(root); r != nil && (r.Implied() == nil && c.Release.Rendered || r.Implied() != nil && r.Implied().By == c.Release.Resource) {
			o.resources[i], o.before[i] = r, node.Clone(r.Root())
		}
	}
	return o
}

// render returns what a chart's values imply, after its post-renderers.
func render(c *install.Chart) (roots []*node.Node, fields [][]install.Field) {
	for _, implied := range c.Implied() {
		roots, fields = append(roots, implied.Root), append(fields, implied.Fields)
	}
	if len(c.Release.PostRenderers) == 0 {
		return roots, fields
	}
	patched, _ := build.PostRender(c.Release, roots) // A release whose patches fail has been reported.
	for i, root := range roots {
		roots[i] = cmp.Or(lists.First(patched, func(other *node.Node) bool { return nameOf(other) == nameOf(root) }), root)
	}
	return roots, fields
}

func nameOf(root *node.Node) string {
	return node.Text(root, "kind") + " " + node.Text(root, "metadata", "name")
}

// change is a field of a resource with its new value, which is nil if the field is to go.
type change struct {
	resource int
	// path is as in install.Field, and goes on into a field that holds YAML as text.
	path  []string
	value *node.Node
}

// changes returns what leads from one version of a resource to another.
func (o *output) changes(resource int, from, to *node.Node) []change {
	var all []change
	var walk func(from, to *node.Node, path []string)
	walk = func(from, to *node.Node, path []string) {
		sameName := func(a, b *node.Node) bool { return node.IsMap(a) && node.Text(a, "name") == node.Text(b, "name") }
		switch {
		case node.Equal(from, to):
		case (node.IsMap(from) || from == nil) && node.IsMap(to) && len(to.Content) > 0, node.IsMap(from) && node.IsMap(to):
			for key, old := range node.Fields(from) {
				if node.Get(to, key) == nil {
					walk(old, nil, append(slices.Clip(path), key))
				}
			}
			for key, value := range node.Fields(to) {
				walk(node.Get(from, key), value, append(slices.Clip(path), key))
			}
		case node.IsList(from) && node.IsList(to) && slices.EqualFunc(from.Content, to.Content, sameName):
			for i, item := range to.Content {
				walk(from.Content[i], item, append(slices.Clip(path), strconv.Itoa(i)))
			}
		default:
			all = append(all, change{resource, path, to})
		}
	}
	walk(o.parsed(resource, from), o.parsed(resource, to), nil)
	return all
}

// parsed returns a copy of a resource in which the fields that hold YAML as text hold it as a tree.
func (o *output) parsed(resource int, root *node.Node) *node.Node {
	root = node.Clone(root)
	for _, field := range o.fields[resource] {
		if text := install.At(root, field.Path); field.Text && node.IsScalar(text) {
			if tree, err := manifest.ParseText(text.Value); err == nil {
				*text = *tree
			}
		}
	}
	return root
}

// holds reports whether some versions of the resources have a change.
func (o *output) holds(roots []*node.Node, c change) bool {
	return c.resource < len(roots) && node.Equal(install.At(o.parsed(c.resource, roots[c.resource]), c.path), c.value)
}

// value returns the keys of the value that gives a change, and what it is to be.
func (o *output) value(c change) (keys []string, value *node.Node) {
	if last := len(c.path) - 1; c.path[last] == install.RevisionLabel && o.chart.Name.Reads("revision").Has(o.chart.Minor) {
		return []string{"revision"}, c.value
	}
	for _, field := range slices.Backward(o.fields[c.resource]) {
		if len(c.path) < len(field.Path) || !slices.Equal(c.path[:len(field.Path)], field.Path) {
			continue
		}
		// A list replaces the chart's own, so it is given whole, with the items that it has by default.
		keys, value = field.Keys, install.At(o.parsed(c.resource, o.resources[c.resource].Root()), field.Path)
		for _, key := range c.path[len(field.Path):] {
			if node.IsList(value) {
				break
			}
			keys, value = append(slices.Clip(keys), key), node.Get(value, key)
		}
		return keys, value
	}
	return nil, nil
}
