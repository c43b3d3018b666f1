// Package lab runs meshpatch-lab for tests that use Istio's generator or a real Envoy as their judge. It does not link Istio.
package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// Envoy returns the path of $ENVOY, or of envoy on PATH.
func Envoy(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("ENVOY"); path != "" {
		return path
	}
	return harness.Tool(t, "envoy")
}

// File writes a text into a temporary directory, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Generate inspects manifests without Envoy. Each proxy of the report has its Config.
func Generate(t testing.TB, manifests string, flags ...string) *labreport.Report {
	t.Helper()
	return one(t, manifests, append([]string{"inspect", "--no-envoy", "--config-dump"}, flags...))
}

// Inspect also has Envoy load each proxy's config.
func Inspect(t testing.TB, manifests string, flags ...string) *labreport.Report {
	t.Helper()
	return one(t, manifests, append([]string{"inspect", "--envoy", Envoy(t)}, flags...))
}

// InspectEach judges each input together with the common manifests, in one process. Envoy runs unless the flags hold --no-envoy.
// A report's Error says why its input could not be judged.
func InspectEach(t testing.TB, common string, inputs []string, flags ...string) []*labreport.Report {
	t.Helper()
	args := append([]string{"inspect", "--each"}, flags...)
	if !strings.Contains(strings.Join(flags, " "), "--no-envoy") {
		args = append(args, "--envoy", Envoy(t))
	}
	if common != "" {
		args = append(args, "-f", "-")
	}
	for i, input := range inputs {
		args = append(args, File(t, fmt.Sprintf("input-%d.yaml", i), input))
	}
	reports, result := run(t, common, args)
	if len(reports) != len(inputs) {
		t.Fatalf("meshpatch-lab judged %d of %d inputs: exit %d\n%s", len(reports), len(inputs), result.ExitCode, result.Stderr)
	}
	return reports
}

// Test runs documents of kind Test. A case that expects nothing only records its answer.
// It does not fail the test if a case fails: see MustPass.
func Test(t testing.TB, manifests, tests string, flags ...string) *labreport.Report {
	t.Helper()
	args := []string{"test", "--show", "--envoy", Envoy(t), "-t", File(t, "test.yaml", tests)}
	if manifests != "" {
		args = append(args, "-f", "-")
	}
	return one(t, manifests, append(args, flags...))
}

// Diff compares two sets of manifests.
func Diff(t testing.TB, before, after string, flags ...string) *labreport.Report {
	t.Helper()
	return one(t, "", append([]string{"diff", "--envoy", Envoy(t), File(t, "before.yaml", before), File(t, "after.yaml", after)}, flags...))
}

// Errors returns the error findings, each as "code: message".
func Errors(report *labreport.Report) []string {
	var found []string
	for _, f := range report.Findings {
		if f.Severity == "error" {
			found = append(found, f.Code+": "+f.Message)
		}
	}
	return found
}

// MustPass fails the test for each error finding, such as a failed case.
func MustPass(t testing.TB, report *labreport.Report) {
	t.Helper()
	if report.Error != "" {
		t.Error(report.Error)
	}
	for _, text := range Errors(report) {
		t.Error(text)
	}
}

func one(t testing.TB, stdin string, args []string) *labreport.Report {
	t.Helper()
	reports, result := run(t, stdin, args)
	if len(reports) != 1 || result.ExitCode > 1 {
		t.Fatalf("meshpatch-lab %s: exit %d\n%s", args[0], result.ExitCode, result.Stderr)
	}
	return reports[0]
}

func run(t testing.TB, stdin string, args []string) ([]*labreport.Report, harness.Result) {
	t.Helper()
	result := harness.Command{Stdin: stdin}.Run(t, harness.Lab(t), append(args, "--output", "json")...)
	var reports []*labreport.Report
	for decoder := json.NewDecoder(strings.NewReader(result.Stdout)); ; {
		report := &labreport.Report{}
		if err := decoder.Decode(report); errors.Is(err, io.EOF) {
			return reports, result
		} else if err != nil {
			t.Fatalf("cannot read the lab's report: %v", err)
		}
		reports = append(reports, report)
	}
}
