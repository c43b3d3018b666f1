package istio

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// targetNewest is the newest Istio whose code the tests can run.
var (
	targetNewest  = istio.Minor(lab.Minor).String()
	targetRelease = targetNewest + ".0"
)

// targetInput is a stream, and the Istio version that it was written for if that is known.
type targetInput struct{ name, stream, from string }

func (in targetInput) rewrite(t *testing.T, version string) fntest.Result {
	t.Helper()
	spec := "version: " + version
	if in.from != "" {
		spec += "\nfrom: " + in.from
	}
	result := fntest.Run(t, targetistio.Definition, spec, in.stream)
	if from := result.AskedFrom(); from != "" {
		result = fntest.Run(t, targetistio.Definition, spec+"\nfrom: "+from, in.stream)
	}
	if result.Err != nil {
		t.Fatalf("%s: %v", in.name, result.Err)
	}
	return result
}

func (in targetInput) output(t *testing.T, version string) string {
	t.Helper()
	result := in.rewrite(t, version)
	if result.Failed() {
		t.Fatalf("%s is refused for %s:\n%s", in.name, version, result.Text())
	}
	return result.Output
}

// targetOutputs gives, by name, the output of each input that is not refused. At least half must have one.
func targetOutputs(t *testing.T, inputs []targetInput, version string) map[string]string {
	t.Helper()
	outputs, changed := map[string]string{}, 0
	for _, in := range inputs {
		if result := in.rewrite(t, version); !result.Failed() {
			if outputs[in.name] = result.Output; result.Output != in.stream {
				changed++
			}
		}
	}
	t.Logf("Istio %s: %d inputs, %d outputs, %d of them rewritten", version, len(inputs), len(outputs), changed)
	if 2*len(outputs) < len(inputs) || changed == 0 {
		t.Fatal("too few outputs to judge")
	}
	return outputs
}

func targetFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func targetFixture(t *testing.T, from string) targetInput {
	t.Helper()
	name := "written-for-" + from + ".yaml"
	return targetInput{name, targetFile(t, filepath.Join("testdata", name)), from}
}

// targetOwnInputs lists this package's fixtures and the function's golden inputs.
func targetOwnInputs(t *testing.T) []targetInput {
	t.Helper()
	inputs := []targetInput{targetFixture(t, "1.6"), targetFixture(t, "1.14"), targetFixture(t, "1.22")}
	dirs, err := filepath.Glob(filepath.Join(harness.Root(t), "testdata", "target-istio", "*"))
	if err != nil || len(dirs) == 0 {
		t.Fatalf("no golden cases: %v", err)
	}
	from := regexp.MustCompile(`(?m)^ +from: *"?([\d.]+)`)
	for _, dir := range dirs {
		in := targetInput{name: filepath.Base(dir), stream: targetFile(t, filepath.Join(dir, "input.yaml"))}
		if found := from.FindStringSubmatch(targetFile(t, filepath.Join(dir, "config.yaml"))); found != nil {
			in.from = found[1]
		}
		inputs = append(inputs, in)
	}
	return inputs
}
