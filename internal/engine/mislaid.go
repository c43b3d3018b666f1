package engine

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// This file tells whether a path that leads nowhere bears on Istio. What it was meant to name is most likely near it.

var pathUpwards = regexp.MustCompile(`\.\./[\w./-]*`)

// mayBeMeant returns the files that a failed kustomization may mean, by an entry that is absent or in a text that does not parse.
func (t *Tree) mayBeMeant(u *unit.Unit) (files []string) {
	if u.Kustomization == nil {
		return nil
	}
	for _, k := range u.Kustomization.Closure() {
		entries := k.Missing
		if k.Err != nil {
			text, _ := t.Repository.Disk.ReadFile(k.File) // Without it, its directory is all that is known.
			entries = append(pathUpwards.FindAllString(string(text), -1), ".")
		}
		for _, entry := range entries {
			if build.IsRemote(entry) {
				continue
			}
			pattern := "**/*.{yaml,yml}"
			if slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry)) {
				pattern = "*.{yaml,yml}"
			}
			if dir := t.nearestDirectory(filepath.Join(k.Dir(), entry)); dir != "" {
				files = append(files, t.Repository.Glob(dir, pattern)...)
			}
		}
	}
	return slices.DeleteFunc(files, t.Exclude.Match)
}

// nearestDirectory returns the longest start of an absolute path that is a directory of the repository, or "".
func (t *Tree) nearestDirectory(path string) string {
	for ; t.Repository.Holds(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if t.Repository.IsDir(path) {
			return path
		}
	}
	return ""
}

// isMislaid reports whether a deployer's path is absent, while nothing deploys files of Istio's that
// are beside it, as after a rename, or in a directory of its name, as after a move.
func (t *Tree) isMislaid(u *unit.Unit) bool {
	if u.Absent == "" {
		return false
	}
	beside, name := filepath.Dir(u.Absent), "/"+filepath.Base(u.Absent)+"/"
	isOrphan := map[string]bool{}
	for _, other := range t.Units {
		for _, path := range other.Inputs {
			if _, seen := isOrphan[path]; other.Deployed || !seen {
				isOrphan[path] = !other.Deployed
			}
		}
	}
	for path, orphan := range isOrphan {
		if orphan && (render.Within(beside, path) || strings.Contains(filepath.ToSlash(path), name)) && t.fileNamesMesh(path) {
			return true
		}
	}
	return false
}
