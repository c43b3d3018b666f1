package argocd

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
)

// Repository is the copy of a repository that Argo CD hands to a plugin.
type Repository struct {
	// root and dir, the Application's directory, are absolute and free of symlinks.
	root, dir string
}

// openRepository climbs from dir along sourcePath. With the manifest-generate-paths annotation
// Argo CD sends only part of a repository, so it stops where the names no longer agree.
func openRepository(dir, sourcePath string) (Repository, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Repository{}, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return Repository{}, err
	}
	r := Repository{root: dir, dir: dir}
	for rest := path.Clean("/" + sourcePath); rest != "/" && path.Base(rest) == filepath.Base(r.root); rest = path.Dir(rest) {
		r.root = filepath.Dir(r.root)
	}
	return r, r.checkSymlinks()
}

// checkSymlinks looks at the whole repository, as Argo CD does: Helm and kustomize follow links on their own.
func (r Repository) checkSymlinks() error {
	return filepath.WalkDir(r.root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		if target, err := filepath.EvalSymlinks(name); err == nil && !r.holds(target) {
			return fmt.Errorf("the symlink %s leads out of the repository", r.display(name))
		}
		return nil
	})
}

func (r Repository) holds(name string) bool {
	relative, err := filepath.Rel(r.root, name)
	return err == nil && filepath.IsLocal(relative)
}

// display gives a path as the user knows it, from the Application's directory.
func (r Repository) display(name string) string {
	if relative, err := filepath.Rel(r.dir, name); err == nil {
		return relative
	}
	return name
}

var errOutside = errors.New("is outside the repository")

// Resolve returns the real path of name, which is relative to the Application's directory.
// It fails unless that exists and is in the repository.
func (r Repository) Resolve(name string) (string, error) { return r.resolveFrom(r.dir, name) }

func (r Repository) resolveFrom(dir, name string) (string, error) {
	// The first test comes before any look at the disk, so that errors do not tell what exists outside.
	if filepath.IsAbs(name) || !r.holds(filepath.Join(dir, name)) {
		return "", fmt.Errorf("%q %w", name, errOutside)
	}
	// Not Join, which would resolve ".." before the symlink that precedes it.
	resolved, err := filepath.EvalSymlinks(dir + string(filepath.Separator) + name)
	if err != nil {
		return "", fmt.Errorf("%q does not exist in the repository", name)
	}
	if !r.holds(resolved) {
		return "", fmt.Errorf("%q %w", name, errOutside)
	}
	return resolved, nil
}
