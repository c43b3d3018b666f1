package match

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Index holds items under their labels or selectors. Its queries return items in the order they were added.
type Index[Item any] struct {
	labels []Labels
	items  []Item
	// having lists the positions of the items that have a label.
	having map[label][]int
	// byRarest lists each position once, under the label that had the fewest items when it was added.
	byRarest map[label][]int
	// byKeys groups the items that have the same keys, of which an input has few combinations.
	byKeys map[string]*keyGroup
}

type label struct{ key, value string }

type keyGroup struct {
	keys      []string
	positions []int
	having    map[label][]int
}

// Add keeps the labels, which the caller must not change afterwards.
func (x *Index[Item]) Add(labels Labels, item Item) {
	if x.having == nil {
		x.having, x.byRarest, x.byKeys = map[label][]int{}, map[label][]int{}, map[string]*keyGroup{}
	}
	at, keys := len(x.items), labels.Keys()
	x.labels, x.items = append(x.labels, labels), append(x.items, item)
	name := strings.Join(keys, "\n")
	group := lazy.Entry(x.byKeys, name, func() *keyGroup { return &keyGroup{keys: keys, having: map[label][]int{}} })
	group.positions = append(group.positions, at)
	var rarest label
	for i, key := range keys {
		l := label{key, labels[key]}
		x.having[l], group.having[l] = append(x.having[l], at), append(group.having[l], at)
		if i == 0 || len(x.having[l]) < len(x.having[rarest]) {
			rarest = l
		}
	}
	x.byRarest[rarest] = append(x.byRarest[rarest], at)
}

// SelectedBy returns the items whose labels include the selector.
func (x *Index[Item]) SelectedBy(selector Labels) []Item {
	if len(selector) == 0 {
		return slices.Clone(x.items)
	}
	var fewest []int
	for key, value := range selector {
		having := x.having[label{key, value}]
		if len(having) == 0 {
			return nil
		}
		if fewest == nil || len(having) < len(fewest) {
			fewest = having
		}
	}
	return x.pick(slices.Clone(fewest), func(own Labels) bool { return own.Includes(selector) })
}

// Selecting returns the items whose selectors pick an object with these labels.
func (x *Index[Item]) Selecting(labels Labels) []Item {
	positions := slices.Clone(x.byRarest[label{}])
	for key, value := range labels {
		positions = append(positions, x.byRarest[label{key, value}]...)
	}
	return x.pick(positions, labels.Includes)
}

// Compatible returns the items that have none of these keys with another value.
func (x *Index[Item]) Compatible(labels Labels) []Item {
	var positions []int
	for _, group := range x.byKeys {
		positions = append(positions, group.fewestFor(labels)...)
	}
	return x.pick(positions, labels.Compatible)
}

// AnyCompatible reports whether Compatible would give an item that is wanted, and stops at the first.
func (x *Index[Item]) AnyCompatible(labels Labels, wanted func(Item) bool) bool {
	for _, group := range x.byKeys {
		if slices.ContainsFunc(group.fewestFor(labels), func(at int) bool { return labels.Compatible(x.labels[at]) && wanted(x.items[at]) }) {
			return true
		}
	}
	return false
}

func (g *keyGroup) fewestFor(labels Labels) []int {
	fewest := g.positions
	for _, key := range g.keys {
		if value, has := labels[key]; has && len(g.having[label{key, value}]) < len(fewest) {
			fewest = g.having[label{key, value}]
		}
	}
	return fewest
}

func (x *Index[Item]) pick(positions []int, fits func(Labels) bool) []Item {
	slices.Sort(positions)
	var found []Item
	for _, at := range slices.Compact(positions) {
		if fits(x.labels[at]) {
			found = append(found, x.items[at])
		}
	}
	return found
}

// Namespaced is an Index for each namespace. A query takes in the items that may be in its namespace.
type Namespaced[Item any] struct {
	all, none Index[Item]
	each      map[string]*Index[Item]
}

// Add takes "" for an unknown namespace.
func (n *Namespaced[Item]) Add(namespace string, labels Labels, item Item) {
	if n.each == nil {
		n.each = map[string]*Index[Item]{}
	}
	lazy.Entry(n.each, namespace, func() *Index[Item] { return &Index[Item]{} }).Add(labels, item)
	n.all.Add(labels, item)
}

// Has reports whether any item may be in the namespace.
func (n *Namespaced[Item]) Has(namespace string) bool {
	return namespace == "" && len(n.each) > 0 || n.each[namespace] != nil || n.each[""] != nil
}

// SelectedBy is Index.SelectedBy in a namespace, or for "" in all.
func (n *Namespaced[Item]) SelectedBy(namespace string, selector Labels) []Item {
	return n.query(namespace, selector, (*Index[Item]).SelectedBy)
}

// Selecting is Index.Selecting in a namespace, or for "" in all.
func (n *Namespaced[Item]) Selecting(namespace string, labels Labels) []Item {
	return n.query(namespace, labels, (*Index[Item]).Selecting)
}

// Compatible is Index.Compatible in a namespace, or for "" in all.
func (n *Namespaced[Item]) Compatible(namespace string, labels Labels) []Item {
	return n.query(namespace, labels, (*Index[Item]).Compatible)
}

func (n *Namespaced[Item]) query(namespace string, labels Labels, ask func(*Index[Item], Labels) []Item) []Item {
	if namespace == "" {
		return ask(&n.all, labels)
	}
	return append(ask(n.in(namespace), labels), ask(n.in(""), labels)...)
}

func (n *Namespaced[Item]) in(namespace string) *Index[Item] {
	return cmp.Or(n.each[namespace], &n.none)
}

// In yields the items of one namespace.
func (n *Namespaced[Item]) In(namespace string) iter.Seq[Item] {
	return slices.Values(n.in(namespace).items)
}
