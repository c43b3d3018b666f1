package mesh

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// builtInProviders are in every mesh config: DefaultMeshConfig in istio/istio's pkg/config/mesh/mesh.go.
var builtInProviders = []string{"prometheus", "stackdriver", "envoy"}

// ProxyConfigAnnotation holds a pod's own proxy config.
const ProxyConfigAnnotation = "proxy.istio.io/config"

// Configs returns the mesh config of each revision. It is empty if neither the input nor the snapshot holds one.
func (m *Mesh) Configs() []*install.Config { return slices.Clone(m.configs()) }

// RevisionOf returns the revision or the tag that the pods or their namespace name, or "".
func (m *Mesh) RevisionOf(w *Workload) string {
	ns := m.Namespace(w.Namespace)
	// The injector's webhooks go by a pod's label only in a namespace that has none.
	if revision, label := ns.Revision(); revision != "" && w.Pod != nil && w.Injected(ns) != match.No {
		if label == install.InjectionLabel {
			return ""
		}
		return revision
	}
	return cmp.Or(w.Labels[install.RevisionLabel], ns.Labels[install.RevisionLabel])
}

// InstallServing returns the install that the pods get their config from, or nil.
func (m *Mesh) InstallServing(w *Workload) *install.Install {
	name := cmp.Or(m.RevisionOf(w), install.DefaultRevision)
	// "istioctl tag set default" switches off the injector of the revision default.
	tagged := lists.First(m.installs(), func(in *install.Install) bool { return slices.Contains(m.TagsOf(in.Revision), name) })
	if tagged != nil && w.Pod != nil && w.Injected(m.Namespace(w.Namespace)) != match.No {
		return tagged
	}
	return m.InstallOf(name)
}

// ConfigOf returns the mesh config of the revision that serves a workload, or nil if that is unknown.
func (m *Mesh) ConfigOf(w *Workload) *install.Config {
	configs := m.configs()
	if len(configs) == 1 {
		return configs[0]
	}
	revision := cmp.Or(m.RevisionOf(w), install.DefaultRevision)
	if in := m.InstallServing(w); in != nil {
		revision = in.Revision
	}
	return lists.First(configs, func(c *install.Config) bool { return c.Revision == revision })
}

// ExtensionProvider tells whether some revision has a provider of the name, and returns it unless it is built in.
func (m *Mesh) ExtensionProvider(name string) (*node.Node, match.Answer) {
	answer := match.No
	for _, c := range m.configs() {
		// Of two with one name, istiod keeps the last.
		for _, provider := range slices.Backward(c.ExtensionProviders()) {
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
	if own, err := manifest.ParseText(w.Annotation(ProxyConfigAnnotation)); err == nil && node.Get(own, field) != nil {
		return node.Get(node.Get(own, field), below...), "the annotation " + ProxyConfigAnnotation
	}
	if c := m.ConfigOf(w); c != nil {
		return c.Get(append([]string{"defaultConfig", field}, below...)...), "the mesh config's defaultConfig"
	}
	return nil, ""
}

func (m *Mesh) readConfigs() []*install.Config {
	var configs []*install.Config
	for _, r := range m.List(ConfigMap) {
		if config := install.ConfigIn(r); config != nil {
			config.Complete = config.Complete && m.IstiodFlag("SHARED_MESH_CONFIG") == ""
			// A vendored chart is rendered without the values that the input lacks.
			if in := m.InstallOf(config.Revision); in != nil && in.Chart != nil && !in.Chart.Complete() {
				config.Complete = false
			}
			configs = append(configs, config)
		}
	}
	for _, o := range m.Operators() {
		if o.InstallsIstiod() && !slices.ContainsFunc(configs, func(c *install.Config) bool { return c.Revision == o.Revision() }) {
			configs = append(configs, o.Config())
		}
	}
	return configs
}

// defaultExports gives the mesh config's key for the resources of each kind that have no exportTo.
var defaultExports = map[Kind]string{
	ServiceKind: "defaultServiceExportTo", ServiceEntry: "defaultServiceExportTo",
	VirtualService: "defaultVirtualServiceExportTo", DestinationRule: "defaultDestinationRuleExportTo",
}

// ExportedTo returns the namespaces whose proxies see a resource, or nil for all.
func (m *Mesh) ExportedTo(r *manifest.Resource) []string {
	namespaces := strings.Fields(strings.ReplaceAll(r.Annotation("networking.istio.io/exportTo"), ",", " "))
	if KindOf(r) != ServiceKind {
		namespaces = node.Texts(r.Peek("spec"), "exportTo")
	}
	if len(namespaces) == 0 {
		// What one revision shows to a namespace is not hidden from it.
		for _, c := range m.configs() {
			namespaces = append(namespaces, node.Texts(cmp.Or(c.Get(defaultExports[KindOf(r)]), node.Strings("*")))...)
		}
	}
	if len(namespaces) == 0 || slices.Contains(namespaces, "*") {
		return nil
	}
	return lists.Distinct(lists.Map(namespaces, func(to string) string { return cmp.Or(strings.TrimPrefix(to, "."), r.Namespace()) }))
}

// IsExported reports whether the proxies of a namespace, which may be "", may see a resource.
func (m *Mesh) IsExported(r *manifest.Resource, namespace string) bool {
	to := m.ExportedTo(r)
	return to == nil || namespace == "" || r.Namespace() == "" || slices.Contains(to, namespace)
}
