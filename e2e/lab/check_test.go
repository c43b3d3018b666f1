package lab

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

// check returns the errors and warnings, each as "severity code Kind/name".
func check(t *testing.T, stdin string, args ...string) []string {
	t.Helper()
	result := run(t, stdin, append([]string{"check", "--results", "json"}, args...)...)
	var results []struct {
		Severity    string
		Tags        struct{ Code string }
		ResourceRef struct{ Kind, Name string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &results); err != nil || result.ExitCode > 1 {
		t.Fatalf("exit %d, %v:\n%s%s", result.ExitCode, err, result.Stdout, result.Stderr)
	}
	var found []string
	for _, r := range results {
		if r.Severity != "info" {
			found = append(found, r.Severity+" "+r.Tags.Code+" "+r.ResourceRef.Kind+"/"+r.ResourceRef.Name)
		}
	}
	return found
}

func service(name, ports string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: " + name + ", namespace: web}\nspec: {ports: [" + ports + "]}\n"
}

func istio(group, kind, spec string) string {
	return "apiVersion: " + group + ".istio.io/v1\nkind: " + kind + "\nmetadata: {name: mine, namespace: web}\nspec: " + spec + "\n"
}

func TestCheckTracesEachFaultToItsResource(t *testing.T) {
	app := service("app", "{name: http, port: 80}")
	grpcAuth := envoyFilter(httpFilter("auth", "ext_authz.v3.ExtAuthz",
		"failure_mode_allow: true, grpc_service: {envoy_grpc: {cluster_name: 'outbound|80||app.web.svc.cluster.local'}}"))
	tokens := strings.Replace(istio("security", "RequestAuthentication", "{jwtRules: [{issuer: id, jwksUri: 'https://id.example.com/keys', "+
		"outputClaimToHeaders: [{header: x-email, claim: email}]}]}"), "namespace: web", "namespace: istio-system", 1)
	readsClaim := envoyFilter(httpFilter("email", "lua.v3.Lua", `inlineCode: 'function envoy_on_request(h) h:headers():get("x-email"):lower() end'`))
	sidecar := strings.ReplaceAll(injectedApp(""), "port: 80", "port: 8000")
	manyPorts := service("db", "{name: http, port: 9080}, {name: grpc, port: 9090}")
	failsLate := envoyFilter(luaFilter("a", `function envoy_on_request(h) error("no") end`))
	subset := strings.Replace(lab.Routes, "{host: app}", "{host: app, subset: v2}", 1)
	for name, c := range map[string]struct {
		input []string
		want  string
	}{
		"a sound mesh":              {[]string{app, lab.Routes}, ""},
		"a Service out of sight":    {[]string{lab.Routes}, ""},
		"its subsets out of sight":  {[]string{app, subset}, ""},
		"a missing subset":          {[]string{app, subset, istio("networking", "DestinationRule", "{host: app, subsets: [{name: v1}]}")}, "error request-unserved VirtualService/app"},
		"gRPC to an HTTP/1.1 port":  {[]string{app, lab.Routes, grpcAuth}, "error request-call-fails EnvoyFilter/mine"},
		"a cluster that is missing": {[]string{app, lab.Routes, strings.Replace(grpcAuth, "|80|", "|81|", 1)}, "error request-call-fails EnvoyFilter/mine"},
		"a route that Envoy rejects": {
			[]string{app, strings.Replace(lab.Routes, "name: app, route", "headers: {request: {set: {a: '%NO_SUCH%'}}}, route", 1)}, "error config-rejected VirtualService/app",
		},
		"a route for another host": {
			[]string{app, strings.NewReplacer(`"*"`, "a.example.com", "gateways", "exportTo: ['.']\n  gateways").Replace(lab.Routes)},
			"warning resource-changes-nothing VirtualService/app",
		},
		"a parent out of sight": {[]string{"apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: a, namespace: web}\n" +
			"spec: {parentRefs: [{group: '', kind: Service, name: gone}], rules: [{backendRefs: [{name: other, port: 80}]}]}\n"}, ""},
		"a script that reads a claim which the lab's token lacks": {
			[]string{app, lab.Routes, tokens, gatewayPolicy("ALLOW", "{from: [{source: {requestPrincipals: ['*']}}]}"), readsClaim},
			"warning request-lua-error EnvoyFilter/mine",
		},
		"a mesh route for a Service without port 80": {[]string{sidecar, manyPorts, istio("networking", "VirtualService",
			"{hosts: [db], http: [{route: [{destination: {host: db}}]}]}")}, ""},
		"a gateway's route to a port that is missing": {
			[]string{manyPorts, strings.Replace(lab.Routes, "{host: app}", "{host: db}", 1)}, "error request-unserved VirtualService/app",
		},
		"a DENY rule for HTTP, and no TCP port": {[]string{app, lab.Routes, gatewayPolicy("DENY", "{to: [{operation: {paths: [/a]}}]}")}, ""},
		"a script behind an injected abort": {
			[]string{app, failsLate, strings.Replace(lab.Routes, "name: app, route", "fault: {abort: {httpStatus: 500, percentage: {value: 100}}}, route", 1)},
			"error request-lua-error EnvoyFilter/mine",
		},
		"a Service whose namespace is a variable": {
			[]string{sidecar, failsLate, strings.Replace(service("db", "{name: http, port: 7000}"), "web", "'${PREFIX}web'", 1)},
			"error request-lua-error EnvoyFilter/mine",
		},
		"a denial that is asked for": {[]string{app, lab.Routes, gatewayPolicy("DENY", "{}")}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := check(t, edgetest.Stream(append(c.input, lab.Gateway)...), "--no-rules", "--istio", "1.31")
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestCheckWithoutEnvoySaysSo(t *testing.T) {
	t.Setenv("ENVOY", "")
	program, path := harness.Lab(t), filepath.Join("testdata", "reports", "custom-two-providers", "broken.yaml")
	result := harness.Command{Env: []string{"PATH=" + os.DevNull}}.Run(t, program, "check", "--no-rules", path)
	want(t, result, 1, "envoy-missing", "config-dropped")
}

// declaredCluster writes a repository whose settings say that the manifests are all of one cluster.
func declaredCluster(t *testing.T, manifests string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"mesh/all.yaml":   manifests,
		".meshpatch.yaml": "{apiVersion: meshpatch.dev/v1alpha1, kind: Repository, spec: {clusters: [{name: prod, units: [{path: mesh}]}]}}\n",
		".git/HEAD":       "",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestSomethingAbsentIsAnErrorOnlyInAWholeCluster(t *testing.T) {
	base := read(t, "testdata", "unseen", "base.yaml")
	const script = `function envoy_on_request(h) h:httpCall("outbound|80||gone.shop.svc.cluster.local", ` +
		`{[":method"] = "GET", [":path"] = "/", [":authority"] = "gone"}, "", 5000) end`
	for manifests, want := range map[string]string{
		strings.Replace(base, "{host: cart}", "{host: gone}", 1):   "error config-dropped VirtualService/cart",
		edgetest.Stream(base, envoyFilter(luaFilter("a", script))): "error request-call-fails EnvoyFilter/mine",
	} {
		if got := check(t, "", "--no-rules", declaredCluster(t, manifests)); strings.Join(got, ", ") != want {
			t.Errorf("the repository gets %q, want %q", got, want)
		}
		if got := check(t, manifests, "--no-rules"); got != nil {
			t.Errorf("a stream gets %q", got)
		}
	}
}

// With the rules on, each fault is still one finding.
func TestCheckFindsReportedFaultsInAWholeCluster(t *testing.T) {
	for number, want := range map[string]string{
		"6335":  "error reference-unresolved VirtualService/inner",
		"13267": "error config-dropped VirtualService/one",
		"27994": "error resource-rejected PeerAuthentication/default",
		"30321": "warning resource-suspect VirtualService/two",
		"48036": "warning policy-unattached PeerAuthentication/two",
		"53481": "warning resource-changes-nothing Telemetry/traces",
		"54275": "error ambient-auth-lost AuthorizationPolicy/no-admin",
	} {
		t.Run(number, func(t *testing.T) {
			t.Parallel()
			manifests := edgetest.Stream(read(t, "testdata", "unseen", "base.yaml"), read(t, "testdata", "unseen", number+".yaml"))
			if got := strings.Join(check(t, "", declaredCluster(t, manifests)), ", "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestTheGatewaysOfAnotherControllerAreNoFault(t *testing.T) {
	const foreign = "{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: other, namespace: shop}, " +
		"spec: {gatewayClassName: envoy, listeners: [{name: http, port: 80, protocol: HTTP}]}}\n"
	const route = "{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: a, namespace: shop}, " +
		"spec: {parentRefs: [{name: other}], rules: [{backendRefs: [{name: cart, port: 80}]}]}}\n"
	if got := check(t, foreign, "--no-rules"); got != nil {
		t.Errorf("without any Service, got %q", got)
	}
	if got := check(t, "", "--no-rules", declaredCluster(t, edgetest.Stream(read(t, "testdata", "unseen", "base.yaml"), foreign, route))); got != nil {
		t.Errorf("in a whole cluster, got %q", got)
	}
}
