package trace

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// fragment is a part of a resource as one source writes it: the resource itself, a strategic merge patch,
// or the value of one operation of a JSON patch.
type fragment struct {
	text     *text
	document *manifest.Resource
	// operation is that of a JSON patch. Its value is wrapped in the maps and lists of its path, which have no lines.
	operation *node.Node
	// indexes holds the index that the path names in each of those lists, or -1 for the end.
	indexes map[*node.Node]int
}

// sourceNode is the node of one fragment that stands for a node of the rendered resource.
type sourceNode struct {
	*fragment
	node *node.Node
	// line is that of the node's key, or else its own, in its document.
	line int
	// list holds the node, if that is an item.
	list *node.Node
}

// isWritten is false for the wrapping of a JSON patch's value.
func (h sourceNode) isWritten() bool { return h.node.Line > 0 }

func written(sources []sourceNode) []sourceNode { return lists.Filter(sources, sourceNode.isWritten) }

// fileLine turns a line of the source node's document into one of its file.
func (h sourceNode) fileLine(line int) int {
	line = h.document.FileLine(line)
	host := h.text.host
	if host == nil {
		return line
	}
	if !node.IsLiteral(host.node) {
		line = 0
	}
	return host.fileLine(host.node.Line + line)
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// operationSource returns the root source node of a JSON patch operation, or false if it writes no value.
func operationSource(t *text, document *manifest.Resource, operation *node.Node) (sourceNode, bool) {
	value, verb := node.Get(operation, "value"), node.Text(operation, "op")
	f := &fragment{t, document, operation, map[*node.Node]int{}}
	if value == nil || verb != "add" && verb != "replace" {
		return sourceNode{}, false
	}
	for _, token := range slices.Backward(strings.Split(node.Text(operation, "path"), "/")[1:]) {
		if index, err := strconv.Atoi(strings.Replace(token, "-", "-1", 1)); err == nil {
			value = node.List(value)
			f.indexes[value] = index
		} else {
			value = node.Map(node.Entry(pointerEscapes.Replace(token), value))
		}
	}
	return sourceNode{fragment: f, node: value, line: value.Line}, true
}

// fieldSources returns the sources of one field of a map. Like all lists of sources, they are in the order of application.
func fieldSources(sources []sourceNode, key string) []sourceNode {
	var found []sourceNode
	for _, h := range sources {
		if value := node.Get(h.node, key); value != nil {
			line := cmp.Or(node.Key(h.node, key).Line, value.Line)
			found = append(found, sourceNode{fragment: h.fragment, node: value, line: line})
		}
	}
	return found
}

// likeness counts the values of a source that the rendered node has too, less those that it lacks.
func likeness(source, rendered *node.Node) int {
	score := 0
	switch {
	case node.IsMap(source):
		for key, value := range node.Fields(source) {
			score += likeness(value, node.Get(rendered, key))
		}
	case node.IsList(source):
		items := node.Items(rendered)
		for i, item := range node.Items(source) {
			var other *node.Node
			if i < len(items) {
				other = items[i]
			}
			score += likeness(item, other)
		}
	case node.Equal(source, rendered):
		return 1
	default:
		return -1
	}
	return score
}

// closest returns the written source node that is most like the rendered node, and of equals the last.
func closest(sources []sourceNode, rendered *node.Node) (best sourceNode, found bool) {
	bestScore := 0
	for _, h := range written(sources) {
		if score := likeness(h.node, rendered); !found || score >= bestScore {
			best, bestScore, found = h, score, true
		}
	}
	return best, found
}

// itemSources returns the sources of each item of a list. A patch replaces the list of a custom resource whole,
// and merges that of Kubernetes' own kinds by the names of its items.
func itemSources(sources []sourceNode, rendered *node.Node, mergesByName bool) [][]sourceNode {
	items := node.Items(rendered)
	found := make([][]sourceNode, len(items))
	whole, _ := closest(sources, rendered)
	var unplaced []sourceNode
	var partial []func()
	for _, h := range sources {
		for i, item := range node.Items(h.node) {
			candidate := sourceNode{fragment: h.fragment, node: item, line: item.Line, list: h.node}
			switch name := node.Text(item, "name"); {
			case !candidate.isWritten():
				i = h.indexes[h.node]
			case h.node == whole.node || !h.isWritten():
				unplaced = append(unplaced, candidate)
				continue
			case mergesByName && name != "":
				i = slices.IndexFunc(items, func(other *node.Node) bool { return node.Text(other, "name") == name })
			default:
				continue
			}
			if i >= 0 && i < len(items) {
				partial = append(partial, func() { found[i] = append(found[i], candidate) })
			}
		}
	}
	placeItems(unplaced, items, found)
	for _, add := range partial {
		add()
	}
	order := func(h sourceNode) int {
		return slices.IndexFunc(sources, func(parent sourceNode) bool { return parent.fragment == h.fragment })
	}
	for _, each := range found {
		slices.SortStableFunc(each, func(a, b sourceNode) int { return order(a) - order(b) })
	}
	return found
}

// placeItems gives each candidate a rendered item of its own: an equal one, or else the one most like it.
func placeItems(candidates []sourceNode, items []*node.Node, found [][]sourceNode) {
	var changed []sourceNode
	next := 0
	for _, candidate := range candidates {
		placed := false
		for step := 0; step < len(items) && !placed; step++ {
			if i := (next + step) % len(items); found[i] == nil && node.Equal(candidate.node, items[i]) {
				found[i], next, placed = []sourceNode{candidate}, i+1, true
			}
		}
		if !placed {
			changed = append(changed, candidate)
		}
	}
	for _, candidate := range changed {
		best, bestScore := -1, 0
		for i, item := range items {
			if found[i] != nil {
				continue
			}
			if score := likeness(candidate.node, item); best < 0 || score > bestScore {
				best, bestScore = i, score
			}
		}
		if best >= 0 && (bestScore >= 0 || len(candidates) == len(items)) {
			found[best] = []sourceNode{candidate}
		}
	}
}
