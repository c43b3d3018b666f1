// Package edgetest holds the generated gateway scripts to their behaviour.
// Unit tests run it under gopher-lua, and the end-to-end tests under LuaJIT.
package edgetest

import (
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Gateway is an input that holds just an ingress gateway.
const Gateway = `apiVersion: v1
kind: Service
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  ports: [{name: http2, port: 80, targetPort: 8080}]
`

// CustomPolicy puts an ext_authz filter on every proxy.
const CustomPolicy = `apiVersion: security.istio.io/v1beta1
kind: AuthorizationPolicy
metadata: {name: everyone, namespace: istio-system}
spec: {action: CUSTOM, provider: {name: oauth2-proxy}, rules: [{}]}
`

// Mover puts a filter at the front of the chain that redirects /old, and has nothing to do with logins.
const Mover = `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: mover, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY}
    patch:
      operation: INSERT_BEFORE
      value:
        name: mover
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            function envoy_on_request(handle)
              if handle:headers():get(":path") == "/old" then
                handle:respond({[":status"] = "307", location = "/new"}, "")
              end
            end
`

// SignInPage is oauth2-proxy's answer to a request without a login, unless it is set to redirect.
var SignInPage = luatest.Headers(":status", "403", "content-type", "text/html; charset=utf-8")

// AwkwardValues are header values that Lua, YAML, Envoy's formatter or a shell could take for code.
var AwkwardValues = []string{
	`say "hi" and 'bye'`, `]] ]=] --[[`, `100% a%20b%20c %REQ(x)% %1`, `${x} $(y) $z`, `C:\new\1 \`,
	`größe 模型 🙂`, "a\tb", `") headers:remove("x`, `true`, `0123`, `a: b # c`, `a, b,c`,
}

// Output runs a config that has to succeed, and checks that a second run changes nothing.
func Output(t testing.TB, definition *fn.Definition, spec, input string, options ...fntest.Option) string {
	t.Helper()
	first := fntest.Run(t, definition, spec, input, options...)
	if first.Failed() {
		t.Fatalf("the run failed:\n%s", first.Text())
	}
	if second := fntest.Run(t, definition, spec, first.Output, options...); second.Output != first.Output {
		t.Fatalf("a second run changed the output:\n%s", second.Text())
	}
	return first.Output
}

// Chain returns the scripts that the EnvoyFilters of a stream insert, in their order around the other filters.
// It applies the patches as they stand in the stream.
func Chain(t testing.TB, stream string, others ...luatest.Filter) []luatest.Filter {
	t.Helper()
	chain, names := slices.Clone(others), append(make([]string, len(others)), "envoy.filters.http.router")
	for _, r := range fntest.Load(t, stream).Select("networking.istio.io", "EnvoyFilter") {
		for _, patch := range node.Items(r.Root(), "spec", "configPatches") {
			if node.Text(patch, "applyTo") != "HTTP_FILTER" {
				continue
			}
			at, value := 0, node.Get(patch, "patch", "value")
			if anchor := node.Text(patch, "match", "listener", "filterChain", "filter", "subFilter", "name"); anchor != "" {
				at = slices.Index(names, anchor)
			}
			if node.Text(patch, "patch", "operation") == "INSERT_AFTER" {
				at++
			}
			names = slices.Insert(names, at, node.Text(value, "name"))
			chain = slices.Insert(chain, at, luatest.Filter{Script: node.Text(value, "typed_config", "inline_code")})
		}
	}
	return chain
}

// Request is a request with further headers as names and values in turn.
func Request(authority, path string, headers ...string) luatest.Message {
	return luatest.Headers(append([]string{":authority", authority, ":path", path}, headers...)...)
}

// OK is a response with status 200.
func OK(headers ...string) luatest.Message {
	return luatest.Headers(append([]string{":status", "200"}, headers...)...)
}

// Login stands for an auth filter that sends every request to a login page.
func Login() luatest.Filter {
	return luatest.Reply(luatest.Headers(":status", "302", "location", "/login", "set-cookie", "csrf=1"))
}

// Play runs one exchange, in which no script may raise an error.
func Play(t testing.TB, engine luatest.Engine, chain []luatest.Filter, request, response luatest.Message) luatest.Outcome {
	t.Helper()
	outcome := luatest.Run(t, engine, luatest.Exchange{Filters: chain, Request: request, Response: response})
	if len(outcome.Errors) > 0 {
		t.Fatalf("script errors: %v", outcome.Errors)
	}
	return outcome
}
