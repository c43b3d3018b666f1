package tree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/git"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// Past is a tree as Git has it at an earlier commit, in a scratch directory.
type Past struct {
	// Dir holds each file at its absolute path.
	Dir     string
	now     *Tree
	changed []string
}

// ChangesSince lists what differs between the tree and the commit at which it left a ref.
func (t *Tree) ChangesSince(ref string) ([]git.Change, error) {
	if len(t.Repository.Roots) == 0 {
		return nil, errors.New("--since needs a directory of a Git repository as the input")
	}
	var all []git.Change
	for _, root := range t.Repository.Roots {
		if render.GitRoot(root) == "" {
			return nil, fmt.Errorf("--since %s: %s is in no Git repository; leave out --since to take all of it", ref, t.Repository.Name(root))
		}
		changes, err := git.Since(t.ctx, root, ref)
		if err != nil {
			return nil, fmt.Errorf("--since %s: %w", ref, err)
		}
		all = append(all, changes...)
	}
	return all, nil
}

// CopyBefore copies the tree as it was before some changes. Files that Git ignores, such as a chart's dependencies, are as they are now.
// The caller removes the directory.
func (t *Tree) CopyBefore(changes []git.Change) (Past, error) {
	dir, err := os.MkdirTemp("", "meshpatch-since-")
	if err != nil {
		return Past{}, err
	}
	past := Past{now: t, changed: lists.Map(changes, func(change git.Change) string { return change.Path })}
	past.Dir, err = filepath.EvalSymlinks(dir)
	// Not a hard link, which would change the ctime of the user's file.
	c := copier{dir: past.Dir, skip: lists.Set(past.changed), needed: map[string]bool{}, disk: t.Repository.Disk}
	for _, path := range slices.Concat(t.Files(), t.Renderer.Asked()) {
		for ; filepath.IsAbs(path) && !c.needed[path]; path = filepath.Dir(path) {
			c.needed[path] = true
		}
	}
	for _, root := range t.Repository.Roots {
		err = cmp.Or(err, c.copyDir(root, false), os.MkdirAll(filepath.Join(past.Dir, root, ".git"), 0o700))
	}
	if err == nil {
		err = git.Restore(t.ctx, changes, past.Dir)
	}
	if err != nil {
		return Past{}, errors.Join(fmt.Errorf("--since: cannot copy the tree: %w", err), os.RemoveAll(dir))
	}
	return past, nil
}

// copier leaves out the files that no render can want, which in a repository of programs are nearly all.
type copier struct {
	dir string
	// skip holds the paths that have changed, and needed those that the units read, with the directories above.
	skip, needed map[string]bool
	disk         render.Disk
}

var settingExtensions = []string{".yaml", ".yml", ".json", ".gotmpl", ".env", ".sourceignore"}

// copyDir copies every file if the directory is, or is below, a kustomization or a chart.
func (c copier) copyDir(dir string, whole bool) error {
	entries, _ := os.ReadDir(dir) // what cannot be listed was no input
	whole = whole || slices.ContainsFunc(lists.Map(entries, fs.DirEntry.Name), unit.IsDefinition)
	made := sync.OnceValue(func() error { return os.MkdirAll(filepath.Join(c.dir, dir), 0o700) })
	if c.needed[dir] {
		if err := made(); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		path, name := filepath.Join(dir, entry.Name()), entry.Name()
		var err error
		switch {
		case c.skip[path] || path == c.dir || name == ".git":
		case entry.IsDir() && (c.needed[path] || !strings.HasPrefix(name, ".")):
			err = c.copyDir(path, whole && name != "node_modules")
		case entry.Type() == fs.ModeSymlink:
			err = cmp.Or(made(), c.copyLink(path))
		case entry.Type().IsRegular() && (whole || c.needed[path] || slices.Contains(settingExtensions, strings.ToLower(filepath.Ext(name)))):
			err = cmp.Or(made(), c.copyFile(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c copier) copyLink(path string) error {
	target, err := os.Readlink(path)
	if filepath.IsAbs(target) {
		target = filepath.Join(c.dir, target)
	}
	return cmp.Or(err, os.Symlink(target, filepath.Join(c.dir, path)))
}

func (c copier) copyFile(path string) error {
	data, unreadable := c.disk.ReadFile(path)
	if unreadable != nil {
		return nil //nolint:nilerr // It cannot be read in today's tree either.
	}
	return os.WriteFile(filepath.Join(c.dir, path), data, 0o600)
}

// Open calls open with the options of today's tree, from the same place in the copy, so that files and units have the same names.
// A render that no change can have reached is not repeated. It does not call open if none of the paths existed.
func (p Past) Open(open func(Options) error) error {
	t := p.now
	here, err := t.Repository.Disk.Resolve(".")
	if err != nil {
		return err
	}
	options := t.Options
	options.Mode, options.Paths, options.Globs = Check, p.paths(here), slices.Clone(t.Globs)
	if len(options.Paths) == 0 {
		return nil
	}
	for i, glob := range options.Globs {
		if filepath.IsAbs(glob) {
			options.Globs[i] = p.Dir + glob
		}
	}
	options.Input = driver.NewInput(t.Input.Set.DefaultNamespace)
	options.Input.MaxBytes = t.Input.MaxBytes
	options.Render.Progress, options.Render.Later = nil, t.Renderer.After(p.Dir, p.changed)
	copied := filepath.Join(p.Dir, here)
	if err := cmp.Or(os.MkdirAll(copied, 0o700), os.Chdir(copied)); err != nil {
		return err
	}
	return cmp.Or(open(options), os.Chdir(here))
}

// paths returns those that the user named and that existed. One outside the repository is read as it is today.
func (p Past) paths(here string) []string {
	var paths []string
	for _, path := range p.now.Paths {
		resolved, err := p.now.Repository.Disk.Resolve(path)
		copied := filepath.Join(p.Dir, resolved)
		_, absent := os.Stat(copied)
		switch {
		case path == "-":
		case err != nil || !p.now.Repository.Holds(resolved):
			if info, _ := os.Stat(resolved); info == nil || !info.Mode().IsRegular() {
				continue
			}
			path = resolved
		case absent != nil:
			continue
		case resolved != filepath.Join(here, path):
			path = copied
		}
		paths = append(paths, path)
	}
	return paths
}
