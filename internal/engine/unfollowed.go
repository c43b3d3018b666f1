package engine

import (
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// This file tells from their text whether deployers that could not be followed lead to Istio.

var (
	comment = lazy.NewRegexp(`(?m)(^|\s)#.*`)
	// deployerWords matches an Application, an ApplicationSet or a Flux Kustomization, also in a template.
	deployerWords = lazy.NewRegexp(`kustomize\.toolkit\.fluxcd\.io/v\d|\bkind"?: *["']?Application(Set)?\b`)
	pathField     = lazy.NewRegexp(`\bpath"?: *["']?([^\s"',}]*)`)
)

// hidesMesh reports whether a unit that cannot be rendered has deployers, or is meant to, that lead to Istio.
func (t *Tree) hidesMesh(u *unit.Unit) bool {
	if u.Err == nil {
		return false
	}
	files := u.Inputs
	if isBroken(u) {
		// A sample that lacks a base is not taken to mean the deployers around it.
		isNear := func(path string) bool { return u.Deployed || render.Within(u.Spec.Dir, path) }
		files = slices.Concat(files, lists.Filter(t.mayBeMeant(u), isNear))
	}
	return t.deploysMesh(t.ownFiles(u, files), map[string]bool{})
}

// problemHidesMesh is hidesMesh for a file that does not parse.
func (t *Tree) problemHidesMesh(p tree.Problem) bool {
	if p.CopyOf != nil || p.Resource == nil {
		return false
	}
	file, err := t.Repository.Disk.Resolve(p.Resource.Path())
	return err == nil && t.deploysMesh([]string{file}, map[string]bool{})
}

// deploysMesh reports whether a deployer in some files takes a directory that names Istio, or that has such a deployer in turn.
// One that does not spell out a directory of this repository may take whatever nothing else does.
func (t *Tree) deploysMesh(files []string, seen map[string]bool) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		dirs, isOpen := t.deployedBy(file)
		return isOpen && t.hasUnplacedMesh() || slices.ContainsFunc(dirs, func(dir string) bool {
			if seen[dir] {
				return false
			}
			seen[dir] = true
			taken := t.takenWith(dir)
			return slices.ContainsFunc(taken, t.fileNamesMesh) || t.deploysMesh(taken, seen)
		})
	})
}

// deployedBy returns the directories that the deployers in a file name, and whether they may take others.
func (t *Tree) deployedBy(file string) (dirs []string, isOpen bool) {
	data, _ := t.Repository.Disk.ReadFile(file) // An absent file has none.
	if data = comment().ReplaceAll(data, nil); !deployerWords().Match(data) {
		return nil, false
	}
	fields := pathField().FindAllSubmatch(data, -1)
	for _, field := range fields {
		path := string(field[1])
		if variable := strings.IndexAny(path, "{$*"); variable >= 0 {
			path = filepath.Dir(path[:variable])
		}
		if filepath.Join(".", path) == "." {
			isOpen = true
			continue
		}
		// The deployer's repository may begin at any directory above the file.
		for root := filepath.Dir(file); t.Repository.Holds(root) && root != filepath.Dir(root); root = filepath.Dir(root) {
			if dir, err := t.Repository.Find(root, filepath.Join(".", path)); err == nil && t.Repository.IsDir(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs, isOpen || len(fields) > 0 && len(dirs) == 0
}

// takenWith returns the manifests below a directory, and the files that its kustomizations and charts read.
func (t *Tree) takenWith(dir string) []string {
	files := t.Repository.Glob(dir, "**/*.{yaml,yml}")
	for _, u := range t.Units {
		if u.NeedsRender() && render.Within(dir, u.Spec.Dir) {
			files = append(files, t.ownFiles(u, u.Inputs)...)
		}
	}
	return slices.DeleteFunc(files, t.Exclude.Match)
}
