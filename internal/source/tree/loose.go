package tree

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Problem is a loose file that cannot be read, or that holds a resource which another holds too.
type Problem struct {
	// Resource stands for the whole file if that cannot be read. It is nil if Cause names the file.
	Resource *manifest.Resource
	Line     int
	// Either CopyOf or Cause is set.
	CopyOf *manifest.Resource
	Cause  string
	// IsOutside is true for a link out of the repository, which is not read.
	IsOutside bool
	// Units holds the deployed ones that have the file which cannot be read.
	Units []*unit.Unit
	real  string
}

// GoesTo reports whether a deployer takes the file to a cluster.
func (p Problem) GoesTo(cluster string) bool {
	return slices.ContainsFunc(p.Units, func(u *unit.Unit) bool { return u.Cluster == cluster })
}

// Stops reports whether the file keeps the deployer of one of its Units from applying the rest.
func (p Problem) Stops(u *unit.Unit) bool { return !slices.Contains(u.Tolerated, p.real) }

// addLoose makes one unit of the manifests that nothing uses. Those that the kustomization above them does not list are apart from it.
// So are two files that hold the same resource: beside kustomizations and charts they are nearly always samples to choose from.
func (t *Tree) addLoose(files []unit.File) {
	alternatives := t.findAlternatives(files)
	byOwner := map[string]*unit.Unit{}
	for _, f := range files {
		owner, name := f.Source.Owner, "loose manifests"
		if alternatives[f.Path] {
			owner, name = f.Path, f.Path
		} else if owner != "" {
			name = "unlisted manifests in " + filepath.Dir(f.Path)
		}
		if byOwner[owner] == nil {
			byOwner[owner] = &unit.Unit{Name: name, Namespace: t.Namespace, Apart: owner != ""}
			t.Units = append(t.Units, byOwner[owner])
		}
		byOwner[owner].Add(f)
	}
}

// findAlternatives returns the paths of the files that share a resource with another, and notes the first such resource of each later file.
// Files that the user named one by one are meant together.
func (t *Tree) findAlternatives(files []unit.File) map[string]bool {
	found := map[string]unit.File{}
	for _, f := range files {
		if f.Real != "" && !t.IsNamedFile(f.Real) {
			found[f.Path] = f
		}
	}
	type owned struct {
		unit.Key
		owner string
	}
	alternatives, first := map[string]bool{}, map[owned]*manifest.Resource{}
	for _, r := range t.Input.Set.All() {
		f, isLoose := found[r.Path()]
		key := owned{unit.KeyOf(r), f.Source.Owner}
		key.Namespace = cmp.Or(key.Namespace, "default")
		switch other := first[key]; {
		case !isLoose || key.Name == "" || r.LocalConfig():
		case other == nil:
			first[key] = r
		case other.Path() != r.Path():
			if !alternatives[r.Path()] {
				t.Problems = append(t.Problems, Problem{Resource: r, Line: r.Line(), CopyOf: other})
			}
			alternatives[r.Path()], alternatives[other.Path()] = true, true
		}
	}
	return alternatives
}

func (t *Tree) noteUnreadable(real string, err error) {
	_, unresolved := t.Repository.Resolve(real)
	problem := Problem{Cause: err.Error(), IsOutside: errors.Is(unresolved, render.ErrOutside), real: real}
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		set := &manifest.Set{}
		set.AddSource(fault.Path, manifest.Source{Unrendered: fault.Cause})
		problem.Resource, problem.Line, problem.Cause = set.Unrendered()[0], fault.Line, fault.Cause
	}
	t.Problems = append(t.Problems, problem)
}
