package spec

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var pluginRenamed = rewrite.Declare(istio.From(istio.PluginNames[0].First()), fn.Rule{
	Code: "plugin-filter-renamed", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A patch no longer finds a WasmPlugin's filter: Istio renamed it in 1.21, 1.26 and 1.30.",
	Effect:  "istiod skips a patch that is anchored on another name, so requests skip the filter that it inserts. A per-route config under another name does nothing.",
	Advice:  "Run `target-istio`, which writes the name that the filter has. For a range it writes the patch once for each name.",
	Source:  istio.PluginNames[1].Source,
})

// UsePluginNames refers to the filter of each WasmPlugin by the names that it has on the target versions.
// Copies of a patch get no proxyVersion: it is istiod's version that decides the name, and only one copy finds its anchor.
func UsePluginNames(j *rewrite.Job) {
	anchors := j.EnvoyFilters.Anchors()
	for _, p := range j.Patches() {
		for _, r := range p.RouteObjects() {
			for _, config := range r.Configs {
				renamePluginKey(p, anchors, config)
			}
		}
		renamePluginAnchor(p, anchors)
	}
}

func renamePluginAnchor(p rewrite.Patch, anchors *envoyfilter.Anchors) {
	anchor := p.Anchor()
	plugin, ok := anchors.PluginNamed(node.Text(anchor), p.Scope)
	if !ok || p.Operation() == "ADD" || p.Operation() == "INSERT_FIRST" {
		return
	}
	skipped := p.On(pluginRenamed) &^ anchors.FromIstio(p.Patch)
	names := plugin.NamesOn(skipped)
	if len(names) == 0 {
		return
	}
	p.RefuseIfDead(anchor, "a match on "+anchor.Value, anchors.FromIstio(p.Patch))
	finding := p.Report(pluginRenamed, anchor, "on Istio %s the filter of the WasmPlugin %s/%s has another name, so this patch would be skipped", skipped, plugin.Namespace, plugin.Name)
	anchors.Cover(p.Patch, plugin, skipped)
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

func renamePluginKey(p rewrite.Patch, anchors *envoyfilter.Anchors, config *envoyfilter.PerRouteConfig) {
	plugin, ok := anchors.PluginNamed(config.Key, p.Scope)
	if !ok {
		return
	}
	entries := config.ConfigMap()
	names := slices.DeleteFunc(plugin.NamesOn(p.Minors), func(name string) bool { return node.Get(entries, name) != nil })
	if len(names) == 0 {
		return
	}
	if !slices.ContainsFunc(plugin.NamesOn(p.From), func(name string) bool { return node.Get(entries, name) != nil }) {
		p.RefuseIfDead(config.KeyNode, "a per-route config under "+config.Key, plugin.Form.Set)
	}
	p.Report(pluginRenamed, config.KeyNode, "on Istio %s the filter of the WasmPlugin %s/%s has another name, so it would not read this per-route config",
		p.On(pluginRenamed)&^plugin.Form.Set, plugin.Namespace, plugin.Name).Changed("wrote it under %s", strings.Join(names, " and "))
	if !plugin.Form.Meets(p.Minors) {
		node.SetText(config.KeyNode, names[0])
		names = names[1:]
	}
	for _, name := range names {
		node.Set(entries, name, node.Detach(config.Value))
	}
}
