package setheaders

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/header"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

var onTheGateway = fn.SharedRules.Add(fn.Rule{
	Code: "headers-on-gateway", Severity: fn.Info,
	Summary: "A filter on the gateway edits the headers of the traffic listed.",
	Advice:  "Requests that stay inside the mesh do not pass the gateway, and keep their headers.",
})

var serverGatewayWide = fn.SharedRules.Add(fn.Rule{
	Code: "headers-server-gateway-wide", Severity: fn.Info,
	Summary: "To change `server`, the gateway was told to stop overwriting that header, and this holds for all of its hosts.",
	Effect:  "Other responses carry whatever `server` their backend or its sidecar sent.",
	Advice:  "To hide it everywhere, use `remove: [server]` with `gateways: [all]`.",
})

var pathUnsafe = fn.SharedRules.Add(fn.Rule{
	Code: "headers-path-unsafe", Severity: fn.Error,
	Summary: "A request header cannot be removed below a path alone, since a client can spell the path in another way.",
	Effect:  "With `//admin` or `/%61dmin`, a forged header would reach a backend that reads the path as `/admin`.",
	Advice:  "Remove it for whole hosts with `hosts`, or for the whole gateway with `gateways`.",
})

var everything = []routing.Scope{{Host: routing.AnyHost}}

// name is part of the names of the EnvoyFilter and of the filter in it.
func (j job) name() string { return string(j.direction) + "-headers" }

// generate writes an EnvoyFilter for each gateway, if the config needs one: for the addresses, and for the server header.
func (j job) generate(pass *fn.Pass, addresses routing.Addresses) {
	scopes := addresses.Scopes
	server := j.direction == header.Response &&
		slices.ContainsFunc(j.changes, func(change header.Change) bool { return strings.EqualFold(change.Name, "server") })
	if len(scopes) == 0 && !server {
		return
	}
	if i := slices.IndexFunc(scopes, func(s routing.Scope) bool { return s.Path != "" }); i >= 0 && j.direction == header.Request && len(j.Remove) > 0 {
		pass.Report(pathUnsafe, fn.Place{}, "a forged header could get past a filter for %s with another spelling of the path; "+
			"remove it for the whole host with hosts, or with gateways alone", scopes[i])
		return
	}
	if len(scopes) == 0 {
		addresses.Scopes = everything
	}
	for _, pods := range edge.NewLocator(pass).Choose(j.Gateways, j.Gateway, addresses) {
		var patches []*node.Node
		var reach string
		if len(scopes) > 0 {
			var patch *node.Node
			patch, reach = j.filter(pass, pods, scopes)
			patches = append(patches, patch)
		}
		if server {
			patches = append(patches, edge.PassServerHeader())
		}
		if pass.Failed() {
			continue
		}
		r := pods.Generate(pass, j.name(), patches...)
		if r != nil && len(scopes) > 0 {
			pass.Report(onTheGateway, fn.At(r, nil), "%s will %s %s%s", pods.Title, header.Describe(j.changes), reach, pods.Notes())
		}
		if r != nil && server && !slices.Equal(scopes, everything) {
			pass.Report(serverGatewayWide, fn.At(r, nil),
				"server needs server_header_transformation: PASS_THROUGH, which is gateway-wide: other hosts now show their backend's server header")
		}
	}
}

// filter returns the patch that makes the changes, and says what it reaches.
func (j job) filter(pass *fn.Pass, pods *edge.Pods, scopes []routing.Scope) (patch *node.Node, reach string) {
	name, whole := edge.FilterName(pass, j.name()), slices.Equal(scopes, everything)
	switch {
	case j.direction == header.Request && whole && pods.Minors().Within(istio.EarlyHeaderMutation.Set):
		pods.GuardEarlyMutation(pass)
		return edge.MutateEarly(name, j.changes), "on every request, before routing and before any filter" + pods.Inferred()
	case j.direction == header.Request && whole:
		pods.GuardFirst(pass, name)
		return edge.LuaFirst(name, j.wholeScript()), "on every request, before any other filter" + whyLua(pods, istio.EarlyHeaderMutation)
	case j.direction == header.Request:
		pods.GuardFirst(pass, name)
		return edge.LuaFirst(name, j.scopedScript(name, scopes)), "on requests for " + routing.DescribeScopes(scopes) +
			", before any other filter; a request for another host keeps its headers, even if it reaches the same backend"
	case !whole:
		return edge.LuaFirst(name, j.scopedScript(name, scopes)), "for " + routing.DescribeScopes(scopes)
	case !j.namesGateway() && !j.gatewayOnly():
		// Users have stored this script, and it adds no value twice.
		return edge.LuaFirst(name, j.scopedScript(name, scopes)),
			"for every host, but not on Envoy's early replies to a bad request; gateways=all in place of hosts covers those too"
	}
	pods.WarnOfOwnManagers(pass)
	if pods.Minors().Within(istio.HeaderMutationFilter.Set) {
		return edge.MutateResponses(name, j.changes), "on every response" + pods.Inferred()
	}
	return edge.LuaFirst(name, j.wholeScript()), "on every response, except on routes that switch all Lua filters off" + whyLua(pods, istio.HeaderMutationFilter)
}

func whyLua(pods *edge.Pods, native istio.Fact) string {
	if pods.VersionKnown() {
		return "; it takes a Lua filter before Istio " + native.First().String()
	}
	return "; the input shows no Istio version, so it takes a Lua filter, which version=" + native.First().String() + " or later does without"
}
