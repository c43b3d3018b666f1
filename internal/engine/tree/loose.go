package tree

import (
	"cmp"
	"errors"
	"path/filepath"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// addLoose makes one unit of the manifests that nothing uses. Those that the kustomization above them does not list are apart from it.
// So are two files that hold the same resource: beside kustomizations and charts they are nearly always samples to choose from.
func (t *Tree) addLoose(files []file) {
	alternatives := t.findAlternatives(files)
	byOwner := map[string]*unit{}
	for _, f := range files {
		owner, name := f.source.Owner, "loose manifests"
		if alternatives[f.path] {
			owner, name = f.path, f.path
		} else if owner != "" {
			name = "unlisted manifests in " + filepath.Dir(f.path)
		}
		if byOwner[owner] == nil {
			byOwner[owner] = &unit{name: name, namespace: t.Input.Set.DefaultNamespace, apart: owner != ""}
			t.units = append(t.units, byOwner[owner])
		}
		byOwner[owner].add(f)
	}
}

func (u *unit) add(f file) { u.files, u.inputs = append(u.files, f), append(u.inputs, f.real) }

// findAlternatives returns the paths of the files that share a resource with another, and notes the first such resource of each later file.
// Files that the user named one by one are meant together.
func (t *Tree) findAlternatives(files []file) map[string]bool {
	found := map[string]file{}
	for _, f := range files {
		if f.real != "" && !t.isNamedFile(f.real) {
			found[f.path] = f
		}
	}
	type owned struct {
		resourceKey
		owner string
	}
	alternatives, first := map[string]bool{}, map[owned]*manifest.Resource{}
	for _, r := range t.Input.Set.All() {
		f, isLoose := found[r.Path()]
		key := owned{keyOf(r), f.source.Owner}
		key.namespace = cmp.Or(key.namespace, "default")
		switch other := first[key]; {
		case !isLoose || key.name == "" || r.LocalConfig():
		case other == nil:
			first[key] = r
		case other.Path() != r.Path():
			if !alternatives[r.Path()] {
				t.onLooseFiles = append(t.onLooseFiles, &fn.Finding{
					Rule: fn.LooseCopies, Severity: fn.LooseCopies.Severity, Place: fn.At(r, nil), Subject: r.Identity(),
					Message: "is also at " + fn.At(other, nil).String() + ", so the two files were judged apart",
				})
			}
			alternatives[r.Path()], alternatives[other.Path()] = true, true
		}
	}
	return alternatives
}

func (t *Tree) noteUnreadable(err error) {
	finding := &fn.Finding{Rule: fn.Unreadable, Severity: fn.Unreadable.Severity, Message: err.Error()}
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		set := &manifest.Set{}
		set.AddSource(fault.Path, manifest.Source{Unrendered: fault.Cause})
		finding.Place, finding.Message = fn.Place{Resource: set.Unrendered()[0], Line: fault.Line}, fault.Cause
	}
	t.onLooseFiles = append(t.onLooseFiles, finding)
}
