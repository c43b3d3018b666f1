package deploy

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// This file says what a deployer gets of a directory without a kustomization. That an overlay elsewhere uses some of it changes nothing.

// use is a manifest or a kustomization's directory, and an inferred unit that includes it.
type use struct {
	path string
	by   *unit.Unit
}

func (d *declarer) findUses() {
	for _, u := range d.Inferred {
		if u.Kustomization == nil {
			continue
		}
		for _, k := range u.Kustomization.Closure() {
			d.kustomizations = append(d.kustomizations, use{k.Dir(), u})
		}
		for _, path := range u.Manifests() {
			d.manifests = append(d.manifests, use{path, u})
		}
	}
}

// below leaves out a base that is outside the named paths, like the loose files there.
func (d *declarer) below(dir string, uses []use) []use {
	return lists.Filter(uses, func(each use) bool {
		return each.path != dir && render.Within(dir, each.path) && (d.Named == nil || render.Within(dir, each.by.Spec.Dir) ||
			slices.ContainsFunc(d.Named, func(named string) bool { return render.Within(named, each.path) }))
	})
}

func (d *declarer) kustomizationsBelow(dir string) []string {
	return lists.Unique(lists.Map(d.below(dir, d.kustomizations), func(each use) string { return each.path }))
}

// manifestsBelow returns the wanted ones as they stand, but for those that .meshpatch.yaml names.
// It claims each kustomization below the directory that lists one.
func (d *declarer) manifestsBelow(dir string, wanted func(path string) bool) []unit.File {
	takes := func(path string) bool { return !d.settled[path] && wanted(path) }
	files := lists.Filter(d.Plain, func(f unit.File) bool { return render.Within(dir, f.Real) && takes(f.Real) })
	seen := map[string]bool{}
	for _, listed := range d.below(dir, d.manifests) {
		if seen[listed.path] || !takes(listed.path) || d.Exclude.Match(listed.path) {
			continue
		}
		data, err := d.Repository.ReadFile(listed.path)
		f := unit.File{Path: d.Repository.Name(listed.path), Real: listed.path, Data: data}
		if seen[listed.path] = true; err == nil && new(manifest.Set).Load(f.Path, data) == nil {
			files = append(files, f)
		}
	}
	for _, listed := range d.below(dir, d.manifests) {
		if seen[listed.path] && render.Within(dir, listed.by.Spec.Dir) {
			d.claimed[listed.by.Spec.Dir] = true
		}
	}
	return files
}
