package edge

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

const sharedKeyAdvice = "From Istio 1.15, give the other Lua filter a name of its own and use it as the key. " +
	"From 1.21 nothing needs doing but to show the version: add istiod's Deployment to the input or to `--live`."

var sharedLuaKey = fn.SharedRules.Add(fn.Rule{
	Code: "filter-shared-lua-key", Severity: fn.Warning,
	Summary: "Up to Istio 1.20, some routes switch the generated Lua filter off.",
	Effect:  "Up to Istio 1.20 every Lua filter obeys that key, so on those routes the generated filter is switched off.",
	Advice:  sharedKeyAdvice,
	Source:  istio.KeyIsFilterName.Source,
})

var sharedLuaScript = fn.SharedRules.Add(fn.Rule{
	Code: "filter-shared-lua-script", Severity: fn.Error,
	Summary: "Up to Istio 1.20, the generated filter would run another filter's script before auth.",
	Effect:  "Up to Istio 1.20 the generated filter would run that script in place of its own: once more, and ahead of every auth filter.",
	Advice:  sharedKeyAdvice,
	Source:  istio.KeyIsFilterName.Source,
})

func (p *Pods) reportSharedKey(pass *fn.Pass) {
	const remedy = "key it by its own filter's name (Istio 1.15 and later), or put an istiod of 1.21 or later in the input or in --live"
	warned := map[*manifest.Resource]bool{}
	for _, c := range lists.FlatMap(p.Patches, (*envoyfilter.Patch).RouteConfigs) {
		switch r := c.Patch.Resource; {
		// Only the keys that reach a Lua filter of any name count here.
		case !c.Patch.Minors.Meets(envoyfilter.KeyReaches(c.Key, filterPrefix, envoy.LuaFilter)):
		case envoy.Get(cmp.Or(c.Config, c.Value), "source_code") != nil:
			pass.Report(sharedLuaScript, fn.At(r, c.Value),
				"up to Istio 1.20 the generated Lua filter would run this script too, before any auth filter; %s", remedy)
		case !warned[r]:
			warned[r] = true
			pass.Report(sharedLuaKey, fn.At(r, c.Value),
				"up to Istio 1.20 this entry also switches off the generated Lua filter on its routes; if they are in its scope, %s", remedy)
		}
	}
}
