package routing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// settings is the configuration of KServe and Knative, read when it is first needed.
type settings struct {
	pass    *fn.Pass
	kserve  func() (*kserveConfig, error)
	knative func() (*knativeConfig, error)

	mappedDomains func() map[Key][]string
}

func newSettings(pass *fn.Pass) *settings {
	s := &settings{pass: pass}
	s.kserve, s.knative = sync.OnceValues(s.readKServe), sync.OnceValues(s.readKnative)
	s.mappedDomains = sync.OnceValue(s.readMappedDomains)
	return s
}

var (
	configMapKind = mesh.Kind{Name: "ConfigMap"}
	operatorKind  = mesh.Kind{Group: "operator.knative.dev", Name: "KnativeServing"}
)

// configMap returns the data of a ConfigMap with what the Knative operator writes into it, or nil.
func (s *settings) configMap(name string) (map[string]string, error) {
	keys := []string{strings.TrimPrefix(name, "config-"), name}
	sources := s.pass.Mesh.Named(configMapKind, "", name)
	for _, r := range s.pass.Mesh.Select(operatorKind) {
		if slices.ContainsFunc(keys, func(key string) bool { return node.IsMap(node.Get(r.Root(), "spec", "config", key)) }) {
			sources = append(sources, r)
		}
	}
	if slices.ContainsFunc(sources, s.pass.Mesh.InInput) {
		// The cluster's ConfigMap may hold keys that the input's operator resource no longer has.
		sources = slices.DeleteFunc(sources, func(r *manifest.Resource) bool { return !s.pass.Mesh.InInput(r) })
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
	if err := json.Unmarshal([]byte(cmp.Or(data[key], "{}")), into); err != nil {
		return fmt.Errorf("the key %s of ConfigMap %s is not valid: %w", key, kserveConfigMap, err)
	}
	return nil
}
