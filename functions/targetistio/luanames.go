package targetistio

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
)

var luaGlobal = declare(^byCanonicalName, fn.Rule{
	Code: "lua-global-name", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A `LuaPerRoute` names `GLOBAL`, which meant the default script only up to Istio 1.14. A run gives the filter a script of that name.",
	Effect:  "Envoy finds no such script, and the filter does nothing on the route.",
	Advice:  "Run `TargetIstio`.",
})

var luaOwnNamespace = declare(istio.Always, fn.Rule{
	Code: "lua-metadata-namespace", Severity: fn.Error,
	Summary: "A route has metadata under a Lua filter's own name, which its script reads from Istio 1.27 and not before.",
	Effect:  "`handle:metadata()` gives the script other values than on the source version.",
	Advice:  "Put what the script should read under `envoy.filters.http.lua`, and nothing under the filter's name.",
})

const globalName = "GLOBAL"

// usesGlobal reports whether the entry names GLOBAL to a filter that has no such script.
func (g *group) usesGlobal(e *entry) bool {
	return g.isLua() && node.Text(e.config, "name") == globalName &&
		slices.ContainsFunc(g.instances(e.holder), func(i *instance) bool { return !i.hasScript(globalName) })
}

// meansDefault reports whether GLOBAL was the default script where the entry was written.
func (e *entry) meansDefault() bool { return e.key == e.family && e.written.Meets(byCanonicalName) }

func (g *group) keepGlobal() {
	for _, e := range g.entries {
		if !g.usesGlobal(e) || !e.meansDefault() || e.patch.on(luaGlobal) == 0 {
			continue
		}
		for _, i := range g.instances(e.holder) {
			if script, exists := defaultScript(i.patch, i.config); exists && !i.hasScript(globalName) {
				e.report(luaGlobal, "from Istio 1.15 GLOBAL no longer means the default script").Changed("copied that script to source_codes.GLOBAL")
				i.addScript(globalName, script)
			}
		}
	}
}

// checkScriptName warns of an entry that names a script which none of its filters has.
func (g *group) checkScriptName(e *entry, readers []string) {
	name := node.Text(e.config, "name")
	if !g.isLua() || name == "" || name == globalName && e.meansDefault() || strings.HasPrefix(name, profilePrefix) ||
		len(g.chains.merged[g.family].meeting(e.patch.scope)) > 0 {
		return
	}
	if !slices.ContainsFunc(g.instances(e.holder), func(i *instance) bool { return slices.Contains(readers, i.name) && i.hasScript(name) }) {
		e.report(keyUnmatched, "the source_codes of %s have no script %q, so none runs on these routes", strings.Join(readers, " and "), name)
	}
}

// checkOwnMetadata finds route metadata under a Lua filter's name, and refuses it where the script would read something else.
func (c chains) checkOwnMetadata(holders []*holder) {
	for _, h := range holders {
		for name := range node.Fields(envoy.Get(h.object.Node, "metadata", "filter_metadata")) {
			named := keep(c.byName[name].meeting(h.patch.scope), func(i *instance) bool { return i.family == envoy.LuaFilter })
			if name == envoy.LuaFilter || len(named) == 0 || h.metadata(name) == nil {
				continue
			}
			c.ownMetadata.add(name, h.patch.scope, h)
			differing := h.patch.minors &^ istio.LuaMetadataByFilterName.Set
			if from := h.patch.from; from != 0 && !from.Meets(istio.LuaMetadataByFilterName.Set) {
				differing = h.patch.minors & istio.LuaMetadataByFilterName.Set
			}
			if differing != 0 && (slices.ContainsFunc(named, (*instance).readsMetadata) || broughtScriptReadsMetadata(holders)) {
				h.patch.report(luaOwnNamespace, h.metadata(name), "scripts of %s read this namespace from Istio 1.27 and not before, so they would see other values on %s; "+
					"keep what they should read under %s", name, differing, envoy.LuaFilter)
			}
		}
	}
}

func (i *instance) readsMetadata() bool {
	return slices.ContainsFunc(scriptsIn(i.patch, i.config), source.readsMetadata)
}

func broughtScriptReadsMetadata(holders []*holder) bool {
	return slices.ContainsFunc(holders, func(h *holder) bool {
		return slices.ContainsFunc(h.entriesOf(envoy.LuaFilter), func(e *entry) bool {
			return slices.ContainsFunc(scriptsIn(h.patch, e.config), source.readsMetadata)
		})
	})
}

func (s source) readsMetadata() bool {
	if !strings.Contains(s.text, "metadata") {
		return false
	}
	parsed, err := lua.Parse(s.text)
	return err == nil && len(parsed.MetadataReads()) > 0
}

// checkFlagsSurvive refuses a patch, added after an earlier run, that replaces the metadata with a dispatcher's flag.
func (c chains) checkFlagsSurvive(holders []*holder) {
	writers := &index[*holder]{}
	for _, h := range holders {
		if h.arrival == merged && h.metadata(envoy.LuaFilter) != nil {
			writers.add(h.patch.scope, h)
		}
	}
	for _, flagged := range writers.all {
		for name := range node.Fields(flagged.item.metadata(envoy.LuaFilter)) {
			hasFlag := func(h *holder) bool { return node.Get(h.metadata(envoy.LuaFilter), name) != nil }
			around := writers.meeting(flagged.scope)
			for _, h := range around {
				both := flagged.scope.and(h.patch.scope)
				if !hasFlag(h) && slices.ContainsFunc(c.byName[name].meeting(both), (*instance).dispatches) &&
					!slices.ContainsFunc(around, func(later *holder) bool { return hasFlag(later) && later.patch.covers(both) && later.replaces(h) }) {
					h.patch.report(luaNotDispatched, h.metadata(envoy.LuaFilter), "this may replace the flag that the dispatcher of %s reads; "+
						"run TargetIstio on the original manifests, with this patch", name)
				}
			}
		}
	}
}
