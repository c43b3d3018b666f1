package perroute

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var luaGlobal = rewrite.Declare(^byCanonicalName, fn.Rule{
	Code: "lua-global-name", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "From Istio 1.15 the Lua filter does nothing on routes that name the script `GLOBAL`.",
	Effect:  "Up to 1.14 that name meant the default script. Later Envoy finds no such script.",
	Advice:  "Run `target-istio`, which gives the filter a script of that name.",
	Source:  istio.LuaDefaultSourceCode.Source,
})

var luaOwnNamespace = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-metadata-namespace", Severity: fn.Error,
	Summary: "A Lua script reads other route metadata from Istio 1.27 than before.",
	Effect:  "From 1.27 `handle:metadata()` gives what the route has under the filter's own name.",
	Advice:  "Put what the script should read under `envoy.filters.http.lua`, and nothing under the filter's name.",
	Source:  istio.LuaMetadataByFilterName.Source,
})

const globalName = "GLOBAL"

// usesGlobal reports whether the entry names GLOBAL to a filter that has no such script.
func (g *group) usesGlobal(e *entry) bool {
	return g.isLua() && node.Text(e.Config, "name") == globalName &&
		slices.ContainsFunc(g.instances(e.in), func(i *envoyfilter.HTTPFilter) bool { return !hasScript(i, globalName) })
}

// meansDefault reports whether GLOBAL was the default script where the entry was written.
func (e *entry) meansDefault() bool { return e.Key == e.Family && e.written.Meets(byCanonicalName) }

func (g *group) keepGlobal() {
	for _, e := range g.entries {
		if !g.usesGlobal(e) || !e.meansDefault() || e.patch.On(luaGlobal) == 0 {
			continue
		}
		for _, i := range g.instances(e.in) {
			switch script := envoyfilter.DefaultScript(i.Config); {
			case script.Node == nil || hasScript(i, globalName):
			case !g.job.Mesh.InInput(i.Patch.Resource):
				e.report(rewrite.KeyRefused, "from Istio 1.15 %s needs a script named GLOBAL, and is only on the cluster; add its EnvoyFilter to the input", i.Name)
			default:
				e.report(luaGlobal, "from Istio 1.15 GLOBAL no longer means the default script").Changed("copied that script to source_codes.GLOBAL")
				g.addScript(i, globalName, script)
			}
		}
	}
}

// checkScriptName warns of an entry that names a script which none of its filters has.
func (g *group) checkScriptName(e *entry, readers []string) {
	name := node.Text(e.Config, "name")
	if !g.isLua() || name == "" || name == globalName && e.meansDefault() || strings.HasPrefix(name, profilePrefix) ||
		len(g.chains.MergesInto(g.family, e.patch.Scope)) > 0 {
		return
	}
	if !slices.ContainsFunc(g.instances(e.in), func(i *envoyfilter.HTTPFilter) bool { return slices.Contains(readers, i.Name) && hasScript(i, name) }) {
		e.report(keyUnmatched, "the source_codes of %s have no script %q, so none runs on these routes", strings.Join(readers, " and "), name)
	}
}

// checkOwnMetadata finds route metadata under a Lua filter's name, and refuses it where the script would read something else.
func (c chains) checkOwnMetadata(objects []*routeObject) {
	for _, h := range objects {
		for name := range node.Fields(envoy.Get(h.Object.Node, "metadata", "filter_metadata")) {
			named := lists.Filter(c.Named(name, h.patch.Scope), func(i *envoyfilter.HTTPFilter) bool {
				return i.Family == envoy.LuaFilter
			})
			if name == envoy.LuaFilter || len(named) == 0 || h.Metadata(name) == nil {
				continue
			}
			c.ownMetadata.Add(name, h.patch.Scope, h)
			differing := h.patch.Minors &^ istio.LuaMetadataByFilterName.Set
			if from := h.patch.From; from != 0 && !from.Meets(istio.LuaMetadataByFilterName.Set) {
				differing = h.patch.Minors & istio.LuaMetadataByFilterName.Set
			}
			if differing != 0 && anyReadsMetadata(named, objects) {
				h.patch.Report(luaOwnNamespace, h.Metadata(name), "scripts of %s read this namespace from Istio 1.27 and not before, so they would see other values on %s; "+
					"keep what they should read under %s", name, differing, envoy.LuaFilter)
			}
		}
	}
}

// anyReadsMetadata looks at the scripts of the filters, and at those that entries bring along.
func anyReadsMetadata(filters []*envoyfilter.HTTPFilter, objects []*routeObject) bool {
	reads := func(config *node.Node) bool { return slices.ContainsFunc(envoyfilter.Scripts(config), readsMetadata) }
	return slices.ContainsFunc(filters, func(i *envoyfilter.HTTPFilter) bool { return reads(i.Config) }) ||
		slices.ContainsFunc(entriesIn(objects, envoy.LuaFilter), func(e *entry) bool { return reads(e.Config) })
}

func hasScript(i *envoyfilter.HTTPFilter, name string) bool {
	return envoyfilter.NamedScript(i.Config, name).Node != nil
}

func (g *group) addScript(i *envoyfilter.HTTPFilter, name string, script envoyfilter.Script) {
	named, err := envoy.Ensure(i.Config, "source_codes")
	if err != nil {
		g.job.Patch(i.Patch).Malformed(i.Config, "%v", err)
		return
	}
	data := node.Detach(script.Node)
	if script.Readable {
		data = node.Map(node.Entry("inline_string", node.String(script.Text)))
	}
	node.Set(named, name, data)
}

func readsMetadata(s envoyfilter.Script) bool {
	if !strings.Contains(s.Text, "metadata") {
		return false
	}
	parsed, err := lua.Parse(s.Text)
	return err == nil && parsed.MetadataRead() != 0
}

// checkFlagsSurvive refuses a patch, added after a dispatcher was written, that replaces the metadata with its flag.
func (c chains) checkFlagsSurvive(objects []*routeObject) {
	all := lists.Filter(objects, func(h *routeObject) bool {
		return h.Origin == envoyfilter.MergedIntoMatch && h.Metadata(envoy.LuaFilter) != nil
	})
	writers := indexOf(all)
	for _, flagged := range all {
		for name := range node.Fields(flagged.Metadata(envoy.LuaFilter)) {
			hasFlag := func(h *routeObject) bool { return node.Get(h.Metadata(envoy.LuaFilter), name) != nil }
			around := writers.Meeting(flagged.patch.Scope)
			for _, h := range around {
				both := flagged.patch.And(h.patch.Scope)
				if !hasFlag(h) && slices.ContainsFunc(c.Named(name, both), dispatches) &&
					!slices.ContainsFunc(around, func(later *routeObject) bool {
						return hasFlag(later) && later.patch.Covers(both) && later.Replaces(h.RouteObject)
					}) {
					h.patch.Report(luaNotDispatched, h.Metadata(envoy.LuaFilter), "this may replace the flag that the dispatcher of %s reads; "+
						"run TargetIstio on the original manifests, with this patch", name)
				}
			}
		}
	}
}
