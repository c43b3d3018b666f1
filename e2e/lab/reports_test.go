package lab

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

// Each folder of testdata/reports has a fault that a user reported in public, and its corrected twin. The lab has no rule for any of them.
var twins = []string{"broken.yaml", "fixed.yaml"}

func TestInspectTellsReportedFaultsFromTheirTwins(t *testing.T) {
	names := []string{
		"anchor-order-gateway-api", "httpcall-cluster-context", "inbound-service-port", "merge-false-ignored",
		"selector-namespace-label", "sidecar-context-on-gateway", "vhost-star", "waypoint-route-patch",
	}
	var inputs []string
	for _, name := range names {
		for _, twin := range twins {
			inputs = append(inputs, read(t, "testdata", "reports", name, twin))
		}
	}
	reports := lab.InspectEach(t, "", inputs)
	for i, name := range names {
		if faults := lab.Errors(reports[2*i]); len(faults) != 1 || !strings.HasPrefix(faults[0], "patch-changes-nothing") {
			t.Errorf("%s: got %q", name, faults)
		}
		lab.MustPass(t, reports[2*i+1])
	}
}

func TestOneCaseTellsReportedFaultsFromTheirTwins(t *testing.T) {
	cases := map[string]struct{ request, expect, failure string }{
		"httpcall-arguments":       {"url: 'http://cart/'", "backendHeaders: {x-tenant: acme}", "Lua error"},
		"jwt-metadata-key-1-21":    {"url: 'http://cart/', jwt: {claims: {iss: 'https://id.example.com', sub: ada}}", "backendHeaders: {x-user: ada}", "Lua error"},
		"merge-appends-access-log": {"url: 'http://cart/'", "accessLogLines: 1", "expected 1, got 2"},
		"proxy-protocol-twice":     {"url: 'http://shop.example.com/', proxyProtocol: true", "status: 404", "no response"},
		"server-header":            {"url: 'http://shop.example.com/'", "absentHeaders: [server]", "istio-envoy"},
		"httproute-multiline-csp":  {"url: 'http://shop.example.com/'", "status: 200", ""},
	}
	stubs := map[string]string{"httpcall-arguments": "{host: tenants.shop.svc.cluster.local, response: {body: acme}}"}
	names := slices.Sorted(maps.Keys(cases))
	var tests strings.Builder
	for _, name := range names {
		for _, twin := range twins {
			path, err := filepath.Abs(filepath.Join("testdata", "reports", name, twin))
			if err != nil {
				t.Fatal(err)
			}
			tests.WriteString(lab.Suite(fmt.Sprintf("manifests: [%q], stubs: [%s]", path, stubs[name]), fmt.Sprintf("{request: {%s}, expect: {%s}}", cases[name].request, cases[name].expect)))
		}
	}
	results := lab.Test(t, "", tests.String()).Cases
	for i, name := range names {
		broken, fixed := results[2*i].Failures, results[2*i+1].Failures
		if broken == nil || !strings.Contains(strings.Join(broken, "\n"), cases[name].failure) || fixed != nil {
			t.Errorf("%s: the fault gives %q, and its twin %q", name, broken, fixed)
		}
	}
}

// Envoy no longer demands that a descriptor's fill interval is a multiple of the default bucket's.
func TestTheReportedFillIntervalNowLoads(t *testing.T) {
	if report := lab.Inspect(t, read(t, "testdata", "reports", "ratelimit-fill-interval", "broken.yaml")); !report.Proxies[0].Loaded {
		t.Error(lab.Errors(report))
	}
}
