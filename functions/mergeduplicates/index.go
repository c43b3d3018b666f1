package mergeduplicates

import "meshpatch.dev/meshpatch/internal/yaml/node"

// This file indexes the maps and lists of the merged resource, so that merging a copy costs time
// in proportion to that copy, however much the earlier ones have added.

// index holds the position in Content of each value of a map, or each item of a list, by key.
type index struct {
	positions map[string]int
	// length is how much of Content is indexed, and last the final key or item of that part.
	length int
	last   *node.Node
	// uniqueValues holds, for a list without conflicts, the item that has each value of each unique field.
	uniqueValues []map[string]*node.Node
}

// indexOf returns the index of a map or list, to be extended to the end of its Content.
// It starts afresh after a removal, which always moves or drops the last indexed entry.
func (m *merger) indexOf(n *node.Node) *index {
	entrySize := 1
	if node.IsMap(n) {
		entrySize = 2
	}
	x := m.indexes[n]
	if x == nil || x.length > len(n.Content) || x.length > 0 && n.Content[x.length-entrySize] != x.last {
		x = &index{positions: map[string]int{}}
		m.indexes[n] = x
	}
	return x
}

func (m *merger) valuePositions(object *node.Node) map[string]int {
	x := m.indexOf(object)
	for ; x.length < len(object.Content); x.length += 2 {
		x.last = object.Content[x.length]
		x.positions[x.last.Value] = x.length + 1
	}
	return x.positions
}

// get is node.Get for a map that may grow with each copy, such as annotations or a ConfigMap's data.
func (m *merger) get(object *node.Node, key string) *node.Node {
	if !node.IsMap(object) {
		return nil
	}
	if position, found := m.valuePositions(object)[key]; found {
		return object.Content[position]
	}
	return nil
}

// itemPositions returns false if an item's key is missing or repeated.
func (m *merger) itemPositions(list *node.Node, key *listKey) (map[string]int, bool) {
	x := m.indexOf(list)
	for ; x.length < len(list.Content); x.length++ {
		name, ok := key.of(list.Content[x.length])
		if _, repeated := x.positions[name]; !ok || repeated {
			return nil, false
		}
		x.positions[name], x.last = x.length, list.Content[x.length]
	}
	return x.positions, true
}

// areNew reports whether the index shows that none of their items has the key or a unique value of one of ours.
func (m *merger) areNew(p node.Path, ours, theirs *node.Node) bool {
	if node.IsNull(theirs) {
		return true
	}
	key, fields := m.kinds.keyOf(m.id, p), m.uniqueFields(p)
	if key == nil || !node.IsList(ours) || !node.IsList(theirs) {
		return false
	}
	positions, oursKeyed := m.itemPositions(ours, key)
	_, theirsKeyed := m.itemPositions(theirs, key)
	values := m.indexOf(ours).uniqueValues
	if !oursKeyed || !theirsKeyed || len(values) < len(fields) {
		return false
	}
	for _, item := range theirs.Content {
		name, _ := key.of(item)
		if _, taken := positions[name]; taken {
			return false
		}
		for i, field := range fields {
			if value, set := field.of(item); set && values[i][value] != nil {
				return false
			}
		}
	}
	return true
}

// staysUnique records the unique values of the items that a copy added or changed.
// It returns false if another item may have one of them.
func (x *index) staysUnique(fields []uniqueField, items []*node.Node) bool {
	if len(x.uniqueValues) < len(fields) {
		return false
	}
	for i, field := range fields {
		for _, item := range items {
			if value, set := field.of(item); set {
				if other := x.uniqueValues[i][value]; other != nil && other != item {
					return false
				}
				x.uniqueValues[i][value] = item
			}
		}
	}
	return true
}
