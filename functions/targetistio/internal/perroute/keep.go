package perroute

import "slices"

// keep returns a new list of the wanted items.
func keep[Item any](items []Item, wanted func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !wanted(item) })
}
