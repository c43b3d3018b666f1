package idle_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
)

// findings runs all of check, so that a fault under two codes shows. Each line is "code: message".
func findings(t *testing.T, version, input string) []string {
	t.Helper()
	found, err := (&check.Config{Istio: version}).Run(functions.All(), fn.Input{Set: fntest.Load(t, input)})
	if err != nil {
		t.Fatal(err)
	}
	triggered.Note(found)
	var lines []string
	for _, f := range found.Problems() {
		if f.Topic == fn.EnvoyFilters && f.Rule.Code != "istio-version-unknown" {
			lines = append(lines, f.Rule.Code+": "+f.Message)
		}
	}
	return lines
}

// expect wants no finding for "", or else one whose line has each of the parts between the asterisks in " * ".
func expect(t *testing.T, got []string, want string) {
	t.Helper()
	fits := len(got) == min(len(want), 1)
	for part := range strings.SplitSeq(want, " * ") {
		fits = fits && (want == "" || strings.Contains(got[0], part))
	}
	if !fits {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Each folder was written after a public report. A fixed.yaml is the corrected twin of its broken.yaml.
func TestReports(t *testing.T) {
	for name, c := range map[string]struct{ version, want string }{
		"ambient-ns":                        {"1.31", "shop/shop * ambient"},
		"anchor-order-gateway-api":          {"1.26", "anchor-order-unsettled * edge/z-auth * priority: 1"},
		"http-filter-on-tcp-proxy":          {"1.31", "patch-never-applies * tcp_proxy holds no HTTP filters"},
		"httpcall-cluster-context":          {"1.14", `cluster-added-elsewhere * no cluster "tenants" * write GATEWAY`},
		"inbound-service-port":              {"1.17", "patch-unmatched * port 80 is the Service's * 9090"},
		"local-ratelimit-never-enabled":     {"1.31", "ratelimit-never-applies * filter_enabled and filter_enforced"},
		"merge-appends-access-log":          {"1.26", "merge-list-appended * accessLogFile"},
		"merge-false-ignored":               {"1.24", "merge-zero-ignored * cert: false * dns: false"},
		"proxy-protocol-twice":              {"1.20", "filter-installed-twice * proxy.istio.io/config"},
		"selector-namespace-label":          {"1.17", `workload-unmatched * Deployment shop/cart lack the label "namespace"`},
		"sidecar-context-on-gateway":        {"1.25", "patch-never-applies * write GATEWAY"},
		"targetrefs-service-never-attaches": {"1.31", "patch-never-applies * to a Service"},
		"vhost-star":                        {"1.22", `patch-unmatched * "shop.example.com:80"`},
		"waypoint-route-patch":              {"1.27", "waypoint-unpatched * shop/waypoint"},
	} {
		t.Run(name, func(t *testing.T) {
			broken, err := os.ReadFile(filepath.Join("testdata", name, "broken.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, findings(t, c.version, string(broken)), c.want)
			if fixed, err := os.ReadFile(filepath.Join("testdata", name, "fixed.yaml")); err == nil {
				expect(t, findings(t, c.version, string(fixed)), "")
			}
		})
	}
}
