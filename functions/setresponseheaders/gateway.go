package setresponseheaders

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/header"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

var onTheGateway = rules.Add(fn.Rule{
	Code: "headers-on-gateway", Severity: fn.Info,
	Summary: "A filter on the gateway edits the response headers of the hosts and paths listed.",
	Advice:  "Requests that stay inside the mesh do not pass the gateway, and do not get the headers.",
})

var serverGatewayWide = rules.Add(fn.Rule{
	Code: "headers-server-gateway-wide", Severity: fn.Info,
	Summary: "To change `server`, the gateway was told to stop overwriting that header, and this holds for all of its hosts.",
	Effect:  "Other responses carry whatever `server` their backend or its sidecar sent.",
	Advice:  "To hide it everywhere, use `remove: [server]` with `hosts: ['*']`.",
})

const job = "response-headers"

var (
	//go:embed headers.lua
	hooks string
	//go:embed add.lua
	addOnce string
)

// generate writes the one EnvoyFilter of the config, if it needs one: for the addresses, and for the server header.
func (c *Config) generate(pass *fn.Pass, addresses routing.Addresses) {
	changes, withScript := c.changes(), len(addresses.Scopes) > 0
	var patches []*node.Node
	if withScript {
		name := edge.FilterName(pass, job)
		patches = append(patches, edge.LuaFirst(name, script(name, addresses.Scopes, changes)))
	}
	server := slices.ContainsFunc(changes, func(change header.Change) bool { return strings.EqualFold(change.Name, "server") })
	if server {
		patches = append(patches, edge.PassServerHeader())
	}
	if len(patches) == 0 {
		return
	}
	pods := edge.NewLocator(pass).Locate(c.Gateway, addresses.Via)
	if pods == nil {
		return
	}
	r := pods.Generate(pass, job, patches...)
	if r != nil && withScript {
		pass.Report(onTheGateway, fn.At(r, nil), "the gateway will %s for %s", header.Describe(changes), routing.DescribeScopes(addresses.Scopes))
	}
	if r != nil && server {
		pass.Report(serverGatewayWide, fn.At(r, nil),
			"server needs server_header_transformation: PASS_THROUGH, which is gateway-wide: other hosts now show their backend's server header")
	}
}

func script(filterName string, scopes []routing.Scope, changes []header.Change) string {
	parts := []string{"local filter_name = " + lua.Quote(filterName) + "\n", edge.ScopeScript(scopes)}
	if slices.ContainsFunc(changes, func(change header.Change) bool { return change.Action == header.Add }) {
		parts = append(parts, addOnce)
	}
	var edit strings.Builder
	for _, change := range changes {
		edit.WriteString(statement(change))
	}
	return strings.Join(append(parts, "local function edit(headers)\n"+edit.String()+"end\n", hooks), "\n")
}

func statement(change header.Change) string {
	name, value := lua.Quote(strings.ToLower(change.Name)), lua.Quote(change.Value)
	switch change.Action {
	case header.Set:
		return fmt.Sprintf("  headers:replace(%s, %s)\n", name, value)
	case header.Add:
		return fmt.Sprintf("  add_once(headers, %s, %s)\n", name, value)
	default:
		return fmt.Sprintf("  headers:remove(%s)\n", name)
	}
}
