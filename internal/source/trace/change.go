package trace

import (
	"cmp"
	"fmt"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Change is what a function did to one rendered resource.
type Change struct {
	// Line is a line of the resource in the rendered stream or, for a new one, of the resource that it comes from, if any.
	Line int
	// Before is the resource as it was rendered, or nil for a new one. After is its edited tree, or nil if it was removed.
	Before, After *node.Node
	// File is the resolved path of the file, for a resource that is not rendered.
	File string
	// Generated is true if a config owns the resource, and OwnFile if it is new and gets a file of its own.
	Generated, OwnFile bool
	// Unplaced is true if nothing tells which unit is to get it.
	Unplaced bool
	// Marked, if not nil, is After with a Mark in the place of each value that rendering filled in. Fills says what the marks stand for.
	Marked *node.Node
	Fills  []Fill
}

// IsNew reports whether the function added the resource.
func (c Change) IsNew() bool { return c.Before == nil }

// Mark stands for the fill with this index in the text of Change.Marked.
func Mark(index int) string { return "meshpatchfill" + strconv.Itoa(index) + "x" }

var mark = lazy.NewRegexp(`meshpatchfill(\d+)x`)

func (c Change) fillOf(text string) (Fill, bool) {
	index, err := strconv.Atoi(mark().FindStringSubmatch(text)[1])
	if err != nil || index >= len(c.Fills) {
		return Fill{}, false
	}
	return c.Fills[index], true
}

func (c Change) marked() *node.Node { return cmp.Or(c.Marked, c.After) }

// spelling returns the source text for a fill at one destination, or false if there is none.
type spelling func(Fill) (string, bool)

// spell replaces the marks in a text.
func (c Change) spell(text string, as spelling) (spelled string, err error) {
	spelled = mark().ReplaceAllStringFunc(text, func(found string) string {
		fill, known := c.fillOf(found)
		if !known {
			return found
		}
		source, ok := as(fill)
		if !ok && err == nil {
			err = fmt.Errorf("would get a copy of what rendering fills in at %s", fill.Where)
		}
		return source
	})
	return spelled, err
}

// spellTree replaces the marks in a tree. A number stays a number.
func (c Change) spellTree(root *node.Node, as spelling) (err error) {
	node.Walk(root, func(n *node.Node) {
		if err == nil && mark().MatchString(n.Value) {
			n.Value, err = c.spell(n.Value, as)
			if _, notNumber := strconv.ParseFloat(n.Value, 64); notNumber != nil {
				n.Tag = yaml.NodeTagString
			}
		}
	})
	return err
}

// Literal returns a changed resource for a file that is apart from the source of its filled values.
// It may refer to other resources by their names and labels, and may hold no other such value.
func (c Change) Literal() (*node.Node, error) {
	root := node.Detach(c.marked())
	return root, c.spellTree(root, func(fill Fill) (string, bool) { return fill.Value, fill.isReference() })
}
