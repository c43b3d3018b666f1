package driver

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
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
var toolGroups = []string{"meshpatch.dev", "kustomize.config.k8s.io", "kpt.dev", "skaffold", "kind.x-k8s.io", "k3d.io", "eksctl.io"}

// IsManifest reports whether a file with these resources is meant to be applied.
func IsManifest(resources []*manifest.Resource) bool {
	return slices.ContainsFunc(resources, func(r *manifest.Resource) bool {
		isKubeconfig := r.Is("", "Config")
		return !isKubeconfig && !slices.Contains(toolGroups, r.Identity().Group())
	})
}

// Walk visits the files below dir that may be manifests, kustomizations or helmfiles, in name order. It follows symlinks,
// and leaves out hidden directories. real is a path without symlinks. It is "" for a symlink that is not followed,
// because it leads out of dir's Git work tree, or if there is none and holds is not nil, to a path that holds rejects.
func Walk(dir string, exclude Exclusions, holds func(real string) bool, visit func(path, real string) error) error {
	real, err := realPath(dir)
	if err != nil {
		return err
	}
	if root := render.GitRoot(real); root != "" {
		holds = func(real string) bool { return render.Within(root, real) }
	}
	return walker{exclude, holds, visit, map[string]bool{}}.directory(dir, real)
}

type walker struct {
	exclude Exclusions
	holds   func(real string) bool
	visit   func(path, real string) error
	visited map[string]bool
}

func (w walker) directory(dir, real string) error {
	if w.visited[real] {
		return nil
	}
	w.visited[real] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Plain(err)
	}
	for _, entry := range entries {
		if err := w.entry(filepath.Join(dir, entry.Name()), filepath.Join(real, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	return nil
}

func (w walker) entry(path, real string, mode fs.FileMode) error {
	if w.exclude.Match(path) {
		return nil
	}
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
		if err == nil && w.holds != nil && !w.holds(real) {
			if hidden || !named && !mode.IsDir() {
				return nil
			}
			return w.visit(path, "")
		}
	}
	switch {
	case mode.IsDir() && !hidden:
		return w.directory(path, real)
	case mode.IsRegular() && (named || filepath.Ext(path) == ".gotmpl" || render.HasKustomizationName(path)):
		return w.visit(path, real)
	}
	return nil
}

// Exclusions are the paths that a search of a directory leaves out.
type Exclusions []exclusion

type exclusion struct {
	glob string
	// from holds the absolute directories at which the glob may start.
	from []string
}

// Add takes globs that start at any of some directories. One without a slash matches a name at any depth.
func (e *Exclusions) Add(globs []string, from ...string) error {
	var dirs []string
	for _, dir := range from {
		if absolute, err := filepath.Abs(dir); err == nil {
			dirs = append(dirs, absolute)
		}
	}
	for _, given := range globs {
		glob := strings.TrimSuffix(filepath.ToSlash(given), "/")
		if glob == "" || !doublestar.ValidatePattern(glob) {
			return fmt.Errorf("%q is not a glob such as examples or apps/*/test", given)
		}
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		*e = append(*e, exclusion{strings.TrimPrefix(glob, "./"), dirs})
	}
	return nil
}

// Match reports whether a path, or a directory above it, is left out.
func (e Exclusions) Match(path string) bool {
	if len(e) == 0 {
		return false
	}
	path, _ = filepath.Abs(path) // Add has needed the working directory too
	return slices.ContainsFunc(e, func(each exclusion) bool {
		return slices.ContainsFunc(each.from, func(dir string) bool {
			relative, err := filepath.Rel(dir, path)
			if strings.HasPrefix(each.glob, "/") {
				relative = path
			} else if err != nil || relative == "." || !filepath.IsLocal(relative) {
				return false
			}
			return doublestar.MatchUnvalidated(each.glob+"/**", filepath.ToSlash(relative))
		})
	})
}
