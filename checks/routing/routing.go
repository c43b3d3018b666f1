// Package routing finds the Gateways and routes that attach to nothing, and the gateways that turn their clients away.
package routing

import (
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Routing",
	Summary: "Find Gateways and routes that attach to nothing (check only)",
	Page:    "policies.md",
	Topic:   fn.Routing,
	Rules:   &rules,
	Run:     check,
}

var unresolved = rules.Add(fn.Rule{
	Code: "reference-unresolved", Severity: fn.Error, Verdict: fn.NotApplied,
	Summary: "A Gateway or a route names something that is not there.",
	Effect:  "Istio accepts it. Clients get a refused connection, a failed TLS handshake, 404 or 503.",
	Advice:  "Correct the name or the namespace. A Gateway's selector needs the labels of the gateway's pods, and its certificate their namespace.",
	Symptoms: []string{
		`\bIST01(01|32|61)\b`, `Referenced (gateway|selector|host|host\+subset in destinationrule|credentialName) not found`,
		`route_not_found`, `cluster_not_found`, `NoMatching(Parent|ListenerHostname)|NotAllowedByListeners|InvalidCertificateRef|RefNotPermitted`,
	},
})

var mayBeUnresolved = unresolved.As(fn.Warning, "if it may come from outside the input")

// checker is one check of the mesh.
type checker struct {
	*fn.Pass
	filters  *envoyfilter.Set
	model    *xds.Model
	servers  map[*manifest.Resource][]route.Server
	reported map[*node.Node]bool

	unusedSecrets func() map[string][]string
	grants        func() map[grant]bool
}

func check(pass *fn.Pass, _ fn.CheckOptions) {
	minors, _ := pass.Mesh.Minors()
	c := &checker{Pass: pass, filters: envoyfilter.Shared(pass.Mesh, minors), reported: map[*node.Node]bool{}}
	c.model, c.servers = xds.New(c.filters), map[*manifest.Resource][]route.Server{}
	c.unusedSecrets, c.grants = sync.OnceValue(c.readUnusedSecrets), sync.OnceValue(c.readGrants)
	c.checkSelectors()
	c.checkRoutes()
	for _, g := range slices.Concat(gateway.DistinctPods(pass.Mesh.Gateways()), gateway.Covering(route.UnseenGateways(pass.Mesh))) {
		c.checkCertificates(g.Pods())
	}
	c.checkProxyProtocol()
}

// report gives one finding for a place, and none outside the input or for a value that is filled in later.
func (c *checker) report(rule *fn.Rule, r *manifest.Resource, at *node.Node, format string, args ...any) {
	if !c.reported[at] && c.Mesh.InInput(r) && !strings.Contains(node.JSON(at), "${") {
		c.reported[at] = true
		c.Report(rule, fn.At(r, at), format, args...)
	}
}

func (c *checker) reportUnresolved(proven bool, r *manifest.Resource, at *node.Node, format string, args ...any) {
	rule := mayBeUnresolved
	if proven {
		rule = unresolved
	}
	c.report(rule, r, at, format, args...)
}
