package main

import (
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestTheActionsScriptAnnotatesAndSumsUp(t *testing.T) {
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, "../../action.yml")), &action))
	step := action.Runs.Steps[len(action.Runs.Steps)-1]
	inTree(t, twoOverlays("summary", ""))
	for _, given := range []map[string]string{{}, {"istio": "1.18-1.19", "exclude": "staging\n$(touch ran)\n", "sarif-file": "out.sarif"}} {
		cmd := shell(t, step.Run)
		cmd.Env = append(cmd.Env, "GITHUB_STEP_SUMMARY=summary", "RUNNER_TEMP="+t.TempDir())
		for variable, expression := range step.Env {
			name := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
			value, isGiven := given[name]
			if !isGiven {
				value = action.Inputs[name].Default
			}
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
		out, err := cmd.Output()
		if len(given) == 0 {
			if err == nil || !strings.HasPrefix(string(out), "::error title=meshpatch istio-version-unknown::") {
				t.Errorf("with the defaults: %v: %s", err, out)
			}
			continue
		}
		_, absent := os.Stat("ran")
		if cmd.ProcessState.ExitCode() != exitFindings || !strings.Contains(string(out), "file=base/a.yaml,line=10::") || !strings.Contains(string(out), "In: prod%0A") || absent == nil {
			t.Errorf("%v: %s", err, out)
		}
		if !strings.Contains(read(t, "summary"), "| works | **fixable** |") || !strings.Contains(read(t, "out.sarif"), `"uri": "base/a.yaml"`) {
			t.Error(read(t, "summary"), read(t, "out.sarif"))
		}
	}
}
