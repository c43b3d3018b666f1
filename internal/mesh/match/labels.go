// Package match compares namespaces, labels and selectors, and finds what matches without a scan.
package match

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
)

// Labels is the labels of an object, or a selector that asks for all of them.
type Labels map[string]string

// SlipOf returns the one key whose value keeps the selector l from matching the labels, if that is a slip, or "".
func (l Labels) SlipOf(labels Labels) string {
	for key, value := range l {
		if own, has := labels[key]; !has || !spell.IsSlip(value, own) {
			continue
		}
		meant := maps.Clone(l)
		if meant[key] = labels[key]; labels.Includes(meant) {
			return key
		}
	}
	return ""
}

// Includes reports whether l has every label of the selector.
func (l Labels) Includes(selector Labels) bool {
	for key, value := range selector {
		if own, has := l[key]; !has || own != value {
			return false
		}
	}
	return true
}

// Compatible reports whether one object could have both sets of labels.
func (l Labels) Compatible(other Labels) bool {
	for key, value := range other {
		if own, has := l[key]; has && own != value {
			return false
		}
	}
	return true
}

// Keys returns the keys in order.
func (l Labels) Keys() []string { return slices.Sorted(maps.Keys(l)) }

// String gives the form that kubectl takes, such as "app=web,tier=front".
func (l Labels) String() string {
	pairs := l.Keys()
	for i, key := range pairs {
		pairs[i] = key + "=" + l[key]
	}
	return strings.Join(pairs, ",")
}

// Answer is the reply to a question that the input may not settle.
// The values are in order, so min is "and" and max is "or".
type Answer int8

// Unknown is never a fault, and never counts as checked.
const (
	No Answer = iota
	Unknown
	Yes
)

// Is turns a settled question into an Answer.
func Is(yes bool) Answer {
	if yes {
		return Yes
	}
	return No
}

// Possible reports whether the answer is Yes or Unknown.
func (a Answer) Possible() bool { return a != No }

func (a Answer) String() string { return [...]string{"no", "unknown", "yes"}[a] }

// SameNamespace compares two namespaces, where "" is that of a resource that names none.
// Two such resources are deployed together, so they are in one namespace.
func SameNamespace(a, b string) Answer {
	if a != b && (a == "" || b == "") {
		return Unknown
	}
	return Is(a == b)
}
