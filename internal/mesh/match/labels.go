package match

import (
	"maps"
	"slices"
	"strings"
)

// Labels is the labels of an object, or a selector that asks for all of them.
type Labels map[string]string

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
