package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

const (
	changesPerMesh = 3
	// The judge draws so many requests for a change without a row. Where a row proves the change, fewer look for a kind of row that is missing.
	drawnWithoutRow, drawnWithRow = 1000, 250
)

// The verdicts on one change.
const (
	shown       = "shown"
	onlyFlagged = "only flagged"
	silent      = "missed in silence"
	quiet       = "changes no answer, and is quiet"
	needless    = "changes no answer, and is flagged"
	unreachable = "changes no answer, and is flagged as out of reach"
	falseRow    = "has a false row"
)

// The judge is the lab's test command, on drawn requests, and shares neither diff's requests nor its comparison of answers.
// MESHPATCH_SEEDS asks for more meshes, and MESHPATCH_FIRST_SEED for others.
func TestASeededChangeIsShownOrFlaggedAndNoOtherIsReported(t *testing.T) {
	number := func(name, fallback string) uint64 {
		value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fallback), 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	var mutex sync.Mutex
	counts := map[string]int{}
	t.Cleanup(func() {
		t.Log(counts)
		if counts[shown]*100 < (counts[shown]+counts[onlyFlagged]+counts[silent])*98 || counts[shown] == 0 {
			t.Error("fewer than 98% of the real changes were shown")
		}
	})
	first, seeds := number("MESHPATCH_FIRST_SEED", "0"), number("MESHPATCH_SEEDS", "4")
	for seed := first; seed < first+seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			verdicts, requests := trySeed(t, seed)
			mutex.Lock()
			defer mutex.Unlock()
			counts["requests of diff"] += requests
			for _, verdict := range verdicts {
				counts[verdict]++
			}
		})
	}
}

func trySeed(t *testing.T, seed uint64) (verdicts []string, requests int) {
	p, mesh, changes := seededMesh(seed, changesPerMesh)
	var trials []trial
	var cases []string
	for _, c := range changes {
		report, rows := diffWithRows(t, mesh, c.mesh)
		trials, cases = append(trials, trial{access: report.Access, firstRow: len(cases)}), append(cases, rows...)
		requests += len(report.Cases)
	}
	meshes, counts := []string{mesh}, []int{0}
	for i, each := range trials {
		drawn := drawnWithRow
		if each.access.Rows == nil {
			drawn = drawnWithoutRow
		}
		meshes, counts = append(meshes, changes[i].mesh), append(counts, len(cases)+drawn)
	}
	counts[0] = slices.Max(counts)
	cases = append(cases, drawnCases(p, seed, drawnWithoutRow)...)
	answers := answersOf(t, p, meshes, cases, counts)
	for i, each := range trials {
		verdict, at := each.judge(answers[0], answers[1+i])
		verdicts = append(verdicts, verdict)
		line := fmt.Sprintf("%s: %s: %s", p.name, changes[i].what, verdict)
		if at >= 0 {
			line += fmt.Sprintf("\n%s\nwas %s\nis  %s", cases[at], outcome(answers[0][at]), outcome(answers[1+i][at]))
		}
		switch verdict {
		case shown, quiet:
			t.Log(line)
		case onlyFlagged, unreachable:
			t.Log(line, "\n", each.access.NotReached)
		default:
			t.Error(line, "\n", each.access.NotReached)
		}
	}
	return verdicts, requests
}

// outOfReach matches the flags that no request can clear: for a changed script, and for config behind a filter that refuses or alters them all.
var outOfReach = regexp.MustCompile(`all that a script looks at|no request got that far|something before it changes what it sees`)

// trial is what diff said of a change. The judge also sends the request of each row, from its case firstRow on.
type trial struct {
	access   *labreport.Access
	firstRow int
}

// judge counts a change as shown only if the table has a row of each kind, newly allowed and newly denied, that some request is.
// With a bad verdict it returns the request that proves it, or else -1.
func (each trial) judge(before, after []*labreport.Answer) (verdict string, at int) {
	rows := each.access.Rows
	for i := each.firstRow; i < each.firstRow+len(rows); i++ {
		if outcome(before[i]) == outcome(after[i]) {
			return falseRow, i
		}
	}
	lacks := func(kind labreport.RowKind) bool {
		return !slices.ContainsFunc(rows, func(r *labreport.Row) bool { return r.Kind == kind })
	}
	for i, is := range after {
		was := before[i]
		allowed, denied := isRefusal(was) && is.Backend != nil, was.Backend != nil && isRefusal(is)
		if allowed && lacks(labreport.NewlyAllowed) || denied && lacks(labreport.NewlyDenied) || rows == nil && outcome(was) != outcome(is) {
			if each.access.NotReached != nil {
				return onlyFlagged, i
			}
			return silent, i
		}
	}
	switch {
	case rows != nil:
		return shown, -1
	case slices.ContainsFunc(each.access.NotReached, func(n labreport.NotReached) bool { return !outOfReach.MatchString(n.Message) }):
		return needless, -1
	case each.access.NotReached != nil:
		return unreachable, -1
	}
	return quiet, -1
}

// isRefusal is false of a redirect, and of the answer to a preflight.
func isRefusal(a *labreport.Answer) bool {
	return a.Backend == nil && (a.Status == 0 || a.Status >= 400)
}

// diffWithRows also returns the request of each row, as a case that expects nothing.
func diffWithRows(t *testing.T, before, after string) (report *labreport.Report, cases []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.yaml")
	report = lab.Diff(t, before, after, "--write-test", path)
	if slices.ContainsFunc(report.Findings, func(f labreport.Finding) bool { return strings.HasSuffix(f.Code, "-rejected") }) {
		t.Fatal(report.Findings)
	}
	if report.Access.Rows == nil {
		return report, nil
	}
	var test struct {
		Spec struct{ Cases []map[string]any }
	}
	if err := yaml.Unmarshal([]byte(read(t, path)), &test); err != nil || len(test.Spec.Cases) != len(report.Access.Rows) {
		t.Fatalf("%d cases for %d rows: %v", len(test.Spec.Cases), len(report.Access.Rows), err)
	}
	for _, c := range test.Spec.Cases {
		delete(c, "expect")
		delete(c, "name")
		text, err := json.Marshal(c)
		if err != nil {
			t.Fatal(err)
		}
		cases = append(cases, string(text))
	}
	return report, cases
}

// answersOf sends each mesh the first so many cases, in one run of the lab.
func answersOf(t *testing.T, p proxy, meshes, cases []string, counts []int) (answers [][]*labreport.Answer) {
	t.Helper()
	var tests string
	for i, mesh := range meshes {
		tests += lab.Suite(fmt.Sprintf("workload: %s, manifests: [%q]", p.workload, lab.File(t, "mesh.yaml", mesh)), cases[:counts[i]]...)
	}
	report := lab.Test(t, "", tests)
	if faults := lab.Errors(report); faults != nil {
		t.Fatal(faults)
	}
	results := report.Cases
	for _, count := range counts {
		var each []*labreport.Answer
		for _, result := range results[:count] {
			each = append(each, result.Answer)
		}
		answers, results = append(answers, each), results[count:]
	}
	return answers
}

// volatile matches the headers that hold a time, a random number or the name of a route.
var volatile = regexp.MustCompile(`\b(date|x-request-id|x-envoy-upstream-service-time|x-envoy-decorator-operation):\[[^\]]*\] ?`)

// outcome is all that the client and the upstreams saw.
func outcome(a *labreport.Answer) string {
	return volatile.ReplaceAllString(fmt.Sprintf("%d %v %q, backend %v, calls %v", a.Status, a.Headers, a.Body, a.Backend, a.Calls), "")
}
