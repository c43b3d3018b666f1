// Package render knows source trees: which files a kustomization, a component or a Helm chart uses, and how.
package render

import (
	"bytes"
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// ChartFile marks the directory of a Helm chart.
const ChartFile = "Chart.yaml"

// Role is how a kustomization uses a file.
type Role string

// The roles. Only a Resource is a manifest as it stands.
const (
	Resource        Role = "a resource"
	Patch           Role = "a patch"
	PluginConfig    Role = "the config of a generator, transformer or validator"
	GeneratorSource Role = "the input of a generator"
	Setting         Role = "a setting"
)

// Use is one mention of a file in a kustomization.
type Use struct {
	Role Role
	By   *Kustomization
}

// Layout is the kustomizations and charts around some files. Its paths are resolved ones.
// Add every file before asking about any: a kustomization may use a file in another directory.
type Layout struct {
	// Roots holds the repositories that the user named, which may have submodules.
	Roots []string
	files Files
	// directories holds each directory that was read.
	directories map[string]directory
	uses        map[string][]Use
	// unreadable holds the kustomizations of which it is unknown what they use.
	unreadable []*Kustomization
	searched   map[string]bool
}

type directory struct {
	kustomization *Kustomization
	isChart       bool
}

// NewLayout returns a layout that has read nothing yet.
func NewLayout(files Files) *Layout {
	return &Layout{files: files, directories: map[string]directory{}, uses: map[string][]Use{}, searched: map[string]bool{}}
}

// AddParents reads the kustomizations and charts in the directories above a file, and all that they include.
// That finds every user of a patch, unless kustomize runs with --load-restrictor=LoadRestrictionsNone.
func (l *Layout) AddParents(file string) {
	for dir := filepath.Dir(file); !l.searched[dir]; dir = filepath.Dir(dir) {
		l.searched[dir] = true
		if resolved, err := l.files.Resolve(dir); err == nil {
			l.read(resolved)
		}
	}
}

// AddRepositories reads every kustomization in the Git work trees that hold the files, which must be on the disk.
func (l *Layout) AddRepositories(files []string) {
	dirs := lists.Unique(lists.Map(files, filepath.Dir))
	for _, root := range lists.Unique(lists.Map(dirs, GitRoot)) {
		if root != "" {
			l.addBelow(root)
		}
	}
}

func (l *Layout) addBelow(root string) {
	// The user did not name these directories, so one that cannot be listed is passed over.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case HasKustomizationName(path):
			l.read(filepath.Dir(path))
		}
		return nil
	})
}

func (l *Layout) read(dir string) directory {
	if known, done := l.directories[dir]; done {
		return known
	}
	_, err := l.files.ReadFile(filepath.Join(dir, ChartFile))
	found := directory{readKustomization(l.files, dir), err == nil}
	l.directories[dir] = found
	if k := found.kustomization; k != nil && k.Err != nil {
		l.unreadable = append(l.unreadable, k)
	} else if k != nil {
		l.addUses(k)
	}
	return found
}

// Source says what a file is to the tree around it. templated says whether the file holds "{{".
func (l *Layout) Source(file string, templated bool) manifest.Source {
	var source manifest.Source
	var listedBy []string
	for _, use := range l.uses[file] {
		if use.Role != Resource {
			return manifest.Source{Unrendered: "is " + string(use.Role) + " of " + use.By.Name}
		}
		listedBy = append(listedBy, use.By.Name)
		source.Builds = use.By.addBuilds(source.Builds)
		source.InComponent = source.InComponent || use.By.IsComponent()
	}
	dir, owner := l.ownerOf(file)
	for _, k := range l.unreadable {
		if k == owner.kustomization || bytes.Contains(k.text, []byte(filepath.Base(file))) {
			return manifest.Source{Unrendered: "may be a patch of " + k.Name + ", which cannot be read (" + k.Err.Error() + ")"}
		}
	}
	switch {
	case len(listedBy) > 0:
		source.Owner = "a resource of " + strings.Join(lists.Distinct(listedBy), " and ")
	case owner.isChart:
		chart := l.files.Name(filepath.Join(dir, ChartFile))
		source.Owner = "part of " + chart
		if Within(filepath.Join(dir, "templates"), file) && templated {
			source.Unrendered = "is a template of " + chart
		}
	case owner.kustomization != nil:
		source.Owner, source.Unlisted = "a file that "+owner.kustomization.Name+" does not list", true
		if owner.kustomization.seemsToHaveDropped(file) {
			return manifest.Source{Unrendered: "seems to be a patch or an option that " + owner.kustomization.Name + " has switched off",
				SwitchedOff: true, Remedy: "list it there if it is meant to apply"}
		}
	}
	return source
}

// IsPatch reports whether a kustomization uses the file as a patch.
func (l *Layout) IsPatch(file string) bool {
	return slices.ContainsFunc(l.uses[file], func(use Use) bool { return use.Role == Patch })
}

// KustomizationAt returns the kustomization that the file holds, or nil.
// The path need not be resolved: a kustomization that is a symlink belongs to the directory of the link.
func (l *Layout) KustomizationAt(file string) *Kustomization {
	if !HasKustomizationName(file) {
		return nil
	}
	dir, _ := l.files.Resolve(filepath.Dir(file))
	if k := l.directories[dir].kustomization; k != nil && filepath.Base(k.File) == filepath.Base(file) {
		return k
	}
	return nil
}

// At returns the kustomization of a resolved directory, or nil, and whether the directory is a chart.
func (l *Layout) At(dir string) (k *Kustomization, isChart bool) {
	found := l.read(dir)
	return found.kustomization, found.isChart
}

// ownerOf returns the nearest directory above a file that holds a kustomization or a chart.
// One above the file's repository is no part of it, and another checkout lacks it.
func (l *Layout) ownerOf(file string) (string, directory) {
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		found := l.directories[dir]
		if found == (directory{}) && dir != filepath.Dir(dir) {
			continue
		}
		isNamed := slices.ContainsFunc(l.Roots, func(root string) bool { return Within(root, dir) })
		if found == (directory{}) || isNamed || Within(cmp.Or(GitRoot(filepath.Dir(file)), dir), dir) {
			return dir, found
		}
		return dir, directory{}
	}
}

// Within reports whether a path is dir or below it. Both must be clean and absolute.
func Within(dir, path string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(dir, string(filepath.Separator)))
	return found && (rest == "" || rest[0] == filepath.Separator)
}
