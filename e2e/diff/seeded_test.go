package diff

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// A row is two answers of Envoy's, so it is a real change. Where diff has none, a thousand drawn requests are the judge.
// MESHPATCH_SEEDS asks for more meshes, and MESHPATCH_FIRST_SEED for others.
func TestASeededChangeIsShownOrFlaggedAndNoOtherIsReported(t *testing.T) {
	const judgeSize = 1000
	number := func(name, fallback string) int {
		value, err := strconv.Atoi(cmp.Or(os.Getenv(name), fallback))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	var shown, flagged, same, requests int
	first, seeds := number("MESHPATCH_FIRST_SEED", "0"), number("MESHPATCH_SEEDS", "8")
	for seed := first; seed < first+seeds; seed++ {
		p, before, after, change := seededChange(uint64(seed))
		report := lab.Diff(t, before, after)
		requests += len(report.Cases)
		if slices.ContainsFunc(report.Findings, func(f labreport.Finding) bool { return f.Code == "resource-rejected" || f.Code == "config-rejected" }) {
			t.Fatalf("seed %d: %v", seed, report.Findings)
		}
		if len(report.Access.Rows) > 0 {
			shown++
			continue
		}
		judged := lab.Diff(t, before, after, "-t", lab.File(t, "t.yaml", lab.Suite("workload: "+p.workload, manyCases(p, judgeSize)...)))
		at := slices.IndexFunc(judged.Cases, func(c *labreport.Case) bool { return c.Failures != nil })
		switch unreached := report.Access.NotReached; {
		case at >= 0 && unreached == nil:
			t.Errorf("seed %d, %s: %s passes in silence: %v for %s", seed, p.name, change, judged.Cases[at].Failures, manyCases(p, judgeSize)[at-len(report.Cases)])
		case at >= 0:
			flagged++
			t.Logf("seed %d, %s: %s is only flagged: %v", seed, p.name, change, unreached)
		case unreached != nil:
			t.Errorf("seed %d, %s: %s changes no answer, and is reported: %v", seed, p.name, change, unreached)
		default:
			same++
		}
	}
	t.Logf("of %d changes, %d were shown, %d only flagged and %d changed no answer; diff sent %d requests", seeds, shown, flagged, same, requests)
	if shown*100 < (shown+flagged)*98 || shown == 0 {
		t.Error("fewer than 98% of the real changes were shown")
	}
}
