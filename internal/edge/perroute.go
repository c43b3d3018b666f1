package edge

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const sharedKeyAdvice = "From Istio 1.15, give the other Lua filter a name of its own and use it as the key. " +
	"From 1.21 nothing needs doing but to show the version: add istiod's Deployment to the input or to `--live`."

var sharedLuaKey = fn.SharedRules.Add(fn.Rule{
	Code: "filter-shared-lua-key", Severity: fn.Warning,
	Summary: "The gateway has per-route Lua settings under the key `envoy.filters.http.lua`.",
	Effect:  "Up to Istio 1.20 every Lua filter obeys that key, so on those routes the generated filter is switched off.",
	Advice:  sharedKeyAdvice,
})

var sharedLuaScript = fn.SharedRules.Add(fn.Rule{
	Code: "filter-shared-lua-script", Severity: fn.Error,
	Summary: "The gateway has a per-route script under the key `envoy.filters.http.lua`.",
	Effect:  "Up to Istio 1.20 the generated filter would run that script in place of its own: once more, and ahead of every auth filter.",
	Advice:  sharedKeyAdvice,
})

const (
	canonicalLua = "envoy.filters.http.lua"
	// lastSharedKey is the last Istio whose Lua filters all read the canonical key.
	lastSharedKey istio.Minor = 20
)

// PerRoute returns the neighbour's per-route entries under a filter's name.
func (n Neighbour) PerRoute(name string) []*node.Node {
	var entries []*node.Node
	node.Walk(n.Patch, func(holder *node.Node) {
		for _, field := range []string{"typed_per_filter_config", "typedPerFilterConfig"} {
			if entry := node.Get(holder, field, name); entry != nil {
				entries = append(entries, entry)
			}
		}
	})
	return entries
}

func (s *Site) reportSharedKey(pass *fn.Pass) {
	if s.minor > lastSharedKey {
		return
	}
	const remedy = "key it by its own filter's name (Istio 1.15 and later), or put an istiod of 1.21 or later in the input or in --live"
	warned := map[*manifest.Resource]bool{}
	for _, n := range s.Neighbours {
		for _, entry := range n.PerRoute(canonicalLua) {
			if holdsScript(entry) {
				pass.Report(sharedLuaScript, fn.At(n.Resource, entry),
					"up to Istio 1.20 the generated Lua filter would run this script too, before any auth filter; %s", remedy)
			} else if !warned[n.Resource] {
				warned[n.Resource] = true
				pass.Report(sharedLuaKey, fn.At(n.Resource, entry),
					"up to Istio 1.20 this entry also switches off the generated Lua filter on its routes; if they are in its scope, %s", remedy)
			}
		}
	}
}

// holdsScript looks at every depth, since a TypedStruct or a FilterConfig may wrap the entry.
func holdsScript(entry *node.Node) bool {
	found := false
	node.Walk(entry, func(n *node.Node) {
		found = found || node.Get(n, "source_code") != nil || node.Get(n, "sourceCode") != nil
	})
	return found
}
