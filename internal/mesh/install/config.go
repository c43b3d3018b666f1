package install

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const configMapName = "istio"

// Config is the mesh config of one revision.
type Config struct {
	*values.Values
	// Resource is the istio ConfigMap or, if there is none, the last IstioOperator.
	Resource *manifest.Resource
	// Source is the ConfigMap's string that holds the config, or nil.
	Source   *node.Node
	Revision string
	// Complete is true if what the config lacks is known to be unset. An IstioOperator may be one overlay of several,
	// and istiod may merge in a second ConfigMap.
	Complete bool
}

// ConfigIn returns the mesh config of a ConfigMap, or nil if it holds none. Text that is not YAML gives one without settings.
func ConfigIn(r *manifest.Resource) *Config {
	revision, named := strings.CutPrefix(r.Name(), configMapName+"-")
	if r.Name() == configMapName {
		revision, named = DefaultRevision, true
	}
	if !named || !r.Mentions("mesh") {
		return nil
	}
	text := node.Get(r.Root(), "data", "mesh")
	if node.Text(text) == "" {
		return nil
	}
	root, err := manifest.ParseText(text.Value)
	return &Config{
		Values:   values.Merge([]values.Layer{{Resource: r, Root: root, Text: text}}),
		Resource: r, Source: text, Revision: revision, Complete: err == nil && !r.Partial(),
	}
}

// ConfigsIn returns the mesh configs of a set's ConfigMaps.
func ConfigsIn(set *manifest.Set) []*Config {
	var configs []*Config
	for _, r := range set.List("", "ConfigMap") {
		if config := ConfigIn(r); config != nil && !r.LocalConfig() {
			configs = append(configs, config)
		}
	}
	return configs
}

// RootNamespace is istio-system unless the config names another, wherever istiod runs.
func (c *Config) RootNamespace() string { return cmp.Or(c.Text("rootNamespace"), DefaultNamespace) }

// ExtensionProviders returns the items of extensionProviders.
func (c *Config) ExtensionProviders() []*node.Node { return node.Items(c.Get("extensionProviders")) }

// ProviderNames returns the names of ExtensionProviders.
func (c *Config) ProviderNames() []string {
	return lists.Map(c.ExtensionProviders(), func(provider *node.Node) string { return node.Text(provider, "name") })
}

// Holder returns the resource in which a setting counts: the one that sets it, or else Resource.
func (c *Config) Holder(keys ...string) *manifest.Resource {
	return cmp.Or(c.Setting(keys...).Resource, c.Resource)
}
