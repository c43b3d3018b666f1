package node

import "slices"

// Location says where a node sits in a tree.
type Location struct {
	Path Path
	// Line is that of the field's key, or of its nearest ancestor that came from the input.
	Line int
}

// Locator finds many nodes in one tree without walking the tree for each. The tree may be edited between calls.
//
// It searches outward from the node that it found last, which is quick for nodes that come in order, new ones too.
// Once the searches have cost more than an index of parents would, it builds one.
type Locator struct {
	// last holds the child indexes that lead from the root to the node found last.
	last    []int
	parents map[*Node]parent
	// searched counts the nodes visited since the index was built.
	searched int
}

type parent struct {
	node  *Node
	index int
}

// indexCost is about how many nodes can be searched in the time that it takes to index one.
const indexCost = 16

// smallTree is the number of nodes below which a tree is not worth an index.
const smallTree = 1024

// Locate finds target, a key or a value, below root.
func (l *Locator) Locate(root, target *Node) (Location, bool) {
	if root == nil || target == nil {
		return Location{}, false
	}
	if l.searched > indexCost*max(len(l.parents), smallTree) {
		l.index(root)
	}
	indexes, found := l.lookUp(root, target)
	if !found {
		indexes, found = l.search(root, target, l.last)
	}
	if !found {
		return Location{}, false
	}
	slices.Reverse(indexes)
	l.last = indexes
	return locationOf(root, indexes), true
}

func (l *Locator) index(root *Node) {
	l.parents, l.searched = make(map[*Node]parent, len(l.parents)), 0
	Walk(root, func(n *Node) {
		for i, child := range n.Content {
			l.parents[child] = parent{n, i}
		}
	})
}

// lookUp returns the child indexes from target up to root, if each node on the way still has its parent.
func (l *Locator) lookUp(root, target *Node) (indexes []int, found bool) {
	for target != root {
		p, known := l.parents[target]
		if !known {
			return nil, false
		}
		if p.index >= len(p.node.Content) || p.node.Content[p.index] != target {
			if p.index = slices.Index(p.node.Content, target); p.index < 0 {
				return nil, false
			}
		}
		indexes, target = append(indexes, p.index), p.node
	}
	return indexes, true
}

// search returns the child indexes from target up to n. It tries the children nearest to near[0] first.
func (l *Locator) search(n, target *Node, near []int) (indexes []int, found bool) {
	if l.searched++; n == target {
		return make([]int, 0, 8), true
	}
	start := 0
	if len(near) > 0 {
		start, near = min(near[0], len(n.Content)), near[1:]
	}
	for after, before := start, start-1; after < len(n.Content) || before >= 0; after, before = after+1, before-1 {
		for _, i := range [...]int{after, before} {
			if i < 0 || i >= len(n.Content) {
				continue
			}
			if indexes, found = l.search(n.Content[i], target, near); found {
				return append(indexes, i), true
			}
			near = nil
		}
	}
	return nil, false
}

func locationOf(n *Node, indexes []int) Location {
	at := Location{Line: n.Line}
	for depth, i := range indexes {
		child := n.Content[i]
		line := child.Line
		if IsMap(n) {
			key := n.Content[i&^1]
			at.Path = at.Path.Key(key.Value)
			if depth == len(indexes)-1 && key.Line > 0 {
				line = key.Line
			}
		} else {
			at.Path = at.Path.Item(i)
		}
		if line > 0 {
			at.Line = line
		}
		n = child
	}
	return at
}
