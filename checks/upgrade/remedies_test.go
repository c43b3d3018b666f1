package upgrade_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/engine/declared"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// remedy makes the edits for one change, and returns "" if it has none outside embedded text.
func remedy(t *testing.T, version, input, change string) string {
	in := fn.Input{Set: fntest.Load(t, input)}
	declared.Read(&in)
	to := istio.MinorIn(version[strings.LastIndex(version, "-")+1:])
	edited := false
	for _, impact := range upgrade.Find(in.Mesh(mesh.Given{}), max(to, 1)-1, to, upgrade.Staying{}) {
		for _, edit := range impact.Edits {
			if impact.Change.ID != change || edit.Setting.Text != nil {
				continue
			}
			if err := edit.Apply(edit.Setting.Resource.Root()); err != nil {
				t.Fatal(err)
			}
			edited = true
		}
	}
	pieces, err := in.Set.Stream()
	if err != nil {
		t.Fatal(err)
	}
	if !edited {
		return ""
	}
	return string(bytes.Join(pieces, nil))
}

func TestAnEditEndsItsFinding(t *testing.T) {
	cases := slices.Clone(twins)
	for name, row := range reports {
		fields := strings.Fields(row)
		cases = append(cases, twin{change: fields[1], version: strings.TrimPrefix(fields[0], "-"), input: fixture(t, name, "broken")})
	}
	var remedied []string
	for _, c := range cases {
		output := remedy(t, c.version, c.input, c.change)
		if output == "" {
			continue
		}
		remedied = append(remedied, c.change)
		if got, message := worst(t, c.version, output, c.change); got != "" {
			t.Errorf("%s: %s %s, in\n%s", c.change, got, message, output)
		}
	}
	got := strings.Join(slices.Compact(slices.Sorted(slices.Values(remedied))), " ")
	const want = "backend-tls-policy-v1 base-chart-rbac defaults-prefix gateway-concurrency gateway-name-label gateway-renamed " +
		"metric-rotation passthrough-target-port request-principal-split retired-locations setting-removed stats-compression telemetry-cel " +
		"untaint-flag waypoint-attachment"
	if got != want {
		t.Errorf("these have edits: %s", got)
	}
}

func TestTheMarkdownPlanHasAStepForEachMinor(t *testing.T) {
	input := istiod("1.18.7", "global: {hub: gcr.io/istio-release}") + tlsRule + httpFilter("envoy.router", grpcWeb)
	result := judge(t, check.Config{Istio: "1.21"}, input)
	fntest.Compare(t, "testdata/plan.md", report.Text{Upgrades: result.Upgrades, Coverage: &result.Coverage}.Markdown(result.Findings))
}
