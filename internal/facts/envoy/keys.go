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
	return key != "" && len(key) < len(name) && key[0] == name[0] && len(key)+strings.Count(name, "_") == len(name) && spells(key, name)
}

// spells is key == Camel(name), for a key of the right length, without building the text.
func spells(key, name string) bool {
	for at, i := 0, 0; i < len(name); i++ {
		c := name[i]
		if c == '_' {
			continue
		}
		if i > 0 && name[i-1] == '_' {
			c = byte(unicode.ToUpper(rune(c)))
		}
		if key[at] != c {
			return false
		}
		at++
	}
	return true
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

// IsTrue reports whether a field is true. In a TypedStruct, Envoy also takes it in quotes.
func IsTrue(m *node.Node, name string) bool {
	value := Get(m, name)
	return node.IsTrue(value) || node.Text(value) == "true"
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

// Names of the types that hold other types.
const (
	AnyType         = "google.protobuf.Any"
	UDPATypedStruct = "udpa.type.v1.TypedStruct"
	XDSTypedStruct  = "xds.type.v3.TypedStruct"
)

// TypeURL gives the value of "@type" for a message name.
func TypeURL(name string) string { return "type.googleapis.com/" + name }

// TypeName gives the message name in a type URL.
func TypeName(url string) string { return url[strings.LastIndexByte(url, '/')+1:] }

// Typed returns a mapping with the "@type" of a message and the fields.
func Typed(name string, fields ...node.Pair) *node.Node {
	return node.Map(append([]node.Pair{node.Entry("@type", node.String(TypeURL(name)))}, fields...)...)
}

// Packed is the content of an Any, with any TypedStruct around it taken off.
type Packed struct {
	// Name is the full name of the message, or "" if the Any does not say.
	Name string
	// URL is the scalar that names it.
	URL *node.Node
	// Body is the mapping of its fields. It is nil for a TypedStruct without a value.
	Body *node.Node
	// Opaque is true for a TypedStruct, whose content istiod passes on unread.
	Opaque bool
}

// ConfigIn reads the typed_config of a filter or another extension.
func ConfigIn(extension *node.Node) Packed { return Unpack(Get(extension, "typed_config")) }

// Unpack reads an Any.
func Unpack(n *node.Node) Packed {
	url := node.Get(n, "@type")
	name := TypeName(node.Text(url))
	if name != UDPATypedStruct && name != XDSTypedStruct {
		return Packed{Name: name, URL: url, Body: n}
	}
	url = Get(n, "type_url")
	return Packed{Name: TypeName(node.Text(url)), URL: url, Body: Get(n, "value"), Opaque: true}
}
