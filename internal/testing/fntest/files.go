package fntest

import (
	"os"
	"path/filepath"
	"testing"
)

var startDir, _ = os.Getwd()

// Root returns the repository's directory.
func Root(t testing.TB) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testing", "fntest")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the repository")
	return ""
}

// CorpusPath returns the path of a file in the corpus of real manifests, which MESHPATCH_CORPUS may move.
func CorpusPath(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("MESHPATCH_CORPUS")
	if dir == "" {
		dir = filepath.Join(Root(t), "..", "shared", "corpus")
	}
	return filepath.Join(dir, name)
}

// Corpus returns the text of a corpus file.
func Corpus(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(CorpusPath(t, name))
	if err != nil {
		t.Fatalf("%v; set MESHPATCH_CORPUS to the corpus directory", err)
	}
	return string(data)
}

// CorpusFiles returns the names, as Corpus takes them, that match a pattern. It fails if there are none.
func CorpusFiles(t testing.TB, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(CorpusPath(t, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s (%v); set MESHPATCH_CORPUS to the corpus directory", CorpusPath(t, pattern), err)
	}
	for i, path := range paths {
		paths[i], _ = filepath.Rel(CorpusPath(t, ""), path)
	}
	return paths
}
