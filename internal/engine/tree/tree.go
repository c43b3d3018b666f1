// Package tree checks and fixes a source tree: it finds the units, renders each, judges it beside the others of its cluster,
// and leads findings and edits back to the files that people edit.
package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Options say which tree to open, and how.
type Options struct {
	// Paths are files, directories, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Input is an empty one, with the namespace, the limit and the exclusions. It gets the files that no kustomization or chart uses.
	Input *driver.Input
	// Since is a Git ref. Units that have not changed since are only context.
	Since string
	// ToEdit is true if Run is to follow.
	ToEdit bool
	// Definitions are for the configs that a kustomization lists as transformers.
	Definitions []*fn.Definition
	// Progress, if set, gets the number of units rendered so far.
	Progress func(units int)
}

// Tree is the rendered units of the kustomizations, charts and manifests below some paths.
type Tree struct {
	Options
	ctx        context.Context
	repository render.Repository
	layout     *render.Layout
	// named holds the resolved paths that the user named.
	named []string
	// settings is the .meshpatch.yaml in the directory home, or is empty.
	settings config.Repository
	home     string

	units []*unit
	// strays holds the patches and templates that no unit uses.
	strays map[string]manifest.Source
	// onLooseFiles names the files that were taken for alternatives, or that cannot be read.
	onLooseFiles fn.Findings
	renders      map[string]*rendering
	rendered     int
	sources      *trace.Sources
	// mentioned remembers the answers of mentions for each file, since overlays share their bases.
	mentioned sync.Map
}

// Open finds and renders the units. It returns nil if no directory among the paths is a source tree, and Since is not set.
func Open(ctx context.Context, options Options) (*Tree, error) {
	t := &Tree{Options: options, ctx: ctx, renders: map[string]*rendering{}, strays: map[string]manifest.Source{}}
	dirs := t.locate()
	if len(dirs) == 0 && t.Since != "" {
		return nil, errors.New("--since needs a directory of a Git repository as the input")
	}
	if len(dirs) == 0 {
		return nil, nil
	}
	if err := t.readSettings(); err != nil {
		return nil, err
	}
	// kustomize makes far more garbage than it keeps.
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(400))
	}
	t.layout, t.sources = render.NewLayout(t.repository), trace.NewSources(t.repository)
	var changed []string
	waitForGit := meanwhile(func() (err error) {
		changed, err = t.changedPaths()
		return err
	})
	found, err := t.search(dirs)
	if err != nil || len(found.kustomizations)+len(found.charts)+len(t.settings.Clusters) == 0 && t.Since == "" {
		return nil, err
	}
	if err := t.findUnits(found); err != nil {
		return nil, err
	}
	if err := waitForGit(); err != nil {
		return nil, err
	}
	t.selectChanged(changed)
	return t, t.renderSelected()
}

// meanwhile starts work on another goroutine, and returns the function that waits for it.
func meanwhile(work func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- crash.Guard(work) }()
	return func() error { return <-done }
}

// locate finds the repository, and returns the directories among the paths. A path that does not exist is reported when it is read.
func (t *Tree) locate() (dirs []string) {
	disk := render.Disk{MaxBytes: t.Input.MaxBytes}
	here, _ := disk.Resolve(".")
	t.repository = render.Repository{Disk: disk, Base: here, Directories: &render.Directories{}}
	for _, path := range t.Paths {
		resolved, err := disk.Resolve(path)
		if err != nil || path == "-" {
			continue
		}
		t.named = append(t.named, resolved)
		if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
			continue
		}
		if dirs = append(dirs, path); filepath.IsAbs(path) && !render.Within(here, resolved) {
			t.repository.Base = ""
		}
		root, home := rootOf(resolved, here)
		if !slices.Contains(t.repository.Roots, root) {
			t.repository.Roots = append(t.repository.Roots, root)
		}
		if t.home == "" {
			t.home = home
		}
	}
	return dirs
}

// rootOf returns the repository of a directory, and the nearest directory in it that has a .meshpatch.yaml, or "".
// Outside Git the repository is that directory, or else the working directory if it holds dir, or else dir.
func rootOf(dir, here string) (root, home string) {
	root = render.GitRoot(dir)
	for at := dir; home == ""; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, config.RepositoryFile)); err == nil {
			home = at
		} else if at == root || at == filepath.Dir(at) {
			break
		}
	}
	switch {
	case root != "":
		return root, home
	case home != "":
		return home, home
	case render.Within(here, dir):
		return here, ""
	}
	return dir, ""
}

func (t *Tree) readSettings() error {
	if t.home == "" {
		return nil
	}
	file := filepath.Join(t.home, config.RepositoryFile)
	data, err := t.repository.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", t.repository.Name(file), err)
	}
	settings, err := config.LoadRepository(t.repository.Name(file), data, func(path string) error {
		_, err := t.repository.Find(t.home, path)
		return err
	})
	if err != nil {
		return err
	}
	t.settings = *settings
	if err := t.Input.Exclude.Add(settings.Exclude, t.home); err != nil {
		return fmt.Errorf("%s: spec.exclude: %w", t.repository.Name(file), err)
	}
	return nil
}

// isNamed reports whether a resolved path is one that the user named, or below one.
func (t *Tree) isNamed(path string) bool {
	return slices.ContainsFunc(t.named, func(named string) bool { return render.Within(named, path) })
}

func (t *Tree) isNamedFile(path string) bool { return slices.Contains(t.named, path) }

// Files returns the path of each file that the tree is made of.
func (t *Tree) Files() []string {
	var paths []string
	for _, u := range t.units {
		paths = append(paths, u.inputs...)
	}
	return paths
}
