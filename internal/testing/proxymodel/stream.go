package proxymodel

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	networking "istio.io/api/networking/v1alpha3"
	"sigs.k8s.io/yaml"
)

// EnvoyFilter is one resource of that kind.
type EnvoyFilter struct {
	Name, Namespace string
	Spec            *networking.EnvoyFilter
}

type document struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec"`
}

var separator = regexp.MustCompile(`(?m)^---\s*$`)

// ReadEnvoyFilters decodes the EnvoyFilters of a YAML stream strictly.
func ReadEnvoyFilters(stream string) ([]EnvoyFilter, error) {
	var objects []EnvoyFilter
	for _, text := range separator.Split(stream, -1) {
		var read document
		if err := yaml.Unmarshal([]byte(text), &read); err != nil {
			return nil, err
		}
		if read.Kind != "EnvoyFilter" {
			continue
		}
		object := EnvoyFilter{read.Metadata.Name, read.Metadata.Namespace, &networking.EnvoyFilter{}}
		if err := protojson.Unmarshal(read.Spec, object.Spec); err != nil {
			return nil, fmt.Errorf("EnvoyFilter %s: %w", object.Name, err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func writeEnvoyFilters(objects []EnvoyFilter) string {
	var stream strings.Builder
	for _, object := range objects {
		written := document{APIVersion: "networking.istio.io/v1alpha3", Kind: "EnvoyFilter", Spec: must(protojson.Marshal(object.Spec))}
		written.Metadata.Name, written.Metadata.Namespace = object.Name, object.Namespace
		if len(object.Spec.GetConfigPatches()) > 0 {
			fmt.Fprintf(&stream, "---\n%s", must(yaml.Marshal(written)))
		}
	}
	return stream.String()
}

// must is for encoding values that this package made itself.
func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}
