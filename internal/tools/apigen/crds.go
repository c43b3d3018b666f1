package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/facts/istio/crd"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// definition is a CustomResourceDefinition of either version of that API.
type definition struct {
	Spec struct {
		Group    string
		Names    struct{ Kind string }
		Versions []struct {
			Name   string
			Served bool
			Schema *validation
		}
		// These two are in v1beta1 only.
		Validation            *validation
		PreserveUnknownFields bool
	}
}

type validation struct{ OpenAPIV3Schema schema }

type schema struct {
	Type                 string
	Enum                 []json.RawMessage
	Properties           map[string]schema
	Items                *schema
	AdditionalProperties *schema
	Open                 bool `json:"x-kubernetes-preserve-unknown-fields"`
}

var documentBreak = regexp.MustCompile(`(?m)^---\s*$`)

// recordCRDs reads the CRDs that Istio's chart installs or, from a tree without the chart, those of istio/api.
func recordCRDs(t *table.Table, s *sources) error {
	tree, err := s.istio()
	if err != nil {
		return err
	}
	for _, pattern := range []string{"manifests/charts/base/*/crd-all.gen.yaml", "kubernetes/customresourcedefinitions.gen.yaml"} {
		if paths, _ := fs.Glob(tree, pattern); len(paths) > 0 { // The error is for a bad pattern.
			text, err := fs.ReadFile(tree, paths[0])
			if err != nil {
				return err
			}
			return recordDefinitions(t, string(text))
		}
	}
	return errors.New("the tree of Istio has no crd-all.gen.yaml")
}

func recordDefinitions(t *table.Table, stream string) error {
	for _, document := range documentBreak.Split(stream, -1) {
		var d definition
		if err := yaml.Unmarshal([]byte(document), &d); err != nil {
			return fmt.Errorf("a CRD: %w", err)
		}
		add := func(item, fact string) { t.Add(d.Spec.Group+"/"+d.Spec.Names.Kind, item, fact) }
		for _, version := range d.Spec.Versions {
			if version.Schema == nil {
				version.Schema = d.Spec.Validation
			}
			if !version.Served || version.Schema == nil {
				continue
			}
			add(version.Name, crd.Served)
			version.Schema.OpenAPIV3Schema.Properties["spec"].record("spec", add)
			if d.Spec.PreserveUnknownFields {
				add("spec", crd.Unpruned)
			}
		}
	}
	return nil
}

func (s schema) record(path string, add func(item, fact string)) {
	if s.Type == "" {
		s.Type = crd.AnyType
	}
	add(path, s.Type)
	if s.Open {
		add(path, crd.Open)
	}
	for _, value := range s.Enum {
		var text string
		if json.Unmarshal(value, &text) == nil {
			add(path, crd.EnumPrefix+text)
		}
	}
	for name, field := range s.Properties {
		field.record(path+"."+name, add)
	}
	if s.Items != nil {
		s.Items.record(path+"."+crd.Item, add)
	}
	if s.AdditionalProperties != nil {
		s.AdditionalProperties.record(path+"."+crd.AnyKey, add)
	}
}
