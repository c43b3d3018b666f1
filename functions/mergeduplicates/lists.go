package mergeduplicates

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/node"
)

// mergeLists merges by key. A list without one, or with an item whose key is missing or repeated, is one value.
func (f *folder) mergeLists(p path, ours, theirs *node.Node) *node.Node {
	key := f.kinds.keyOf(f.id, p)
	if key == nil {
		return f.choose(p, ours, theirs)
	}
	ourKeys, oursKeyed := key.index(ours)
	_, theirsKeyed := key.index(theirs)
	if !oursKeyed || !theirsKeyed {
		return f.choose(p, ours, theirs)
	}
	// partners holds the index in ours of each of their items, or -1.
	partners := make([]int, len(theirs.Content))
	for i, item := range theirs.Content {
		name, _ := key.of(item)
		partners[i] = ourKeys[name] - 1
	}
	ordered := orderMatters(p, ours, theirs)
	if ordered && !slices.IsSorted(slices.DeleteFunc(slices.Clone(partners), func(i int) bool { return i < 0 })) {
		return f.choose(p, ours, theirs)
	}

	shared := map[*node.Node]bool{}
	before := map[int][]*node.Node{}
	var added []*node.Node
	for i, item := range theirs.Content {
		at := partners[i]
		if at < 0 {
			added = append(added, item)
			continue
		}
		name, _ := key.of(item)
		ours.Content[at] = f.merge(p.item(name), ours.Content[at], item)
		shared[ours.Content[at]] = true
		if ordered {
			before[at], added = added, nil
		}
	}
	var items []*node.Node
	for i, item := range ours.Content {
		items = append(append(items, before[i]...), item)
	}
	ours.Content = slices.Concat(items, added)
	f.settleUnique(p, ours, shared)
	return ours
}

// index maps the key of each item to its position, counted from 1.
func (k *listKey) index(list *node.Node) (map[string]int, bool) {
	positions := make(map[string]int, len(list.Content))
	for i, item := range list.Content {
		name, ok := k.of(item)
		if !ok || positions[name] > 0 {
			return nil, false
		}
		positions[name] = i + 1
	}
	return positions, true
}

// orderMatters is true of init containers, which run in turn, and of variables that refer to earlier ones.
func orderMatters(p path, ours, theirs *node.Node) bool {
	return p.endsIn("initContainers") || p.endsIn("env") && strings.Contains(node.JSON(ours)+node.JSON(theirs), "$(")
}

// uniqueField is a value, besides the key, that two items of a list may not share.
type uniqueField struct {
	listKey
	// optional means that an item is whole without the first field.
	optional bool
}

var unnamed = map[string]*node.Node{"name": node.String(""), "hostname": node.String("")}

func (f *folder) uniqueFields(p path) []uniqueField {
	switch {
	case f.kind == service && p.is("spec", "ports"):
		return []uniqueField{
			{listKey{[]string{"name"}, unnamed}, false},
			{listKey{[]string{"nodePort", "protocol"}, builtinDefaults}, true},
		}
	case p.endsIn("containers.ports", "initContainers.ports"):
		return []uniqueField{
			{listKey{fields: []string{"name"}}, false},
			{listKey{[]string{"hostPort", "protocol"}, builtinDefaults}, true},
		}
	case f.kind == apiGateway && p.is("spec", "listeners"):
		return []uniqueField{{listKey{[]string{"port", "protocol", "hostname"}, unnamed}, false}}
	default:
		return nil
	}
}

// settleUnique treats two items from different copies that share a unique value as a conflict.
// The loser goes, or only its field does if it can do without or is in both copies.
func (f *folder) settleUnique(p path, list *node.Node, shared map[*node.Node]bool) {
	for _, unique := range f.uniqueFields(p) {
		field := unique.fields[0]
		holders := map[string]*node.Node{}
		for _, item := range list.Content {
			value, set := unique.of(item)
			if !set {
				continue
			}
			ours, theirs := holders[value], item
			if ours == nil || f.copyOf(ours, field) == f.copyOf(theirs, field) {
				holders[value] = item
				continue
			}
			if f.copyOf(ours, field) > f.copyOf(theirs, field) {
				ours, theirs = theirs, ours
			}
			what := p.item(value).label
			if value == "" {
				what = "the item without a " + field + " in " + p.label
			}
			winner, loser := ours, theirs
			if f.conflict(what, side{ours, fieldOf(ours, field).at}, side{theirs, fieldOf(theirs, field).at}) {
				winner, loser = theirs, ours
			}
			holders[value] = winner
			if unique.optional || shared[loser] {
				node.Delete(loser, field)
			} else {
				node.Remove(list, func(item *node.Node) bool { return item == loser })
			}
		}
	}
}

// copyOf returns the index of the copy that gave m its value for key.
func (f *folder) copyOf(m *node.Node, key string) int { return f.sourceOf(fieldOf(m, key).at).index }
