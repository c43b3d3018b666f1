package render

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAKustomizationAboveARepositoryOwnsNoneOfItsFiles(t *testing.T) {
	for gitDir, wantUnlisted := range map[string]bool{"clone/.git": false, ".git": true} {
		disk := Disk{MaxBytes: 1 << 20}
		root, err := disk.Resolve(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		for _, dir := range []string{gitDir, "clone"} {
			if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		for name, text := range map[string]string{"kustomization.yaml": "resources: []\n", "clone/a.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: a}\n"} {
			if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		layout, file := NewLayout(disk), filepath.Join(root, "clone", "a.yaml")
		layout.AddParents(file)
		if got := layout.Source(file, false); got.Unlisted != wantUnlisted {
			t.Errorf("with %s: %+v", gitDir, got)
		}
	}
}
