package node

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Set puts value under key in the mapping m, in the key's place or else last.
// It reports whether that changed m.
func Set(m *Node, key string, value *Node) bool {
	i := indexOf(m, key)
	if i < 0 {
		m.Content = append(m.Content, String(key), value)
		return true
	}
	changed := !Equal(m.Content[i+1], value)
	m.Content[i+1] = value
	return changed
}

// SetFirst is Set, but a new key goes first, where readers expect the likes of "@type".
func SetFirst(m *Node, key string, value *Node) bool {
	if indexOf(m, key) >= 0 {
		return Set(m, key, value)
	}
	m.Content = slices.Insert(m.Content, 0, String(key), value)
	return true
}

// SetText makes the existing node n a string, keeping its line, comments and quoting.
// It reports whether that changed n.
func SetText(n *Node, text string) bool {
	if IsString(n) && n.Value == text {
		return false
	}
	n.Kind, n.Tag, n.Value, n.Content = yaml.ScalarNode, yaml.NodeTagString, text, nil
	return true
}

// SetString puts a string under key, and keeps the comments and quoting of a scalar that is there.
func SetString(m *Node, key, text string) {
	if value := Get(m, key); IsScalar(value) {
		SetText(value, text)
	} else {
		Set(m, key, String(text))
	}
}

// Delete removes key from m and returns its value, or nil if it was not there.
func Delete(m *Node, key string) *Node {
	i := indexOf(m, key)
	if i < 0 {
		return nil
	}
	value := m.Content[i+1]
	m.Content = slices.Delete(m.Content, i, i+2)
	return value
}

// Rename changes a key in its place. It does nothing, and returns false, if from is missing or to is taken.
func Rename(m *Node, from, to string) bool {
	key := Key(m, from)
	if key == nil || Key(m, to) != nil {
		return false
	}
	return SetText(key, to)
}

// Append adds items to the sequence list.
func Append(list *Node, items ...*Node) { list.Content = append(list.Content, items...) }

// Remove takes the matching items out of a sequence and returns their number.
// Slices that Items returned earlier are left as they were.
func Remove(list *Node, matches func(*Node) bool) int {
	if !IsList(list) {
		return 0
	}
	before := len(list.Content)
	list.Content = slices.DeleteFunc(slices.Clone(list.Content), matches)
	return before - len(list.Content)
}

// EnsureMap returns the mapping at keys, creating it and its parents where they are absent or null.
// It fails rather than overwrite a value of another shape.
func EnsureMap(n *Node, keys ...string) (*Node, error) { return ensure(n, keys, Map()) }

// EnsureList is EnsureMap for a sequence.
func EnsureList(n *Node, keys ...string) (*Node, error) { return ensure(n, keys, List()) }

func ensure(n *Node, keys []string, empty *Node) (*Node, error) {
	if !IsMap(n) {
		return nil, fmt.Errorf("the parent of %s is %s, not a map", strings.Join(keys, "."), Describe(n))
	}
	for i, key := range keys {
		wanted := empty
		if i < len(keys)-1 {
			wanted = Map()
		}
		child := Get(n, key)
		switch {
		case IsNull(child):
			Set(n, key, wanted)
			child = wanted
		case child.Kind != wanted.Kind:
			return nil, fmt.Errorf("%s is %s, not %s", strings.Join(keys[:i+1], "."), Describe(child), Describe(wanted))
		}
		n = child
	}
	return n, nil
}
