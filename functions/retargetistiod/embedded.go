package retargetistiod

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// embedded is YAML or JSON inside a string of a resource.
type embedded struct {
	resource *manifest.Resource
	text     *node.Node
}

// read returns the tree, or nil if the text is absent or not valid. Editing reports the latter.
func (e embedded) read() *node.Node {
	root, err := manifest.ParseText(node.Text(e.text))
	if err != nil {
		return nil
	}
	return root
}

// at points at a node of the embedded tree.
func (e embedded) at(n *node.Node) fn.Place { return fn.InText(e.resource, e.text, n.Line) }

// edit changes the embedded tree and keeps the layout of the text.
func (t *repair) edit(e embedded, change func(root *node.Node)) {
	if node.Text(e.text) == "" || t.unreadable[e.text] {
		return
	}
	text, err := manifest.EditText(e.text.Value, func(root *node.Node) error {
		change(root)
		return nil
	})
	if err != nil {
		t.unreadable[e.text] = true
		t.Report(fn.Malformed, fn.At(e.resource, e.text), "cannot edit the YAML or JSON in this string: %v", err)
		return
	}
	node.SetText(e.text, text)
}

// setIn is set for a node of an embedded tree.
func (t *repair) setIn(e embedded, field string, n *node.Node, text string) {
	if n != nil && n.Value != text {
		t.Report(followed, e.at(n), "changed %s from %q to %q", field, n.Value, text)
		node.SetText(n, text)
	}
}

// configMapData returns a key of the ConfigMaps for which wanted is true.
func configMapData(set *manifest.Set, key string, wanted func(name string) bool) []embedded {
	var found []embedded
	isWanted := func(id manifest.Identity) bool { return id.Kind == "ConfigMap" && id.Group() == "" && wanted(id.Name) }
	for _, r := range selectMentioning(set, isWanted, key) {
		if text := node.Get(r.Root(), "data", key); node.IsScalar(text) {
			found = append(found, embedded{r, text})
		}
	}
	return found
}

// ownData returns a key of one of the control plane's own ConfigMaps.
func (t *repair) ownData(base, key string) []embedded {
	named := configMapData(t.Set, key, func(name string) bool { return name == revisioned(base, t.source) })
	return lists.Filter(named, func(e embedded) bool { return t.home(e.resource) == t.source.namespace })
}
