package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// decoder fills a config struct strictly, and reads scalars as they were typed.
// A YAML library would make 1.20 the number 1.2.
type decoder struct {
	// lines holds the line of each field, by its path.
	lines map[string]int
}

// Field is a key of a config struct.
type Field struct {
	Key, Doc string
	Enum     []string
	Type     reflect.Type
	index    []int
}

// Fields lists the keys of a config struct, those of embedded structs included.
func Fields(structType reflect.Type) []Field {
	var fields []Field
	for _, f := range reflect.VisibleFields(structType) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if !f.IsExported() || key == "" || key == "-" {
			continue
		}
		field := Field{Key: key, Doc: f.Tag.Get("doc"), Type: f.Type, index: f.Index}
		if enum := f.Tag.Get("enum"); enum != "" {
			field.Enum = strings.Split(enum, ",")
		}
		fields = append(fields, field)
	}
	return fields
}

func findField(structType reflect.Type, path, key string) (Field, error) {
	var keys []string
	for _, field := range Fields(structType) {
		if field.Key == key {
			return field, nil
		}
		keys = append(keys, field.Key)
	}
	hint := hintOrList(key, keys)
	if slices.Contains(keys, "spec") && spell.Hint(key, keys) == "" {
		hint += ", and put the function's fields under spec"
	}
	return Field{}, fn.Invalid(node.JoinPath(path, key), "unknown key%s", hint)
}

func hintOrList(word string, known []string) string {
	return cmp.Or(spell.Hint(word, known), "; use one of "+strings.Join(known, ", "))
}

// IsText reports whether a value of the type is written as one string.
func IsText(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func isScalar(t reflect.Type) bool {
	return IsText(t) || t.Kind() == reflect.Bool || reflect.Zero(t).CanInt()
}

var nodeType = reflect.TypeFor[*node.Node]()

func (d *decoder) decode(n *node.Node, into reflect.Value, path string, enum []string) error {
	switch {
	case into.Type() == nodeType:
		into.Set(reflect.ValueOf(n))
		return nil
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(n, into.Elem(), path, enum)
	case isScalar(into.Type()):
		return decodeScalar(n, into, path, enum)
	case into.Kind() == reflect.Slice:
		return d.decodeList(n, into, path, enum)
	case !node.IsMap(n):
		return fn.Invalid(path, "must be a map, not %s", node.Describe(n))
	case into.Kind() == reflect.Map:
		return d.decodeMap(n, into, path)
	}
	return d.decodeStruct(n, into, path)
}

func (d *decoder) decodeStruct(n *node.Node, into reflect.Value, path string) error {
	for key, value := range node.Fields(n) {
		inner := node.JoinPath(path, key)
		d.lines[inner] = node.Key(n, key).Line
		field, err := findField(into.Type(), path, key)
		if err == nil && !node.IsNull(value) {
			err = d.decode(value, into.FieldByIndex(field.index), inner, field.Enum)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeMap(n *node.Node, into reflect.Value, path string) error {
	into.Set(reflect.MakeMap(into.Type()))
	for key, value := range node.Fields(n) {
		inner, item := node.JoinPath(path, key), reflect.New(into.Type().Elem()).Elem()
		d.lines[inner] = node.Key(n, key).Line
		if err := d.decode(value, item, inner, nil); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), item)
	}
	return nil
}

func (d *decoder) decodeList(n *node.Node, into reflect.Value, path string, enum []string) error {
	items := node.Items(n)
	switch {
	case node.IsScalar(n) && isScalar(into.Type().Elem()):
		for part := range strings.SplitSeq(n.Value, ",") {
			item := node.String(strings.TrimSpace(part))
			item.Line, items = n.Line, append(items, item)
		}
	case !node.IsList(n):
		return fn.Invalid(path, "must be a list, not %s", node.Describe(n))
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		inner := fmt.Sprintf("%s[%d]", path, i)
		d.lines[inner] = item.Line
		if err := d.decode(item, into.Index(i), inner, enum); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(n *node.Node, into reflect.Value, path string, enum []string) error {
	if node.IsMap(n) || node.IsList(n) {
		return fn.Invalid(path, "must be a single value, not %s; put it in quotes if it is text", node.Describe(n))
	}
	if node.IsNull(n) && n.Value != "" {
		return fn.Invalid(path, "%s means no value; leave the entry out, or put it in quotes if it is text", n.Value)
	}
	if enum != nil && !slices.Contains(enum, n.Value) {
		return fn.Invalid(path, "%q is not allowed%s", n.Value, hintOrList(n.Value, enum))
	}
	if text, ok := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr()); ok {
		if err := text.UnmarshalText([]byte(n.Value)); err != nil {
			return fn.Invalid(path, "%v", err)
		}
		return nil
	}
	switch {
	case into.Kind() == reflect.String:
		into.SetString(n.Value)
	case into.CanInt():
		number, err := strconv.ParseInt(n.Value, 10, into.Type().Bits())
		if err != nil {
			return fn.Invalid(path, "must be a whole number, not %q", n.Value)
		}
		into.SetInt(number)
	default:
		value, ok := node.ParseBool(n.Value)
		if !ok {
			return fn.Invalid(path, "must be true or false, not %q", n.Value)
		}
		into.SetBool(value)
	}
	return nil
}

// line returns that of the field at path, or of its nearest parent that was written.
func (d *decoder) line(path string) int {
	for {
		if line := d.lines[path]; line > 0 || path == "" {
			return line
		}
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
}

// Spec is the spec of a kind that is no function. Validate returns fn.Invalid to point at a field.
type Spec interface{ Validate() error }

// DecodeSpec reads one document of a file as the kind, as strictly as a function's config.
func DecodeSpec(path string, root *node.Node, kind string, spec Spec) error {
	d := decoder{lines: map[string]int{"": root.Line}}
	return d.inFile(path, d.decodeKind(root, kind, spec))
}

// inFile gives the fault of a field its file and line.
func (d *decoder) inFile(path string, err error) error {
	if fault, ok := errors.AsType[*fn.FieldError](err); ok {
		return &manifest.Error{Path: path, Line: d.line(fault.Field), Cause: err.Error()}
	}
	return err
}

func (d *decoder) decodeKind(root *node.Node, kind string, spec Spec) error {
	if node.Text(root, "apiVersion") != APIVersion || node.Text(root, "kind") != kind {
		return fn.Invalid("", "this is no %s: apiVersion must be %s and kind %[1]s", kind, APIVersion)
	}
	var e envelope
	if err := d.decode(root, reflect.ValueOf(&e).Elem(), "", nil); err != nil {
		return err
	}
	return d.decodeSpec(e.Spec, spec, "spec")
}
