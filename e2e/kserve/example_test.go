package kserve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/facts/istio"
)

func TestExampleGoesFromSymptomToFix(t *testing.T) {
	meshpatch := harness.Binary(t)
	for _, config := range []string{"meshpatch.yaml", "suggested.yaml"} {
		t.Run(config, func(t *testing.T) {
			in := harness.Command{Dir: t.TempDir()}
			if err := os.CopyFS(in.Dir, os.DirFS(filepath.Join(harness.Root(t), "examples", "kserve"))); err != nil {
				t.Fatal(err)
			}
			check := []string{"check", "--strict", "--istio", istio.Supported.String(), "-f", "package", "--live", "live.yaml"}
			before := in.Run(t, meshpatch, check...)
			if report := before.Stdout + before.Stderr; before.ExitCode != 1 || !strings.Contains(report, "headers-edit-undone") {
				t.Fatalf("check exits with %d:\n%s", before.ExitCode, report)
			}
			suggested := in.Run(t, meshpatch, append(check, "--suggest")...).Stdout
			if err := os.WriteFile(filepath.Join(in.Dir, "suggested.yaml"), []byte(suggested), 0o600); err != nil {
				t.Fatal(err)
			}
			in.Must(t, meshpatch, "run", "--strict", "-c", config, "-f", "package", "-w")
			in.Must(t, meshpatch, "run", "--strict", "-c", config, "-f", "package", "--check")
			in.Must(t, meshpatch, check...)
		})
	}
}
