package argocd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// checkPlain refuses what would be deployed wrongly, or not at all, if dir were read as plain manifests.
// Like the reader, it follows symlinks and leaves out hidden directories.
func (r Repository) checkPlain(dir string, seen map[string]bool) error {
	real, err := filepath.EvalSymlinks(dir)
	if err != nil || seen[real] {
		return err
	}
	seen[real] = true
	if kind := kindOf(dir); kind != directory {
		return fmt.Errorf("%s is %s inside %s, and would not be rendered; make it the Application's path, or add a kustomization that lists it",
			r.display(dir), kind, directory)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) == ".jsonnet" {
			return fmt.Errorf("%s: meshpatch does not evaluate Jsonnet; commit its output instead", r.display(path))
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			if err := r.checkPlain(path, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
