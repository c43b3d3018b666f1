package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func mentionsType(text []byte) bool {
	text = bytes.ToLower(text)
	return bytes.Contains(text, []byte("apiversion")) && bytes.Contains(text, []byte("kind"))
}

// refuseHidden fails on what was meant as a resource, but would pass every function unseen.
func (d *document) refuseHidden() error {
	id := (&Resource{doc: d}).Identity()
	hasItems := slices.Contains(d.outline.otherKeys, "items") || node.Get(d.tree, "items") != nil
	if id.APIVersion != "" && id.Kind != "" && !isList(id) && !hasItems || !bytes.Contains(d.text, []byte("metadata")) {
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
	id := IdentityOf(n)
	key, items := itemsOf(n)
	holdsResources := isResource(items) || slices.ContainsFunc(node.Items(items), isResource)
	switch {
	case slices.ContainsFunc(node.Items(n), isResource):
		return n, "this is a bare list of resources, which kubectl does not read; make each a document, or put them under items of a List"
	case key != nil && key.Value != "items" && (holdsResources || isList(id)):
		return key, fmt.Sprintf("the key %q must be written %q", key.Value, "items")
	case (id.Kind == "List" || holdsResources) && !node.IsNull(items) && !node.IsList(items):
		return items, "items must be a list, not " + node.Describe(items) + "; start each resource with a dash"
	case holdsResources && id.Kind == "":
		return lacks(n, "kind", "the resources under items would not be read without \"kind: List\"; add it")
	case holdsResources && !isList(id):
		return node.Key(n, "kind"), fmt.Sprintf("the resources under items would not be read, since the kind is %q; make it List", id.Kind)
	case isList(id) && id.Kind != "List" && id.APIVersion == "" && len(node.Items(items)) > 0:
		return lacks(n, "apiVersion", fmt.Sprintf("the items of this %s would not be read without its apiVersion; add it", id.Kind))
	case isList(id) && node.IsList(items):
		return hiddenItem(id, items)
	case isNamed(n) && id.APIVersion == "" && id.Kind != "":
		return lacks(n, "apiVersion", fmt.Sprintf("the resource %q has no apiVersion", nameOf(n)))
	case isNamed(n) && id.Kind == "" && id.APIVersion != "":
		return lacks(n, "kind", fmt.Sprintf("the resource %q has no kind", nameOf(n)))
	}
	return nil, ""
}

func hiddenItem(list Identity, items *node.Node) (at *node.Node, cause string) {
	for _, item := range node.Items(items) {
		if at, cause = hiddenResource(item); at != nil {
			return at, cause
		}
		// Only a typed list, such as ServiceList, gives its items a kind.
		if list.Kind == "List" && isNamed(item) && IdentityOf(item).Kind == "" {
			return lacks(item, "kind", fmt.Sprintf("the resource %q has no kind", nameOf(item)))
		}
	}
	return nil, ""
}

// itemsOf finds the key "items" in any case.
func itemsOf(n *node.Node) (key, items *node.Node) {
	if key = keyLike(n, "items"); key == nil {
		return nil, nil
	}
	return key, node.Get(n, key.Value)
}

func nameOf(n *node.Node) string {
	return cmp.Or(node.Text(n, "metadata", "name"), node.Text(n, "metadata", "generateName"))
}

func isNamed(n *node.Node) bool { return nameOf(n) != "" }

func isResource(n *node.Node) bool {
	id := IdentityOf(n)
	return id.APIVersion != "" && id.Kind != "" && isNamed(n)
}

// keyLike returns the wanted key, or else one that differs from it only in case.
func keyLike(n *node.Node, wanted string) *node.Node {
	if key := node.Key(n, wanted); key != nil {
		return key
	}
	for key := range node.Fields(n) {
		if strings.EqualFold(key, wanted) {
			return node.Key(n, key)
		}
	}
	return nil
}

// lacks blames the case of a key if that is what hides it.
func lacks(root *node.Node, wanted, otherwise string) (at *node.Node, cause string) {
	if key := keyLike(root, wanted); key != nil && key.Value != wanted {
		return key, fmt.Sprintf("the key %q must be written %q", key.Value, wanted)
	}
	return root, otherwise
}
