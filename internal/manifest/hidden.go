package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/node"
)

func mentionsType(text []byte) bool {
	text = bytes.ToLower(text)
	return bytes.Contains(text, []byte("apiversion")) && bytes.Contains(text, []byte("kind"))
}

// refuseHidden fails on what was meant as a resource, but would pass every function unseen.
func (d *document) refuseHidden() error {
	id := (&Resource{doc: d}).Identity()
	if id.APIVersion != "" && id.Kind != "" && !isList(id) || !bytes.Contains(d.text, []byte("metadata")) {
		return nil
	}
	// A copy, since a document that is no resource need not be valid.
	scratch := *d
	if scratch.parse() == nil {
		if at, cause := hiddenResource(scratch.tree); at != nil {
			return &Error{d.file.Path, d.line + at.Line - 1, cause}
		}
	}
	return nil
}

func hiddenResource(n *node.Node) (at *node.Node, cause string) {
	isResource := func(n *node.Node) bool {
		id := identityOf(n)
		return id.APIVersion != "" && id.Kind != "" && id.Name != ""
	}
	switch id, items := identityOf(n), node.Get(n, "items"); {
	case slices.ContainsFunc(node.Items(n), isResource):
		return n, "this is a bare list of resources, which kubectl does not read; make each a document, or put them under items of a List"
	case id.Kind == "List" && !node.IsNull(items) && !node.IsList(items):
		return items, "items must be a list, not " + node.Describe(items) + "; start each resource with a dash"
	case id.Kind == "List":
		for _, item := range node.Items(items) {
			if at, cause = hiddenResource(item); at != nil {
				return at, cause
			}
		}
	case id.Name != "" && id.APIVersion == "" && id.Kind != "":
		return lacks(n, "apiVersion", id.Name)
	case id.Name != "" && id.Kind == "" && id.APIVersion != "":
		return lacks(n, "kind", id.Name)
	}
	return nil, ""
}

func lacks(root *node.Node, wanted, name string) (at *node.Node, cause string) {
	for key := range node.Fields(root) {
		if key != wanted && strings.EqualFold(key, wanted) {
			return node.Key(root, key), fmt.Sprintf("the key %q must be written %q", key, wanted)
		}
	}
	return root, fmt.Sprintf("the resource %q has no %s", name, wanted)
}
