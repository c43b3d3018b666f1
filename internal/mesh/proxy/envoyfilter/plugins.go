package envoyfilter

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Plugin is a WasmPlugin or a TrafficExtension, as a filter's name refers to it.
type Plugin struct {
	Form            istio.PluginName
	Namespace, Name string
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

// NamedOn gives the minors on which the plugin's filter has one of the names.
func (plugin Plugin) NamedOn(names []string) (minors istio.Set) {
	for _, form := range istio.PluginNames {
		if slices.Contains(names, form.Of(plugin.Namespace, plugin.Name)) && form.Kind == plugin.Form.Kind {
			minors |= form.Set
		}
	}
	return minors
}

// PluginOf gives the plugin whose filter has a name on some minor. NAMESPACE.NAME counts only if that WasmPlugin is known to exist.
func (c *Chains) PluginOf(filter string) (Plugin, bool) {
	form, namespace, name, ok := istio.ParsePluginName(filter)
	return Plugin{form, namespace, name}, ok && (!form.Bare() || slices.Contains(c.wasmPlugins[name], namespace) || slices.Contains(c.wasmPlugins[name], ""))
}

// PluginNamed is PluginOf, unless a patch in the scope inserts a filter of that name.
func (c *Chains) PluginNamed(filter string, s Scope) (Plugin, bool) {
	plugin, ok := c.PluginOf(filter)
	return plugin, ok && !c.inserting[filter].Any(s)
}

// PluginAnchor is PluginOf for a patch's anchor, unless another patch may have inserted a filter of that name by then, on every minor.
func (c *Chains) PluginAnchor(p *Patch) (Plugin, bool) {
	anchor := node.Text(p.Anchor())
	plugin, ok := c.PluginOf(anchor)
	isFirst := func(other *Patch) bool {
		isLate := func(minor istio.Minor) bool {
			return other.ApplyTo() == p.ApplyTo() && !p.Merges() && p.appliedBefore(other, minor)
		}
		// Of the copies of a patch for each name of the filter, only one is applied.
		isCopy := other.Operation() == p.Operation() && node.Equal(other.Value(), p.Value())
		return !isCopy && !slices.ContainsFunc(p.Minors.List(), isLate)
	}
	return plugin, ok && !slices.ContainsFunc(c.inserting[anchor].Meeting(p.seeing()), isFirst)
}

// Cover records that copies of a patch, which is anchored on a plugin's filter, now find it on more minors.
func (c *Chains) Cover(p *Patch, plugin Plugin, minors istio.Set) {
	c.copies[p.asAlternative(plugin)] |= minors
}

// Variants gives the minors on which a patch finds the plugin's filter that is like p but for its anchor and its settings.
// The input does not show whether that one takes the place of p.
func (c *Chains) Variants(p *Patch, plugin Plugin) istio.Set {
	return c.variants[p.asAlternative(plugin).variant]
}

func (c *Chains) readPlugins() {
	c.wasmPlugins, c.copies, c.variants = map[string][]string{}, map[alternative]istio.Set{}, map[string]istio.Set{}
	for _, r := range c.set.Mesh.List(mesh.WasmPlugin) {
		c.wasmPlugins[r.Name()] = append(c.wasmPlugins[r.Name()], r.Namespace())
	}
	patches := c.set.Patches()
	for _, p := range patches {
		if form, namespace, name, ok := istio.ParsePluginName(node.Text(p.Anchor())); ok && !form.Bare() && form.Kind == "WasmPlugin" {
			c.wasmPlugins[name] = append(c.wasmPlugins[name], namespace)
		}
	}
	for _, p := range patches {
		if plugin, ok := c.PluginAnchor(p); ok {
			key := p.asAlternative(plugin)
			c.copies[key] |= plugin.Form.Set & p.Minors
			c.variants[key.variant] |= plugin.Form.Set & p.Minors
		}
	}
}

// alternative is what the copies of a patch for each name of a plugin's filter have in common. Variants share all but the value.
type alternative struct{ variant, value string }

func (p *Patch) asAlternative(plugin Plugin) alternative {
	rest := &Patch{Node: node.Detach(p.Node)}
	node.SetText(rest.Anchor(), "")
	// Each revision has an istiod of its own, which sees only its EnvoyFilters.
	scope := fmt.Sprint(p.Resource.Labels()[install.RevisionLabel], p.Workloads.Conditions, node.Text(p.Match("context")), node.JSON(p.Match("proxy", "metadata")))
	variant := []string{
		p.ApplyTo(), p.Operation(), plugin.Form.Kind, plugin.Namespace, plugin.Name, scope, node.JSON(rest.Match("listener")), node.Text(p.Value(), "name"),
	}
	return alternative{fmt.Sprintf("%q", variant), node.JSON(p.Value())}
}
