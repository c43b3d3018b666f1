// Package headers finds the header operations of routes that are rejected or have no effect.
package headers

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "HeaderOperations",
	Summary: "Find the header operations of routes that cannot work (check only)",
	Page:    "functions/set-response-headers.md",
	Topic:   fn.Headers,
	Rules:   &rules,
	Run:     check,
}

var operationRejected = rules.Add(fn.Rule{
	Code: "headers-operation-rejected", Severity: fn.Error,
	Summary: "A route is lost, because one of its header operations is rejected.",
	Effect:  "Its requests get 404, or Envoy refuses every update of the route table. An HTTPRoute's status can stay green.",
	Advice:  "Write a value on one line, with `>-` for a long one, and a literal `%` as `%%`. A name is an HTTP token.",
	Symptoms: []string{
		`header value configuration`, `invalid header configuration`, `HeaderValueValidationError`,
		`Could not find valid command at position`,
	},
})

var operationUndone = rules.Add(fn.Rule{
	Code: "headers-operation-ignored", Severity: fn.Warning,
	Summary:  "A route's header operation has no effect.",
	Effect:   "istiod drops it, or Envoy undoes it.",
	Advice:   "For `server`, use `SetResponseHeaders`, which also stops the gateway from overwriting it. Remove any other such operation.",
	Symptoms: []string{`server: istio-envoy`},
})

func check(pass *fn.Pass, _ fn.CheckOptions) {
	c := operations{Pass: pass, transformations: sync.OnceValue(func() map[*envoyfilter.Patch]string { return readTransformations(pass.Mesh) })}
	for _, r := range slices.Concat(route.List(pass.Set, route.VirtualService, route.HTTPRoute), pass.List(gateway.APIGroup, "GRPCRoute")) {
		gatewayAPI := r.Kind() != route.VirtualService
		c.reported = map[string]bool{}
		for _, rule := range route.Rules(r) {
			for _, direction := range []header.Direction{header.Request, header.Response} {
				// A block of the wrong shape is reported with the other fields of the wrong type.
				if blocks, fault := header.ReadRoute(rule, gatewayAPI, direction); fault == nil {
					c.checkRoute(r, blocks, direction)
				}
			}
		}
	}
}

type operations struct {
	*fn.Pass
	transformations func() map[*envoyfilter.Patch]string
	// reported holds the faults of one resource, which often repeats a block on each route.
	reported map[string]bool
}

func (c operations) checkRoute(r *manifest.Resource, blocks *header.Route, direction header.Direction) {
	for _, entry := range blocks.Entries() {
		change := entry.Change()
		rule, cause := operationRejected, c.rejected(r, direction, change)
		if cause == "" {
			rule, cause = operationUndone, c.ignored(r, direction, change)
		}
		if cause != "" && (rule == operationRejected && entry.Value != nil || !c.reported[cause]) {
			c.reported[cause] = true
			c.Report(rule, fn.At(r, cmp.Or(entry.Value, entry.Name)), "%s", cause)
		}
	}
}

func (c operations) rejected(r *manifest.Resource, direction header.Direction, change header.Change) string {
	if !header.IsReserved(change.Name) && len(change.Name) <= header.MaxNameBytes && strings.ContainsAny(change.Name, " :\r\n") || change.Name == "" {
		return "this route is rejected: " + header.ValidateName(change.Name).Error()
	}
	if err := header.ValidateInRoute(change.Value); err != nil {
		return "this route is rejected over " + change.Name + ": " + err.Error()
	}
	if r.Kind() == route.HTTPRoute {
		return setheaders.HTTPRouteFault(c.Mesh, direction, change)
	}
	return ""
}

func (c operations) ignored(r *manifest.Resource, direction header.Direction, change header.Change) string {
	name, removal := strings.ToLower(change.Name), change.Action == header.Remove
	switch err := header.Undone(direction, change); {
	case err != nil:
		return "this has no effect, since " + err.Error() + "; remove the operation"
	case direction == header.Request && !removal && (name == "host" || name == ":authority"):
		return "" // istiod makes a rewrite of it.
	case header.IsReserved(name):
		return "this has no effect, since a route cannot change " + name + " of a " + string(direction) + "; remove the operation"
	case !removal && change.Value == "":
		return "this has no effect, since Envoy skips an empty value; to take " + name + " away, list it under remove"
	case direction == header.Response && name == "server":
		return c.serverFault(r, change)
	}
	return ""
}
