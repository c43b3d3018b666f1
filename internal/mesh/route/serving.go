package route

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Serving is the configuration of KServe and Knative, read when it is first needed.
type Serving struct {
	mesh    *mesh.Mesh
	kserve  func() (*kserveConfig, error)
	knative func() (*knativeConfig, error)

	mappedDomains func() map[Key][]string
}

// NewServing reads nothing.
func NewServing(m *mesh.Mesh) *Serving {
	s := &Serving{mesh: m}
	s.kserve, s.knative = sync.OnceValues(s.readKServe), sync.OnceValues(s.readKnative)
	s.mappedDomains = sync.OnceValue(s.readMappedDomains)
	return s
}

// Addresses returns where the gateway serves a Knative Service or an InferenceService.
func (s *Serving) Addresses(service *manifest.Resource) (Addresses, error) {
	if service.Kind() == KnativeService {
		return s.knativeAddresses(service)
	}
	return s.kserveAddresses(service)
}

var operatorKind = mesh.Kind{Group: "operator.knative.dev", Name: "KnativeServing"}

// configMap returns the data of a ConfigMap with what the Knative operator writes into it, or nil.
func (s *Serving) configMap(name string) (map[string]string, error) {
	keys := []string{strings.TrimPrefix(name, "config-"), name}
	sources := s.mesh.Named(mesh.ConfigMap, "", name)
	for _, r := range s.mesh.Select(operatorKind) {
		if slices.ContainsFunc(keys, func(key string) bool { return node.IsMap(node.Get(r.Root(), "spec", "config", key)) }) {
			sources = append(sources, r)
		}
	}
	if slices.ContainsFunc(sources, s.mesh.InInput) {
		// The cluster's ConfigMap may hold keys that the input's operator resource no longer has.
		sources = slices.DeleteFunc(sources, func(r *manifest.Resource) bool { return !s.mesh.InInput(r) })
	}
	var data map[string]string
	for _, r := range sources {
		if mesh.KindOf(r) == operatorKind {
			if data == nil {
				data = map[string]string{}
			}
			for _, key := range keys {
				maps.Copy(data, node.TextMap(r.Root(), "spec", "config", key))
			}
			continue
		}
		next := node.TextMap(r.Root(), "data")
		delete(next, "_example")
		if data != nil && !maps.Equal(data, next) {
			return nil, fmt.Errorf("the input holds ConfigMaps named %s that differ", name)
		}
		data = next
	}
	return data, nil
}

func decodeJSON[T kserveIngress | kserveDeploy](data map[string]string, key string, into *T) error {
	return keyError(kserveConfigMap, key, json.Unmarshal([]byte(cmp.Or(data[key], "{}")), into))
}
