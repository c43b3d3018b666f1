package report

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// hostPath names a file as a code host does: from the root of the Git work tree, or else from the working directory.
// It returns "" for what is no file, such as stdin.
func hostPath(name string) string {
	resolved, err := render.Disk{}.Resolve(name)
	if info, _ := os.Stat(resolved); err != nil || info == nil || !info.Mode().IsRegular() {
		return ""
	}
	here, _ := render.Disk{}.Resolve(".") // without it every path stays as it is
	root := cmp.Or(render.GitRoot(resolved), here)
	if relative, err := filepath.Rel(root, resolved); err == nil && filepath.IsLocal(relative) {
		resolved = relative
	}
	return filepath.ToSlash(resolved)
}

// hostOrigin has no Path if the finding is in no file.
func hostOrigin(f *fn.Finding) manifest.Origin {
	origin := f.Origin()
	if origin.Path = hostPath(origin.Path); origin.Path == "" {
		origin.Line = 0
	}
	return origin
}

// standIn returns the file at which to show a finding that has none: an input, or else any file of the working directory.
func standIn(inputs []string) string {
	candidates := slices.Concat(inputs, render.KustomizationNames, []string{render.ChartFile, "README.md"})
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		candidates = append(candidates, entry.Name())
	}
	for _, name := range candidates {
		if path := hostPath(name); path != "" {
			return path
		}
	}
	return "."
}
