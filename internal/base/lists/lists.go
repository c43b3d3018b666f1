// Package lists holds what the standard slices package lacks. A new list without items is nil.
package lists

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Map returns what each item converts to.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := slices.Grow([]To(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// FlatMap joins the lists that the items expand to.
func FlatMap[From any, List ~[]To, To any](items []From, expand func(From) List) List {
	var all List
	for _, item := range items {
		all = append(all, expand(item)...)
	}
	return all
}

// Filter returns the wanted items in a new list.
func Filter[List ~[]Item, Item any](items List, wanted func(Item) bool) List {
	var kept List
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Find returns the first wanted item.
func Find[Item any](items []Item, wanted func(Item) bool) (item Item, found bool) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i], true
	}
	return item, false
}

// First is Find for items whose zero value stands for none.
func First[Item any](items []Item, wanted func(Item) bool) Item {
	item, _ := Find(items, wanted)
	return item
}

// All reports whether every item passes the test.
func All[Item any](items []Item, passes func(Item) bool) bool {
	return !slices.ContainsFunc(items, func(item Item) bool { return !passes(item) })
}

// AppendNew appends the items that the list lacks.
func AppendNew[List ~[]Item, Item comparable](list List, items ...Item) List {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Distinct returns the items sorted, each once.
func Distinct[Item cmp.Ordered](items []Item) []Item {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Unique keeps the first of equal items.
func Unique[List ~[]Item, Item comparable](items List) List {
	return UniqueBy(items, func(item Item) Item { return item })
}

// UniqueBy keeps the first item of each key.
func UniqueBy[List ~[]Item, Item any, Key comparable](items List, keyOf func(Item) Key) List {
	seen := map[Key]bool{}
	return Filter(items, func(item Item) bool {
		key := keyOf(item)
		isNew := !seen[key]
		seen[key] = true
		return isNew
	})
}

// GroupBy returns the items of each key, in the order of the keys' first items.
func GroupBy[List ~[]Item, Item any, Key comparable](items List, keyOf func(Item) Key) []List {
	var keys []Key
	byKey := map[Key]List{}
	for _, item := range items {
		key := keyOf(item)
		if byKey[key] == nil {
			keys = append(keys, key)
		}
		byKey[key] = append(byKey[key], item)
	}
	return Map(keys, func(key Key) List { return byKey[key] })
}

// Set returns a map that is true for the items.
func Set[Item comparable](items []Item) map[Item]bool {
	set := make(map[Item]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Abridge joins the first few texts with commas, and counts the rest.
func Abridge(texts []string, shown int) string {
	if len(texts) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:shown], ", "), len(texts)-shown)
	}
	return strings.Join(texts, ", ")
}

// Surplus returns the items that have no equal among the others. Each of those stands for one item only.
func Surplus[List ~[]Item, Item any, Key comparable](items, others List, keyOf func(Item) Key) List {
	left := map[Key]int{}
	for _, other := range others {
		left[keyOf(other)]++
	}
	return Filter(items, func(item Item) bool {
		key := keyOf(item)
		left[key]--
		return left[key] < 0
	})
}
