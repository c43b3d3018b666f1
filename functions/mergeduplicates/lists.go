package mergeduplicates

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// mergeLists merges by key. A list without one, or with an item whose key is missing or repeated, is one value.
func (m *merger) mergeLists(p node.Path, ours, theirs *node.Node) *node.Node {
	key := m.kinds.keyOf(m.id, p)
	if key == nil {
		return m.choose(p, ours, theirs)
	}
	ourKeys, oursKeyed := m.itemPositions(ours, key)
	theirKeys, theirsKeyed := m.itemPositions(theirs, key)
	if !oursKeyed || !theirsKeyed {
		return m.choose(p, ours, theirs)
	}
	// partners holds the index in ours of each of their items, or -1.
	partners := slices.Repeat([]int{-1}, len(theirs.Content))
	for name, i := range theirKeys {
		if at, shared := ourKeys[name]; shared {
			partners[i] = at
		}
	}
	inBoth := slices.DeleteFunc(slices.Clone(partners), func(i int) bool { return i < 0 })
	inOrder := slices.IsSorted(inBoth)
	// orderMatters reads both lists, so it is asked only when appending the new items would not keep their order.
	ordered := (!inOrder || slices.Contains(partners[:len(inBoth)], -1)) && orderMatters(p, ours, theirs)
	if ordered && !inOrder {
		return m.choose(p, ours, theirs)
	}

	shared := map[*node.Node]bool{}
	before := map[int][]*node.Node{}
	// added holds the new items that have no place yet, and touched all that are new or merged.
	var added, touched []*node.Node
	for i, item := range theirs.Content {
		at := partners[i]
		if at < 0 {
			added, touched = append(added, item), append(touched, item)
			continue
		}
		name, _ := key.of(item)
		ours.Content[at] = m.merge(p.ItemWith(name), ours.Content[at], item)
		shared[ours.Content[at]] = true
		touched = append(touched, ours.Content[at])
		if ordered && len(added) > 0 {
			before[at], added = added, nil
		}
	}
	if len(before) > 0 {
		var items []*node.Node
		for i, item := range ours.Content {
			items = append(append(items, before[i]...), item)
		}
		ours.Content = items
	}
	ours.Content = append(ours.Content, added...)
	if fields := m.uniqueFields(p); !m.indexOf(ours).staysUnique(fields, touched) {
		m.resolveUnique(p, fields, ours, shared)
		touched = slices.DeleteFunc(touched, func(item *node.Node) bool { return !slices.Contains(ours.Content, item) })
	}
	m.changed = m.changed || slices.ContainsFunc(touched, func(item *node.Node) bool { return !shared[item] })
	return ours
}

// orderMatters is true of init containers, which run in turn, and of variables that refer to earlier ones.
func orderMatters(p node.Path, ours, theirs *node.Node) bool {
	return endsIn(p, "initContainers") || endsIn(p, "env") && strings.Contains(node.JSON(ours)+node.JSON(theirs), "$(")
}

// uniqueField is a value, besides the key, that two items of a list may not share.
type uniqueField struct {
	listKey
	// optional means that an item is valid without the first field.
	optional bool
}

var unnamed = map[string]*node.Node{"name": node.String(""), "hostname": node.String("")}

func (m *merger) uniqueFields(p node.Path) []uniqueField {
	switch {
	case m.kind == service && p.Is("spec", "ports"):
		return []uniqueField{
			{listKey{[]string{"name"}, unnamed}, false},
			{listKey{[]string{"nodePort", "protocol"}, builtinDefaults}, true},
		}
	case endsIn(p, "containers.ports", "initContainers.ports"):
		return []uniqueField{
			{listKey{fields: []string{"name"}}, false},
			{listKey{[]string{"hostPort", "protocol"}, builtinDefaults}, true},
		}
	case m.kind == apiGateway && p.Is("spec", "listeners"):
		return []uniqueField{{listKey{[]string{"port", "protocol", "hostname"}, unnamed}, false}}
	default:
		return nil
	}
}

// resolveUnique treats two items from different copies that share a unique value as a conflict.
// The losing item is removed. If the field is optional, or both copies have that item, only the field is removed.
func (m *merger) resolveUnique(p node.Path, fields []uniqueField, list *node.Node, shared map[*node.Node]bool) {
	var values []map[string]*node.Node
	conflicted := false
	for _, unique := range fields {
		field := unique.fields[0]
		itemWith := map[string]*node.Node{}
		for _, item := range list.Content {
			value, set := unique.of(item)
			if !set {
				continue
			}
			ours, theirs := itemWith[value], item
			conflicted = conflicted || ours != nil
			if ours == nil || m.copyOf(ours, field) == m.copyOf(theirs, field) {
				itemWith[value] = item
				continue
			}
			if m.copyOf(ours, field) > m.copyOf(theirs, field) {
				ours, theirs = theirs, ours
			}
			what := ""
			if value == "" {
				what = "the item without a " + field + " in " + p.String()
			}
			winner, loser := ours, theirs
			if m.conflictOver(p.ItemWith(value), what, side{ours, fieldOf(ours, field).at}, side{theirs, fieldOf(theirs, field).at}) {
				winner, loser = theirs, ours
			}
			itemWith[value] = winner
			if unique.optional || shared[loser] {
				node.Delete(loser, field)
			} else {
				node.Remove(list, func(item *node.Node) bool { return item == loser })
			}
		}
		values = append(values, itemWith)
	}
	if conflicted {
		delete(m.indexes, list)
	} else {
		m.indexOf(list).uniqueValues = values
	}
}

// copyOf returns the index of the copy that gave object its value for key.
func (m *merger) copyOf(object *node.Node, key string) int {
	return m.sourceOf(fieldOf(object, key).at).index
}
