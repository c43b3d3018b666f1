// Package access holds the functions to their promise that access stays as it was, on a real Envoy.
package access

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

// The unit tests hold the functions to expected.yaml, which a refused case lacks.
func TestEachOutputPassesTheTestThatTheUnsafeOneFails(t *testing.T) {
	tests, _ := filepath.Glob(filepath.Join(harness.Root(t), "testdata", "access", "*", "test.yaml"))
	if len(tests) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range tests {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			read := func(name string) string {
				data, err := os.ReadFile(filepath.Join(filepath.Dir(path), name))
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
					t.Fatal(err)
				}
				return string(data)
			}
			if len(lab.Errors(lab.Test(t, read("unsafe.yaml"), read("test.yaml")))) == 0 {
				t.Error("the unsafe output passes")
			}
			if output := read("expected.yaml"); output != "" {
				lab.MustPass(t, lab.Test(t, output, read("test.yaml")))
			}
		})
	}
}
