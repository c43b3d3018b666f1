package setheaders

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var routeOwned = fn.SharedRules.Add(fn.Rule{
	Code: "headers-route-owned", Severity: fn.Info,
	Summary: "A controller would undo an edit of this route, so the gateway sets its headers.",
})

var prefixOnRoute = fn.SharedRules.Add(fn.Rule{
	Code: "headers-prefix-on-route", Severity: fn.Error,
	Summary: "Nothing was edited: a route cannot limit headers to a `pathPrefix`.",
	Effect:  "A route's headers hold for every path that it matches, so the prefix would be ignored.",
	Advice:  "Pick routes by name with `targets[].routes`, or use `hosts` with `pathPrefix` and no target.",
})

// job is a config with its changes.
type job struct {
	*Config
	changes []header.Change
}

// Run edits the routes that it may, and leaves the rest to a filter on the gateway.
func (c *Config) Run(pass *fn.Pass) {
	j := job{c, c.Changes()}
	// A route would edit the request after the auth filters, which one who names a gateway's pods does not mean.
	if c.wholeGateway() || c.Direction == header.Request && !c.scoped() && c.Gateway.Picks() {
		j.generate(pass, route.Addresses{Scopes: everything})
		return
	}
	matches := c.find(pass)
	if pass.Failed() {
		return
	}
	owners := route.NewOwners(pass.Mesh, pass.Live)
	var editable, generated []*routing.Match
	for _, match := range matches {
		if !route.IsRoute(match.Resource) || c.gatewayOnly() {
			generated = append(generated, match)
		} else if c.PathPrefix != "" && len(c.Hosts) == 0 {
			pass.Report(prefixOnRoute, fn.At(match.Resource, nil), "pathPrefix cannot narrow a route; name routes in the target, or use hosts")
		} else if owner := owners.Of(match.Resource); owner != nil {
			pass.Report(routeOwned, fn.At(match.Resource, nil), "not edited, since the controller of %s would undo that; the gateway is used instead", owner)
			generated = append(generated, match)
		} else {
			editable = append(editable, match)
		}
	}
	edits := slices.ContainsFunc(editable, hasRoutes)
	onGateway := len(generated) > 0 || len(c.Hosts) > 0 || len(c.Targets) == 0 && c.PathPrefix != ""
	if edits {
		j.editRoutes(pass, editable, owners)
	} else if len(editable) > 0 && !onGateway && !c.Optional {
		pass.Report(noHTTPRoutes, fn.At(editable[0].Resource, nil), "no target has an HTTP route, and TCP and TLS routes carry no headers")
	}
	var addresses route.Addresses
	if onGateway {
		addresses = routing.Aim{Matches: generated, Hosts: c.Hosts, PathPrefix: c.PathPrefix, MayMiss: edits || c.Optional}.Resolve(pass)
	}
	if !pass.Failed() && (edits || len(addresses.Scopes) > 0) {
		j.generate(pass, addresses)
	}
}

func (c *Config) find(pass *fn.Pass) []*routing.Match {
	if !c.scoped() {
		return routing.EveryRoute(pass, c.Optional)
	}
	return routing.Find(pass, c.Targets, c.Optional)
}

// hasRoutes is true for a malformed list too, which the editor reports.
func hasRoutes(match *routing.Match) bool {
	list := route.RuleList(match.Resource)
	return len(node.Items(list)) > 0 || !node.IsNull(list) && !node.IsList(list)
}
