package envoy

import (
	"strings"
	"unicode"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// A patch value may spell each field as inline_code or as inlineCode. These helpers take the first
// spelling and find either. They are for fields of messages, not for keys of maps.

// Camel gives the JSON spelling of a field name.
func Camel(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

func isCamelOf(key, name string) bool {
	return key != "" && len(key) < len(name) && key[0] == name[0] && key == Camel(name)
}

// Spelling returns the key under which m holds the field, or else the name itself.
// Where m has both spellings, istiod takes the JSON one.
func Spelling(m *node.Node, name string) string {
	if node.IsMap(m) {
		for i := 0; i < len(m.Content); i += 2 {
			if key := m.Content[i].Value; isCamelOf(key, name) {
				return key
			}
		}
	}
	return name
}

// Get follows field names through nested messages. A null field counts as absent.
func Get(n *node.Node, names ...string) *node.Node {
	for _, name := range names {
		n = node.Get(n, Spelling(n, name))
	}
	if node.IsNull(n) {
		return nil
	}
	return n
}

// Key returns the node of a field's key, for a finding to point at.
func Key(m *node.Node, name string) *node.Node { return node.Key(m, Spelling(m, name)) }

// Put sets a field, under the spelling that it already has.
func Put(m *node.Node, name string, value *node.Node) { node.Set(m, Spelling(m, name), value) }

// Delete removes a field in both spellings and returns its value.
func Delete(m *node.Node, name string) *node.Node {
	value := node.Delete(m, Spelling(m, name))
	node.Delete(m, name)
	return value
}

// Replace puts the field to, with a new value, in the place of the field from.
func Replace(m *node.Node, from, to string, value *node.Node) {
	key := Spelling(m, from)
	Delete(m, to)
	node.Rename(m, key, to)
	node.Delete(m, from)
	node.Set(m, to, value)
}

// Ensure returns the message at the field names, creating what is absent.
func Ensure(m *node.Node, names ...string) (*node.Node, error) {
	for _, name := range names {
		child, err := node.EnsureMap(m, Spelling(m, name))
		if err != nil {
			return nil, err
		}
		m = child
	}
	return m, nil
}

// Snake gives the name of the field that a key spells either way.
func Snake(key string) string {
	var name strings.Builder
	for _, char := range key {
		if unicode.IsUpper(char) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(char))
	}
	return name.String()
}
