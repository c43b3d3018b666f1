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
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

const (
	changesPerMesh = 3
	drawnRequests  = 1000
)

// The verdicts on one change.
const (
	shown       = "shown"
	onlyFlagged = "only flagged"
	silent      = "missed in silence"
	quiet       = "changes no answer, and is quiet"
	needless    = "changes no answer, and is flagged"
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
	counts, requests := map[string]int{}, 0
	first, seeds := number("MESHPATCH_FIRST_SEED", "0"), number("MESHPATCH_SEEDS", "4")
	for seed := first; seed < first+seeds; seed++ {
		p, mesh, changes := seededMesh(seed, changesPerMesh)
		cases, meshes := drawnCases(p, seed, drawnRequests), []string{mesh}
		var trials []trial
		for _, c := range changes {
			report, rows := diffWithRows(t, mesh, c.mesh)
			trials = append(trials, trial{access: report.Access, firstRow: len(cases)})
			cases, meshes = append(cases, rows...), append(meshes, c.mesh)
			requests += len(report.Cases)
		}
		answers := answersOf(t, p, meshes, cases)
		for i, each := range trials {
			verdict, at := each.judge(answers[0], answers[1+i])
			counts[verdict]++
			line := fmt.Sprintf("seed %d, %s: %s: %s", seed, p.name, changes[i].what, verdict)
			if at >= 0 {
				line += fmt.Sprintf("\n%s\nwas %s\nis  %s", cases[at], outcome(answers[0][at]), outcome(answers[1+i][at]))
			}
			switch verdict {
			case shown, quiet:
				t.Log(line)
			case onlyFlagged:
				t.Log(line, "\n", each.access.NotReached)
			default:
				t.Error(line, "\n", each.access.NotReached)
			}
		}
	}
	t.Logf("%v; diff sent %d requests", counts, requests)
	if counts[shown]*100 < (counts[shown]+counts[onlyFlagged]+counts[silent])*98 || counts[shown] == 0 {
		t.Error("fewer than 98% of the real changes were shown")
	}
}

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
	for i, was := range before {
		is := after[i]
		allowed := was.Backend == nil && is.Backend != nil
		denied := was.Backend != nil && is.Backend == nil && (is.Status == 0 || is.Status >= 400)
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
	case each.access.NotReached != nil:
		return needless, -1
	}
	return quiet, -1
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

// answersOf sends every case to each mesh, in one run of the lab.
func answersOf(t *testing.T, p proxy, meshes, cases []string) (answers [][]*labreport.Answer) {
	t.Helper()
	var tests string
	for _, mesh := range meshes {
		tests += lab.Suite(fmt.Sprintf("workload: %s, manifests: [%q]", p.workload, lab.File(t, "mesh.yaml", mesh)), cases...)
	}
	report := lab.Test(t, "", tests)
	if faults := lab.Errors(report); faults != nil || len(report.Cases) != len(meshes)*len(cases) {
		t.Fatalf("the lab sent %d requests: %q", len(report.Cases), faults)
	}
	for results := range slices.Chunk(report.Cases, len(cases)) {
		var each []*labreport.Answer
		for _, result := range results {
			each = append(each, result.Answer)
		}
		answers = append(answers, each)
	}
	return answers
}

// volatile matches the headers that hold a time, a random number or the name of a route.
var volatile = regexp.MustCompile(`\b(date|x-request-id|x-envoy-upstream-service-time|x-envoy-decorator-operation):\[[^\]]*\] ?`)

// outcome is all that the client and the upstreams saw.
func outcome(a *labreport.Answer) string {
	return volatile.ReplaceAllString(fmt.Sprintf("%d %v %q, backend %v, calls %v", a.Status, a.Headers, a.Body, a.Backend, a.Calls), "")
}
