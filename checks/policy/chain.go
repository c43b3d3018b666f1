package policy

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var aheadOfAuth = rules.Add(fn.Rule{
	Code: "filter-ahead-of-auth", Severity: fn.Warning,
	Summary: "A filter runs before the proxy has verified or authorized the request.",
	Effect:  "Requests that a policy denies still reach the server that the filter calls, and a script finds no claims yet.",
	Advice:  "Insert the filter before `envoy.filters.http.router`. `INSERT_BEFORE` without a `subFilter` puts it first of all.",
})

const extProcFilter = "envoy.filters.http.ext_proc"

// checkChain looks at the filters that patches put before and after Istio's own auth filters.
func (c *checker) checkChain(g *guard) {
	if len(c.filters.Filters) == 0 || len(policy.Candidates(c.Mesh, mesh.EnvoyFilter, g.Workload)) == 0 {
		return
	}
	chain := c.filters.ChainOf(envoyfilter.ProxiesOf(g.Workload, istio.Only(c.minors.Last()).Set())[0]).Filters
	jwt, rbac := -1, -1
	for i, f := range chain {
		if f.Patch == nil && f.Present == match.Yes && f.Family == envoy.JWTFilter {
			jwt = i
		}
		if f.Patch == nil && f.Present == match.Yes && f.Family == envoy.RBACFilter && policy.ActionOf(f.Policy) != policy.Audit {
			rbac = i
		}
	}
	for i, f := range chain {
		if f.Patch == nil || f.Present != match.Yes && f.Patch.Attachment.Reaches(g.Workload) != match.Yes {
			continue
		}
		script := f.LuaScript()
		if i < rbac {
			c.checkCallsOut(g, f, script, chain[rbac].Policy)
		}
		if i < jwt && script != nil && slices.Contains(script.RequestMetadataReads(), envoy.JWTFilter) {
			c.report(aheadOfAuth, f.Patch.Resource, f.Node, "on %s this script runs before the JWT filter, so the claims that it reads are always nil; "+
				"insert it before the router", g)
		}
		const header = "authorization"
		reads := f.Family == envoy.ExtAuthzFilter || script != nil && slices.Contains(script.RequestHeaderReads(), header)
		if allStrip(g.tokens, header) && reads && jwt >= 0 && i > jwt && !g.tokens[0].WritesClaims {
			c.reportStripped(g.tokens[0], header, "the filter %s of %s comes later on %s, and reads it", f.Name, f.Patch.Resource, g)
		}
	}
}

// checkCallsOut passes over a filter that does auth itself, or that names the auth filter which it is to precede.
func (c *checker) checkCallsOut(g *guard, f *envoyfilter.HTTPFilter, script *lua.Script, by *manifest.Resource) {
	p := f.Patch
	callsOut := f.Family == extProcFilter || script != nil && script.CallsOutOnRequest()
	if !callsOut || f.Authorizes() || p.Slot() != (envoyfilter.Slot{}) || p.Resource.Annotation(fn.GeneratedBy) != "" {
		return
	}
	how := "INSERT_FIRST puts"
	if p.Operation() != "INSERT_FIRST" {
		how = p.Operation() + " without a subFilter acts as INSERT_FIRST, and puts"
	}
	c.report(aheadOfAuth, p.Resource, node.Get(p.Node, "patch", "operation"), "%s %s ahead of %s on %s, so it calls its server "+
		"for requests that the policy denies; use INSERT_BEFORE with the subFilter %s", how, f.Name, by, g, envoy.Router)
}
