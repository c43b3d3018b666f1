package retargetistiod

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rootMisdirected = rules.Add(fn.Rule{
	Code: "istiod-root-misdirected", Severity: fn.Warning, Unfixed: fn.Warning,
	Summary: "Mesh-wide policies beside istiod reach only its own namespace.",
	Effect:  "The mesh's root namespace is one that istiod has left. After the repair, the policies that other packages hold in the old one stop being mesh-wide.",
	Advice:  "Run `meshpatch run retarget-istiod` with `rootNamespace` set to the namespace that you want, and move the mesh-wide policies there.",
})

var rootSet = rules.Add(fn.Rule{
	Code: "istiod-root-set", Severity: fn.Info,
	Summary: "The mesh's root namespace was set as the config says.",
})

var rootKept = rules.Add(fn.Rule{
	Code: "istiod-root-kept", Severity: fn.Warning,
	Summary: "The root namespace stayed behind, since moving it would change the reach of a policy.",
	Effect:  "Policies in the old root would stop guarding the mesh, and those in the new one would start to apply to all of it.",
	Advice:  "Set `rootNamespace` in the config: to the old namespace to keep it, or to the new one once the policies are where they belong.",
})

func (t *repair) retargetMeshConfig() {
	meshes := t.ownMeshConfigs()
	if len(meshes) == 0 && t.config.RootNamespace != "" && !t.config.Optional {
		t.Report(fn.TargetMissing, fn.Place{}, "rootNamespace is set, but the input lacks the mesh config of %s", t.source)
	}
	for _, config := range meshes {
		e := embedded{config.Resource, config.Source}
		t.edit(e, func(mesh *node.Node) {
			if node.IsMap(mesh) {
				t.stateAddress(e, mesh)
				t.retargetRoot(e, mesh, config.RootNamespace())
				t.followZipkin(e, node.Get(mesh, "defaultConfig", "tracing", "zipkin", "address"))
			}
		})
	}
}

// stateAddress writes the discovery address that a mesh config could leave out while istiod was the built-in one.
func (t *repair) stateAddress(e embedded, mesh *node.Node) {
	if !t.leavesBuiltIn() || node.Text(mesh, "defaultConfig", discoveryKey) != "" {
		return
	}
	defaults, err := node.EnsureMap(mesh, "defaultConfig")
	if err != nil {
		t.Report(fn.Malformed, e.at(mesh), "cannot set %s: %v", discoveryKey, err)
		return
	}
	wanted := discoveryAddressOf(t.to.service())
	node.SetString(defaults, discoveryKey, wanted)
	t.Report(addressMisdirected, e.at(mesh), "without a discoveryAddress, proxies call %s, but istiod is %s",
		discoveryAddressOf(builtIn), t.to).Changed("it is now %s", wanted)
}

func (t *repair) retargetRoot(e embedded, mesh *node.Node, old string) {
	n := node.Get(mesh, "rootNamespace")
	root, place := cmp.Or(t.config.RootNamespace, old), e.at(cmp.Or(n, mesh))
	if t.config.RootNamespace == "" && node.Text(n) != "" && t.renderedFor[old] {
		if policy := t.policyIn(old, t.to.namespace); policy != nil {
			t.Report(rootKept, place, "rootNamespace stays %s, since moving it would change the reach of %s; set rootNamespace to %s or %s in the config",
				old, policy, old, t.to.namespace)
		} else {
			root = t.to.namespace
		}
	}
	t.planChartFilters(old, root)
	if root == old {
		return
	}
	if t.config.RootNamespace == "" {
		t.Report(rootMisdirected, place, "rootNamespace is %s, but istiod is %s", old, t.to).
			Changed("changed it to %s: move any mesh-wide policies there, and confirm with rootNamespace in the config", root)
	} else {
		t.Report(rootSet, place, "changed rootNamespace from %s to %s", old, root)
	}
	node.SetString(mesh, "rootNamespace", root)
	for _, record := range t.recordedValues() {
		t.edit(record, func(values *node.Node) {
			t.setIn(record, "meshConfig.rootNamespace", node.Get(values, "meshConfig", "rootNamespace"), root)
		})
	}
}

// policyIn returns a resource of the input or the cluster that one of the namespaces would make mesh-wide, or nil.
func (t *repair) policyIn(namespaces ...string) *manifest.Resource {
	return lists.First(t.Mesh.Again().List(mesh.RootKinds...), func(r *manifest.Resource) bool {
		return slices.Contains(namespaces, t.home(r)) && !t.isChartFilter(r)
	})
}

// isChartFilter is false for a user's filter whose name only starts as those of the charts do.
func (t *repair) isChartFilter(r *manifest.Resource) bool {
	base := install.ChartFilter(r.Name())
	return base != "" && r.Kind() == "EnvoyFilter" &&
		(r.Name() == revisioned(base, t.source) || r.Name() == install.Revisioned(base, r.Labels()[install.RevisionLabel]))
}

// planChartFilters keeps the charts' EnvoyFilters in the root namespace, or else beside istiod, under the name of the revision.
func (t *repair) planChartFilters(oldRoot, root string) {
	for _, r := range t.All() {
		if !r.Is("networking.istio.io", "EnvoyFilter") {
			continue
		}
		switch base := install.ChartFilter(r.Name()); {
		case base == "" || r.Name() != revisioned(base, t.source):
		case t.home(r) == oldRoot:
			t.plan(r, object{r.Kind(), root, revisioned(base, t.to)})
		case t.home(r) == t.source.namespace:
			t.plan(r, object{r.Kind(), t.to.namespace, revisioned(base, t.to)})
		}
	}
}

// followZipkin changes the tracer's address that the charts assume up to Istio 1.20, unless a Zipkin is there.
func (t *repair) followZipkin(e embedded, n *node.Node) {
	for namespace := range t.renderedFor {
		zipkin := service{namespace, "zipkin"}
		if node.Text(n) == "zipkin."+namespace+":9411" && t.services[zipkin] == nil && t.liveServices[zipkin] == nil {
			t.setIn(e, "the Zipkin address", n, "zipkin."+t.to.namespace+":9411")
		}
	}
}
