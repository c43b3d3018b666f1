// Package schema describes each config kind as JSON Schema, from the Go types that decode it.
package schema

import (
	"encoding/json"
	"reflect"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
)

// draft is the newest that editors' YAML servers support in full.
const draft = "http://json-schema.org/draft-07/schema#"

type schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Others is the schema of a map's values, or false for a struct.
	Others   json.RawMessage `json:"additionalProperties,omitempty"`
	Items    *schema         `json:"items,omitempty"`
	MinItems int             `json:"minItems,omitempty"`
	AllOf    []*schema       `json:"allOf,omitempty"`
	If       *schema         `json:"if,omitempty"`
	Then     *schema         `json:"then,omitempty"`
}

// Files returns the schema of each function, of Pipeline, Check and Repository, by file name.
func Files(definitions []*fn.Definition) (map[string][]byte, error) {
	documents := map[string]*schema{
		"pipeline":   document(config.PipelineKind, "Run functions in order, over one parse", pipeline(definitions)),
		"check":      document(config.CheckKind, "Report faults, and change nothing", spec(reflect.TypeFor[check.Config]())),
		"repository": document(config.RepositoryKind, "Describe a source tree, in its .meshpatch.yaml", spec(reflect.TypeFor[config.Repository]())),
	}
	for _, definition := range definitions {
		documents[definition.Name()] = document(definition.Kind, definition.Summary, spec(reflect.TypeOf(definition.New())))
	}
	files := map[string][]byte{}
	for name, document := range documents {
		text, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return nil, err
		}
		files[name+".json"] = append(text, '\n')
	}
	return files, nil
}

func document(kind, summary string, spec *schema) *schema {
	s := object(map[string]*schema{
		"apiVersion": {Enum: []string{config.APIVersion}},
		"kind":       {Enum: []string{kind}},
		"metadata": {Type: []string{"object"}, Properties: map[string]*schema{
			"name": {Type: []string{"string"}, Description: "Names the resources that this config generates."},
		}},
		"spec": spec,
	}, "apiVersion", "kind")
	s.Draft, s.Title, s.Description = draft, kind, summary
	return s
}

func object(properties map[string]*schema, required ...string) *schema {
	return &schema{Type: []string{"object"}, Properties: properties, Required: required, Others: json.RawMessage("false")}
}

func pipeline(definitions []*fn.Definition) *schema {
	kind := &schema{Description: "The function to run."}
	step := object(map[string]*schema{
		"kind": kind,
		"name": {Type: []string{"string"}, Description: "Names the resources that this step generates. Omitted means the Pipeline's name."},
		"spec": {},
	}, "kind")
	for _, definition := range definitions {
		names := []string{definition.Kind, definition.Name()}
		kind.Enum = append(kind.Enum, names...)
		step.AllOf = append(step.AllOf, &schema{
			If:   &schema{Properties: map[string]*schema{"kind": {Enum: names}}, Required: []string{"kind"}},
			Then: &schema{Properties: map[string]*schema{"spec": spec(reflect.TypeOf(definition.New()))}},
		})
	}
	return object(map[string]*schema{"steps": {Type: []string{"array"}, Items: step, MinItems: 1}}, "steps")
}

// spec may be left empty.
func spec(t reflect.Type) *schema {
	s := describe(t, nil)
	s.Type = append(s.Type, "null")
	return s
}

func describe(t reflect.Type, enum []string) *schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem(), enum)
	case config.IsText(t) && enum != nil:
		return &schema{Enum: enum}
	case config.IsText(t):
		// Scalars are read as typed, so 1.20 and true are text too.
		return &schema{Type: []string{"string", "number", "boolean"}}
	case t.Kind() == reflect.Bool:
		return &schema{Type: []string{"boolean"}}
	case t.Kind() == reflect.Slice && config.IsText(t.Elem()):
		return &schema{Type: []string{"array", "string", "number"}, Items: describe(t.Elem(), enum)}
	case t.Kind() == reflect.Slice:
		return &schema{Type: []string{"array"}, Items: describe(t.Elem(), enum)}
	case t.Kind() == reflect.Map:
		values, _ := json.Marshal(describe(t.Elem(), nil)) // a schema holds only text and numbers
		return &schema{Type: []string{"object"}, Others: values}
	case t.Kind() == reflect.Struct:
		return describeStruct(t)
	}
	return &schema{Type: []string{"integer"}}
}

func describeStruct(t reflect.Type) *schema {
	properties := map[string]*schema{}
	for _, field := range config.Fields(t) {
		properties[field.Key] = describe(field.Type, field.Enum)
		properties[field.Key].Description = field.Doc
	}
	return object(properties)
}
