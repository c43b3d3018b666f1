package schema

import (
	"encoding/json"
	"reflect"
)

// Kind returns the schema of a kind that another module decodes with config.DecodeSpec.
func Kind(kind, summary string, specType reflect.Type) ([]byte, error) {
	s := document(kind, summary, describe(specType, nil))
	s.Properties["metadata"].Properties["name"].Description = "Names it in the results."
	openNodes(s)
	text, err := json.MarshalIndent(s, "", "  ")
	return append(text, '\n'), err
}

// openNodes allows any key in a field that stays a node, which describe takes for a struct without fields.
func openNodes(s *schema) {
	if s == nil {
		return
	}
	if s.Properties != nil && len(s.Properties) == 0 {
		s.Others = nil
	}
	openNodes(s.Items)
	for _, property := range s.Properties {
		openNodes(property)
	}
}
