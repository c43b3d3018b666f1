// Package tree opens a source tree: it finds the units below some paths, places them in clusters, and has them rendered.
package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/collector"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/remote"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Mode is what a tree is opened for.
type Mode int

const (
	// Check gives a verdict, which has to name all that it does not cover.
	Check Mode = iota
	// Edit changes files in place, which is worth a search of the whole repository for what uses them.
	Edit
	// Print gives every manifest as it stands, so nothing is rendered, and a template that does not parse is an error.
	Print
)

// Options say which tree to open, and how.
type Options struct {
	Mode Mode
	// Paths are files, directories, or "-" for Stdin.
	Paths []string
	// Rendered are further paths, which go with NoRender or Print. Their files are resources whatever is around them.
	Rendered []string
	Stdin    []byte
	// NoRender takes the files of kustomizations and charts as they are.
	NoRender bool
	// Input is an empty one, with the namespace and the limit. It gets the files that no kustomization or chart uses.
	Input *driver.Input
	// Globs are the exclusions that the user gave.
	Globs []string
	// Cluster, if set, leaves all units but those of this cluster as context.
	Cluster string
	// Remote holds the remote charts and bases that have been downloaded.
	Remote *remote.Cache
	// ReadSettings reads a .meshpatch.yaml. exists says what is wrong with a path in it, if anything.
	ReadSettings func(name string, data []byte, exists func(path string) error) (Settings, error)
	Render       renderer.Options
}

// Settings is what a .meshpatch.yaml says of files and units.
type Settings struct {
	Exclude []string
	Units   []deploy.Listed
	// HasClusters is true if it lists any, with or without units.
	HasClusters bool
}

// Tree is the rendered units of the kustomizations, charts and manifests below some paths.
type Tree struct {
	Options
	*unit.Catalog
	Renderer *renderer.Renderer
	ctx      context.Context
	// named holds the resolved paths that the user named.
	named []string
	// settings is the .meshpatch.yaml in the directory home, or is empty.
	settings Settings
	home     string

	// IsPlain is true if the files are taken as they are. They are then one unit without a name, whose Set is that of Input.
	IsPlain bool
	Units   []*unit.Unit
	// Strays holds the patches and templates that no unit uses.
	Strays map[string]manifest.Source
	// Problems names the loose files that were taken for alternatives, or that cannot be read.
	Problems []Problem
}

// Open finds and renders the units.
func Open(ctx context.Context, options Options) (*Tree, error) {
	t := &Tree{Options: options, Catalog: &unit.Catalog{Namespace: options.Input.Set.DefaultNamespace}, ctx: ctx, Strays: map[string]manifest.Source{}}
	dirs := t.locate()
	if err := t.Input.Exclude.Add(t.Globs, append([]string{"."}, t.Paths...)...); err != nil {
		return nil, fmt.Errorf("--exclude: %w", err)
	}
	if err := t.readSettings(); err != nil {
		return nil, err
	}
	if err := t.useCache(); err != nil {
		return nil, err
	}
	t.Layout, t.Exclude = render.NewLayout(t.Repository), t.Input.Exclude
	t.Renderer = renderer.New(ctx, t.Catalog, t.Render)
	found, err := t.Search(dirs)
	if err != nil {
		return nil, err
	}
	t.IsPlain = len(found.Kustomizations)+len(found.Charts)+len(found.Helmfiles) == 0 && !t.settings.HasClusters
	if t.IsPlain {
		return t, t.openPlain(len(dirs) > 0)
	}
	defer collector.Relax()() // for kustomize
	if err := t.findUnits(found); err != nil {
		return nil, err
	}
	return t, t.renderSelected()
}

// locate finds the repository, and returns the directories to render. A path that does not exist is reported when it is read.
func (t *Tree) locate() (dirs []string) {
	disk := render.Disk{MaxBytes: t.Input.MaxBytes}
	here, _ := disk.Resolve(".")
	t.Repository = render.Repository{Disk: disk, Base: here, Directories: &sync.Map{}, Asked: &sync.Map{}}
	for _, path := range t.Paths {
		resolved, err := disk.Resolve(path)
		if err != nil || path == "-" {
			continue
		}
		t.named = append(t.named, resolved)
		if !t.Repository.IsDir(resolved) || t.NoRender || t.Mode == Print {
			continue
		}
		if dirs = append(dirs, path); filepath.IsAbs(path) && !render.Within(here, resolved) {
			t.Repository.Base = ""
		}
		root, home := rootOf(resolved, here)
		t.Repository.Roots = lists.AppendNew(t.Repository.Roots, root)
		t.home = cmp.Or(t.home, home)
	}
	return dirs
}

// useCache lets rendering read the remote parts that have been downloaded, or that are to be.
func (t *Tree) useCache() error {
	cache := t.Remote
	switch inside := t.Repository.Holds(cache.Dir); {
	case cache.Download && cache.Dir == "":
		return errors.New("--download needs a cache; name a directory in MESHPATCH_CACHE")
	case cache.Download && inside:
		return fmt.Errorf("--download would write into the repository, at %s; name a directory outside it in MESHPATCH_CACHE", cache.Dir)
	case cache.Dir == "" || inside || len(t.Repository.Roots) == 0:
		return nil
	}
	t.Repository.Cache = cache.Dir
	t.Repository.Fetch = func(part render.Remote) (string, bool) {
		if part.Chart == "" {
			return cache.Base(t.ctx, part.URL)
		}
		return cache.Chart(t.ctx, part.URL, part.Chart, part.Version)
	}
	return nil
}

// rootOf returns the repository of a directory, and the nearest directory in it that has a .meshpatch.yaml, or "".
// Outside Git the repository is that directory, or else the working directory if it holds dir, or else dir.
func rootOf(dir, here string) (root, home string) {
	root = render.GitRoot(dir)
	for at := dir; home == ""; at = filepath.Dir(at) {
		if _, err := os.Stat(filepath.Join(at, unit.SettingsFile)); err == nil {
			home = at
		} else if at == root || at == filepath.Dir(at) {
			break
		}
	}
	if render.Within(here, dir) {
		dir = here
	}
	return cmp.Or(root, home, dir), home
}

func (t *Tree) readSettings() error {
	if t.home == "" {
		return nil
	}
	file := filepath.Join(t.home, unit.SettingsFile)
	data, err := t.Repository.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", t.Repository.Name(file), err)
	}
	t.settings, err = t.ReadSettings(t.Repository.Name(file), data, func(path string) error {
		_, err := t.Repository.Find(t.home, path)
		return err
	})
	if err != nil {
		return err
	}
	if err := t.Input.Exclude.Add(t.settings.Exclude, t.home); err != nil {
		return fmt.Errorf("%s: spec.exclude: %w", t.Repository.Name(file), err)
	}
	return nil
}

// IsNamed reports whether a resolved path is one that the user named, or below one.
func (t *Tree) IsNamed(path string) bool {
	return slices.ContainsFunc(t.named, func(named string) bool { return render.Within(named, path) })
}

// LeavesOut reports whether a unit goes to another cluster than the one that the user chose.
func (t *Tree) LeavesOut(u *unit.Unit) bool {
	return t.Cluster != "" && u.Cluster != "" && u.Cluster != t.Cluster
}

// IsNamedFile reports whether the user named a resolved path itself.
func (t *Tree) IsNamedFile(path string) bool { return slices.Contains(t.named, path) }

// Files returns the path of each file that the tree is made of.
func (t *Tree) Files() []string {
	var paths []string
	if !t.IsPlain {
		paths = unit.InputsOf(t.Units)
	}
	for _, f := range t.Input.Set.Files() {
		paths = append(paths, f.Path)
	}
	return paths
}
