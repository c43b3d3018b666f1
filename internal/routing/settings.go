package routing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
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

// named returns the resources of a kind and name, and parses no others.
func named(set *manifest.Set, group, kind, name string) []*manifest.Resource {
	var found []*manifest.Resource
	for _, r := range set.All() {
		if r.Name() == name && r.Is(group, kind) && !r.LocalConfig() {
			found = append(found, r)
		}
	}
	return found
}

// configMap returns the data of a ConfigMap from the input or else the cluster snapshot, or nil.
func (s *settings) configMap(name string) (map[string]string, error) {
	for _, set := range inputs(s.pass) {
		var data map[string]string
		for _, r := range named(set, "", "ConfigMap", name) {
			next := node.TextMap(r.Root(), "data")
			delete(next, "_example")
			if data != nil && !maps.Equal(data, next) {
				return nil, fmt.Errorf("the input holds ConfigMaps named %s that differ", name)
			}
			data = next
		}
		if data = withOperatorConfig(set, name, data); data != nil {
			return data, nil
		}
	}
	return nil, nil
}

// withOperatorConfig adds what the Knative operator writes into the ConfigMap.
func withOperatorConfig(set *manifest.Set, name string, data map[string]string) map[string]string {
	for _, r := range set.Select("operator.knative.dev", "KnativeServing") {
		for _, key := range []string{strings.TrimPrefix(name, "config-"), name} {
			if section := node.Get(r.Root(), "spec", "config", key); node.IsMap(section) {
				merged := map[string]string{}
				maps.Copy(merged, data)
				maps.Copy(merged, node.TextMap(section))
				data = merged
			}
		}
	}
	return data
}

func decodeJSON[T kserveIngress | kserveDeploy](data map[string]string, key string, into *T) error {
	if err := json.Unmarshal([]byte(cmp.Or(data[key], "{}")), into); err != nil {
		return fmt.Errorf("the key %s of ConfigMap %s is not valid: %w", key, kserveConfigMap, err)
	}
	return nil
}

// templateValues is what the templates of KServe and Knative can refer to.
type templateValues struct {
	Name, Namespace, Tag  string
	Domain, IngressDomain string
	Labels, Annotations   map[string]string
}

func valuesOf(r *manifest.Resource) templateValues {
	return templateValues{
		Name: r.Name(), Namespace: r.Namespace(),
		Labels: r.Labels(), Annotations: node.TextMap(r.Root(), "metadata", "annotations"),
	}
}

// render runs a template as the controllers do.
func (v templateValues) render(setting, text string) (string, error) {
	parsed, err := template.New(setting).Parse(text)
	if err != nil {
		return "", err
	}
	var result strings.Builder
	err = parsed.Execute(&result, v)
	return result.String(), err
}

// inputs returns the sets to look things up in, the input first.
func inputs(pass *fn.Pass) []*manifest.Set {
	if pass.Live == nil {
		return []*manifest.Set{pass.Set}
	}
	return []*manifest.Set{pass.Set, pass.Live}
}
