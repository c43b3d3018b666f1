package rewriteauthredirects

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/edge"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/lua"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

var rewritten = rules.Add(fn.Rule{
	Code: "redirects-rewritten", Severity: fn.Info,
	Summary: "A filter on the gateway turns an auth filter's redirects into a 4xx status for API clients.",
})

const job = "auth-redirects"

var (
	//go:embed rewrite.lua
	rewriteHooks string
	//go:embed admitted.lua
	admittedHook string
)

// Run puts one script at each end of the gateway's filter chain. Neither touches a request, so what
// the auth filters deny stays denied.
//
// A local reply mapper would need no scripts, but it cannot see that ext_authz made the reply before
// Envoy 1.21, knows no other auth filter, and cannot remove a header.
func (c *Config) Run(pass *fn.Pass) {
	matches := routing.Find(pass, c.Targets, c.Optional)
	if pass.Failed() || len(c.Targets) > 0 && len(matches) == 0 && len(c.Hosts) == 0 {
		return
	}
	addresses, ok := routing.Resolve(pass, matches, c.Hosts, c.PathPrefix)
	if !ok {
		return
	}
	name := edge.FilterName(pass, job)
	prelude := "local filter_name = " + lua.Quote(name) + "\n"
	rewrite := []string{prelude, edge.ScopeScript(addresses.Scopes), c.clientScript(), c.denyScript(), rewriteHooks}
	filter := edge.Filter{Job: job, Gateway: c.Gateway, Via: addresses.Via, Patches: []*node.Node{
		edge.LuaFirst(name, strings.Join(rewrite, "\n")),
		edge.LuaLast(edge.FilterName(pass, "auth-admitted"), prelude+"\n"+admittedHook),
	}}
	if r := filter.Generate(pass); r != nil {
		clients := "requests with " + strings.Join(c.clientHeaders(), " or ")
		if c.AllClients {
			clients = "all requests"
		}
		pass.Report(rewritten, fn.At(r, nil), "an auth filter's redirect becomes %d for %s on %s", c.status(), clients, edge.Describe(addresses.Scopes))
	}
}

func (c *Config) clientScript() string {
	var tests []string
	for _, name := range c.clientHeaders() {
		tests = append(tests, fmt.Sprintf("headers:get(%s) ~= nil", lua.Quote(strings.ToLower(name))))
	}
	if c.AllClients {
		tests = []string{"true"}
	}
	return "local function is_api_client(headers)\n  return " + strings.Join(tests, " or ") + "\nend\n"
}

func (c *Config) denyScript() string {
	script := fmt.Sprintf("local function deny(headers)\n  headers:replace(\":status\", %s)\n", lua.Quote(strconv.Itoa(c.status())))
	if challenge := c.challenge(); challenge != "" {
		script += fmt.Sprintf("  headers:replace(\"www-authenticate\", %s)\n", lua.Quote(challenge))
	}
	return script + "end\n"
}
