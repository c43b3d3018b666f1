package argocd

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// checkPlain refuses what would be deployed wrongly, or not at all, if dir were read as plain manifests.
// Like the reader, it follows symlinks and leaves out hidden directories.
func (r Repository) checkPlain(dir string, seen map[string]bool) error {
	real, err := filepath.EvalSymlinks(dir)
	if err != nil || seen[real] {
		return err
	}
	seen[real] = true
	if kind := r.kindOf(real); kind != directory {
		return fmt.Errorf("%s is %s inside %s, and would not be rendered; make it the Application's path, or add a kustomization that lists it",
			r.files.Name(dir), kind, directory)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch info, dangling := os.Stat(path); {
		case dangling != nil:
		case info.Mode().IsRegular():
			err = r.checkPlainFile(path)
		case info.IsDir() && !strings.HasPrefix(entry.Name(), "."):
			err = r.checkPlain(path, seen)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Repository) checkPlainFile(path string) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".jsonnet":
		return fmt.Errorf("%s: meshpatch does not evaluate Jsonnet; commit its output instead", r.files.Name(path))
	case ".yaml", ".yml", ".json":
		text, err := os.ReadFile(path)
		if err == nil && bytes.Contains(text, []byte(deploy.SkipMarker)) && manifest.LooksLikeManifest(text) {
			return fmt.Errorf("%s is marked %s, but would be deployed; move it away, or add a kustomization that lists the other files",
				r.files.Name(path), deploy.SkipMarker)
		}
		return err
	}
	return nil
}
