package check

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// compareWithEachMinor holds the shortcuts to a run of the rules on all the filters for each minor.
func compareWithEachMinor(t *testing.T, pattern string, minors istio.Range) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		in := fn.Input{Set: &manifest.Set{}}
		if data, err := os.ReadFile(path); err != nil || in.Set.Load(path, data) != nil || in.Set.ParseAll() != nil {
			continue
		}
		set, all := envoyfilter.Read(mesh.Of(in.Set), minors.Set()), &group{}
		for row := range set.Filters {
			all.rows = append(all.rows, row)
		}
		got, want := grid{}, grid{}
		for _, minor := range minors.Minors() {
			got[minor], want[minor] = make([]Verdict, len(all.rows)), make([]Verdict, len(all.rows))
		}
		plain := spans{&Config{}, targetistio.Definition, in, func(row int, on istio.Range, verdict Verdict) { want.raise(row, on.Set(), verdict) }}
		if err := plain.eachMinor(minors, []*group{all}); err != nil {
			t.Fatal(err)
		}
		if err := plain.config.addVersionRules(got, set, plain.rules, in); err != nil || !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: %v\n got %v\nwant %v", path, err, got, want)
		}
	}
}

func TestSpansGiveWhatEachMinorDoes(t *testing.T) {
	compareWithEachMinor(t, "../../../testdata/target-istio/*/input.yaml", istio.Supported)
}
