package diff

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

func run(t *testing.T, dir string, exitCode int, args ...string) harness.Result {
	t.Helper()
	result := harness.Command{Dir: dir, Env: []string{"ENVOY=" + lab.Envoy(t)}}.Run(t, harness.Lab(t), args...)
	if result.ExitCode != exitCode {
		t.Fatalf("%v: exit %d\n%s%s", args, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in\n%s", part, text)
		}
	}
}

func TestTheRowsBecomeATestThatOnlyTheNewSidePasses(t *testing.T) {
	for _, name := range []string{"ra-audience-dropped", "ef-upstream-header", "side-principal-added"} {
		dir, test := filepath.Join("testdata", name), filepath.Join(t.TempDir(), "test.yaml")
		run(t, dir, 1, "diff", "before.yaml", "after.yaml", "--write-test", test)
		wantText(t, run(t, dir, 0, "test", "after.yaml", "-t", test).Stdout, " 0 failed")
		wantText(t, run(t, dir, 1, "test", "before.yaml", "-t", test).Stdout, "\n0 passed")
	}
}

func TestTheTestPassesWhereRequestsAreNowRefusedOrAProxyIsGone(t *testing.T) {
	before := read(t, "testdata", "ra-audience-dropped", "after.yaml") + "---\n" + read(t, "testdata", "side-principal-added", "before.yaml")
	after, test := filepath.Join("testdata", "ra-audience-dropped", "before.yaml"), filepath.Join(t.TempDir(), "test.yaml")
	wantText(t, run(t, "", 1, "diff", lab.File(t, "before.yaml", before), after, "--write-test", test).Stdout, "newly denied")
	wantText(t, run(t, "", 0, "test", after, "-t", test).Stdout, " 0 failed")
}

func TestTheReportIsTheSameOnEveryRun(t *testing.T) {
	shop := read(t, "testdata", "deny-policy-deleted", "before.yaml")
	before := lab.File(t, "before.yaml", shop)
	after := lab.File(t, "after.yaml", edited(t, shop, "audiences: [shop]", "audiences: [shop]\n    forwardOriginalToken: true"))
	first, second := run(t, "", 1, "diff", before, after), run(t, "", 1, "diff", before, after)
	if first != second || !strings.Contains(first.Stdout, "authorization") {
		t.Errorf("got\n%v\nand then\n%v", first, second)
	}
}

func TestMarkdownOpensWithTheTableAndKeepsTextAsText(t *testing.T) {
	shop := read(t, "testdata", "deny-policy-deleted", "before.yaml")
	after := lab.File(t, "after.yaml", edited(t, shop, "[acme]", "[acme, '<b>|`x`']", "/metrics]", "/metrics, /healthz]"))
	summary := filepath.Join(t.TempDir(), "summary.md")
	result := run(t, "", 1, "diff", lab.File(t, "before.yaml", shop), after, "-o", "markdown", "--results", "markdown", "--results-file", summary)
	lines := strings.Split(result.Stdout, "\n")
	if read(t, summary) != result.Stdout || !strings.HasPrefix(lines[4], "| newly allowed |") || !strings.HasPrefix(lines[5], "| newly denied |") ||
		strings.Count(lines[4], "|") != strings.Count(lines[2], "|") || strings.Contains(result.Stdout, "<b>") {
		t.Errorf("got\n%s", result.Stdout)
	}
}

func TestWhatIsPastTheLimitIsSaid(t *testing.T) {
	result := run(t, filepath.Join("testdata", "deny-policy-deleted"), 1, "diff", "before.yaml", "after.yaml", "--max-requests", "1")
	wantText(t, result.Stdout, "1 of 1", "more requests were left out", "its requests were left out")
}

func TestWithoutEnvoyAChangeIsNoPass(t *testing.T) {
	bare := harness.Command{Dir: filepath.Join("testdata", "deny-policy-deleted"), Env: []string{"ENVOY=", "PATH=" + t.TempDir()}}
	if result := bare.Run(t, harness.Lab(t), "diff", "before.yaml", "after.yaml"); result.ExitCode != 1 || !strings.Contains(result.Stdout, "no Envoy was found") {
		t.Errorf("got %v", result)
	}
}

func TestSinceComparesEachOverlayWithItsHistory(t *testing.T) {
	dir := t.TempDir()
	write := func(path, text string) {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	git := func(args ...string) {
		harness.Command{Dir: dir}.Must(t, harness.Tool(t, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	const overlay = "resources: [../base, deny.yaml]\n"
	deny := resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", "deny", "action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]")
	write("base/kustomization.yaml", "resources: [mesh.yaml]\n")
	write("base/mesh.yaml", lab.Gateway+"---\n"+lab.Routes)
	for _, name := range []string{"prod", "staging"} {
		write(name+"/kustomization.yaml", overlay)
		write(name+"/deny.yaml", deny)
	}
	git("init", "-q", "-b", "main")
	git("add", ".")
	git("commit", "-qm", "Start")
	wantText(t, run(t, dir, 0, "diff", "--since", "main").Stdout, "No request gets another answer")

	write("prod/kustomization.yaml", "resources: [../base]\n")
	git("rm", "-q", "prod/deny.yaml")
	table, _, _ := strings.Cut(run(t, dir, 1, "diff", "--since", "main", ".").Stdout, "\n\n")
	if wantText(t, table, "newly allowed  prod", " prod/deny.yaml:5 (removed)", "/admin"); strings.Contains(table, "staging") {
		t.Errorf("staging has not changed:\n%s", table)
	}

	wantText(t, runAction(t, dir, map[string]string{"since": "main", "exclude": "$(exit 9)\n"}), "| newly allowed | prod |")

	write("staging/kustomization.yaml", "resources: [../base, gone.yaml]\n")
	wantText(t, run(t, dir, 1, "diff", "--since", "main", ".").Stdout, "staging renders on only one side")
}

// runAction runs the Action's step for diff in bash, and returns the job's summary.
func runAction(t *testing.T, dir string, inputs map[string]string) string {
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
	temp, summary := t.TempDir(), lab.File(t, "summary.md", "")
	if err := cmp.Or(os.Mkdir(temp+"/meshpatch-bin", 0o750), os.Symlink(harness.Lab(t), temp+"/meshpatch-bin/meshpatch-lab")); err != nil {
		t.Fatal(err)
	}
	for _, step := range action.Runs.Steps {
		if step.If != "inputs.diff == 'true'" {
			continue
		}
		env := []string{"RUNNER_TEMP=" + temp, "GITHUB_STEP_SUMMARY=" + summary, "ENVOY=" + lab.Envoy(t)}
		for variable, expression := range step.Env {
			name := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
			env = append(env, variable+"="+cmp.Or(inputs[name], action.Inputs[name].Default))
		}
		harness.Command{Dir: dir, Env: env}.Must(t, "bash", "-ec", step.Run)
	}
	return read(t, summary)
}
