package envoyfilter

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Anchors finds where the filter that a patch is relative to comes from. It needs no workload in the input.
type Anchors struct {
	// plugins gives the namespaces of the WasmPlugins of each name that the mesh has, or that a patch is anchored on.
	plugins  map[string][]string
	inserted Indexes[*Patch]
	// lastMoved holds, by applyTo, the patches that may remove or replace the filter that ends a chain.
	lastMoved Indexes[*Patch]
	// appended holds, by applyTo, the patches that may put a filter at the end of a chain.
	appended Indexes[*Patch]
	// copies gives the minors on which one of the patches that differ only in the form of a plugin's name finds its anchor.
	// variants does so for patches whose settings may differ too.
	copies, variants map[alternative]istio.Set
}

// Anchors reads the patches as they are now.
func (s *Set) Anchors() *Anchors {
	a := &Anchors{plugins: map[string][]string{}, inserted: Indexes[*Patch]{}, lastMoved: Indexes[*Patch]{}, appended: Indexes[*Patch]{}}
	for _, r := range s.Mesh.List(mesh.WasmPlugin) {
		a.plugins[r.Name()] = append(a.plugins[r.Name()], r.Namespace())
	}
	for _, p := range s.Patches() {
		if form, namespace, name, ok := istio.ParsePluginName(node.Text(p.Anchor())); ok && !form.Bare() && form.Kind == "WasmPlugin" {
			a.plugins[name] = append(a.plugins[name], namespace)
		}
		if envoy.IsTerminal(p.CanonicalAnchor()) && (p.Operation() == "REMOVE" || p.Operation() == "REPLACE") {
			a.lastMoved.Add(p.ApplyTo(), p.Scope, p)
		}
		if p.Slot().After {
			a.appended.Add(p.ApplyTo(), p.Scope, p)
		}
		p.Walk(func(o *envoy.Object) {
			if slices.Contains(envoy.FilterTypes, o.Message) && (o.Parent != nil || !p.Merges() || node.Text(o.Node, "name") != node.Text(p.Anchor())) {
				a.inserted.Add(node.Text(o.Node, "name"), p.Scope, p)
			}
		})
	}
	a.readAlternatives(s.Patches())
	return a
}

// FromIstio gives the minors on which Istio may put the patch's anchor in a chain. For a plugin's filter it adds those
// on which a copy of the patch, for the same workloads, has the name that the filter has there.
func (a *Anchors) FromIstio(p *Patch) istio.Set {
	if plugin, ok := a.PluginAnchor(p); ok {
		return plugin.Form.Set | a.copies[p.asAlternative(plugin)]
	}
	return istio.AddsFilter(p.ApplyTo(), p.CanonicalAnchor())
}

// InsertedBy lists the patches that may give p's workloads a filter of its anchor's name.
// They are tooLate if istiod applies them all after p, which it never does for a MERGE.
func (a *Anchors) InsertedBy(p *Patch) (inserts []*Patch, tooLate bool) {
	inserts = slices.Concat(a.inserted[node.Text(p.Anchor())].Meeting(p.Scope), a.inserted[p.CanonicalAnchor()].Meeting(p.Scope))
	return inserts, len(inserts) > 0 && !slices.ContainsFunc(inserts, p.sees)
}

// sees reports whether istiod may have applied the other patch when it comes to p.
func (p *Patch) sees(other *Patch) bool {
	return p.Merges() || other.ApplyTo() != p.ApplyTo() || !p.Before(other)
}

// KeepsLast reports whether the patch is for chains of HTTP or network filters that still end as Istio made them.
func (a *Anchors) KeepsLast(p *Patch) bool {
	switch p.ApplyTo() {
	case "HTTP_FILTER":
		if !p.InConnectionManager() {
			return false
		}
	case "NETWORK_FILTER":
	default:
		return false
	}
	return len(a.lastMoved[p.ApplyTo()].Meeting(p.Scope)) == 0
}

// AfterLast reports whether the patch puts a filter after the one that has to end its chain: the router, the HTTP
// connection manager or the TCP proxy.
func (a *Anchors) AfterLast(p *Patch) bool {
	slot := p.Slot()
	return slot.After && (slot.Anchor == "" || envoy.IsTerminal(slot.Anchor)) && a.KeepsLast(p)
}

// ReplacesLast reports whether the patch's filter takes the place of the one that ends its chain, and nothing is put after it.
func (a *Anchors) ReplacesLast(p *Patch) bool {
	return p.Operation() == "REPLACE" && envoy.IsTerminal(p.CanonicalAnchor()) && len(a.appended[p.ApplyTo()].Meeting(p.Scope)) == 0
}
