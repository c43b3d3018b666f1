// Package matches holds check's "this patch matches nothing" to Istio's own config generator.
package matches

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

const (
	meshes         = 12
	patchesPerMesh = 120
	// patchesPerInput is small, since the lab generates a proxy's config again without each patch that reaches it.
	patchesPerInput = 20
	leastReported   = 0.95
)

// idleCodes say that a patch is not applied.
var idleCodes = []string{"patch-unmatched", "patch-never-applies", "workload-unmatched", "workload-without-proxy", "anchor-unmatched"}

func saysIdle(f *fn.Finding) bool {
	return slices.Contains(idleCodes, f.Rule.Code) || f.Verdict() == fn.NotApplied
}

func findingsIn(t *testing.T, input, version string, coverage mesh.Coverage) fn.Findings {
	set := &manifest.Set{}
	if err := set.Load("input.yaml", []byte(input)); err != nil {
		t.Fatal(err)
	}
	findings, err := (&check.Config{Istio: version}).Run(functions.All(), fn.Input{Set: set, Coverage: coverage})
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

// reported returns the findings that say that an EnvoyFilter is not applied, by its name.
func reported(t *testing.T, input, version string) map[string]string {
	byName := map[string]string{}
	for _, f := range findingsIn(t, input, version, 0) {
		if saysIdle(f) {
			byName[f.Resource.Name()] = f.Message
		}
	}
	return byName
}

func (w *world) drafts(t *testing.T, report *labreport.Report) []draft {
	var groups [][]draft
	for _, target := range w.pods {
		for _, proxy := range report.Proxies {
			if strings.HasPrefix(proxy.Name, target.namespace+"/"+target.name) {
				byKind := w.realDrafts(t, target, proxy)
				for _, kind := range slices.Sorted(maps.Keys(byKind)) {
					groups = append(groups, byKind[kind])
				}
			}
		}
	}
	drafts := make([]draft, patchesPerMesh)
	for i := range drafts {
		if drafts[i] = pick(w, pick(w, groups...)...); w.IntN(4) > 0 {
			drafts[i] = w.mistake(drafts[i])
		}
	}
	return drafts
}

// firstSeed is FIRST_SEED, which tries other meshes.
func firstSeed() uint64 {
	first, _ := strconv.ParseUint(cmp.Or(os.Getenv("FIRST_SEED"), "1"), 10, 32)
	return first
}

func TestIstioAgreesOnWhatMatchesNothing(t *testing.T) {
	first := firstSeed()
	var effective, idle, found int
	for seed := first; seed < first+meshes; seed++ {
		w := newWorld(seed)
		common := w.text.String()
		base := lab.Generate(t, common)
		lab.MustPass(t, base)
		texts, inputs := map[string]string{}, make([]string, patchesPerMesh/patchesPerInput)
		for i, d := range w.drafts(t, base) {
			name := fmt.Sprintf("p%d", i)
			texts[name] = d.yaml(name)
			inputs[i/patchesPerInput] += texts[name]
		}
		said := reported(t, common+strings.Join(inputs, ""), base.Istio)
		for _, report := range lab.InspectEach(t, common, inputs, "--no-envoy") {
			if report.Error != "" {
				t.Fatalf("seed %d: %s", seed, report.Error)
			}
			for _, patch := range report.Patches {
				_, name, _ := strings.Cut(patch.EnvoyFilter, "/")
				switch message, isReported := said[name]; {
				case len(patch.Changes) > 0:
					if effective++; isReported {
						t.Errorf("seed %d: this changes %v, but check says: %s\n%s", seed, patch.Changes[0], message, texts[name])
					}
				case isReported:
					idle, found = idle+1, found+1
				default:
					idle++
					t.Logf("seed %d: not reported:\n%s", seed, texts[name])
				}
			}
		}
	}
	t.Logf("%d patches take effect; of the %d that do not, check reports %d (%.1f%%)", effective, idle, found, 100*float64(found)/float64(idle))
	if total := meshes * patchesPerMesh; effective < total/4 || idle < total/4 || float64(found) < leastReported*float64(idle) {
		t.Errorf("want at least %d of each kind, and %.0f%% reported", total/4, 100*leastReported)
	}
}
