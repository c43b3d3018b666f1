// Package edits compares the resources of two inputs, and finds the line behind a difference in a proxy's config.
package edits

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Change is a resource that differs. One of its two copies may be nil.
type Change struct {
	Before, After *manifest.Resource
	Edits         []*Edit
	// Renamed is true if the other input has the same spec under another name.
	Renamed bool
	// Explains is set once Cause has named one of its edits.
	Explains bool
}

// Resource returns the newer copy.
func (c *Change) Resource() *manifest.Resource { return cmp.Or(c.After, c.Before) }

// Edit is one place where a resource differs.
type Edit struct {
	fn.Place
	// Removed is true if the place is in the first input. Reorders is true if a list only has another order.
	Removed, Reorders bool
	// isWhole is true for a resource that has come or gone.
	isWhole bool
	// text is what was there and what is, and around the list items that hold it.
	text, around string
}

type key struct {
	kind            mesh.Kind
	namespace, name string
}

func keyOf(r *manifest.Resource) key {
	return key{mesh.KindOf(r), proxyconfig.NamespaceOf(r), r.Name()}
}

// Compare lists the resources that differ, in input order.
func Compare(before, after []*manifest.Resource) []*Change {
	old := map[key]*manifest.Resource{}
	for _, r := range before {
		old[keyOf(r)] = r
	}
	var changes []*Change
	kept := map[key]bool{}
	for _, r := range after {
		c := &Change{Before: old[keyOf(r)], After: r}
		kept[keyOf(r)] = true
		if c.compare(); c.Edits != nil {
			changes = append(changes, c)
		}
	}
	for _, r := range before {
		if !kept[keyOf(r)] {
			c := &Change{Before: r}
			c.compare()
			changes = append(changes, c)
		}
	}
	noteRenames(changes)
	return changes
}

func noteRenames(changes []*Change) {
	added := map[key][]*Change{}
	bySpec := func(r *manifest.Resource) key {
		return key{mesh.KindOf(r), proxyconfig.NamespaceOf(r), node.JSON(node.Get(r.Root(), "spec"))}
	}
	for _, c := range changes {
		switch k := bySpec(c.Resource()); {
		case c.Before == nil:
			added[k] = append(added[k], c)
		case c.After == nil && len(added[k]) > 0:
			c.Renamed, added[k][0].Renamed = true, true
			added[k] = added[k][1:]
		}
	}
}

func (c *Change) compare() {
	if c.Before == nil || c.After == nil {
		r := c.Resource()
		c.Edits = []*Edit{{Place: fn.At(r, node.Get(r.Root(), "spec")), isWhole: true, Removed: c.After == nil, text: node.JSON(r.Root())}}
		return
	}
	for _, path := range [][]string{{"spec"}, {"data"}, {"metadata", "labels"}, {"metadata", "annotations"}} {
		c.compareNodes(node.Get(c.Before.Root(), path...), node.Get(c.After.Root(), path...), "", "")
	}
}

func (c *Change) compareNodes(before, after *node.Node, name, around string) {
	add := func(r *manifest.Resource, n *node.Node) {
		text := name + " " + node.JSON(before) + " " + node.JSON(after)
		c.Edits = append(c.Edits, &Edit{Place: fn.At(r, n), Removed: r != c.After, text: text, around: around})
	}
	switch {
	case before == nil && after == nil, before != nil && after != nil && node.Equal(before, after):
	case after == nil:
		add(c.Before, before)
	case node.IsMap(before) && node.IsMap(after):
		for field, value := range node.Fields(after) {
			c.compareNodes(node.Get(before, field), value, field, around)
		}
		for field, value := range node.Fields(before) {
			if node.Get(after, field) == nil {
				c.compareNodes(value, nil, field, around)
			}
		}
	case node.IsList(before) && node.IsList(after):
		c.compareLists(before, after, name, around)
	case strings.Contains(node.Text(before), "\n") && node.IsString(after):
		c.compareTexts(before, after, around)
	default:
		add(c.After, after)
	}
}

// compareLists pairs, in their order, the items that only one list has.
func (c *Change) compareLists(before, after *node.Node, name, around string) {
	gone, added := onlyIn(before.Content, after.Content, node.JSON), onlyIn(after.Content, before.Content, node.JSON)
	if len(gone)+len(added) == 0 {
		for i, item := range after.Content {
			if !node.Equal(item, before.Content[i]) {
				c.Edits = append(c.Edits, &Edit{Place: fn.At(c.After, item), Reorders: true, text: node.JSON(item), around: node.JSON(after)})
				return
			}
		}
	}
	for i := range max(len(gone), len(added)) {
		var was, is *node.Node
		if i < len(gone) {
			was = gone[i]
		}
		if i < len(added) {
			is = added[i]
		}
		c.compareNodes(was, is, name, cmp.Or(around, node.JSON(was)+node.JSON(is)))
	}
}

// compareTexts is for a script or a mesh config. It points at the first line that is new, or else at the first that is gone.
func (c *Change) compareTexts(before, after *node.Node, around string) {
	was, is := strings.Split(before.Value, "\n"), strings.Split(after.Value, "\n")
	gone, added := onlyIn(was, is, strings.TrimSpace), onlyIn(is, was, strings.TrimSpace)
	edit := &Edit{Place: fn.At(c.After, after), text: strings.Join(slices.Concat(gone, added), "\n"), around: around + after.Value}
	if len(added) > 0 {
		edit.Place = fn.InText(c.After, after, slices.Index(is, added[0])+1)
	} else if len(gone) > 0 {
		edit.Place, edit.Removed = fn.InText(c.Before, before, slices.Index(was, gone[0])+1), true
	}
	c.Edits = append(c.Edits, edit)
}

func onlyIn[T any](items, others []T, text func(T) string) []T {
	left := map[string]int{}
	for _, other := range others {
		left[text(other)]++
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		k := text(item)
		left[k]--
		return left[k] >= 0
	})
}
