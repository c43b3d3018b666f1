package envoy

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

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
