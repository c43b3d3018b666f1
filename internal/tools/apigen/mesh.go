package main

import (
	"errors"
	"io/fs"
	"maps"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// typedValuesFrom is the first minor whose descriptor of the charts' values has their real types. Earlier ones were patched after generation.
const typedValuesFrom istio.Minor = 14

// recordMeshTypes records the messages that an install is written in, and all that they hold.
func recordMeshTypes(table *envoy.Table, s *sources) error {
	api, apiErr := s.api()
	tree, istioErr := s.istio()
	if err := errors.Join(apiErr, istioErr); err != nil {
		return err
	}
	var files []protoFile
	for _, dir := range []string{"mesh", "networking/v1alpha3", "type"} {
		read, err := readAPI(api, dir)
		if err != nil {
			return err
		}
		files = append(files, read...)
	}
	values, err := readValuesAPI(tree, s.minor)
	if err != nil {
		return err
	}
	onward := istio.From(table.Newest)
	if len(values) == 0 {
		keepValues(table)
	}
	for _, file := range append(files, values...) {
		r := recorder{table: table, file: file, mark: func(s *envoy.Support, _ bool) { s.Istiod, s.Envoy = s.Istiod|onward, istio.Always }}
		r.scope(file.GetPackage(), file.MessageType, file.EnumType)
	}
	keepReachable(table, envoy.MeshConfig, envoy.ChartValues)
	return nil
}

// readValuesAPI reads values_types.proto under its newest package name. A tree without it gives nothing.
func readValuesAPI(tree fs.FS, minor istio.Minor) ([]protoFile, error) {
	const dir = "operator/pkg/apis"
	if _, err := fs.Stat(tree, dir); minor < typedValuesFrom || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	files, err := readAPI(tree, dir)
	for _, file := range files {
		old, name := "."+file.GetPackage()+".", strings.TrimSuffix(envoy.ChartValues, ".Values")
		file.Package = &name
		for messages := file.MessageType; len(messages) > 0; messages = messages[1:] {
			messages = append(messages, messages[0].NestedType...)
			for _, field := range messages[0].Field {
				if strings.Contains(field.GetJsonName(), "-") {
					field.Name = field.JsonName
				}
				// IntOrString has a decoder of its own.
				if rest, ok := strings.CutPrefix(field.GetTypeName(), old); rest == "IntOrString" {
					*field.TypeName = ".google.protobuf.Value"
				} else if ok {
					*field.TypeName = "." + name + "." + rest
				}
			}
		}
	}
	return files, err
}

// keepValues gives the newest minor the values of the one before.
func keepValues(table *envoy.Table) {
	keep := func(s *envoy.Support) {
		if s.Istiod.Has(table.Newest - 1) {
			s.Istiod |= istio.From(table.Newest)
		}
	}
	for name, t := range table.Types {
		if strings.HasPrefix(name, strings.TrimSuffix(envoy.ChartValues, "Values")) {
			keep(&t.Support)
			for _, field := range t.Fields {
				keep(&field.Support)
			}
		}
	}
}

func keepReachable(table *envoy.Table, names ...string) {
	reached := map[string]bool{}
	for ; len(names) > 0; names = names[1:] {
		t := table.Types[names[0]]
		if t == nil || reached[t.Name] {
			continue
		}
		reached[t.Name], t.Envoy = true, istio.Always
		for _, field := range t.Fields {
			element, _ := field.Element()
			names, field.Envoy = append(names, element), istio.Always
		}
	}
	maps.DeleteFunc(table.Types, func(name string, _ *envoy.Type) bool { return !reached[name] })
}
