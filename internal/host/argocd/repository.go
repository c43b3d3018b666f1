package argocd

import (
	"path"
	"path/filepath"

	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
)

// Repository is the copy of a repository that Argo CD hands to a plugin.
type Repository struct {
	// root and dir, the Application's directory, are absolute and free of symlinks.
	root, dir string
	files     render.Repository
	layout    *render.Layout
}

// openRepository climbs from dir along sourcePath. With the manifest-generate-paths annotation
// Argo CD sends only part of a repository, so it stops where the names no longer agree.
func openRepository(dir, sourcePath string) (Repository, error) {
	dir, err := render.Disk{}.Resolve(dir)
	if err != nil {
		return Repository{}, err
	}
	r := Repository{root: dir, dir: dir}
	for rest := path.Clean("/" + sourcePath); rest != "/" && path.Base(rest) == filepath.Base(r.root); rest = path.Dir(rest) {
		r.root = filepath.Dir(r.root)
	}
	r.files = render.Repository{Disk: render.Disk{MaxBytes: driver.DefaultMaxBytes}, Roots: []string{r.root}, Base: dir}
	r.layout = render.NewLayout(r.files)
	// Argo CD too looks at the whole repository.
	return r, r.files.CheckSymlinks(r.root)
}

// Resolve returns the real path of name, which is relative to the Application's directory.
// It fails unless that exists and is in the repository.
func (r Repository) Resolve(name string) (string, error) { return r.files.Find(r.dir, name) }
