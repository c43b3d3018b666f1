package manifest

import (
	"fmt"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// Nodes is a set made of items that the framework has parsed.
type Nodes struct {
	Set       *Set
	originals map[*document]*yaml.RNode
}

// FromNodes copies the items into a set. It never changes them.
func FromNodes(items []*yaml.RNode) (*Nodes, error) {
	n := &Nodes{Set: &Set{}, originals: map[*document]*yaml.RNode{}}
	file := &File{set: n.Set, newline: "\n", hosted: true}
	n.Set.files = []*File{file}
	for i, item := range items {
		if item.IsNil() {
			continue
		}
		tree, err := node.Expand(item.YNode(), &n.Set.aliases)
		if err != nil {
			return nil, fmt.Errorf("item %d, %s: %w", i, IdentityOf(item.YNode()), err)
		}
		d := &document{file: file, tree: tree}
		file.docs, n.originals[d] = append(file.docs, d), item
		n.Set.resources = (&Resource{set: n.Set, doc: d}).flatten(n.Set.resources)
	}
	return n, nil
}

// Items returns the items with their edits, and after them the resources of any files that were loaded.
// An item that did not change is returned itself, unless it has an alias, whose anchor may be gone.
func (n *Nodes) Items() ([]*yaml.RNode, error) {
	var items []*yaml.RNode
	for _, d := range n.Set.files[0].docs {
		d.sweep()
		switch original := n.originals[d]; {
		case d.removed:
		case original != nil && isUnchanged(original.YNode(), d.tree):
			items = append(items, original)
		default:
			items = append(items, forEncoder(d.tree))
		}
	}
	for _, r := range n.Set.All() {
		if !r.doc.file.hosted {
			items = append(items, forEncoder(r.Root()))
		}
	}
	return items, n.Set.Err()
}

func isUnchanged(original, tree *node.Node) bool {
	if node.Find(original, func(n *node.Node) bool { return n.Alias != nil }) != nil {
		return false
	}
	before, err := node.Expand(original, &node.Budget{})
	return err == nil && node.Equal(before, tree)
}

func forEncoder(tree *node.Node) *yaml.RNode {
	tree = node.Clone(tree)
	splice.Restyle(tree)
	return yaml.NewRNode(tree)
}

// Normalize rewrites a document without aliases or JSON escapes, which the framework's reader mishandles.
func Normalize(root *node.Node) (string, error) { return forEncoder(root).String() }
