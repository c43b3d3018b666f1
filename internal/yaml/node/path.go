package node

import (
	"slices"
	"strconv"
	"strings"
)

// Path leads from the top of a tree to a field or a list item. The zero Path is the top. Paths can be compared with ==.
type Path struct {
	// steps holds each key and item after its mark.
	steps string
}

// The marks are bytes that UTF-8 does not use.
const keyMark, itemMark = "\xfe", "\xff"

// PathOf returns the path through some keys.
func PathOf(keys ...string) Path { return Path{}.Key(keys...) }

// Key goes on through some keys.
func (p Path) Key(keys ...string) Path {
	for _, key := range keys {
		p.steps += keyMark + key
	}
	return p
}

// Item goes on to a list item.
func (p Path) Item(index int) Path { return p.ItemWith(strconv.Itoa(index)) }

// ItemWith goes on to the list item that has a merge key, such as port=80.
func (p Path) ItemWith(key string) Path { return Path{p.steps + itemMark + key} }

// IsTop reports whether the path has no step.
func (p Path) IsTop() bool { return p.steps == "" }

// IsItem reports whether the last step is to a list item.
func (p Path) IsItem() bool { return strings.HasPrefix(p.last(), itemMark) }

func (p Path) last() string { return p.steps[len(p.Parent().steps):] }

// Parent leaves out the last step.
func (p Path) Parent() Path {
	return Path{p.steps[:max(strings.LastIndex(p.steps, keyMark), strings.LastIndex(p.steps, itemMark), 0)]}
}

// Within reports whether the path is outer, or goes on from it.
func (p Path) Within(outer Path) bool {
	for len(p.steps) > len(outer.steps) {
		p = p.Parent()
	}
	return p == outer
}

// FirstItem cuts the path after its first list item, such as a patch or a rule. It gives the top if there is none.
func (p Path) FirstItem() (item Path) {
	for ; !p.IsTop(); p = p.Parent() {
		if p.IsItem() {
			item = p
		}
	}
	return item
}

// Keys lists the keys on the way, without the list items.
func (p Path) Keys() []string {
	keys := strings.Split(p.steps, keyMark)[1:]
	for i, key := range keys {
		keys[i], _, _ = strings.Cut(key, itemMark)
	}
	return keys
}

// Is reports whether the keys are exactly these.
func (p Path) Is(keys ...string) bool { return slices.Equal(p.Keys(), keys) }

// EndsIn reports whether the last keys are these.
func (p Path) EndsIn(tail ...string) bool {
	keys := p.Keys()
	return slices.Equal(keys[max(len(keys)-len(tail), 0):], tail)
}

// String gives a form such as spec.http[0].headers.
func (p Path) String() string {
	switch {
	case p.IsTop():
		return ""
	case p.IsItem():
		return p.Parent().String() + "[" + p.last()[1:] + "]"
	}
	return JoinPath(p.Parent().String(), p.last()[1:])
}

// JoinPath adds a key to the text of a path. A key that holds a dot goes in brackets.
func JoinPath(path, key string) string {
	switch {
	case strings.ContainsAny(key, ".[] "):
		return path + "[" + key + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}
