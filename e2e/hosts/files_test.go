package hosts

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// checkout returns a scratch repository that holds a copy of examples/ and plugins/.
func checkout(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	for _, dir := range []string{"examples", "plugins"} {
		must(t, os.CopyFS(filepath.Join(root, dir), os.DirFS(filepath.Join(harness.Root(t), dir))))
	}
	return root
}

// example returns one example's directory in a new checkout.
func example(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(checkout(t), "examples", name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func symlink(t *testing.T, target, link string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(link), 0o755))
	must(t, os.Symlink(target, link))
}

func copyProgram(t *testing.T, from, to string) {
	t.Helper()
	write(t, to, read(t, from))
	must(t, os.Chmod(to, 0o755))
}

// replace edits a file, which must hold old.
func replace(t *testing.T, path, old, with string) {
	t.Helper()
	text := read(t, path)
	contains(t, text, old)
	write(t, path, strings.ReplaceAll(text, old, with))
}

// snapshot returns the text of every file below dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = read(t, filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

// concatenate returns the files below dir as one stream.
func concatenate(t *testing.T, dir string) string {
	t.Helper()
	return strings.Join(slices.Sorted(maps.Values(snapshot(t, dir))), "---\n")
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Fatalf("missing %q in:\n%s", want, text)
		}
	}
}

// failed checks that a program failed, printed no manifests, and said why.
func failed(t *testing.T, result harness.Result, reasons ...string) {
	t.Helper()
	if result.ExitCode == 0 || result.Stdout != "" {
		t.Fatalf("want a failure with nothing on stdout, got exit %d:\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
	contains(t, result.Stderr, reasons...)
}
