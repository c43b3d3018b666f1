package fntest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"meshpatch.dev/meshpatch/internal/fn"
)

// Golden runs each case in testdata/<function>/. With UPDATE=1 it rewrites the expected files.
func Golden(t *testing.T, definition *fn.Definition) {
	t.Helper()
	configs, err := filepath.Glob(filepath.Join(Root(t), "testdata", definition.Name(), "*", "config.yaml"))
	if err != nil || len(configs) == 0 {
		t.Fatalf("no cases for %s: %v", definition.Name(), err)
	}
	for _, path := range configs {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) { goldenCase(t, definition, dir) })
	}
}

func goldenCase(t *testing.T, definition *fn.Definition, dir string) {
	t.Helper()
	read := func(name string) string { return readOptional(t, filepath.Join(dir, name)) }
	s := settings{namespace: strings.TrimSpace(read("namespace")), live: read("live.yaml")}
	config, input := read("config.yaml"), read("input.yaml")
	first := runConfig(definition, config, input, s)
	Compare(t, filepath.Join(dir, "findings.txt"), first.Text())
	Compare(t, filepath.Join(dir, "expected.yaml"), first.Output)
	if first.Failed() {
		return
	}
	DecodesStrictly(t, input, first.Output)
	if second := runConfig(definition, config, first.Output, s); second.Output != first.Output {
		t.Errorf("a second run changed the output:\n%s%s", second.Text(), udiff.Unified("first", "second", first.Output, second.Output))
	}
}

// Compare fails unless the file holds got. An absent file counts as empty. With UPDATE=1 it rewrites the file.
func Compare(t testing.TB, path, got string) {
	t.Helper()
	want := readOptional(t, path)
	var err error
	switch {
	case got == want:
	case os.Getenv("UPDATE") == "":
		t.Errorf("%s differs; if the change is right, run the test with UPDATE=1\n%s", path, udiff.Unified("want", "got", want, got))
	case got == "":
		err = os.Remove(path)
	default:
		err = os.WriteFile(path, []byte(got), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func readOptional(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}
