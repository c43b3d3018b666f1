package splice

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// layout is how a document indents.
type layout struct {
	// step is from a key to the keys below it, dash from a key to its list's dashes, and item from a dash to its item.
	step, dash, item int
	// unit is one level of a multi-line flow collection.
	unit string
}

var defaultLayout = layout{step: 2, dash: 0, item: 2, unit: "  "}

// layoutAround takes each measure from the innermost ancestor that has an example of it.
func (t *text) layoutAround(ancestors []*node.Node) layout {
	found := layout{step: -1, dash: -1, item: -1}
	for _, ancestor := range slices.Backward(ancestors) {
		if t.measure(ancestor, &found, 3); found.complete() {
			return found
		}
	}
	t.measure(t.root, &found, node.MaxDepth)
	if found.step < 1 {
		found.step = defaultLayout.step
	}
	if found.dash < 0 && found.step > 2 {
		found.dash = found.step
	}
	found.dash, found.item = max(found.dash, 0), max(found.item, defaultLayout.item)
	found.unit = cmp.Or(found.unit, defaultLayout.unit)
	return found
}

func (l layout) complete() bool { return l.step > 0 && l.dash >= 0 && l.item > 0 && l.unit != "" }

// measure looks no further than depth levels and a few dozen entries down, since it runs for every edit.
func (t *text) measure(n *node.Node, found *layout, depth int) {
	if depth == 0 || len(n.Content) == 0 {
		return
	}
	if !isBlockCollection(n) {
		// Lines are compared first, since finding a node far back on a long line is slow.
		if first := n.Content[0]; found.unit == "" && first.Line > n.Line && t.startsLine(t.start(first)) {
			found.unit = strings.TrimPrefix(t.indentAt(t.start(first)), t.indentAt(t.content(n)))
		}
		return
	}
	children := n.Content[:min(len(n.Content), 64)]
	for i, child := range children {
		if !isBlockCollection(child) {
			continue
		}
		switch distance := t.column(child) - t.column(n); {
		case node.IsList(n) && found.item < 0 && !t.startsLine(t.content(child)):
			found.item = distance
		case node.IsMap(n) && i%2 == 1 && node.IsMap(child) && found.step < 0:
			found.step = distance
		case node.IsMap(n) && i%2 == 1 && node.IsList(child) && found.dash < 0:
			found.dash = distance
		}
	}
	if found.unit == "" && found.step > 0 {
		found.unit = spaces(found.step)
	}
	for _, child := range children {
		if !found.complete() {
			t.measure(child, found, depth-1)
		}
	}
}

// column returns the indentation of a block collection's entries.
func (t *text) column(n *node.Node) int {
	at := t.content(n)
	return at - t.lineStart(at)
}

func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }
