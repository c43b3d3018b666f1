package targetistio

import "slices"

// index finds the items whose scopes meet a given one, without trying those of other namespaces.
type index[Item any] struct {
	all []scoped[Item]
	// byNamespace has the root namespace and the unknown one under "".
	byNamespace map[string][]scoped[Item]
}

type scoped[Item any] struct {
	scope scope
	item  Item
}

func (x *index[Item]) add(s scope, item Item) {
	if x.byNamespace == nil {
		x.byNamespace = map[string][]scoped[Item]{}
	}
	namespace := s.value(namespaceKey)
	x.all = append(x.all, scoped[Item]{s, item})
	x.byNamespace[namespace] = append(x.byNamespace[namespace], scoped[Item]{s, item})
}

// meeting accepts a nil index.
func (x *index[Item]) meeting(s scope) []Item {
	if x == nil {
		return nil
	}
	lists := [][]scoped[Item]{x.all}
	if namespace := s.value(namespaceKey); namespace != "" {
		lists = [][]scoped[Item]{x.byNamespace[""], x.byNamespace[namespace]}
	}
	var found []Item
	for _, list := range lists {
		for _, each := range list {
			if each.scope.meets(s) {
				found = append(found, each.item)
			}
		}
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
