package splice

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// entry is a key with its value, or with a nil key an item of a list.
type entry struct{ key, value *node.Node }

func (e entry) first() *node.Node { return cmp.Or(e.key, e.value) }

func entriesOf(n *node.Node) []entry {
	entries := make([]entry, 0, len(n.Content))
	for i := 0; i < len(n.Content); i++ {
		if node.IsMap(n) {
			entries = append(entries, entry{n.Content[i], n.Content[i+1]})
			i++
		} else {
			entries = append(entries, entry{value: n.Content[i]})
		}
	}
	return entries
}

// change is what happens to one entry: without want it is dropped, and with a negative index want is new.
type change struct {
	index int
	want  entry
}

func (c change) inserts() bool { return c.index < 0 }
func (c change) drops() bool   { return c.want.value == nil }

type position struct{ line, column int }

func positionOf(n *node.Node) position { return position{n.Line, n.Column} }

// alignKeys keeps the old keys in their order. A new key follows the key that it follows in want.
// A new key at the position of an old one that is gone is a rename.
func alignKeys(old, want []entry) []change {
	byName, byPosition := make(map[string]int, len(old)), make(map[position]int, len(old))
	for i, e := range old {
		byName[keyName(e.key)], byPosition[positionOf(e.key)] = i, i
	}
	kept := make([]entry, len(old))
	for _, e := range want {
		if i, found := byName[e.key.Value]; found {
			kept[i] = e
		}
	}
	added, previous := map[int][]change{}, -1
	for _, e := range want {
		if i, found := byName[e.key.Value]; found {
			previous = i
		} else if i, found := byPosition[positionOf(e.key)]; found && kept[i].value == nil && !node.IsMergeKey(old[i].key) {
			kept[i], previous = e, i
		} else {
			added[previous] = append(added[previous], change{-1, e})
		}
	}
	changes := added[-1]
	for i := range old {
		changes = append(append(changes, change{i, kept[i]}), added[i]...)
	}
	return changes
}

func keyName(key *node.Node) string { return cmp.Or(key.Alias, key).Value }

// maxPairs bounds the search for equal items among lists that share no positions.
const maxPairs = 1 << 16

// alignItems pairs items in order: first those that are the same node of the input,
// then equal ones, then whatever is left at the same place.
func (s *Source) alignItems(old, want []entry) []change {
	pairs := slices.Repeat([]int{-1}, len(want))
	byPosition := make(map[position]int, len(old))
	for i, e := range old {
		byPosition[positionOf(e.value)] = i
	}
	for j, next := 0, 0; j < len(want); j++ {
		if i, found := byPosition[positionOf(want[j].value)]; found && i >= next {
			pairs[j], next = i, i+1
		}
	}
	if len(old)*len(want) <= maxPairs {
		fillGaps(pairs, len(old), func(i, j int) bool { return node.Equal(s.original(old[i].value), want[j].value) })
	}
	fillGaps(pairs, len(old), func(int, int) bool { return true })

	var changes []change
	next := 0
	for j, i := range pairs {
		for ; next < i; next++ {
			changes = append(changes, change{index: next})
		}
		changes, next = append(changes, change{i, want[j]}), max(next, i+1)
	}
	for ; next < len(old); next++ {
		changes = append(changes, change{index: next})
	}
	return changes
}

// fillGaps pairs each unpaired new item with the first old one that matches and keeps the order.
func fillGaps(pairs []int, oldCount int, matches func(old, want int) bool) {
	limits := make([]int, len(pairs))
	for j, limit := len(pairs)-1, oldCount; j >= 0; j-- {
		if limits[j] = limit; pairs[j] >= 0 {
			limit = pairs[j]
		}
	}
	next := 0
	for j := range pairs {
		for i := next; pairs[j] < 0 && i < limits[j]; i++ {
			if matches(i, j) {
				pairs[j] = i
			}
		}
		next = max(next, pairs[j]+1)
	}
}
