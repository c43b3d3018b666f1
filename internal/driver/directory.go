package driver

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/config"
	"meshpatch.dev/meshpatch/internal/manifest"
)

var manifestExtensions = []string{".yaml", ".yml", ".json"}

func hasManifestExtension(path string) bool {
	return slices.Contains(manifestExtensions, strings.ToLower(filepath.Ext(path)))
}

// MayBeInput reports whether a file holds resources or configs, or was meant to.
func MayBeInput(path string) bool {
	in := NewInput("")
	data, err := in.ReadFile(path)
	if err != nil {
		return true
	}
	if in.Set.Load(path, data) != nil {
		return hasManifestExtension(path) && manifest.LooksLikeManifest(data)
	}
	return len(in.Set.All()) > 0
}

// toolGroups are the API groups of files that configure a tool and are never applied.
var toolGroups = []string{config.Group, "kustomize.config.k8s.io", "kpt.dev", "skaffold", "kind.x-k8s.io", "k3d.io", "eksctl.io"}

func isManifest(resources []*manifest.Resource) bool {
	return slices.ContainsFunc(resources, func(r *manifest.Resource) bool {
		isKubeconfig := r.Is("", "Config")
		return !isKubeconfig && !slices.Contains(toolGroups, r.Identity().Group())
	})
}

// addDirectory adds the manifests below dir in name order. real is dir without symlinks.
func (in *Input) addDirectory(dir, real string) error {
	if in.visited[real] {
		return nil
	}
	in.visited[real] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Plain(err)
	}
	for _, entry := range entries {
		if err := in.addEntry(filepath.Join(dir, entry.Name()), filepath.Join(real, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (in *Input) addEntry(path, real string, mode fs.FileMode) error {
	hidden := strings.HasPrefix(filepath.Base(path), ".")
	named := hasManifestExtension(path)
	if mode&fs.ModeSymlink != 0 {
		info, err := os.Stat(path)
		if err == nil {
			mode = info.Mode()
			real, err = realPath(path)
		}
		// An editor's lock file is a hidden link to nothing.
		if err != nil && named && !hidden {
			return Plain(err)
		}
	}
	switch {
	case mode.IsDir() && !hidden:
		return in.addDirectory(path, real)
	case mode.IsRegular() && named:
		return in.addFile(path, real, true)
	}
	return nil
}

func isWithin(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}
