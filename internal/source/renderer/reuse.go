package renderer

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// Later is the renders of a later state of a repository. A copy of an earlier state takes from it those that no change has reached.
type Later struct {
	renders map[string]*rendering
	// copy is the directory that holds the earlier files at their absolute paths.
	copy string
	// changed holds the paths that differ, and above the directories above them.
	changed, above map[string]bool
}

// After returns the renders for the copy of an earlier state. It is nil if a symlink has changed, which may lead any path elsewhere.
func (r *Renderer) After(copy string, changed []string) *Later {
	later := &Later{renders: r.renders, copy: copy, changed: lists.Set(changed), above: map[string]bool{}}
	for _, path := range changed {
		if isSymlink(path) || isSymlink(filepath.Join(copy, path)) {
			return nil
		}
		for ; !later.above[path]; path = filepath.Dir(path) {
			later.above[path] = true
		}
	}
	return later
}

// Asked returns each path that was looked for, by a render or to find the units.
func (r *Renderer) Asked() []string {
	var paths []string
	add := func(path, _ any) bool {
		paths = append(paths, path.(string))
		return true
	}
	r.Catalog.Repository.Asked.Range(add)
	for _, each := range r.renders {
		each.asked.Range(add)
	}
	return paths
}

func isSymlink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// renderingOf returns the later render of a unit of the copy, or nil if it may differ.
// That goes by each path that the render asked for, found or not, so it holds whatever a kustomization or a template reads.
func (l *Later) renderingOf(u *unit.Unit, key string) *rendering {
	if l == nil {
		return nil
	}
	later := l.renders[strings.ReplaceAll(key, l.copy, "")]
	if later == nil {
		return nil
	}
	differs := slices.ContainsFunc(append([]string{u.Spec.Dir}, u.Inputs...), func(path string) bool { return l.differs(strings.TrimPrefix(path, l.copy)) })
	for path := range later.asked.Range {
		differs = differs || l.differs(path.(string))
	}
	if differs {
		return nil
	}
	return later
}

// differs takes a directory to be read as a whole, unless it is only a kustomization, which names each of its files.
func (l *Later) differs(path string) bool {
	if !l.above[path] {
		return false
	}
	holds := func(name string) bool {
		_, err := os.Stat(filepath.Join(path, name))
		return err == nil
	}
	return l.changed[path] || holds(render.ChartFile) || !slices.ContainsFunc(render.KustomizationNames, holds)
}
