package rewrite

// Connected returns the connected components of a graph, with the items in their order. Every neighbour is one of the items.
func Connected[Item comparable](items []Item, neighbours func(Item) []Item) [][]Item {
	var groups [][]Item
	groupOf := map[Item]int{}
	for _, item := range items {
		if _, seen := groupOf[item]; !seen {
			groupOf[item] = len(groups)
			for queue := []Item{item}; len(queue) > 0 && len(groupOf) < len(items); queue = queue[1:] {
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
