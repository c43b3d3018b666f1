package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// ErrOutside is the error for a path that leaves the repository.
var ErrOutside = errors.New("is outside the repository")

// Repository is the part of the disk that rendering may read, with any edits that are not written yet.
type Repository struct {
	Disk
	// Roots are resolved directories.
	Roots []string
	// Base is the resolved directory from which messages name files.
	Base string
	// Directories, if set, remembers what directories resolve to, which saves a look at each element of each path.
	Directories *sync.Map
	// Edits holds the new content of files, by resolved path. Such a file need not exist yet.
	Edits map[string][]byte
	// Asked, if set, gets each path that is looked for, and what that resolves to.
	Asked *sync.Map
	// Fetch, if set, returns the copy of a remote part, which is below the resolved directory Cache. It is called concurrently.
	Fetch func(Remote) (path string, ok bool)
	Cache string
}

// Remote is a part that is not in the repository.
type Remote struct {
	// URL is that of a Helm repository or a registry. Without Chart, it is an entry of a kustomization as that spells it.
	URL string
	// Version may be a range.
	Chart, Version string
}

// Cached returns the resolved path of a remote part's copy, or "". That of a chart is a directory.
func (r Repository) Cached(remote Remote) string {
	if r.Fetch == nil {
		return ""
	}
	path, ok := r.Fetch(remote)
	if resolved, err := r.Resolve(path); ok && err == nil {
		return resolved
	}
	return ""
}

// IsDir reports whether a resolved path is a directory.
func (Repository) IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Glob returns the resolved paths that a pattern matches from a directory, in name order. "**" spans directories.
func (r Repository) Glob(dir, pattern string) []string {
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(pattern))
	start, err := r.Find(dir, base)
	if err != nil {
		return nil
	}
	names, _ := doublestar.Glob(os.DirFS(start), pattern, doublestar.WithNoFollow()) // A malformed pattern matches nothing.
	slices.Sort(names)
	var paths []string
	for _, name := range names {
		if path, err := r.Find(start, name); err == nil && !strings.Contains("/"+name+"/", "/.git/") {
			paths = append(paths, path)
		}
	}
	return paths
}

// Holds reports whether an absolute path is in the repository, without following its symlinks.
func (r Repository) Holds(path string) bool {
	return slices.ContainsFunc(r.Roots, func(root string) bool { return Within(root, path) }) || r.IsCached(path)
}

// IsCached reports whether an absolute path is in the copy of a remote part.
func (r Repository) IsCached(path string) bool { return r.Cache != "" && Within(r.Cache, path) }

// Resolve implements Files for an absolute path.
func (r Repository) Resolve(path string) (string, error) {
	// The first test comes before any look at the disk, so that errors do not tell what exists outside.
	if !r.Holds(filepath.Clean(path)) {
		return "", ErrOutside
	}
	resolved, err := r.evalSymlinks(path)
	if r.Asked != nil {
		r.Asked.Store(filepath.Clean(path), true)
		r.Asked.Store(resolved, true)
	}
	_, isEdited := r.Edits[resolved]
	switch {
	case isEdited:
	case err != nil:
		return "", fs.ErrNotExist
	case !r.Holds(resolved):
		return "", ErrOutside
	}
	return resolved, nil
}

// Created returns the names of the files that only the edits put into a resolved directory.
func (r Repository) Created(dir string) []string {
	var names []string
	for path := range r.Edits {
		if _, err := os.Lstat(path); err != nil && filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func (r Repository) evalSymlinks(path string) (string, error) {
	dir, name := filepath.Split(path)
	if r.Directories == nil || name == "" || name == "." || name == ".." {
		return filepath.EvalSymlinks(path)
	}
	parent, known := r.Directories.Load(dir)
	if !known {
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return "", err
		}
		parent, _ = r.Directories.LoadOrStore(dir, resolved)
	}
	path = filepath.Join(parent.(string), name)
	if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return path, err
	}
	return filepath.EvalSymlinks(path)
}

// Find resolves a name that a file or a setting gives, relative to dir. Its errors quote the name.
func (r Repository) Find(dir, name string) (string, error) {
	// Not Join, which would resolve ".." before the symlink that precedes it.
	resolved, err := r.Resolve(dir + string(filepath.Separator) + name)
	switch {
	case filepath.IsAbs(name) || errors.Is(err, ErrOutside):
		return "", fmt.Errorf("%q %w", name, ErrOutside)
	case err != nil:
		return "", fmt.Errorf("%q does not exist in the repository", name)
	}
	return resolved, nil
}

// Has reports whether a name leads from a directory, which may be "", to something.
func (r Repository) Has(dir, name string) bool {
	_, err := r.Find(dir, name)
	return dir != "" && err == nil
}

// ReadFile implements Files.
func (r Repository) ReadFile(path string) ([]byte, error) {
	resolved, err := r.Resolve(path)
	if err != nil {
		return nil, err
	}
	if data, edited := r.Edits[resolved]; edited {
		return data, nil
	}
	return r.Disk.ReadFile(resolved)
}

// Name implements Files.
func (r Repository) Name(path string) string {
	if relative, err := filepath.Rel(r.Base, path); err == nil && r.Base != "" && !r.IsCached(path) {
		return relative
	}
	return path
}

// CheckSymlinks refuses a symlink below dir that leads out of the repository. Helm follows links on its own.
func (r Repository) CheckSymlinks(dir string) error { return r.checkSymlinks(dir, map[string]bool{}) }

func (r Repository) checkSymlinks(dir string, seen map[string]bool) error {
	seen[dir] = true
	return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		target, err := r.Resolve(name)
		if errors.Is(err, ErrOutside) {
			return fmt.Errorf("the symlink %s leads out of the repository", r.Name(name))
		}
		if err == nil && !seen[target] {
			return r.checkSymlinks(target, seen)
		}
		return nil
	})
}
