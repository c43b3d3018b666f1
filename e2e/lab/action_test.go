package lab

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

// runAction runs each of the Action's own steps whose condition holds, as GitHub does, until one fails. It returns the last.
func runAction(t *testing.T, dir, temp string, inputs map[string]string) harness.Result {
	t.Helper()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				If, Run string
				Env     map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(read(t, harness.Root(t), "action.yml")), &action); err != nil {
		t.Fatal(err)
	}
	input := func(reference string) string {
		name := strings.TrimPrefix(strings.Trim(reference, "${ }"), "inputs.")
		return cmp.Or(inputs[name], action.Inputs[name].Default)
	}
	holds := func(comparison string) bool {
		reference, value, _ := strings.Cut(comparison, " == ")
		return comparison == "" || "'"+input(reference)+"'" == value
	}
	var result harness.Result
	for _, step := range action.Runs.Steps {
		if step.Run == "" || result.ExitCode != 0 || !slices.ContainsFunc(strings.Split(step.If, " || "), holds) {
			continue
		}
		env := []string{"GITHUB_ACTION_PATH=" + harness.Root(t), "RUNNER_TEMP=" + temp, "GITHUB_STEP_SUMMARY=" + filepath.Join(temp, "summary"), "ENVOY="}
		for variable, expression := range step.Env {
			env = append(env, variable+"="+input(expression))
		}
		result = harness.Command{Dir: dir, Env: env}.Run(t, "bash", "--noprofile", "--norc", "-e", "-o", "pipefail", "-c", step.Run)
	}
	return result
}

func TestTheActionBuildsTheLabAndRunsItInPlaceOfCheck(t *testing.T) {
	// Only Envoy shows this fault.
	script := luaFilter("a", `function envoy_on_request(h) string.rep(h:headers():get(":path")) end`)
	dir, temp := declaredCluster(t, edgetest.Stream(envoyFilter(script), read(t, "testdata", "unseen", "base.yaml"))), t.TempDir()
	want(t, runAction(t, dir, temp, nil), 0)
	if _, err := os.Stat(filepath.Join(temp, "meshpatch-bin", "meshpatch-lab")); err == nil {
		t.Error("the lab was built without being asked for")
	}
	result := runAction(t, dir, temp, map[string]string{"lab": "true", "envoy": lab.Envoy(t), "sarif-file": "out.sarif"})
	want(t, result, 1, "::error title=meshpatch request-lua-error,file=mesh/all.yaml,line=")
	for _, report := range []string{read(t, temp, "summary"), read(t, dir, "out.sarif")} {
		if !strings.Contains(report, "request-lua-error") {
			t.Error(report)
		}
	}
}
