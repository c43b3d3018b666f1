package node

import (
	"maps"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// String returns a scalar that stays a string, whatever it looks like.
func String(text string) *Node {
	return &Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagString, Value: text}
}

// Int returns an integer scalar.
func Int(value int) *Node {
	return &Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagInt, Value: strconv.Itoa(value)}
}

// Bool returns a boolean scalar.
func Bool(value bool) *Node {
	return &Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagBool, Value: strconv.FormatBool(value)}
}

// Null returns a null scalar.
func Null() *Node { return &Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagNull, Value: "null"} }

// Pair is one entry of a mapping under construction.
type Pair struct {
	key   string
	value *Node
}

// Entry pairs a key with its value.
func Entry(key string, value *Node) Pair { return Pair{key, value} }

// Map returns a mapping of the entries, leaving out those whose value is nil.
func Map(entries ...Pair) *Node {
	m := &Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap}
	for _, entry := range entries {
		if entry.value != nil {
			m.Content = append(m.Content, String(entry.key), entry.value)
		}
	}
	return m
}

// List returns a sequence of the items.
func List(items ...*Node) *Node {
	return &Node{Kind: yaml.SequenceNode, Tag: yaml.NodeTagSeq, Content: items}
}

// Strings returns a sequence of strings.
func Strings(texts ...string) *Node { return List(lists.Map(texts, String)...) }

// StringMap returns a mapping of strings, sorted by key.
func StringMap(texts map[string]string) *Node {
	m := Map()
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		m.Content = append(m.Content, String(key), String(texts[key]))
	}
	return m
}

// Resource returns a Kubernetes resource with the entries after its metadata. The namespace may be "".
func Resource(apiVersion, kind, namespace, name string, entries ...Pair) *Node {
	metadata := Map(Entry("name", String(name)))
	if namespace != "" {
		Set(metadata, "namespace", String(namespace))
	}
	head := []Pair{Entry("apiVersion", String(apiVersion)), Entry("kind", String(kind)), Entry("metadata", metadata)}
	return Map(append(head, entries...)...)
}

// Clone returns a deep copy that keeps lines and comments, for use in the same resource.
func Clone(n *Node) *Node {
	if n == nil {
		return nil
	}
	clone := *n
	clone.Content = lists.Map(n.Content, Clone)
	return &clone
}

// Detach returns a deep copy without lines, for use in another resource.
func Detach(n *Node) *Node {
	clone := Clone(n)
	Walk(clone, func(n *Node) { n.Line, n.Column = 0, 0 })
	return clone
}

// Walk visits n and every node below it, keys included.
func Walk(n *Node, visit func(*Node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, child := range n.Content {
		Walk(child, visit)
	}
}

// Find returns the first wanted node in the order of Walk, or nil.
func Find(n *Node, wanted func(*Node) bool) (found *Node) {
	Walk(n, func(n *Node) {
		if found == nil && wanted(n) {
			found = n
		}
	})
	return found
}
