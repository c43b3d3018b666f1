package targetistio

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestGolden(t *testing.T) { fntest.Golden(t, Definition) }

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(fntest.Root(t), filepath.Join(path...)))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func fixture(t testing.TB, name, file string) string {
	t.Helper()
	return read(t, "testdata", "target-istio", name, file)
}

func cases(t *testing.T) []string {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(fntest.Root(t), "testdata", "target-istio"))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestEveryRuleHasAGoldenCase(t *testing.T) {
	// This input is too long to keep as a file.
	findings := fntest.Run(t, Definition, "version: 1.31", unlikeCrowd()).Text()
	for _, name := range cases(t) {
		findings += fixture(t, name, "findings.txt")
	}
	for _, r := range rewrite.Rules {
		if !strings.Contains(findings, " "+r.Code+" ") && !strings.Contains(findings, " "+r.Code+":") {
			t.Errorf("no case reports %s", r.Code)
		}
	}
}

// failsARun leaves out a skipped patch that only check takes for an error, since a run is often given part of the EnvoyFilters.
func failsARun(f *fn.Finding) bool {
	return f.Severity == fn.Error && (f.Rule.Code != "anchor-unmatched" || f.Rule.Verdict != fn.NotApplied)
}

// What check says of a fixture on each minor is what a run then does.
func TestCheckAgreesWithARun(t *testing.T) {
	for _, name := range cases(t) {
		input := fixture(t, name, "input.yaml")
		for _, minor := range istio.Supported.Minors() {
			options := fn.CheckOptions{Istio: minor.String() + "-" + minor.String()}
			checked, run := fntest.Check(t, Definition, input, options), fntest.Run(t, Definition, "version: "+minor.String(), input)
			needsEdit := slices.ContainsFunc(checked.Findings, func(f *fn.Finding) bool {
				return f.Fix == nil && (failsARun(f) || f.Rule.Code == "route-key-ambiguous")
			})
			switch {
			case checked.Err != nil || run.Err != nil || needsEdit != run.Failed():
				t.Errorf("%s on %s: check says\n%sand a run\n%s", name, minor, checked.Text(), run.Text())
			case run.Failed():
			case run.Output != input && len(checked.Findings) == 0:
				t.Errorf("%s on %s: check is silent, and a run says\n%s", name, minor, run.Text())
			default:
				if after := fntest.Check(t, Definition, run.Output, options); after.Err != nil || slices.ContainsFunc(after.Findings, failsARun) {
					t.Errorf("%s on %s: after the fix, check says\n%s", name, minor, after.Text())
				}
				if again := fntest.Run(t, Definition, "version: "+minor.String(), run.Output); again.Output != run.Output {
					t.Errorf("%s on %s: a second run says\n%s", name, minor, again.Text())
				}
			}
			if slices.ContainsFunc(checked.Findings, func(f *fn.Finding) bool { return f.Resource == nil }) {
				t.Errorf("%s on %s: a finding names no resource:\n%s", name, minor, checked.Text())
			}
		}
	}
}

func TestCheckWithoutAVersionWarnsOnceIfThereAreEnvoyFilters(t *testing.T) {
	with := fntest.Check(t, Definition, fixture(t, "keys-refused", "input.yaml"), fn.CheckOptions{})
	if !with.Failed() || !slices.Equal(with.Codes(), []string{versionUnknown.Code}) {
		t.Errorf("got\n%s", with.Text())
	}
	if without := fntest.Check(t, Definition, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n", fn.CheckOptions{}); without.Text() != "" {
		t.Errorf("got\n%s", without.Text())
	}
}

func TestAnEarlierResultIsPortedAgainOrRefused(t *testing.T) {
	const addition = `---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: later, namespace: web}
spec:
  configPatches:
    - applyTo: HTTP_ROUTE
      patch: {operation: MERGE, value: %s}
`
	dispatched := fixture(t, "dispatcher-overlaps", "expected.yaml")
	for name, test := range map[string]struct{ version, input, want string }{
		"up and down again": {"1.14", fixture(t, "keys-up", "expected.yaml"), "route-key-to-canonical"},
		"down and up again": {"1.22", fixture(t, "keys-down", "expected.yaml"), "route-key-to-instance"},
		"metadata over the flags": {"1.14",
			dispatched + fmt.Sprintf(addition, `{metadata: {filter_metadata: {envoy.filters.http.lua: {tier: gold}}}}`), "may replace the flag"},
		"an older target": {"1.11", dispatched, "cannot see this flag"},
		"a new entry": {"1.14",
			dispatched + fmt.Sprintf(addition, `{typed_per_filter_config: {banner: {"@type": `+envoy.TypeURL(envoy.LuaPerRouteType)+`, disabled: true}}}`),
			"already has one"},
	} {
		result := fntest.Run(t, Definition, "version: "+test.version, test.input)
		if !strings.Contains(result.Text(), test.want) || result.Failed() != strings.HasPrefix(test.input, dispatched) {
			t.Errorf("%s: got\n%s", name, result.Text())
		}
	}
}
