package rewriteauthredirects

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rewritten = rules.Add(fn.Rule{
	Code: "redirects-rewritten", Severity: fn.Info,
	Summary: "API clients get a 4xx status in place of a login redirect.",
	Advice: "If API clients get a login, run `rewrite-auth-redirects`. Where they get it without sending `Authorization`, or as a 403 page, " +
		"both of which hold on Kubeflow, set `allClients` and `signInPages`.",
	Symptoms: []string{redirectForError, `(log|sign)[- ]?in (page|redirect).*\b401\b`, `\b401\b.*(log|sign)[- ]?in (page|redirect)`},
})

const redirectForError = `302.*instead of.*\b4(0[0-9x]|xx)\b`

const job = "auth-redirects"

//go:embed rewrite.lua
var rewriteHooks string

// Run puts a script at the front of the gateway's filter chain, and markers behind it. None touches a request,
// so what the auth filters deny stays denied.
//
// A local reply mapper would need no scripts, but it cannot see that ext_authz made the reply before
// Envoy 1.21, knows no other auth filter, and cannot remove a header.
func (c *Config) Run(pass *fn.Pass) {
	matches := routing.Find(pass, c.Targets, c.Optional)
	if pass.Failed() || len(c.Targets) > 0 && len(matches) == 0 && len(c.Hosts) == 0 {
		return
	}
	addresses := routing.Aim{Matches: matches, Hosts: c.Hosts, PathPrefix: c.PathPrefix, MayMiss: c.Optional}.Resolve(pass)
	if pass.Failed() || len(addresses.Scopes) == 0 {
		return
	}
	locator := edge.NewLocator(pass)
	locator.MaySkip = locator.WithoutLogin
	gateways := locator.Choose(c.Gateways, c.Gateway, addresses)
	c.checkKeepFrom(pass, gateways)
	for _, pods := range gateways {
		c.generate(pass, pods, addresses.Scopes)
	}
}

func (c *Config) generate(pass *fn.Pass, pods *edge.Pods, scopes []route.Scope) {
	name := edge.FilterName(pass, job)
	prelude := "local filter_name = " + lua.Quote(name) + "\n"
	patches := []*node.Node{
		edge.LuaFirst(name, strings.Join([]string{prelude + c.settings(), edge.ScopeScript(scopes), c.clientTest(), rewriteHooks}, "\n")),
		// Only admitted requests get as far as the router.
		edge.LuaBefore(envoy.Router, edge.FilterName(pass, "auth-admitted"), prelude+marker(true)),
	}
	for i, kept := range c.keptFilters(pass, pods) {
		patches = append(patches,
			edge.LuaBefore(kept, edge.FilterName(pass, fmt.Sprint("auth-keep-", i+1)), prelude+marker(true)),
			edge.LuaAfter(kept, edge.FilterName(pass, fmt.Sprint("auth-resume-", i+1)), prelude+marker(false)))
	}
	if pass.Failed() {
		return
	}
	if r := pods.Generate(pass, job, patches...); r != nil {
		pass.Report(rewritten, fn.At(r, nil), "%s%s", c.describe(route.DescribeScopes(scopes)), pods.Notes)
	}
}

// describe also says what stays, since a config that misses the gateway's kind of login changes nothing and is no error.
func (c *Config) describe(scope string) string {
	clients := "requests with the header " + strings.Join(c.clientHeaders(), " or ")
	if c.AllClients {
		clients = "all requests"
	}
	if c.SignInPages {
		return fmt.Sprintf("an auth filter's redirect or sign-in page becomes %d for %s on %s", c.status(), clients, scope)
	}
	return fmt.Sprintf("an auth filter's redirect becomes %d for %s on %s; a sign-in page sent as 403 stays unless signInPages is set", c.status(), clients, scope)
}

// marker notes whether a redirect that is made from here on stays.
func marker(keep bool) string {
	return fmt.Sprintf(`
function envoy_on_request(handle)
  handle:streamInfo():dynamicMetadata():set(filter_name, "keep", "%t")
end
`, keep)
}

const clientTestOpening = "local function is_api_client(headers)\n"

func (c *Config) clientTest() string {
	tests := lists.Map(c.clientHeaders(), func(name string) string { return "headers:get(" + lua.Quote(strings.ToLower(name)) + ") ~= nil" })
	if c.AllClients {
		tests = []string{"true"}
	}
	return clientTestOpening + "  return " + strings.Join(tests, " or ") + "\nend\n"
}

const (
	grpcPermissionDenied = 7
	grpcUnauthenticated  = 16
)

func (c *Config) settings() string {
	grpcStatus := grpcUnauthenticated
	if c.status() == http.StatusForbidden {
		grpcStatus = grpcPermissionDenied
	}
	return fmt.Sprintf(`local status, grpc_status = "%d", "%d"
local challenge = %s
local sign_in_pages = %t
`, c.status(), grpcStatus, lua.Quote(c.challenge()), c.SignInPages)
}
