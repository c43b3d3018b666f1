package targetistio

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

type cell struct {
	resource *manifest.Resource
	minor    istio.Minor
}

// compareWithEachMinor holds the shortcuts to a run of the rules on all the resources for each minor.
func compareWithEachMinor(t *testing.T, pattern string, minors istio.Range) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	catalog := fn.Catalog{Functions: []*fn.Definition{Definition}}
	for _, path := range paths {
		in := fn.Input{Set: &manifest.Set{}}
		if data, err := os.ReadFile(path); err != nil || in.Set.Load(path, data) != nil || in.Set.ParseAll() != nil {
			continue
		}
		got, want := map[cell]fn.Verdict{}, map[cell]fn.Verdict{}
		raise := func(cells map[cell]fn.Verdict, f *fn.Finding, minor istio.Minor) {
			// A finding without a code is a verdict on how the filter is written, and one without a topic is not from these rules.
			if at := (cell{f.Resource, minor}); f.Resource != nil && f.Rule.Code != "" && f.Topic != "" && f.Verdict() != fn.Works {
				cells[at] = max(cells[at], f.Verdict())
			}
		}
		spanned, err := catalog.EachMinor(in, minors)
		if err != nil {
			t.Fatal(err)
		}
		for _, minor := range minors.Minors() {
			for _, f := range spanned {
				if f.Minors.Has(minor) {
					raise(got, f, minor)
				}
			}
			alone, err := catalog.Check(in, fn.CheckOptions{Istio: minor.String()})
			if err != nil {
				t.Fatal(err)
			}
			for _, f := range alone {
				raise(want, f, minor)
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", path, got, want)
		}
	}
}

func TestSpansGiveWhatEachMinorDoes(t *testing.T) {
	compareWithEachMinor(t, "../../testdata/target-istio/*/input.yaml", istio.Supported)
}
