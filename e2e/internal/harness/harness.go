// Package harness finds and runs the programs that the end-to-end tests need.
package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "meshpatch.dev/meshpatch").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
})

// Root returns the absolute path of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatalf("cannot find the repository: %v", err)
	}
	return dir
}

var (
	binary = sync.OnceValues(func() (string, error) { return build(".", "meshpatch") })
	lab    = sync.OnceValues(func() (string, error) { return build("lab", "meshpatch-lab") })
)

func build(module, program string) (string, error) {
	repository, err := root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(repository, "bin", "e2e", program)
	// Test packages run side by side, so each builds under a name of its own and then renames.
	fresh := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", "-ldflags", "-s -w", "-o", fresh, "./cmd/"+program)
	cmd.Dir = filepath.Join(repository, module)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, os.Rename(fresh, path)
}

// Lab returns the path of meshpatch-lab: $MESHPATCH_LAB, or else one built once from the working tree.
func Lab(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("MESHPATCH_LAB"); path != "" {
		return path
	}
	path, err := lab()
	if err != nil {
		t.Fatalf("cannot build meshpatch-lab: %v", err)
	}
	return path
}

// Binary returns the path of a static meshpatch, built once from the working tree.
// Go's test cache does not see those sources, so run the tests with -count=1.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatalf("cannot build meshpatch: %v", err)
	}
	return path
}

// Tool returns the path of a program on PATH. A missing one fails the test in CI and skips it elsewhere.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Unavailable(t, "%s is not on PATH", name)
	}
	return path
}

// Unavailable ends a test that lacks something it needs: a failure in CI, and a skip elsewhere.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}
