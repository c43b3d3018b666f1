package istio

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	_ "istio.io/istio/pkg/config/xds" // every type that istiod links

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/istio114/strict"
)

// strictJudge gives the faults of each stream, by name.
type strictJudge func(t *testing.T, streams map[string]string) map[string][]string

var strictJudges = map[string]strictJudge{targetNewest: strictForNewest, "1.14": strictFor114}

func strictForNewest(_ *testing.T, streams map[string]string) map[string][]string {
	faults := map[string][]string{}
	for name, stream := range streams {
		faults[name] = strict.Faults(stream, targetRelease)
	}
	return faults
}

func strictFor114(t *testing.T, streams map[string]string) map[string][]string {
	t.Helper()
	request, err := json.Marshal(streams)
	if err != nil {
		t.Fatal(err)
	}
	command := harness.Command{Dir: filepath.Join(harness.Root(t), "e2e", "istio114"), Stdin: string(request)}
	var faults map[string][]string
	if err := json.Unmarshal([]byte(command.Must(t, "go", "run", ".").Stdout), &faults); err != nil || len(faults) != len(streams) {
		t.Fatalf("%d verdicts on %d streams: %v", len(faults), len(streams), err)
	}
	return faults
}

func requireStrictOutputs(t *testing.T, inputs []targetInput) {
	t.Helper()
	for version, judge := range strictJudges {
		for name, faults := range judge(t, targetOutputs(t, inputs, version)) {
			for _, fault := range faults {
				t.Errorf("%s for %s: %s", name, version, fault)
			}
		}
	}
}

func TestTargetOutputsParseStrictly(t *testing.T) { requireStrictOutputs(t, targetOwnInputs(t)) }

func TestTargetStrictJudgesFailTheUnrewrittenInputs(t *testing.T) {
	for _, c := range []struct {
		from, version string
		faults        []string
	}{
		{"1.6", targetNewest, []string{`unknown field "config"`, `unknown field "per_filter_config"`, `unknown field "hosts"`}},
		{"1.6", "1.14", []string{`unknown field "config"`, `envoy.config.filter.http.lua.v2.Lua`}},
		{"1.22", "1.14", []string{
			`unknown field "default_source_code"`, `unknown field "allowed_headers"`,
			`RegexMatcher.EngineType: value is required`, `unknown field "stat_prefix"`,
		}},
	} {
		in := targetFixture(t, c.from)
		faults := strictJudges[c.version](t, map[string]string{"input": in.stream, "output": in.output(t, c.version)})
		for _, want := range c.faults {
			if got := strings.Join(faults["input"], "\n"); !strings.Contains(got, want) {
				t.Errorf("%s on %s: no fault says %s:\n%s", in.name, c.version, want, got)
			}
		}
		if len(faults["output"]) > 0 {
			t.Errorf("%s for %s: %q", in.name, c.version, faults["output"])
		}
	}
}
