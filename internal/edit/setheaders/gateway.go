package setheaders

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var onTheGateway = fn.SharedRules.Add(fn.Rule{
	Code: "headers-on-gateway", Severity: fn.Info,
	Summary: "A filter on the gateway edits the headers.",
	Advice:  "For requests that stay inside the mesh, edit their routes with a second config that has `targets`.",
})

var serverGatewayWide = fn.SharedRules.Add(fn.Rule{
	Code: "headers-server-gateway-wide", Severity: fn.Info,
	Summary: "Every host of the gateway now shows its backend's `server` header.",
	Effect:  "Other responses carry whatever `server` their backend or its sidecar sent.",
	Advice:  "To hide it everywhere, use `remove: [server]` with `gateways: [all]`.",
})

var pathUnsafe = fn.SharedRules.Add(fn.Rule{
	Code: "headers-path-unsafe", Severity: fn.Error,
	Summary: "A forged header could get past a filter for one path.",
	Effect:  "With `//admin` or `/%61dmin`, a forged header would reach a backend that reads the path as `/admin`.",
	Advice:  "Edit it for whole hosts with `hosts`, or for the whole gateway with `gateways`.",
})

var neededForRouting = fn.SharedRules.Add(fn.Rule{
	Code: "headers-needed-for-routing", Severity: fn.Error,
	Summary: "The gateway needs this header to route a request.",
	Effect:  "Removed in a filter, it makes every request a 404. Removed earlier, it comes back, and HTTPS that ends on a load balancer counts as HTTP.",
	Advice:  "Give it a value with `set`. Envoy already overwrites a client's own, unless `numTrustedProxies` is set.",
})

var everything = []route.Scope{{Host: route.AnyHost}}

// name is part of the names of the EnvoyFilter and of the filter in it.
func (j job) name() string { return string(j.Direction) + "-headers" }

// generate writes an EnvoyFilter for each gateway, if the config needs one: for the addresses, and for the server header.
func (j job) generate(pass *fn.Pass, addresses route.Addresses) {
	scopes := addresses.Scopes
	server := j.Direction == header.Response &&
		slices.ContainsFunc(j.changes, func(change header.Change) bool { return strings.EqualFold(change.Name, "server") })
	if len(scopes) == 0 && !server {
		return
	}
	if i := slices.IndexFunc(scopes, func(s route.Scope) bool { return s.Path != "" }); i >= 0 && j.stopsForgery() {
		pass.Report(pathUnsafe, fn.Place{}, "a forged header could get past a filter for %s with another spelling of the path; "+
			"edit it for the whole host with hosts, or with gateways alone", scopes[i])
		return
	}
	if i := slices.IndexFunc(j.changes, header.BreaksRouting); i >= 0 && j.Direction == header.Request {
		pass.Report(neededForRouting, fn.Place{}, "%s cannot be removed on a gateway; set it, or remove it in the routes with targets", j.changes[i].Name)
		return
	}
	if len(scopes) == 0 {
		addresses.Scopes = everything
	}
	locator := edge.NewLocator(pass)
	if j.Direction == header.Response {
		locator.MaySkip = locator.Unrouted
	}
	gateways := locator.Choose(j.Gateways, j.Gateway, addresses)
	if len(j.Add) > 0 && len(scopes) > 0 {
		edge.RefuseSharedPods(pass, gateways)
	}
	for _, pods := range gateways {
		var patches []*node.Node
		var reach, note string
		if len(scopes) > 0 {
			var patch *node.Node
			patch, reach, note = j.filter(pass, pods, scopes)
			patches = append(patches, patch)
		}
		if server {
			patches = append(patches, edge.PassServerHeader())
		}
		if pass.Failed() {
			continue
		}
		if j.stopsForgery() {
			pods.ReportUnfiltered(pass, scopes)
		}
		if j.Direction == header.Response {
			j.reportReplaced(pass, pods, scopes)
		}
		r := pods.Generate(pass, j.name(), patches...)
		if r != nil && len(scopes) > 0 {
			pass.Report(onTheGateway, fn.At(r, nil), "%s edits %s (%s)%s%s", pods.Title, reach, header.Describe(j.changes, "; "), note, pods.Notes)
		}
		if r != nil && server && !slices.Equal(scopes, everything) {
			pass.Report(serverGatewayWide, fn.At(r, nil),
				"server needs server_header_transformation: PASS_THROUGH, which is gateway-wide: other hosts now show their backend's server header")
		}
	}
}

// filter returns the patch that makes the changes, the traffic that it reaches, and an end for the finding.
func (j job) filter(pass *fn.Pass, pods *edge.Pods, scopes []route.Scope) (patch *node.Node, reach, note string) {
	name, whole := edge.FilterName(pass, j.name()), slices.Equal(scopes, everything)
	managed := slices.IndexFunc(j.changes, header.MustFollowEnvoy)
	switch {
	case j.Direction == header.Request && whole && managed >= 0:
		pods.GuardFirst(pass, name)
		return edge.LuaFirst(name, j.wholeScript()), "every request, before any other filter",
			"; this takes a Lua filter, since Envoy reads and writes " + j.changes[managed].Name + " before the filters run"
	case j.Direction == header.Request && whole && pods.Minors().Within(istio.EarlyHeaderMutation.Set):
		pods.GuardEarlyMutation(pass)
		return edge.MutateEarly(name, j.changes), "every request, before routing and before any filter", pods.Inferred
	case j.Direction == header.Request && whole:
		pods.GuardFirst(pass, name)
		return edge.LuaFirst(name, j.wholeScript()), "every request, before any other filter", whyLua(pods, istio.EarlyHeaderMutation)
	case j.Direction == header.Request:
		pods.GuardFirst(pass, name)
		return edge.LuaFirst(name, j.scopedScript(name, scopes)), "requests for " + route.DescribeScopes(scopes) + ", before any other filter",
			"; a request for another host keeps its headers, even if it reaches the same backend"
	case !whole:
		return edge.LuaFirst(name, j.scopedScript(name, scopes)), "responses for " + route.DescribeScopes(scopes), ""
	case !j.namesGateway() && !j.gatewayOnly():
		// Users have stored this script, and it adds no value twice.
		return edge.LuaFirst(name, j.scopedScript(name, scopes)), "responses for every host",
			"; to cover Envoy's early replies to a bad request too, use gateways=all in place of hosts"
	}
	pods.WarnOfOwnManagers(pass)
	if pods.Minors().Within(istio.HeaderMutationFilter.Set) {
		return edge.MutateResponses(name, j.changes), "every response", pods.Inferred
	}
	// A route that switches every Lua filter off gets a finding of its own.
	return edge.LuaFirst(name, j.wholeScript()), "every response", whyLua(pods, istio.HeaderMutationFilter)
}

func whyLua(pods *edge.Pods, native istio.Fact) string {
	if pods.VersionKnown {
		return "; before Istio " + native.First().String() + " this takes a Lua filter"
	}
	return "; on Istio " + native.First().String() + " or later, set version to do this without Lua"
}
