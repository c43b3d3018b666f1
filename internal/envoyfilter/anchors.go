package envoyfilter

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/node"
)

// Anchors finds where the filter that a patch is relative to comes from. It needs no workload in the input.
type Anchors struct {
	// plugins gives the namespaces of the WasmPlugins of each name.
	plugins  map[string][]string
	inserted Indexes[*Patch]
	// lastMoved holds, by applyTo, the patches that may remove or replace the filter that ends a chain.
	lastMoved Indexes[*Patch]
	// alternatives gives the minors on which one of the patches that differ only in the form of a plugin's name finds its anchor.
	alternatives map[alternative]istio.Set
}

// alternative is what the copies of a patch have in common.
type alternative struct {
	filter *Filter

	applyTo, operation, plugin, valueName, match string
}

// Plugin is a WasmPlugin or a TrafficExtension, as a filter's name refers to it.
type Plugin struct {
	Form            istio.PluginName
	Namespace, Name string
}

// Anchors reads the patches as they are now.
func (s *Set) Anchors() *Anchors {
	a := &Anchors{plugins: map[string][]string{}, inserted: Indexes[*Patch]{}, lastMoved: Indexes[*Patch]{}, alternatives: map[alternative]istio.Set{}}
	for _, r := range s.Mesh.List(mesh.WasmPlugin) {
		a.plugins[r.Name()] = append(a.plugins[r.Name()], r.Namespace())
	}
	for _, p := range s.Patches() {
		if envoy.IsTerminal(p.CanonicalAnchor()) && (p.Operation() == "REMOVE" || p.Operation() == "REPLACE") {
			a.lastMoved.Add(p.ApplyTo(), p.Scope, p)
		}
		p.Walk(func(o *envoy.Object) {
			if slices.Contains(envoy.FilterTypes, o.Message) && (o.Parent != nil || !p.Merges() || node.Text(o.Node, "name") != node.Text(p.Anchor())) {
				a.inserted.Add(node.Text(o.Node, "name"), p.Scope, p)
			}
		})
	}
	for _, p := range s.Patches() {
		if plugin, ok := a.PluginNamed(node.Text(p.Anchor()), p.Scope); ok {
			a.alternatives[p.asAlternative(plugin)] |= plugin.Form.Set & p.Minors
		}
	}
	return a
}

func (p *Patch) asAlternative(plugin Plugin) alternative {
	rest := &Patch{Node: node.Detach(p.Node)}
	node.SetText(rest.Anchor(), "")
	match := node.Text(p.Match("context")) + node.JSON(rest.Match("listener"))
	return alternative{p.Filter, p.ApplyTo(), p.Operation(), plugin.Namespace + "." + plugin.Name, node.Text(p.Value(), "name"), match}
}

// PluginNamed gives the plugin whose filter has a name on some minor, unless a patch in the scope inserts a filter of that name.
// NAMESPACE.NAME counts only if the mesh has that WasmPlugin.
func (a *Anchors) PluginNamed(filter string, s Scope) (Plugin, bool) {
	form, namespace, name, ok := istio.ParsePluginName(filter)
	if !ok || form.Bare() && !slices.Contains(a.plugins[name], namespace) && !slices.Contains(a.plugins[name], "") {
		return Plugin{}, false
	}
	return Plugin{form, namespace, name}, len(a.inserted[filter].Meeting(s)) == 0
}

// NamesOn lists the names that the plugin's filter has on some minors, oldest first.
func (plugin Plugin) NamesOn(minors istio.Set) []string {
	var names []string
	for _, form := range istio.PluginNames {
		if form.Kind == plugin.Form.Kind && form.Meets(minors) {
			names = append(names, form.Of(plugin.Namespace, plugin.Name))
		}
	}
	return names
}

// Cover records that copies of a patch, which is anchored on a plugin's filter, now find it on more minors.
func (a *Anchors) Cover(p *Patch, plugin Plugin, minors istio.Set) {
	a.alternatives[p.asAlternative(plugin)] |= minors
}

// FromIstio gives the minors on which Istio may put the patch's anchor in a chain. For a plugin's filter it adds those
// on which a copy of the patch, in the same EnvoyFilter, has the name that the filter has there.
func (a *Anchors) FromIstio(p *Patch) istio.Set {
	if plugin, ok := a.PluginNamed(node.Text(p.Anchor()), p.Scope); ok {
		return plugin.Form.Set | a.alternatives[p.asAlternative(plugin)]
	}
	return istio.AddsFilter(p.ApplyTo(), p.CanonicalAnchor())
}

// InsertedBy lists the patches that may give p's workloads a filter of its anchor's name.
// They are tooLate if istiod applies them all after p, which it never does for a MERGE.
func (a *Anchors) InsertedBy(p *Patch) (inserts []*Patch, tooLate bool) {
	inserts = slices.Concat(a.inserted[node.Text(p.Anchor())].Meeting(p.Scope), a.inserted[p.CanonicalAnchor()].Meeting(p.Scope))
	inTime := func(other *Patch) bool { return p.Merges() || other.ApplyTo() != p.ApplyTo() || !p.Before(other) }
	return inserts, len(inserts) > 0 && !slices.ContainsFunc(inserts, inTime)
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
