package config

import (
	"errors"
	"reflect"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Spec is the spec of a kind that is no function. Validate returns fn.Invalid to point at a field.
type Spec interface{ Validate() error }

// DecodeSpec reads one document of a file as the kind, as strictly as a function's config.
func DecodeSpec(path string, root *node.Node, kind string, spec Spec) error {
	d := decoder{lines: map[string]int{"": root.Line}}
	err := d.decodeKind(root, kind, spec)
	if f, ok := errors.AsType[*fault](err); ok {
		return &manifest.Error{Path: path, Line: d.line(f.path), Cause: err.Error()}
	}
	return err
}

func (d *decoder) decodeKind(root *node.Node, kind string, spec Spec) error {
	if node.Text(root, "apiVersion") != APIVersion || node.Text(root, "kind") != kind {
		return faultf("", "this is no %s: apiVersion must be %s and kind %[1]s", kind, APIVersion)
	}
	var e envelope
	if err := d.decode(root, reflect.ValueOf(&e).Elem(), "", nil); err != nil {
		return err
	}
	return d.decodeSpec(e.Spec, spec, "spec")
}
