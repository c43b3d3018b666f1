package lab

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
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

func TestCheckTellsReportedFaultsFromTheirTwinsWithNoRule(t *testing.T) {
	for name, code := range map[string]string{
		"anchor-order-gateway-api":      "error patch-changes-nothing",
		"cluster-auto-config-no-alpn":   "error config-rejected",
		"cors-preflight-denied":         "warning request-preflight-denied",
		"custom-two-providers":          "error config-dropped",
		"deny-rule-blocks-tls":          "error request-always-denied",
		"gateway-image-auto":            "warning resource-suspect",
		"httpcall-arguments":            "error request-lua-error",
		"httpcall-cluster-context":      "error request-lua-error",
		"httproute-multiline-csp":       "error config-dropped",
		"jwt-metadata-key-1-21":         "warning request-lua-error",
		"lua-colon-custom-header":       "request-lua-error",
		"proxy-protocol-twice":          "error request-unserved",
		"request-principal-prefix":      "error request-always-denied",
		"selector-namespace-label":      "warning patch-changes-nothing",
		"server-header":                 "warning resource-changes-nothing",
		"shared-certificate-404":        "warning resource-suspect",
		"wasm-mode-server-on-gateway":   "error resource-changes-nothing",
		"wasm-targetref-manual-gateway": "error resource-changes-nothing",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			judge := func(twin string) []string {
				return check(t, "", "--no-rules", "--istio", "1.31", filepath.Join("testdata", "reports", name, twin))
			}
			hasCode := func(found string) bool { return strings.Contains(found, code) }
			if broken := judge("broken.yaml"); !slices.ContainsFunc(broken, hasCode) {
				t.Errorf("want %s, got %q", code, broken)
			}
			fixed := judge("fixed.yaml")
			if slices.ContainsFunc(fixed, func(found string) bool { return hasCode(found) || strings.HasPrefix(found, "error") }) {
				t.Errorf("the twin gets %q", fixed)
			}
		})
	}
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

func TestCheckSaysNoFaultTwice(t *testing.T) {
	got := check(t, "", "--istio", "1.31", filepath.Join("testdata", "reports", "sidecar-context-on-gateway", "broken.yaml"))
	if len(got) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestCheckWithoutEnvoySaysSo(t *testing.T) {
	t.Setenv("ENVOY", "")
	program, path := harness.Lab(t), filepath.Join("testdata", "reports", "custom-two-providers", "broken.yaml")
	result := harness.Command{Env: []string{"PATH=" + os.DevNull}}.Run(t, program, "check", "--no-rules", path)
	want(t, result, 1, "envoy-missing", "config-dropped")
}
