// Package edits compares the resources of two inputs, and finds the line behind a difference in a proxy's config.
package edits

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"meshpatch.dev/meshpatch/internal/base/lists"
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
	// Explains is set once one of its edits is named as a cause.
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
	change       *Change
	site         site
}

// Blame notes that the edit is named as a cause.
func (e *Edit) Blame() { e.change.Explains = true }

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
		c.add(&Edit{Place: fn.At(r, node.Get(r.Root(), "spec")), isWhole: true, Removed: c.After == nil, text: node.JSON(r.Root())})
		return
	}
	for _, path := range [][]string{{"spec"}, {"data"}, {"metadata", "labels"}, {"metadata", "annotations"}} {
		last, root := len(path)-1, c.After.Root()
		at := site{parent: node.Get(root, path[:last]...), key: path[last], before: node.Get(c.Before.Root(), path...), after: node.Get(root, path...)}
		c.compareAt(at, "")
	}
}

func (c *Change) add(e *Edit) {
	e.change = c
	c.Edits = append(c.Edits, e)
}

func (c *Change) compareAt(at site, around string) {
	before, after := at.before, at.after
	add := func(r *manifest.Resource, n *node.Node) {
		text := at.key + " " + node.JSON(before) + " " + node.JSON(after)
		c.add(&Edit{Place: fn.At(r, n), Removed: r != c.After, text: text, around: around, site: at})
	}
	switch {
	case before == nil && after == nil, before != nil && after != nil && node.Equal(before, after):
	case after == nil:
		add(c.Before, before)
	case node.IsMap(before) && node.IsMap(after):
		c.compareMaps(before, after, around)
	case node.IsList(before) && node.IsList(after):
		c.compareLists(at, around)
	case strings.Contains(node.Text(before), "\n") && node.IsString(after):
		c.compareTexts(at, around)
	default:
		add(c.After, after)
	}
}

// compareMaps pairs the fields that only one map has, since one often takes the place of another, as regex does that of exact.
func (c *Change) compareMaps(before, after *node.Node, around string) {
	var gone, added []site
	for field, value := range node.Fields(before) {
		if node.Get(after, field) == nil {
			gone = append(gone, site{parent: after, key: field, before: value})
		}
	}
	for field, value := range node.Fields(after) {
		at := site{parent: after, key: field, before: node.Get(before, field), after: value}
		if at.before == nil {
			added = append(added, at)
		} else {
			c.compareAt(at, around)
		}
	}
	if len(gone) == 1 && len(added) == 1 {
		added[0].replaces = &gone[0]
	}
	for _, at := range slices.Concat(added, gone) {
		c.compareAt(at, around)
	}
}

// compareLists pairs, in their order, the items that only one list has.
func (c *Change) compareLists(at site, around string) {
	before, after := at.before.Content, at.after.Content
	gone, added := lists.Surplus(before, after, node.JSON), lists.Surplus(after, before, node.JSON)
	if len(gone)+len(added) == 0 {
		for i, item := range after {
			if !node.Equal(item, before[i]) {
				c.add(&Edit{Place: fn.At(c.After, item), Reorders: true, text: node.JSON(item), around: node.JSON(at.after), site: at})
				return
			}
		}
	}
	for i := range max(len(gone), len(added)) {
		item := site{parent: at.after, key: at.key}
		if i < len(gone) {
			item.before, item.index = gone[i], slices.Index(before, gone[i])
		}
		if i < len(added) {
			item.after = added[i]
		}
		c.compareAt(item, cmp.Or(around, node.JSON(item.before)+node.JSON(item.after)))
	}
}

// compareTexts is for a script or a mesh config. Each run of lines that differ is an edit.
func (c *Change) compareTexts(at site, around string) {
	was, is := at.before.Value, at.after.Value
	// shift is how many more lines the old text has in front of a run.
	shift := 0
	for _, run := range udiff.Lines(is, was) {
		added, line := is[run.Start:run.End], strings.Count(is[:run.Start], "\n")+1
		edit := &Edit{Place: fn.InText(c.After, at.after, line), text: run.New + added, around: around + is, site: at}
		edit.site.before = node.String(is[:run.Start] + run.New + is[run.End:])
		if added == "" {
			edit.Place, edit.Removed = fn.InText(c.Before, at.before, line+shift), true
		}
		shift += strings.Count(run.New, "\n") - strings.Count(added, "\n")
		c.add(edit)
	}
}
