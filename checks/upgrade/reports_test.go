package upgrade_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
)

func judge(t *testing.T, config check.Config, input string) check.Result {
	t.Helper()
	result, err := config.Judge(functions.All(), fn.Input{Set: fntest.Load(t, input)})
	if err != nil {
		t.Fatal(err)
	}
	triggered.Note(result.Findings)
	return result
}

// worst returns the highest severity of the findings of a change or a code, or "".
func worst(t *testing.T, version, input, name string) (fn.Severity, string) {
	t.Helper()
	findings := judge(t, check.Config{Istio: version, Only: []string{name}}, input).Findings
	for _, severity := range []fn.Severity{fn.Error, fn.Warning, fn.Info} {
		if i := slices.IndexFunc(findings, func(f *fn.Finding) bool { return f.Severity == severity }); i >= 0 {
			return severity, findings[i].Message
		}
	}
	return "", ""
}

func fixture(t *testing.T, name, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name, file+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// reports holds, for each folder of testdata, the version, the change and the severity that its broken.yaml has.
var reports = map[string]string{
	"backend-tls-alpha":             "1.27-1.28 backend-tls-policy-v1 error",
	"chart-repo-retired":            "1.30-1.31 retired-locations error",
	"cni-exclude":                   "1.29-1.30 cni-excluded-namespaces error",
	"compat-expired":                "1.26-1.27 compatibility-expired error",
	"defaults-prefix":               "1.23-1.24 defaults-prefix error",
	"external-name":                 "1.20-1.21 external-name-alias error",
	"gateway-api-crds-too-new":      "- gateway-api-version error",
	"gateway-name-label":            "1.21-1.24 gateway-name-label error",
	"gateway-renamed":               "1.16-1.17 gateway-renamed error",
	"gcr-registry-retired":          "1.30-1.31 retired-locations error",
	"istiod-remote-chart":           "1.23-1.24 istiod-remote-chart error",
	"metric-rotation":               "1.27-1.28 metric-rotation warning",
	"native-sidecar-template":       "1.26-1.27 native-sidecar-template error",
	"opencensus":                    "1.24-1.25 opencensus-removed error",
	"opt-out-removed":               "1.23-1.24 setting-removed error",
	"pseudo-header-match-upgrade":   "1.16-1.24 header-match-names error",
	"rbac-filter-renamed":           "1.31-1.32 gateway-allow-filter error",
	"request-principal-prefix":      "1.20-1.22 request-principal-split error",
	"resource-scoping":              "1.21-1.22 resource-scoping error",
	"strict-merging":                "1.30-1.31 strict-gateway-merging error",
	"telemetry-cel":                 "1.23-1.24 telemetry-cel error",
	"tls-origination-verifies-1-21": "1.20-1.21 verify-certificate error",
	"value-misplaced":               "1.30-1.31 install error",
	"verify-cert":                   "1.20-1.21 verify-certificate error",
	"waypoint-attachment":           "1.21-1.22 waypoint-attachment error",
	"ztunnel-release-name":          "1.24-1.25 ztunnel-release-name error",
}

// Each folder was written after an upgrade note or a public report. A fixed.yaml differs from its broken.yaml by the remedy.
func TestReports(t *testing.T) {
	if folders, _ := filepath.Glob("testdata/*/broken.yaml"); len(folders) != len(reports) {
		t.Errorf("there are %d folders and %d rows", len(folders), len(reports))
	}
	for name, row := range reports {
		t.Run(name, func(t *testing.T) {
			fields := strings.Fields(row)
			version, change := strings.TrimPrefix(fields[0], "-"), fields[1]
			if got, message := worst(t, version, fixture(t, name, "broken"), change); string(got) != fields[2] {
				t.Errorf("broken: got %q %s", got, message)
			}
			for _, f := range judge(t, check.Config{Istio: version}, fixture(t, name, "fixed")).Findings {
				if f.Severity == fn.Error || f.IstioChange == change {
					t.Errorf("fixed: %s %s: %s", f.Severity, f.Rule.Code, f.Message)
				}
			}
		})
	}
}
