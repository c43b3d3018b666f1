package envoy

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/yaml/node"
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
		program := "Envoy"
		if enum.ofInstall() {
			program = "Istio"
		}
		v.add(Unknown, item, "%s has no value %q in any %s%s", enum.ShortName(), name, program, spell.Hint(name, enum.FieldNames()))
		return
	}
	v.support(item, nil, "the value "+value.Name+" of "+enum.ShortName(), value.Support, v.usable(value.Support, value.Istiod, opaque))
}

// mismatch names what a value of the type has to be, or gives "" if item is that.
func mismatch(typeName string, item *node.Node, opaque bool) string {
	var ok bool
	var wanted string
	switch strings.TrimPrefix(typeName, "google.protobuf.") {
	case "string", "StringValue":
		ok, wanted = node.IsString(item), "a string; quote the value"
	case "bytes", "BytesValue":
		ok, wanted = node.IsString(item) && base64Text().MatchString(item.Value), "a string in base64"
	case "bool", "BoolValue":
		ok = node.IsScalar(item) && item.Tag == node.Bool(true).Tag || opaque && (item.Value == "true" || item.Value == "false")
		wanted = "true or false, without quotes"
	case "float", "double", "FloatValue", "DoubleValue":
		_, ok = parseNumber(item)
		wanted = "a number"
	case "int32", "int64", "Int32Value", "Int64Value", "uint32", "uint64", "UInt32Value", "UInt64Value":
		return integerMismatch(strings.ToLower(typeName), item)
	case "Duration":
		_, ok = Duration(item)
		// istiod reads any of Go's units, and Envoy only seconds.
		ok = ok && (node.IsString(item) && (!opaque || secondsText().MatchString(item.Value)) || opaque && node.IsMap(item))
		wanted = "a duration such as 0.5s"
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

var (
	base64Text  = lazy.NewRegexp(`^[\w+/\r\n-]*[=\r\n]*$`)
	secondsText = lazy.NewRegexp(`^-?\d+(\.\d+)?s$`)
)

// parseNumber also reads a quoted number, as protobuf's JSON does.
func parseNumber(n *node.Node) (float64, bool) {
	if whole, ok := node.Number(n); ok {
		return float64(whole), true
	}
	number, err := strconv.ParseFloat(node.Text(n), 64)
	return number, err == nil
}

func integerMismatch(typeName string, item *node.Node) string {
	number, isNumber := parseNumber(item)
	least, most := float64(math.MinInt64), float64(math.MaxUint64)
	if strings.Contains(typeName, "32") {
		least, most = math.MinInt32, math.MaxInt32
	}
	if strings.Contains(typeName, "uint") {
		least, most = 0, 2*most+1
	}
	switch {
	case !isNumber:
		return "a number"
	case number != math.Trunc(number):
		return "a whole number"
	case number < least:
		return fmt.Sprintf("a number from %.0f", least)
	case number > most:
		return fmt.Sprintf("a number up to %.0f", most)
	}
	return ""
}
