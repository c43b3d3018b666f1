package spec

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var pluginRenamed = rewrite.Declare(istio.From(istio.PluginNames[0].First()), fn.Rule{
	Code: "plugin-filter-renamed", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A patch no longer finds a WasmPlugin's filter: Istio renamed it in 1.21, 1.26 and 1.30.",
	Effect:  "istiod skips a patch that is anchored on another name, so requests skip the filter that it inserts. A per-route config under another name does nothing.",
	Advice:  "Run `target-istio`, which writes the name that the filter has. For a range it writes the patch once for each name.",
	Source:  istio.PluginNames[1].Source,
})

var pluginMissed = rewrite.Declare(istio.Always, fn.Rule{
	Code: "plugin-filter-missed", Severity: fn.Error,
	Summary: "A patch does not reach the filter of a WasmPlugin or a TrafficExtension, and has no exact rewrite.",
	Effect:  "The patch or the per-route config does nothing. A filter that waits for a plugin's config under another name never gets it, and fails each request.",
	Advice:  "Use the name that the filter has on your Istio. To move or configure it, set `phase`, `priority` or `pluginConfig` in the plugin's own resource.",
	Source:  istio.PluginNames[1].Source,
})

// UsePluginNames refers to the filter of each WasmPlugin by the names that it has on the target versions.
// Copies of a patch get no proxyVersion: it is istiod's version that decides the name, and only one copy finds its anchor.
func UsePluginNames(j *rewrite.Job) {
	chains, served := j.EnvoyFilters.Chains(), map[string]bool{}
	for _, p := range j.EnvoyFilters.Patches() {
		if p.ApplyTo() == "EXTENSION_CONFIG" {
			served[node.Text(p.Value(), "name")] = true
		}
	}
	for _, p := range j.Patches() {
		for _, config := range p.RouteConfigs() {
			renamePluginKey(p, chains, config)
		}
		refuseMovedPlugin(p, chains, served)
		renamePluginAnchor(p, chains)
	}
}

// refuseMovedPlugin is for a patch that inserts a plugin's filter itself. A copy for each name would leave one waiting on every version.
func refuseMovedPlugin(p rewrite.Patch, chains *envoyfilter.Chains, served map[string]bool) {
	name := node.Get(p.Value(), "name")
	plugin, ok := chains.PluginOf(node.Text(name))
	if lacking := p.Minors &^ plugin.Form.Set; ok && lacking != 0 && envoy.Get(p.Value(), "config_discovery") != nil && !served[name.Value] {
		p.Report(pluginMissed, name, "Istio %s serves no config named %s, so this filter would fail each request; place the %s with its phase and priority",
			lacking, name.Value, plugin.Form.Kind)
	}
}

func renamePluginAnchor(p rewrite.Patch, chains *envoyfilter.Chains) {
	anchor := p.Anchor()
	plugin, ok := chains.PluginAnchor(p.Patch)
	if !ok || !p.NeedsAnchor() {
		return
	}
	if p.Operation() == "MERGE" && plugin.Form.Kind == "WasmPlugin" {
		p.Report(pluginMissed, anchor, "istiod merges nothing into the filter of a WasmPlugin, so this patch would be skipped; edit the WasmPlugin %s/%s", plugin.Namespace, plugin.Name)
		return
	}
	skipped := p.On(pluginRenamed) &^ chains.FromIstio(p.Patch)
	taken := skipped & chains.Variants(p.Patch, plugin)
	if taken != 0 {
		p.Report(pluginMissed, anchor, "on Istio %s this patch would be skipped, and another one puts a filter of the same name there with other settings; "+
			"delete this one, pin it with proxyVersion, or rename its filter if both should run", taken)
		p.Job.Explained[anchor] |= skipped
	}
	names := plugin.NamesOn(skipped &^ taken)
	if len(names) == 0 {
		return
	}
	p.RefuseIfDead(anchor, "a match on "+anchor.Value, chains.FromIstio(p.Patch))
	finding := p.Report(pluginRenamed, anchor, "on Istio %s the filter of the WasmPlugin %s/%s has another name, so this patch would be skipped",
		skipped&^taken, plugin.Namespace, plugin.Name)
	if taken != 0 {
		return
	}
	chains.Cover(p.Patch, plugin, skipped)
	var changes []string
	if !plugin.Form.Meets(p.Minors) {
		node.SetText(anchor, names[0])
		changes, names = append(changes, "it now matches "+names[0]), names[1:]
	}
	for _, name := range slices.Backward(names) {
		duplicate := envoyfilter.Patch{Node: node.Detach(p.Node)}
		node.SetText(duplicate.Anchor(), name)
		p.InsertAfter(p.Node, duplicate.Node)
	}
	if len(names) > 0 {
		changes = append(changes, "added a copy of the patch for "+strings.Join(names, " and for "))
	}
	finding.Changed("%s", strings.Join(changes, ", and "))
}

func renamePluginKey(p rewrite.Patch, chains *envoyfilter.Chains, config *envoyfilter.PerRouteConfig) {
	plugin, ok := chains.PluginNamed(config.Key, p.Scope)
	if !ok {
		return
	}
	served := plugin.NamedOn(plugin.NamesOn(istio.Always))
	if lacking := p.Minors &^ served; lacking != 0 {
		p.Report(pluginMissed, config.KeyNode, "Istio %s has no %s, so no filter would read this per-route config; key it by the filter that takes its place", lacking, plugin.Form.Kind)
	}
	entries := config.ConfigMap()
	absent := func(name string) bool { return node.Get(entries, name) == nil }
	given := slices.DeleteFunc(plugin.NamesOn(istio.Always), absent)
	unread := p.Minors & served &^ plugin.NamedOn(given)
	names := plugin.NamesOn(unread)
	if len(names) == 0 {
		return
	}
	sources := slices.DeleteFunc(plugin.NamesOn(p.From), absent)
	if len(sources) == 0 {
		p.RefuseIfDead(config.KeyNode, "a per-route config under "+config.Key, plugin.Form.Set)
		sources = given
	}
	if !slices.Contains(sources, config.Key) {
		return
	}
	if at := slices.IndexFunc(sources, func(name string) bool { return !node.Equal(node.Get(entries, name), config.Value) }); at >= 0 {
		p.Only(unread).Report(pluginMissed, config.KeyNode, "this per-route config and the one under %s differ; write the one that should hold under %s, or set from",
			sources[at], strings.Join(names, " and "))
		return
	}
	p.Report(pluginRenamed, config.KeyNode, "on Istio %s the filter of the WasmPlugin %s/%s has another name, so it would not read this per-route config",
		unread, plugin.Namespace, plugin.Name).Changed("wrote it under %s", strings.Join(names, " and "))
	if !plugin.Form.Meets(p.Minors) {
		node.SetText(config.KeyNode, names[0])
		names = names[1:]
	}
	for _, name := range names {
		node.Set(entries, name, node.Detach(config.Value))
	}
}
