package access

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

const audience = "/projects/1/global/backendServices/2"

const publicGateway = public + "/gateway"

// function is a command, what it may change, and what must hold of each answer afterwards.
type function struct {
	command string
	asked   lab.Asked
	holds   func(c *labreport.Case) bool
}

var functions = []function{
	{
		"enable-iap service.namespace=istio-system service.name=gateway ports=80 generate=true neg=true audience=" + audience,
		lab.Asked(lab.IAP).On(publicGateway),
		func(c *labreport.Case) bool {
			return c.Proxy != publicGateway || lab.HasIAPToken(c) || c.Answer.Backend == nil
		},
	},
	{command: "replace-envoy-filters version=1.31"},
	{command: "target-istio version=1.31"},
	{
		"set-request-headers gateways=" + publicGateway + " remove=x-secret version=1.31", lab.RequestHeaders("x-secret").On(publicGateway),
		func(c *labreport.Case) bool {
			return c.Proxy != publicGateway || c.Answer.Backend == nil || c.Answer.Backend.Headers["x-secret"] == nil
		},
	},
	{
		"set-response-headers gateways=all add.x-edge=yes version=1.31", lab.ResponseHeaders("x-edge"),
		func(c *labreport.Case) bool {
			return c.Answer.Status == 0 || len(slices.DeleteFunc(c.Answer.Headers["x-edge"], func(value string) bool { return value != "yes" })) == 1
		},
	},
	{command: "rewrite-auth-redirects gateways=all version=1.31", asked: lab.AuthRedirects},
}

func (f function) name() string { return strings.Fields(f.command)[0] }

// jobs lists each function, and each pair in both orders.
func jobs() [][]function {
	var all [][]function
	for _, first := range functions {
		for _, second := range functions {
			all = append(all, slices.CompactFunc([]function{first, second}, func(a, b function) bool { return a.command == b.command }))
		}
	}
	return all
}

// Each mesh takes a sixth of the jobs, so six seeds try them all. MESHPATCH_SEEDS asks for more.
func TestEachFunctionAndPairChangesOnlyWhatItWasAsked(t *testing.T) {
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("MESHPATCH_SEEDS"), "6"))
	if err != nil {
		t.Fatal(err)
	}
	var mutex sync.Mutex
	ran, shown, refused := map[string]int{}, map[string]int{}, 0
	t.Cleanup(func() {
		t.Logf("%d jobs were refused, and the others ran: %v", refused, ran)
		for _, f := range functions {
			if ran[f.name()] == 0 || f.asked != nil && shown[f.name()] == 0 {
				t.Errorf("%s was refused, or changed no answer, on every mesh", f.name())
			}
		}
	})
	for seed := range seeds {
		mesh := seededMesh(uint64(seed))
		for i, job := range jobs() {
			if (i+i/len(functions)+seed)%len(functions) != 0 {
				continue
			}
			output, ok := apply(t, mesh, job)
			if !ok {
				refused++
			}
			if !ok || output == mesh {
				continue
			}
			t.Run(fmt.Sprint("seed ", seed, ", ", job[0].name(), " to ", job[len(job)-1].name()), func(t *testing.T) {
				t.Parallel()
				report := judge(t, mesh, output, job)
				mutex.Lock()
				defer mutex.Unlock()
				for _, f := range job {
					ran[f.name()]++
					if f.asked != nil && len(lab.Unasked(report, f.asked)) < len(lab.Unasked(report)) {
						shown[f.name()]++
					}
				}
			})
		}
	}
}

func judge(t *testing.T, mesh, output string, job []function) *labreport.Report {
	t.Helper()
	var asked []lab.Asked
	for _, f := range job {
		if f.asked != nil {
			asked = append(asked, f.asked)
		}
	}
	report := lab.OnlyAsked(t, mesh, output, asked...)
	for _, f := range job {
		if at := slices.IndexFunc(report.Cases, func(c *labreport.Case) bool { return f.holds != nil && !f.holds(c) }); at >= 0 {
			t.Errorf("%s has not done its work on %s for %s", f.name(), report.Cases[at].Proxy, report.Cases[at].Name)
		}
	}
	return report
}

func apply(t *testing.T, mesh string, job []function) (output string, ok bool) {
	t.Helper()
	for _, f := range job {
		result := harness.Command{Stdin: mesh}.Run(t, harness.Binary(t), strings.Fields("run "+f.command)...)
		if result.ExitCode > 1 {
			t.Fatalf("%s: %s", f.command, result.Stderr)
		}
		if result.ExitCode == 1 {
			return "", false
		}
		mesh = result.Stdout
	}
	return mesh, true
}
