package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

func mended(path ...string) string {
	return filepath.Join(append([]string{"testdata", "mended"}, path...)...)
}

func TestAGatewayAPIListenerServesHTTPS(t *testing.T) {
	const dir = "gateway-api-https"
	want(t, run(t, "", "test", mended(dir, "gateway.yaml"), mended(dir, "no-login.yaml"), "-t", mended(dir, "test.yaml")), 0, "1 passed")
	want(t, run(t, "", "diff", "-f", mended(dir, "gateway.yaml"), mended(dir, "login.yaml"), mended(dir, "no-login.yaml")), 1, "sso.auth")
}

func TestAStubAnswersAnExternalProcessor(t *testing.T) {
	const picker = "picker.shop.svc.cluster.local"
	stub := func(response string) string { return "stubs: [{host: " + picker + ", response: " + response + "}]" }
	lab.MustPass(t, lab.Test(t, read(t, mended("ext-proc-calls", "in.yaml")), lab.Suite("",
		"{request: {url: 'http://shop.example.com/internal/x'}, expect: {status: 403, called: ["+picker+"]}}",
		"{request: {url: 'http://shop.example.com/'}, "+stub("{headers: {x-pod: a}}")+", expect: {status: 200, backendHeaders: {x-pod: a}}}",
		"{request: {url: 'http://shop.example.com/'}, "+stub("{status: 429}")+", expect: {status: 429, backend: none}}",
	)))
}

func TestAStubThatIsTooSlowNeverAllows(t *testing.T) {
	const server = "sso.auth.svc.cluster.local"
	filter := httpFilter("auth", "ext_authz.v3.ExtAuthz", "grpc_service: {timeout: 0.02s, envoy_grpc: {cluster_name: 'outbound|9000||"+server+"'}}")
	cases := slices.Repeat([]string{"{request: {url: 'http://a/'}, expect: {status: 403}}"}, 60)
	lab.MustPass(t, lab.Test(t, onGateway(filter), lab.Suite("stubs: [{host: "+server+", response: {delay: 2s}}]", cases...)))
}

func TestWhatTheLabAssumesCausesNoError(t *testing.T) {
	for _, dir := range []string{"assumes-wrong-namespace", "flux-variables"} {
		copied := t.TempDir()
		if err := os.CopyFS(copied, os.DirFS(mended(dir))); err != nil {
			t.Fatal(err)
		}
		if err := os.Mkdir(filepath.Join(copied, ".git"), 0o755); err != nil {
			t.Fatal(err)
		}
		want(t, run(t, "", "inspect", copied), 0, "Envoy accepts its config")
	}
}

func TestLuaReachesNoFileOrProgram(t *testing.T) {
	file := filepath.Join(t.TempDir(), "written")
	suite := lab.File(t, "t.yaml", lab.Suite("", "{request: {url: 'http://a/'}, expect: {status: 200}}"))
	hook := func(body string) string { return "function envoy_on_request(h) " + body + " end" }
	write := fmt.Sprintf(`(%q, "w")`, file)
	for script, name := range map[string]string{
		hook("io.open" + write):                                     "io.open",
		hook(`pcall(function() io["open"]` + write + ` end)`):       "io.open",
		`local lib = io; lib.open` + write + " " + hook(""):         "io.open",
		hook(fmt.Sprintf(`_G["os"].execute("touch " .. %q)`, file)): "os.execute",
		hook(`local big = 1LL; require("f" .. "fi")`):               "ffi",
	} {
		want(t, run(t, onGateway(luaFilter("a", script)), "test", "-t", suite), 2, name, "--trust-lua")
	}
	want(t, run(t, onGateway(luaFilter("a", "io.open"+write)), "inspect"), 0, "filter-not-run", "io.open")
	hidden := onGateway(luaFilter("a", `local lib = io; lib.open`+write+" "+hook("")))
	want(t, run(t, hidden, "check", "--no-rules"), 0, "filter-not-run", "io.open")
	result := run(t, "", "diff", lab.File(t, "before.yaml", hidden), lab.File(t, "after.yaml", strings.Replace(hidden, "(h) ", "(h) h:headers():remove('a')", 1)))
	if !strings.Contains(result.Stdout+result.Stderr, "io.open") {
		t.Errorf("diff does not say that the script was not run:\n%s%s", result.Stdout, result.Stderr)
	}
	if _, err := os.Stat(file); err == nil {
		t.Fatal("a script wrote the file")
	}
	want(t, run(t, onGateway(luaFilter("a", hook("io.open"+write))), "test", "--trust-lua", "-t", suite), 0)
	if _, err := os.Stat(file); err != nil {
		t.Error(err)
	}
}

func TestConfinedLuaKeepsItsLinesAndLibraries(t *testing.T) {
	const script = "#!lua\nlocal bit = require('bit')\nfunction envoy_on_request(h)\n" +
		"h:headers():add('x', loadstring('return 1')() .. bit.bor(2, 4) .. tostring(loadstring(string.dump(envoy_on_request))))\nerror('here') end"
	lab.MustPass(t, lab.Test(t, onGateway(luaFilter("a", script)),
		lab.Suite("", "{request: {url: 'http://a/'}, expect: {backendHeaders: {x: 16nil}, luaError: ':5: here'}}")))
}

func gatewayPolicy(action, rule string) string {
	return "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: p, namespace: istio-system}\n" +
		"spec: {action: " + action + ", rules: [" + rule + "]}\n"
}

func TestARequestCarriesTokensAndAddresses(t *testing.T) {
	const issuers = "apiVersion: security.istio.io/v1\nkind: RequestAuthentication\nmetadata: {name: p, namespace: istio-system}\n" +
		"spec: {jwtRules: [{issuer: a, jwksUri: 'https://a.example/k'}, {issuer: b, jwksUri: 'https://b.example/k', fromHeaders: [{name: x-b}]}]}\n"
	blocked := gatewayPolicy("DENY", "{from: [{source: {ipBlocks: [198.51.100.0/24]}}]}")
	lab.MustPass(t, lab.Test(t, edgetest.Stream(lab.Gateway, lab.Routes, issuers, blocked), lab.Suite("",
		"{request: {url: 'http://a/', jwts: [{claims: {iss: a}}, {claims: {iss: c}, header: x-c}]}, "+
			"expect: {status: 200, presentHeaders: [date], presentBackendHeaders: [x-c], absentBackendHeaders: [authorization]}}",
		"{request: {url: 'http://a/', jwts: [{claims: {iss: c}, header: x-c}, {claims: {iss: b}, header: x-b, forged: true}]}, expect: {status: 401}}",
		"{request: {url: 'http://a/', from: 198.51.100.7}, expect: {status: 403}}",
	)))
	missing := lab.Test(t, edgetest.Stream(lab.Gateway, lab.Routes), lab.Suite("", "{request: {url: 'http://a/'}, expect: {presentHeaders: [x-no]}}"))
	if errors := lab.Errors(missing); len(errors) != 1 || !strings.Contains(errors[0], "x-no: expected one, got none") {
		t.Errorf("got %q", errors)
	}

	proxied := "{applyTo: LISTENER, patch: {operation: MERGE, value: {listener_filters: [{name: p, typed_config: " +
		"{'@type': type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}}]}}}"
	port := gatewayPolicy("DENY", "{to: [{operation: {ports: ['9']}}]}, {from: [{source: {remoteIpBlocks: [192.0.2.7]}}]}")
	lab.MustPass(t, lab.Test(t, edgetest.Stream(onGateway(proxied), port), lab.Suite("",
		"{request: {url: 'http://a/', proxyHeader: {source: '192.0.2.1:5'}}, expect: {status: 200}}",
		"{request: {url: 'http://a/', proxyHeader: {source: '192.0.2.7:5'}}, expect: {status: 403}}",
		"{request: {url: 'http://a/', proxyHeader: {destination: '192.0.2.1:9'}}, expect: {status: 403}}",
	)))
}

func TestAWaypointSeesThePrincipalAndTLSPassesThrough(t *testing.T) {
	lab.MustPass(t, lab.Test(t, read(t, mended("peers.yaml")), read(t, mended("peers.test.yaml"))))
}
