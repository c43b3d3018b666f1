package mesh

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Config is the mesh config of one revision.
type Config struct {
	// Resource is the istio ConfigMap or, if there is none, the last IstioOperator.
	Resource *manifest.Resource
	Revision string
	// Complete is true if what the config lacks is known to be unset. An IstioOperator may be one overlay of several,
	// and istiod may merge in a second ConfigMap.
	Complete bool
	// layers holds what wins first. Those of a ConfigMap are parsed from its text, and are not in its tree.
	layers []*node.Node
}

// Get returns a setting, such as "accessLogFile", or nil. The node is for reading only.
func (c *Config) Get(keys ...string) *node.Node {
	for _, layer := range c.layers {
		if value := node.Get(layer, keys...); !node.IsNull(value) {
			return value
		}
	}
	return nil
}

// builtInProviders are in every mesh config: DefaultMeshConfig in istio/istio's pkg/config/mesh/mesh.go.
var builtInProviders = []string{"prometheus", "stackdriver", "envoy"}

// ExtensionProviders returns the items of extensionProviders.
func (c *Config) ExtensionProviders() []*node.Node {
	var providers []*node.Node
	for _, layer := range c.layers {
		providers = append(providers, node.Items(layer, "extensionProviders")...)
	}
	return providers
}

// Configs returns the mesh config of each revision. It is empty if neither the input nor the snapshot holds one.
func (m *Mesh) Configs() []*Config { return slices.Clone(m.configs()) }

// RevisionOf returns the revision or the tag that the pods or their namespace ask for, or "".
func (m *Mesh) RevisionOf(w *Workload) string {
	return cmp.Or(w.Labels[istiod.RevisionLabel], m.Namespace(w.Namespace).Labels[istiod.RevisionLabel])
}

// ConfigOf returns the mesh config of the revision that serves a workload, or nil if that is unknown.
func (m *Mesh) ConfigOf(w *Workload) *Config {
	configs := m.configs()
	if len(configs) == 1 {
		return configs[0]
	}
	revision := cmp.Or(m.RevisionOf(w), istiod.DefaultRevision)
	if i := slices.IndexFunc(configs, func(c *Config) bool { return c.Revision == revision }); i >= 0 {
		return configs[i]
	}
	return nil
}

// ExtensionProvider tells whether some revision has a provider of the name, and returns it unless it is built in.
func (m *Mesh) ExtensionProvider(name string) (*node.Node, match.Answer) {
	answer := match.No
	for _, c := range m.configs() {
		for _, provider := range c.ExtensionProviders() {
			if node.Text(provider, "name") == name {
				return provider, match.Yes
			}
		}
		if !c.Complete {
			answer = match.Unknown
		}
	}
	if slices.Contains(builtInProviders, name) {
		return nil, match.Yes
	}
	if len(m.configs()) == 0 {
		return nil, match.Unknown
	}
	return nil, answer
}

// ProxySetting returns a field of a workload's ProxyConfig, such as "gatewayTopology", "proxyProtocol", or nil.
// The pods' annotation replaces a top-level field of the mesh's defaultConfig. from says which of the two set it.
func (m *Mesh) ProxySetting(w *Workload, field string, below ...string) (value *node.Node, from string) {
	const annotation = "proxy.istio.io/config"
	text := node.Text(w.Pod, "metadata", "annotations", annotation)
	if w.Pod == nil && w.Resource != nil && KindOf(w.Resource) == KubernetesGateway {
		text = cmp.Or(node.Text(w.Resource.Root(), "spec", "infrastructure", "annotations", annotation), w.Resource.Annotation(annotation))
	}
	if own, err := manifest.ParseText(text); err == nil && node.Get(own, field) != nil {
		return node.Get(node.Get(own, field), below...), "the annotation " + annotation
	}
	if c := m.ConfigOf(w); c != nil {
		return c.Get(append([]string{"defaultConfig", field}, below...)...), "the mesh config's defaultConfig"
	}
	return nil, ""
}

func (m *Mesh) readConfigs() []*Config {
	var configs []*Config
	merged := slices.ContainsFunc(m.planes(), func(p istiod.ControlPlane) bool { return p.Env("SHARED_MESH_CONFIG") != "" })
	for _, r := range m.List(Kind{"", "ConfigMap"}) {
		if r.Name() != "istio" && !strings.HasPrefix(r.Name(), "istio-") || !r.Mentions("mesh") {
			continue
		}
		if settings := istiod.MeshConfig(r); settings != nil {
			revision := cmp.Or(strings.TrimPrefix(strings.TrimPrefix(r.Name(), "istio"), "-"), istiod.DefaultRevision)
			configs = append(configs, &Config{Resource: r, Revision: revision, Complete: !merged, layers: []*node.Node{settings}})
		}
	}
	if len(configs) > 0 {
		return configs
	}
	for _, l := range m.layers {
		for _, r := range slices.Backward(l.set.Select("install.istio.io", "IstioOperator")) {
			spec := node.Get(r.Root(), "spec")
			revision := cmp.Or(node.Text(spec, "revision"), node.Text(spec, "values", "revision"), istiod.DefaultRevision)
			i := slices.IndexFunc(configs, func(c *Config) bool { return c.Revision == revision })
			if i < 0 {
				i, configs = len(configs), append(configs, &Config{Resource: r, Revision: revision})
			}
			configs[i].layers = append(configs[i].layers, node.Get(spec, "meshConfig"), node.Get(spec, "values", "meshConfig"))
		}
	}
	return configs
}
