package lab

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

// judge wants every case to pass on a function's output, and the given number to fail on its input.
func judge(t *testing.T, input, output, suite string, failing int) {
	t.Helper()
	lab.MustPass(t, lab.Test(t, output, suite))
	if failed := lab.Errors(lab.Test(t, input, suite)); len(failed) != failing {
		t.Errorf("want %d cases to fail on the input, got %q", failing, failed)
	}
}

func TestResponseHeadersKeepAwkwardValues(t *testing.T) {
	var set, add, old, expected []string
	for i, value := range edgetest.AwkwardValues {
		set, add = append(set, fmt.Sprintf("x-set-%d: %q", i, value)), append(add, fmt.Sprintf("x-add-%d: %q", i, value))
		old = append(old, fmt.Sprintf("x-set-%d: [old, older], x-add-%[1]d: old", i))
		expected = append(expected, fmt.Sprintf("x-set-%d: %q, x-add-%[1]d: [old, %[2]q]", i, value))
	}
	spec := fmt.Sprintf("set: {%s, server: shop}\nadd: {%s}\nremove: [etag]\n", strings.Join(set, ", "), strings.Join(add, ", "))
	suite := lab.Suite(fmt.Sprintf("stubs: [{host: %s, response: {headers: {etag: a, %s}}}]", lab.App, strings.Join(old, ", ")),
		fmt.Sprintf("{request: {url: 'http://shop.example.com/'}, expect: {headers: {server: shop, %s}, absentHeaders: [etag]}}", strings.Join(expected, ", ")))
	input := edgetest.Stream(lab.Gateway, lab.Routes)
	for name, scope := range map[string]string{"in routes": "", "in a script": "hosts: [shop.example.com]"} {
		t.Run(name, func(t *testing.T) {
			judge(t, input, edgetest.Output(t, setresponseheaders.Definition, spec+scope, input), suite, 1)
		})
	}
}

func TestAuthRedirectsBecome401(t *testing.T) {
	const (
		login    = "login.auth.svc.cluster.local"
		redirect = "{status: 302, headers: {location: /login, set-cookie: csrf=1}}"
		client   = "request: {url: 'http://a/', headers: {authorization: Bearer old}}"
		admit    = "{host: " + login + "}"
	)
	for _, provider := range []string{"envoyExtAuthzHttp", "envoyExtAuthzGrpc"} {
		t.Run(provider, func(t *testing.T) {
			input := edgetest.Stream(lab.Gateway, lab.Routes, edgetest.CustomPolicy, edgetest.Mover, fmt.Sprintf(
				"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\n"+
					"data: {mesh: 'extensionProviders: [{name: oauth2-proxy, %s: {service: %s, port: 80}}]'}", provider, login))
			judge(t, input, edgetest.Output(t, rewriteauthredirects.Definition, "{}", input), lab.Suite("stubs: [{host: "+login+", response: "+redirect+"}]",
				"{"+client+", expect: {status: 401, headers: {www-authenticate: Bearer}, absentHeaders: [location, set-cookie], backend: none, called: ["+login+"]}}",
				"{request: {url: 'http://a/a.B/C', method: POST, headers: {authorization: Bearer old, content-type: application/grpc}}, "+
					"expect: {status: 200, headers: {grpc-status: 16}, absentHeaders: [location], backend: none}}",
				"{name: a browser, request: {url: 'http://a/'}, expect: {status: 302, headers: {location: /login, set-cookie: csrf=1}, backend: none}}",
				"{name: the redirect of another filter, request: {url: 'http://a/old', headers: {authorization: Bearer old}}, expect: {status: 307}}",
				"{name: admitted, "+client+", stubs: ["+admit+"], expect: {status: 200, backendHeaders: {authorization: Bearer old}}}",
				"{name: the redirect of the application, "+client+", stubs: ["+admit+", {host: "+lab.App+", response: "+redirect+"}], expect: {status: 302}}",
			), 2)
		})
	}
}
