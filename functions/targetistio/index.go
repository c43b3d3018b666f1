package targetistio

import (
	"slices"
	"strings"
)

// index finds the items whose scopes meet a given one, without trying those of other workloads and routes.
type index[Item any] struct {
	all []scoped[Item]
	// shelves is by the keys of the conditions, of which an input has few combinations.
	shelves map[string]*shelf
}

type scoped[Item any] struct {
	scope scope
	item  Item
}

// shelf holds the positions of the items whose conditions have the same keys.
type shelf struct {
	keys      []string
	positions []int
	having    map[condition][]int
}

func (x *index[Item]) add(s scope, item Item) {
	var keys []string
	for _, c := range s.conditions {
		keys = append(keys, c.key)
	}
	if x.shelves == nil {
		x.shelves = map[string]*shelf{}
	}
	name := strings.Join(keys, "\n")
	if x.shelves[name] == nil {
		x.shelves[name] = &shelf{keys: keys, having: map[condition][]int{}}
	}
	own := x.shelves[name]
	own.positions = append(own.positions, len(x.all))
	for _, c := range s.conditions {
		own.having[c] = append(own.having[c], len(x.all))
	}
	x.all = append(x.all, scoped[Item]{s, item})
}

// candidates gives the shortest list that holds every item which agrees with the scope.
func (own *shelf) candidates(s scope) []int {
	shortest := own.positions
	for _, c := range s.conditions {
		if agreeing := own.having[c]; len(agreeing) < len(shortest) && slices.Contains(own.keys, c.key) {
			shortest = agreeing
		}
	}
	return shortest
}

// meeting gives the items in the order they were added. It accepts a nil index.
func (x *index[Item]) meeting(s scope) []Item {
	if x == nil {
		return nil
	}
	var positions []int
	for _, own := range x.shelves {
		for _, at := range own.candidates(s) {
			if x.all[at].scope.meets(s) {
				positions = append(positions, at)
			}
		}
	}
	slices.Sort(positions)
	found := make([]Item, len(positions))
	for i, at := range positions {
		found[i] = x.all[at].item
	}
	return found
}

// indexes holds an index for each name.
type indexes[Item any] map[string]*index[Item]

func (x indexes[Item]) add(name string, s scope, item Item) {
	if x[name] == nil {
		x[name] = &index[Item]{}
	}
	x[name].add(s, item)
}

// connected parts the items into groups that no neighbour links, keeping their order.
func connected[Item comparable](items []Item, neighbours func(Item) []Item) [][]Item {
	var groups [][]Item
	groupOf := map[Item]int{}
	for _, item := range items {
		if _, seen := groupOf[item]; !seen {
			groupOf[item] = len(groups)
			for queue := []Item{item}; len(queue) > 0; queue = queue[1:] {
				for _, next := range neighbours(queue[0]) {
					if _, seen := groupOf[next]; !seen {
						groupOf[next], queue = len(groups), append(queue, next)
					}
				}
			}
			groups = append(groups, nil)
		}
		groups[groupOf[item]] = append(groups[groupOf[item]], item)
	}
	return groups
}

func keep[Item any](items []Item, wanted func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !wanted(item) })
}
