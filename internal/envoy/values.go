package envoy

import (
	"strconv"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

// value checks the shape of a field's value. Envoy, which reads opaque values, takes one item for a list.
func (v *verifier) value(key *node.Node, field *Field, value *node.Node, opaque bool) {
	element, shape := field.Element()
	switch {
	case shape == List && !node.IsList(value) && !opaque:
		v.add(Malformed, key, "%s takes a list, not %s", key.Value, node.Describe(value))
		return
	case shape == Map && !node.IsMap(value):
		v.add(Malformed, key, "%s takes a map, not %s", key.Value, node.Describe(value))
		return
	}
	for _, item := range field.Values(value) {
		if enum := Lookup(element); enum != nil && enum.Enum {
			v.enumValue(enum, item, opaque)
		} else if wanted := mismatch(element, item, opaque); wanted != "" && (shape != Single || !node.IsNull(item)) {
			v.add(Malformed, item, "%s takes %s", key.Value, wanted)
		}
	}
}

func (v *verifier) enumValue(enum *Type, item *node.Node, opaque bool) {
	if _, isNumber := node.Number(item); isNumber || node.IsNull(item) {
		return
	}
	name := node.Text(item)
	value := enum.Field(name)
	if value == nil && opaque {
		value = enum.Field(strings.ToUpper(name))
	}
	if value == nil {
		v.add(Unknown, item, "%s has no value %q in any Envoy%s", enum.ShortName(), name, spell.Hint(name, enum.FieldNames()))
		return
	}
	v.support(item, nil, "the value "+value.Name+" of "+enum.ShortName(), value.Support, v.usable(value.Support, value.Istiod, opaque))
}

// mismatch names what a value of the type has to be, or gives "" if item is that.
func mismatch(typeName string, item *node.Node, opaque bool) string {
	var ok bool
	var wanted string
	switch strings.TrimPrefix(typeName, "google.protobuf.") {
	case "string", "bytes", "StringValue", "BytesValue":
		ok, wanted = node.IsString(item), "a string; quote the value"
	case "bool", "BoolValue":
		ok = node.IsScalar(item) && item.Tag == node.Bool(true).Tag || opaque && (item.Value == "true" || item.Value == "false")
		wanted = "true or false, without quotes"
	case "int32", "int64", "uint32", "uint64", "float", "double", "UInt32Value", "UInt64Value", "FloatValue", "DoubleValue":
		_, isInteger := node.Number(item)
		_, err := strconv.ParseFloat(node.Text(item), 64)
		ok, wanted = isInteger || err == nil, "a number"
	case "Duration":
		_, err := time.ParseDuration(item.Value)
		ok, wanted = node.IsString(item) && err == nil || opaque && node.IsMap(item), "a duration such as 0.5s"
	case "Any", "Struct", "Empty":
		ok, wanted = node.IsMap(item), "a map, not "+node.Describe(item)
	default:
		ok, wanted = node.IsMap(item) || Lookup(typeName) == nil, "a map, not "+node.Describe(item)
	}
	if ok {
		return ""
	}
	return wanted
}
