package edgetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// Example returns the package of examples/kserve as one stream, and its cluster snapshot.
func Example(t testing.TB) (manifests, live string) {
	t.Helper()
	read := func(names ...string) string {
		var texts []string
		for _, name := range names {
			text, err := os.ReadFile(filepath.Join(fntest.Root(t), "examples", "kserve", name))
			if err != nil {
				t.Fatal(err)
			}
			texts = append(texts, string(text))
		}
		return Stream(texts...)
	}
	return read("package/gateway.yaml", "package/settings.yaml", "package/models.yaml"), read("live.yaml")
}

// Stream joins YAML streams.
func Stream(texts ...string) string { return strings.Join(texts, "\n---\n") + "\n" }
