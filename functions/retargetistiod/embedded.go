package retargetistiod

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// embedded is YAML or JSON inside a string of a resource.
type embedded struct {
	resource *manifest.Resource
	text     *node.Node
}

// at points at a node of the embedded tree.
func (e embedded) at(n *node.Node) fn.Place { return fn.InText(e.resource, e.text, n.Line) }

// edit changes the embedded tree and keeps the layout of the text.
func (t *repair) edit(e embedded, change func(root *node.Node)) {
	if node.Text(e.text) == "" || t.unreadable[e.text] {
		return
	}
	err := setting.InString(e.text, func(root *node.Node) error {
		change(root)
		return nil
	})
	if err != nil {
		t.unreadable[e.text] = true
		t.Report(fn.Malformed, fn.At(e.resource, e.text), "cannot edit the YAML or JSON in this string: %v", err)
	}
}

// setIn is set for a node of an embedded tree.
func (t *repair) setIn(e embedded, field string, n *node.Node, text string) {
	if n != nil && n.Value != text {
		t.Report(followed, e.at(n), "changed %s from %q to %q", field, n.Value, text)
		node.SetText(n, text)
	}
}

// ownData returns a key of one of the control plane's own ConfigMaps.
func (t *repair) ownData(base, key string) []embedded {
	var found []embedded
	for _, r := range t.List("", "ConfigMap") {
		if t.isOwn(r, base) && node.IsScalar(r.Peek("data", key)) {
			found = append(found, embedded{r, node.Get(r.Root(), "data", key)})
		}
	}
	return found
}

func (t *repair) ownMeshConfigs() []*install.Config {
	return lists.Filter(install.ConfigsIn(t.Set), func(c *install.Config) bool { return t.isOwn(c.Resource, "istio") })
}

func (t *repair) isOwn(r *manifest.Resource, base string) bool {
	return r.Name() == revisioned(base, t.source) && t.home(r) == t.source.namespace && !r.LocalConfig()
}
