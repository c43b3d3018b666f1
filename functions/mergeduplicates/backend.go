package mergeduplicates

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

var backendLost = rules.Add(fn.Rule{
	Code: "merge-backend-lost", Severity: fn.Error,
	Summary: "A port would no longer get the BackendConfig that one of the copies gives it.",
	Effect:  "GKE builds that backend without the BackendConfig, and so perhaps without IAP, and reports no error.",
	Advice:  "Give the port one name in both copies, and one key in both annotations.",
})

const appProtocolsKey, alphaAppProtocolsKey = "cloud.google.com/app-protocols", "service.alpha.kubernetes.io/app-protocols"

var jsonAnnotations = []string{gateway.BackendConfigKey, gateway.BetaBackendConfigKey, gateway.NEGKey, appProtocolsKey, alphaAppProtocolsKey}

// hidingKeys are the annotations of which GKE reads only the first when both are there.
var hidingKeys = [][2]string{{gateway.BackendConfigKey, gateway.BetaBackendConfigKey}, {alphaAppProtocolsKey, appProtocolsKey}}

func holdsJSON(p path) bool {
	return slices.ContainsFunc(jsonAnnotations, func(key string) bool { return p.is("metadata", "annotations", key) })
}

// parseJSON returns the object in a string, or nil if it holds none.
func (f *folder) parseJSON(text *node.Node) *node.Node {
	if tree, done := f.embedded[text]; done || !node.IsString(text) {
		return tree
	}
	tree, err := node.ParseJSON([]byte(text.Value))
	if err != nil || !node.IsMap(tree) {
		return nil
	}
	tree = node.Detach(tree)
	node.Walk(tree, func(n *node.Node) { f.sources[n] = f.sourceOf(text) })
	f.embedded[text] = tree
	return tree
}

// mergeJSON merges two annotations by key, in the layout of ours.
func (f *folder) mergeJSON(p path, ours, theirs *node.Node) *node.Node {
	merged, addition := f.parseJSON(ours), f.parseJSON(theirs)
	if merged == nil || addition == nil {
		return f.choose(p, ours, theirs)
	}
	f.mergeMaps(p, merged, addition)
	text, err := manifest.EditText(ours.Value, func(root *node.Node) error {
		root.Content = node.Clone(merged).Content
		return nil
	})
	if err != nil {
		f.fail(fn.Malformed, f.sourceOf(ours), "cannot merge the JSON: %v", err)
		return ours
	}
	node.SetText(ours, text)
	return ours
}

// mergeHiddenKeys repeats a copy's annotation under the key by which the other copy would hide it.
func (f *folder) mergeHiddenKeys(ours, theirs *node.Node) {
	a, b := node.Get(ours, "metadata", "annotations"), node.Get(theirs, "metadata", "annotations")
	for _, keys := range hidingKeys {
		for _, pair := range [][2]*node.Node{{a, b}, {b, a}} {
			hidden := node.Get(pair[0], keys[1])
			if hidden != nil && node.Get(pair[0], keys[0]) == nil && node.Get(pair[1], keys[0]) != nil {
				repeated := node.String(hidden.Value)
				repeated.Style = hidden.Style
				f.sources[repeated] = f.sourceOf(hidden)
				node.Set(pair[0], keys[0], repeated)
			}
		}
	}
}

// route is the entry of a copy's annotation that gives one port its BackendConfig.
type route struct {
	port   int
	config string
	// keys lead to the entry.
	keys []string
	from source
}

func (f *folder) backendAnnotation(root *node.Node) *node.Node {
	annotations := node.Get(root, "metadata", "annotations")
	return f.parseJSON(orElse(node.Get(annotations, gateway.BackendConfigKey), node.Get(annotations, gateway.BetaBackendConfigKey)))
}

func (f *folder) resolve(annotation *node.Node, port gateway.Port) route {
	var backends gateway.Backends
	if node.Decode(annotation, &backends) != nil {
		return route{port: port.Number}
	}
	keys := []string{"default"}
	if key, found := backends.EntryFor(port); found {
		keys = []string{"ports", key}
	}
	return route{port.Number, backends.Resolve(port), keys, f.sourceOf(node.Get(annotation, keys...))}
}

// backendRoutes returns what each annotation does for the ports of either copy, before the merge.
func (f *folder) backendRoutes(ours, theirs *node.Node) []route {
	var routes []route
	for _, pair := range [][2]*node.Node{{ours, theirs}, {theirs, ours}} {
		annotation, seen := f.backendAnnotation(pair[0]), map[int]bool{}
		if annotation == nil {
			continue
		}
		for _, port := range slices.Concat(gateway.PortsOf(pair[0]), gateway.PortsOf(pair[1])) {
			if r := f.resolve(annotation, port); r.config != "" && !seen[r.port] {
				seen[r.port] = true
				routes = append(routes, r)
			}
		}
	}
	return routes
}

// checkBackends finds the entries that survived the merge but no longer reach their port,
// because the port was renamed or an entry of the other copy goes before them.
func (f *folder) checkBackends(root *node.Node, routes []route) {
	if f.halted() {
		return
	}
	annotation, ports := f.backendAnnotation(root), gateway.PortsOf(root)
	for _, was := range routes {
		i := slices.IndexFunc(ports, func(port gateway.Port) bool { return port.Number == was.port })
		if i < 0 && was.keys[0] == "default" || node.Text(annotation, was.keys...) != was.config {
			continue // the port or the entry lost a conflict, which was reported
		}
		if i < 0 {
			// The port lost to a namesake. An entry by name now serves that one, but an entry by number serves none.
			if !slices.ContainsFunc(ports, func(port gateway.Port) bool { return port.Name == was.keys[1] }) {
				f.fail(backendLost, was.from, "port %d does not survive the merge, so no port would get the BackendConfig %s by the entry %q; key it by the port's name",
					was.port, was.config, was.keys[1])
			}
			continue
		}
		switch now := f.resolve(annotation, ports[i]); {
		case now.config == was.config:
		case was.keys[0] == "default" && now.config != "":
			f.pass.Report(meaningChanged, f.place(now.from), "port %d gets BackendConfig %s, not the default %s of %s; make sure that is intended",
				was.port, now.config, was.config, f.describe(was.from))
		default:
			f.fail(backendLost, was.from, "after the merge, the entry %q would no longer give port %d the BackendConfig %s; use the key %q for it in every copy",
				was.keys[len(was.keys)-1], was.port, was.config, ports[i].Key())
		}
	}
}
