package mergeduplicates

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var backendLost = rules.Add(fn.Rule{
	Code: "merge-backend-lost", Severity: fn.Error,
	Summary: "Merging would take a port's BackendConfig away, and perhaps IAP with it.",
	Effect:  "GKE builds that backend without the BackendConfig, and reports no error.",
	Advice:  "Give the port one name in both copies, and one key in both annotations.",
})

const appProtocolsKey, alphaAppProtocolsKey = "cloud.google.com/app-protocols", "service.alpha.kubernetes.io/app-protocols"

var jsonAnnotations = []string{gateway.BackendConfigKey, gateway.BetaBackendConfigKey, gateway.NEGKey, appProtocolsKey, alphaAppProtocolsKey}

// annotationPrecedence holds pairs of annotations. When both are present, GKE reads only the first.
var annotationPrecedence = [][2]string{{gateway.BackendConfigKey, gateway.BetaBackendConfigKey}, {alphaAppProtocolsKey, appProtocolsKey}}

func holdsJSON(p node.Path) bool {
	return slices.ContainsFunc(jsonAnnotations, func(key string) bool { return p.Is("metadata", "annotations", key) })
}

// parseJSON returns the object in a string, or nil if it holds none.
func (m *merger) parseJSON(text *node.Node) *node.Node {
	if tree, done := m.embedded[text]; done || !node.IsString(text) {
		return tree
	}
	tree, err := node.ParseJSON([]byte(text.Value))
	if err != nil || !node.IsMap(tree) {
		return nil
	}
	tree = node.Detach(tree)
	node.Walk(tree, func(n *node.Node) { m.sources[n] = m.sourceOf(text) })
	m.embedded[text] = tree
	return tree
}

// mergeJSON merges two annotations by key, in the layout of ours.
func (m *merger) mergeJSON(p node.Path, ours, theirs *node.Node) *node.Node {
	merged, addition := m.parseJSON(ours), m.parseJSON(theirs)
	if merged == nil || addition == nil {
		return m.choose(p, ours, theirs)
	}
	m.mergeMaps(p, merged, addition)
	text, err := manifest.EditText(ours.Value, func(root *node.Node) error {
		root.Content = node.Clone(merged).Content
		return nil
	})
	if err != nil {
		m.fail(fn.Malformed, m.sourceOf(ours), "cannot merge the JSON: %v", err)
		return ours
	}
	node.SetText(ours, text)
	return ours
}

// mergeHiddenKeys copies an annotation to the key that GKE prefers, if only the other copy has that key.
// GKE would otherwise ignore it after the merge.
func (m *merger) mergeHiddenKeys(ours, theirs *node.Node) {
	a, b := node.Get(ours, "metadata", "annotations"), node.Get(theirs, "metadata", "annotations")
	for _, keys := range annotationPrecedence {
		for _, pair := range [][2]*node.Node{{a, b}, {b, a}} {
			hidden := m.get(pair[0], keys[1])
			if hidden != nil && m.get(pair[0], keys[0]) == nil && m.get(pair[1], keys[0]) != nil {
				repeated := node.String(hidden.Value)
				repeated.Style = hidden.Style
				m.sources[repeated] = m.sourceOf(hidden)
				node.Set(pair[0], keys[0], repeated)
				m.changed = m.changed || pair[0] == a
			}
		}
	}
}

// binding is the entry of a copy's annotation that gives one port its BackendConfig.
type binding struct {
	port   int
	config string
	// keys lead to the entry.
	keys []string
	from source
}

func (m *merger) backendAnnotation(root *node.Node) *node.Node {
	annotations := node.Get(root, "metadata", "annotations")
	return m.parseJSON(orElse(m.get(annotations, gateway.BackendConfigKey), m.get(annotations, gateway.BetaBackendConfigKey)))
}

func (m *merger) bindingOf(annotation *node.Node, port gateway.Port) binding {
	var backends gateway.Backends
	if node.Decode(annotation, &backends) != nil {
		return binding{port: port.Number}
	}
	keys := []string{"default"}
	if key, found := backends.EntryFor(port); found {
		keys = []string{"ports", key}
	}
	return binding{port.Number, backends.Resolve(port), keys, m.sourceOf(node.Get(annotation, keys...))}
}

// backendBindings returns what each annotation does for the ports of either copy, before the merge.
func (m *merger) backendBindings(ours, theirs *node.Node) []binding {
	if m.kind != service || m.onlyAddsPorts(ours, theirs) {
		return nil
	}
	var bindings []binding
	for _, pair := range [][2]*node.Node{{ours, theirs}, {theirs, ours}} {
		annotation, seen := m.backendAnnotation(pair[0]), map[int]bool{}
		if annotation == nil {
			continue
		}
		for _, port := range slices.Concat(gateway.PortsOf(pair[0], nil), gateway.PortsOf(pair[1], nil)) {
			if r := m.bindingOf(annotation, port); r.config != "" && !seen[r.port] {
				seen[r.port] = true
				bindings = append(bindings, r)
			}
		}
	}
	return bindings
}

// onlyAddsPorts reports whether a copy leaves the annotation and the existing ports as they are.
// No port can then lose its BackendConfig.
func (m *merger) onlyAddsPorts(ours, theirs *node.Node) bool {
	for _, key := range []string{gateway.BackendConfigKey, gateway.BetaBackendConfigKey} {
		their := node.Get(theirs, "metadata", "annotations", key)
		if their != nil && !node.Equal(their, m.get(node.Get(ours, "metadata", "annotations"), key)) {
			return false
		}
	}
	return m.areNew(node.PathOf("spec", "ports"), node.Get(ours, "spec", "ports"), node.Get(theirs, "spec", "ports"))
}

// checkBackends finds the entries that survived the merge but no longer reach their port,
// because the port was renamed or an entry of the other copy goes before them.
func (m *merger) checkBackends(root *node.Node, bindings []binding) {
	if len(bindings) == 0 || m.stopped() {
		return
	}
	annotation, ports := m.backendAnnotation(root), gateway.PortsOf(root, nil)
	for _, was := range bindings {
		i := slices.IndexFunc(ports, func(port gateway.Port) bool { return port.Number == was.port })
		if i < 0 && was.keys[0] == "default" || node.Text(annotation, was.keys...) != was.config {
			continue // the port or the entry lost a conflict, which was reported
		}
		if i < 0 {
			// Another port of the same name won. An entry by name now applies to that port, but an entry by number applies to none.
			if !slices.ContainsFunc(ports, func(port gateway.Port) bool { return port.Name == was.keys[1] }) {
				m.fail(backendLost, was.from, "port %d does not survive the merge, so no port would get the BackendConfig %s by the entry %q; key it by the port's name",
					was.port, was.config, was.keys[1])
			}
			continue
		}
		switch now := m.bindingOf(annotation, ports[i]); {
		case now.config == was.config:
		case was.keys[0] == "default" && now.config != "":
			m.pass.Report(meaningChanged, m.place(now.from), "port %d gets BackendConfig %s, not the default %s of %s; make sure that is intended",
				was.port, now.config, was.config, m.describe(was.from))
		default:
			m.fail(backendLost, was.from, "after the merge, the entry %q would no longer give port %d the BackendConfig %s; use the key %q for it in every copy",
				was.keys[len(was.keys)-1], was.port, was.config, ports[i].Key())
		}
	}
}
