package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// gone marks a fault that the lab's Istio and Envoy no longer have.
const gone = "gone"

// reportedFaults has a row for each folder of testdata/reports. It gives the Istio of the report, the code of meshpatch's rule,
// and what the lab says of the fault on its own minor without any rule. That is "" if it says nothing.
var reportedFaults = map[string]struct{ istio, rule, lab string }{
	"anchor-order-gateway-api":      {"1.26", "anchor-order-unsettled", "error patch-changes-nothing"},
	"argo-chart-webhook-drift":      {"1.27", "yield-ignore-added", ""},
	"argo-failure-policy":           {"1.23", "yield-ignore-added", ""},
	"cluster-auto-config-no-alpn":   {"1.10", "merge-rejected", "error config-rejected"},
	"cors-preflight-denied":         {"1.18", "policy-preflight-denied", "warning request-preflight-denied"},
	"custom-two-providers":          {"1.24", "policy-providers-conflict", "error config-dropped"},
	"deny-rule-blocks-tls":          {"1.24", "policy-http-on-tcp", "error request-always-denied"},
	"gateway-api-crds-too-new":      {"", "upgrade-breaks", gone},
	"gateway-image-auto":            {"1.24", "gateway-not-injected", "warning resource-suspect"},
	"gateway-selector-helm-label":   {"1.24", "reference-unresolved", "warning resource-suspect"},
	"gateway-service-overlay":       {"1.26", "setting-invalid", "error config-dropped"},
	"gcr-registry-retired":          {"1.30-1.31", "location-retired", ""},
	"gke-health-port":               {"1.24", "iap-health-check-fails", ""},
	"httpcall-arguments":            {"1.16", "lua-argument-invalid", "error request-lua-error"},
	"httpcall-cluster-context":      {"1.14", "cluster-added-elsewhere", "error request-lua-error"},
	"httproute-defaults-drift":      {"1.27", "yield-defaults-omitted", ""},
	"httproute-multiline-csp":       {"1.28", "headers-operation-rejected", "error config-dropped"},
	"inbound-service-port":          {"1.17", "patch-unmatched", "error patch-changes-nothing"},
	"insert-before-no-anchor":       {"1.28", "filter-ahead-of-auth", ""},
	"jwt-metadata-key-1-21":         {"1.21", "lua-claims-key", "warning request-lua-error"},
	"jwt-strips-login-token":        {"1.19", "auth-token-dropped", ""},
	"lua-colon-custom-header":       {"1.11", "lua-read-nil", "error request-lua-error"},
	"merge-appends-access-log":      {"1.26", "merge-list-appended", ""},
	"merge-false-ignored":           {"1.24", "merge-zero-ignored", "error patch-changes-nothing"},
	"mesh-config-bool":              {"1.20", "setting-invalid", "error config-dropped"},
	"native-sidecar-template":       {"1.26-1.27", "upgrade-breaks", "warning resource-suspect"},
	"proxy-protocol-twice":          {"1.20", "filter-installed-twice", "error request-unserved"},
	"pseudo-header-match-upgrade":   {"1.16-1.24", "upgrade-breaks", gone},
	"ratelimit-actions-one-list":    {"1.18", "ratelimit-never-applies", ""},
	"ratelimit-fill-interval":       {"1.24", "envoy-value-malformed", gone},
	"request-principal-prefix":      {"1.20-1.22", "upgrade-breaks", "error request-always-denied"},
	"revision-without-default-tag":  {"1.24", "revision-unserved", "error config-dropped"},
	"rollouts-weights":              {"1.23", "yield-ignore-added", ""},
	"selector-namespace-label":      {"1.17", "workload-unmatched", "warning patch-changes-nothing"},
	"server-header":                 {"1.24", "headers-operation-ignored", "warning resource-changes-nothing"},
	"shared-certificate-404":        {"1.20", "gateway-certificate-shared", "warning resource-suspect"},
	"sidecar-context-on-gateway":    {"1.25", "patch-never-applies", "error patch-changes-nothing"},
	"tls-origination-verifies-1-21": {"1.20-1.21", "upgrade-breaks", ""},
	"vhost-star":                    {"1.22", "patch-unmatched", "error patch-changes-nothing"},
	"wasm-mode-server-on-gateway":   {"1.25", "workload-unmatched", "error resource-changes-nothing"},
	"wasm-targetref-manual-gateway": {"1.22", "workload-unmatched", "error resource-changes-nothing"},
	"waypoint-route-patch":          {"1.27", "waypoint-unpatched", "warning patch-changes-nothing"},
}

// tellsApart checks a fault and its twin, which may get no error. It is true if only the fault gets the finding.
func tellsApart(t *testing.T, name, finding string, flags ...string) (told bool, broken []string) {
	t.Helper()
	judge := func(twin string) []string {
		return check(t, "", append(flags, filepath.Join("testdata", "reports", name, twin))...)
	}
	broken, fixed := judge("broken.yaml"), judge("fixed.yaml")
	if slices.ContainsFunc(fixed, func(found string) bool { return strings.HasPrefix(found, "error") }) {
		t.Errorf("with %q, the twin gets %q", flags, fixed)
	}
	has := func(found string) bool { return finding != "" && strings.Contains(found, finding+" ") }
	return slices.ContainsFunc(broken, has) && !slices.ContainsFunc(fixed, has), broken
}

func TestCheckTellsReportedFaultsFromTheirTwins(t *testing.T) {
	if folders, err := os.ReadDir(filepath.Join("testdata", "reports")); err != nil || len(folders) != len(reportedFaults) {
		t.Fatalf("%d folders for %d rows: %v", len(folders), len(reportedFaults), err)
	}
	var applicable, toldWithoutRules atomic.Int32
	t.Run("each", func(t *testing.T) {
		for name, c := range reportedFaults {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				told, withRules := tellsApart(t, name, c.rule, "--istio="+c.istio)
				if !told {
					t.Errorf("with the rules, want %s for the fault alone, got %q", c.rule, withRules)
				}
				if c.lab == gone {
					return
				}
				applicable.Add(1)
				told, withoutRules := tellsApart(t, name, c.lab, "--istio=1.31", "--no-rules")
				if told {
					toldWithoutRules.Add(1)
				} else if c.lab != "" || withoutRules != nil {
					t.Errorf("without the rules, want %q for the fault alone, got %q", c.lab, withoutRules)
				}
				for _, own := range withoutRules {
					_, said, _ := strings.Cut(own, " ")
					if slices.ContainsFunc(withRules, func(found string) bool { return strings.HasSuffix(found, " "+said) }) {
						t.Errorf("the fault is said twice: %q", withRules)
					}
				}
			})
		}
	})
	t.Logf("without the rules, %d of %d faults are told from their twins", toldWithoutRules.Load(), applicable.Load())
	if 3*toldWithoutRules.Load() < 2*applicable.Load() {
		t.Error("that is less than two thirds")
	}
}
