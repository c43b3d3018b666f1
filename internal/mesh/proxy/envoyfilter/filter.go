// Package envoyfilter reads EnvoyFilters as istiod does: their patches, what each reaches, their order,
// and the HTTP filter chain and per-route configs that they give a workload.
package envoyfilter

import (
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Set is the EnvoyFilters of a mesh, on some minors.
type Set struct {
	Mesh   *mesh.Mesh
	Minors istio.Set
	// Filters holds those of the input first.
	Filters []*Filter

	byResource    map[*manifest.Resource]*Filter
	proxyVersions map[string]ProxyVersion
	// proxyVersionSize counts the instructions of the proxyVersions.
	proxyVersionSize int
	ports            portClasses
	// routeConfigs lists the per-route configs of all Patches. Only a set that nobody edits keeps the answer.
	routeConfigs func() []*PerRouteConfig
}

// Filter is one EnvoyFilter resource.
type Filter struct {
	Set        *Set
	Resource   *manifest.Resource
	Spec       *node.Node
	Attachment *policy.Attachment
	// Workloads is the scope of the selector and the namespace alone.
	Workloads Scope
	Priority  int
	Patches   []*Patch
}

// Read reads every EnvoyFilter of the mesh. Patches are judged on the given minors.
func Read(m *mesh.Mesh, minors istio.Set) *Set {
	s := &Set{Mesh: m, Minors: minors, byResource: map[*manifest.Resource]*Filter{}, proxyVersions: map[string]ProxyVersion{}}
	s.routeConfigs = func() []*PerRouteConfig { return lists.FlatMap(s.Patches(), (*Patch).RouteConfigs) }
	for _, r := range m.Select(mesh.EnvoyFilter) {
		f := &Filter{Set: s, Resource: r}
		f.Reread()
		s.Filters, s.byResource[r] = append(s.Filters, f), f
	}
	return s
}

// Shared is Read for those who edit nothing. It reads once for each view.
func Shared(m *mesh.Mesh, minors istio.Set) *Set {
	type filtersOn istio.Set
	return mesh.Remember(m, filtersOn(minors), func() *Set {
		s := Read(m, minors)
		s.routeConfigs = sync.OnceValue(s.routeConfigs)
		return s
	})
}

// Reread is for after an edit of the selector, a match or the list of patches.
func (f *Filter) Reread() {
	f.Spec, f.Attachment = node.Get(f.Resource.Root(), "spec"), policy.AttachmentOf(f.Set.Mesh, f.Resource)
	f.Priority, _ = node.Number(f.Spec, "priority")
	f.Workloads, f.Patches = f.Set.ScopeOf(f.Attachment), nil
	for i, item := range node.Items(f.List()) {
		p := &Patch{Filter: f, Node: item, Index: i}
		p.ProxyVersion = f.Set.proxyVersion(node.Text(p.Match("proxy", "proxy_version")))
		p.Scope = p.readScope()
		f.Patches = append(f.Patches, p)
	}
}

// List returns configPatches.
func (f *Filter) List() *node.Node { return envoy.Get(f.Spec, "config_patches") }

// Patches lists the patches whose proxyVersion admits one of the set's minors.
func (s *Set) Patches() []*Patch {
	all := lists.FlatMap(s.Filters, func(f *Filter) []*Patch { return f.Patches })
	return lists.Filter(all, func(p *Patch) bool { return p.Minors != 0 })
}
