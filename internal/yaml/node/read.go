// Package node reads, builds and compares kyaml nodes.
//
// It works on trees without aliases or merge keys, as Expand returns them.
// Every reader accepts nil, so a path can be followed without a check at each step.
package node

import (
	"iter"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// Node is kyaml's node.
type Node = yaml.Node

// IsMap reports whether n is a mapping.
func IsMap(n *Node) bool { return n != nil && n.Kind == yaml.MappingNode }

// IsList reports whether n is a sequence.
func IsList(n *Node) bool { return n != nil && n.Kind == yaml.SequenceNode }

// IsNull reports whether n is absent or null.
func IsNull(n *Node) bool { return n == nil || n.Kind == yaml.ScalarNode && n.Tag == yaml.NodeTagNull }

// IsScalar reports whether n is a scalar other than null.
func IsScalar(n *Node) bool { return !IsNull(n) && n.Kind == yaml.ScalarNode }

// IsString reports whether kubectl reads n as a string.
func IsString(n *Node) bool { return IsScalar(n) && n.Tag == yaml.NodeTagString }

// Get follows keys through nested mappings, and returns nil when one is missing.
func Get(n *Node, keys ...string) *Node {
	for _, key := range keys {
		i := indexOf(n, key)
		if i < 0 {
			return nil
		}
		n = n.Content[i+1]
	}
	return n
}

// Key returns the node of the key itself.
func Key(m *Node, key string) *Node {
	if i := indexOf(m, key); i >= 0 {
		return m.Content[i]
	}
	return nil
}

func indexOf(m *Node, key string) int {
	if !IsMap(m) {
		return -1
	}
	for i := 0; i+1 < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// Text returns the scalar at keys as it was typed, or "" for anything else.
func Text(n *Node, keys ...string) string {
	if n = Get(n, keys...); IsScalar(n) {
		return n.Value
	}
	return ""
}

// IsTrue reports whether the value at keys is the boolean true, in any YAML 1.1 spelling.
func IsTrue(n *Node, keys ...string) bool {
	n = Get(n, keys...)
	return IsScalar(n) && n.Tag == yaml.NodeTagBool && booleans[n.Value]
}

// Number returns the integer at keys. A quoted number is not one.
func Number(n *Node, keys ...string) (int, bool) {
	n = Get(n, keys...)
	if !IsScalar(n) || n.Tag != yaml.NodeTagInt {
		return 0, false
	}
	value, err := strconv.ParseInt(strings.ReplaceAll(n.Value, "_", ""), 0, 0)
	return int(value), err == nil
}

// Items returns the items of the sequence at keys.
func Items(n *Node, keys ...string) []*Node {
	if n = Get(n, keys...); IsList(n) {
		return n.Content
	}
	return nil
}

// Texts returns the scalars of the sequence at keys.
func Texts(n *Node, keys ...string) []string {
	return lists.Map(lists.Filter(Items(n, keys...), IsScalar), func(item *Node) string { return item.Value })
}

// Fields yields the entries of the mapping at keys, in order. The loop may edit the mapping.
func Fields(n *Node, keys ...string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		m := Get(n, keys...)
		if !IsMap(m) {
			return
		}
		content := append([]*Node(nil), m.Content...)
		for i := 0; i+1 < len(content); i += 2 {
			if !yield(content[i].Value, content[i+1]) {
				return
			}
		}
	}
}

// TextMap returns the mapping at keys, such as labels or a selector.
func TextMap(n *Node, keys ...string) map[string]string {
	texts := map[string]string{}
	for key, value := range Fields(n, keys...) {
		texts[key] = Text(value)
	}
	return texts
}

// Describe names the shape of n for a message.
func Describe(n *Node) string {
	switch {
	case IsNull(n):
		return "empty"
	case IsMap(n):
		return "a map"
	case IsList(n):
		return "a list"
	default:
		return "a single value"
	}
}

// IsLiteral reports whether n was written as a "|" block.
func IsLiteral(n *Node) bool { return n != nil && n.Style&yaml.LiteralStyle != 0 }

// Scalars returns the text of each value and item below n that is not empty. It leaves out keys.
func Scalars(n *Node) []string {
	if IsScalar(n) && n.Value != "" {
		return []string{n.Value}
	}
	var texts []string
	for _, field := range Fields(n) {
		texts = append(texts, Scalars(field)...)
	}
	for _, item := range Items(n) {
		texts = append(texts, Scalars(item)...)
	}
	return texts
}
