package idle

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

const skipsAuth = "for an auth filter, where the input proves it"

// authRules holds the warnings that are errors if what they keep from working decides who gets through.
var authRules = map[*fn.Rule]*fn.Rule{
	workloadUnmatched:   workloadUnmatched.As(fn.Error, skipsAuth+", or for an extension whose `match` or `targetRefs` can never hold"),
	proxyMissing:        proxyMissing.As(fn.Error, skipsAuth),
	waypointUnsupported: waypointUnsupported.As(fn.Error, skipsAuth),
	patchUnmatched:      patchUnmatched.As(fn.Error, skipsAuth),
	clusterUnknown:      clusterUnknown.As(fn.Error, skipsAuth),
}

// doesAuth is for an EnvoyFilter or an extension.
func doesAuth(f *envoyfilter.Filter) bool {
	if mesh.KindOf(f.Resource) == mesh.EnvoyFilter {
		return slices.ContainsFunc(f.Patches, (*envoyfilter.Patch).AddsAuth)
	}
	return (&envoyfilter.HTTPFilter{Policy: f.Resource}).Authorizes()
}

// weigh gives the rule for a fault of a patch whose workload is in the input.
func (c *checker) weigh(rule *fn.Rule, p *envoyfilter.Patch) *fn.Rule {
	if p.AddsAuth() && !c.Mesh.IsPartial() {
		return cmp.Or(authRules[rule], rule)
	}
	return rule
}
