package envoyfilter

import (
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// Index finds the items whose scopes meet a given one, without trying those of other workloads and routes.
type Index[Item any] struct{ byCondition match.Index[onMinors[Item]] }

type onMinors[Item any] struct {
	item   Item
	minors istio.Set
}

// Add files an item under its scope.
func (x *Index[Item]) Add(s Scope, item Item) {
	x.byCondition.Add(s.Conditions, onMinors[Item]{item, s.Minors})
}

// Meeting gives the items in the order they were added. It accepts a nil index.
func (x *Index[Item]) Meeting(s Scope) []Item {
	if x == nil {
		return nil
	}
	var found []Item
	for _, each := range x.byCondition.Compatible(s.Conditions) {
		if each.minors.Meets(s.Minors) {
			found = append(found, each.item)
		}
	}
	return found
}

// Any reports whether Meeting would give an item.
func (x *Index[Item]) Any(s Scope) bool {
	return x != nil && x.byCondition.AnyCompatible(s.Conditions, func(each onMinors[Item]) bool { return each.minors.Meets(s.Minors) })
}

// Indexes holds an Index for each name.
type Indexes[Item any] map[string]*Index[Item]

// Add files an item under a name and its scope.
func (x Indexes[Item]) Add(name string, s Scope, item Item) {
	lazy.Entry(x, name, func() *Index[Item] { return &Index[Item]{} }).Add(s, item)
}
