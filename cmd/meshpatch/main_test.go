package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
)

// asCommand makes the test binary meshpatch itself, for tests that need a process.
const asCommand = "MESHPATCH_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	// Most tests look for a phrase, which wrapping would break.
	_ = os.Setenv("COLUMNS", "10000")
	// No test reads what the user has downloaded.
	_ = os.Setenv("MESHPATCH_CACHE", filepath.Join(os.TempDir(), "meshpatch-no-cache"))
	os.Exit(m.Run())
}

const gateway = `apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  type: NodePort
  selector: {istio: ingressgateway}
  ports:
  - {name: http2, port: 80}
`

func route(name string) string {
	return fmt.Sprintf(`apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: %s
  namespace: web
spec:
  hosts: [%[1]s.example.com]
  http:
  - route: [{destination: {host: web}}]
`, name)
}

const (
	setHeader = "run set-response-headers set.a=b"
	header    = "    headers:\n      response:\n        set:\n          a: b\n"
)

const exitDone, exitFindings, exitUsage = 0, 1, 2

type outcome struct {
	code     int
	out, err string
}

func meshpatch(stdin, args string, more ...string) outcome {
	var out, err strings.Builder
	code := execute(context.Background(), append(strings.Fields(args), more...), cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &err})
	if !strings.HasPrefix(args, "explain") {
		triggered.NotePrinted(out.String() + err.String())
	}
	return outcome{code, out.String(), err.String()}
}

// shell runs a script with meshpatch on PATH.
func shell(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(self, filepath.Join(bin, "meshpatch")))
	cmd := exec.Command(tool(t, "bash"), "-e", "-o", "pipefail", "-c", script)
	cmd.Env = append(os.Environ(), asCommand+"=1", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inTree moves into a new directory with the files.
func inTree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func holds(t *testing.T, files map[string]string) {
	t.Helper()
	for path, want := range files {
		if got := read(t, path); got != want {
			t.Errorf("%s holds\n%s", path, got)
		}
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"--help":                      "kpt fn eval",
		"run --help":                  "Examples:",
		"check --help":                "Examples:",
		"explain --help":              "Examples:",
		"explain":                     "merge-conflict",
		"version":                     "meshpatch ",
		"completion bash":             "__start_meshpatch",
		"__complete run enable-iap s": "service.name=",
		"__complete run e":            "enable-iap\t",
		"__complete explain m":        "merge-conflict\t",
	} {
		if got := meshpatch("", args); got.code != exitDone || !strings.Contains(got.out, want) {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

func TestExplainReadsAnErrorFromStdin(t *testing.T) {
	if got := meshpatch("level=error\nKNV1029: Found 2 configs\n", "explain -"); got.code != exitDone || !strings.HasPrefix(got.out, "merge-duplicate") {
		t.Errorf("%+v", got)
	}
	if got := meshpatch("all is well\n", "explain -"); got.code != exitFindings || got.out != "" {
		t.Errorf("%+v", got)
	}
}
