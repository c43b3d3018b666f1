package suite

import (
	"strings"

	"golang.org/x/net/http/httpguts"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Headers maps each name to a value or a list of them. It stays a node, which keeps the order and any commas.
type Headers = node.Node

// Header is one line.
type Header struct{ Name, Value string }

// Lines lists the headers in order, with names in lower case.
func Lines(headers *Headers) []Header {
	var lines []Header
	for name, value := range node.Fields(headers) {
		for _, item := range values(value) {
			lines = append(lines, Header{strings.ToLower(name), item.Value})
		}
	}
	return lines
}

func values(value *node.Node) []*node.Node {
	if node.IsList(value) {
		return node.Items(value)
	}
	return []*node.Node{value}
}

func isHeaderName(name string) bool { return httpguts.ValidHeaderFieldName(name) }

func validateHeaders(field string, headers *Headers) error {
	if headers != nil && !node.IsMap(headers) {
		return fn.Invalid(field, "must be a map, not %s", node.Describe(headers))
	}
	for name, value := range node.Fields(headers) {
		inner := node.JoinPath(field, name)
		if !isHeaderName(name) {
			return fn.Invalid(inner, "%q is no header name", name)
		}
		if len(values(value)) == 0 {
			return fn.Invalid(inner, "is an empty list; give it a value")
		}
		for _, item := range values(value) {
			if !node.IsScalar(item) {
				return fn.Invalid(inner, "must be a value or a list of values, not %s; put it in quotes if it is text", node.Describe(item))
			}
			if !httpguts.ValidHeaderFieldValue(item.Value) {
				return fn.Invalid(inner, "holds a line break or another control character; use raw for a malformed request")
			}
		}
	}
	return nil
}
