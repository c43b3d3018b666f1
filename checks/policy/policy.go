// Package policy finds what loses auth or locks users out, in each proxy's policies and auth filters taken together.
package policy

import (
	"cmp"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Policies",
	Summary: "Find out why a policy does nothing, or denies too much (check only)",
	Page:    "policies.md",
	Topic:   fn.Policy,
	Rules:   &rules,
	Run:     check,
}

// checker is one check of the mesh.
type checker struct {
	*fn.Pass
	// minors is those of the mesh. Where they are unknown, it is the newest alone.
	minors  istio.Set
	filters *envoyfilter.Set
	model   *xds.Model
	chains  func() *envoyfilter.Chains
	callers func() callers

	guards   []*guard
	guardsOf map[*manifest.Resource][]*guard
	// own holds the guard of each workload that has one, apart from those of a waypoint's services.
	own      map[*mesh.Workload]*guard
	reported map[reportKey]bool
}

type reportKey struct {
	code string
	at   *node.Node
}

func check(pass *fn.Pass, _ fn.CheckOptions) {
	minors := pass.Mesh.MinorsOrNewest()
	c := &checker{Pass: pass, minors: minors, filters: envoyfilter.Shared(pass.Mesh, minors), reported: map[reportKey]bool{}}
	c.model, c.chains, c.callers = xds.New(c.filters), sync.OnceValue(c.filters.Chains), sync.OnceValue(c.readCallers)
	c.checkAttachments()
	policies := c.readGuards()
	c.checkProviders(policies)
	for _, p := range policies {
		c.checkRules(p)
	}
	for _, g := range c.guards {
		c.checkRivalProviders(g)
		c.checkTCPPorts(g)
		c.checkPreflights(g)
		c.checkTokens(g)
		c.checkChain(g)
	}
	c.checkMTLS()
	c.checkPeers()
}

// report gives one finding for a place, however many proxies have the fault, and none outside the input.
func (c *checker) report(rule *fn.Rule, r *manifest.Resource, at *node.Node, format string, args ...any) *fn.Finding {
	key := reportKey{rule.Code, cmp.Or(at, r.Root())}
	if c.reported[key] || !c.Mesh.InInput(r) {
		return &fn.Finding{}
	}
	c.reported[key] = true
	return c.Report(rule, fn.At(r, at), format, args...)
}

// either picks the rule for a fault that the input proves, or the one for a fault that it only suggests.
func either(proven bool, sure, likely *fn.Rule) *fn.Rule {
	if proven {
		return sure
	}
	return likely
}
