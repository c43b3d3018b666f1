package deploy

import (
	"maps"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// This file says what a deployer gets of a directory without a kustomization. That an overlay elsewhere uses some of it changes nothing.

// use is a file or a kustomization's directory, and an inferred unit that includes it.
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
		for _, path := range u.Inputs {
			d.inputs = append(d.inputs, use{path, u})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Strays)) {
		if path, err := d.Repository.Disk.Resolve(name); err == nil {
			d.strays = append(d.strays, path)
		}
	}
}

// below returns the used paths below a directory. It leaves out a base that is outside the named paths, like the loose files there.
func (d *declarer) below(each deployment, dir string, uses []use) []string {
	var paths []string
	inOverlay := map[string]bool{}
	for _, used := range uses {
		if used.path == dir || !render.Within(dir, used.path) {
			continue
		}
		isOwn := render.Within(dir, used.by.Spec.Dir)
		isNamed := d.Named == nil || slices.ContainsFunc(d.Named, func(named string) bool { return render.Within(named, used.path) })
		switch {
		case isOwn && each.deployer == nil && used.path != used.by.Spec.Dir:
			// Only Flux and Argo CD take a base a second time, beside the directory's own overlay of it.
			inOverlay[used.path] = true
		case isOwn || isNamed:
			paths = append(paths, used.path)
		}
	}
	return lists.Filter(lists.Unique(paths), func(path string) bool { return !inOverlay[path] })
}

// manifestsBelow returns the wanted ones as they stand, but for those that .meshpatch.yaml names.
func (d *declarer) manifestsBelow(each deployment, dir string, wanted func(path string) bool) []unit.File {
	takes := func(path string) bool { return !d.settled[path] && wanted(path) }
	files := lists.Filter(d.Plain, func(f unit.File) bool { return render.Within(dir, f.Real) && takes(f.Real) })
	paths := d.below(each, dir, d.manifests)
	// A deployer applies a patch or a generator's input like any other manifest. Only .meshpatch.yaml has no name.
	if each.by != "" {
		strays := lists.Filter(d.strays, func(path string) bool { return render.Within(dir, path) })
		paths = lists.Unique(slices.Concat(paths, d.below(each, dir, d.inputs), strays))
	}
	for _, path := range paths {
		if hasManifestExtension(path) && takes(path) {
			files = append(files, d.manifestAt(path)...)
		}
	}
	return files
}

// hasManifestExtension is for a deployer. kustomize reads a file of any name.
func hasManifestExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path))
}

// manifestAt returns the file at a resolved path, if that is meant to be applied.
func (d *declarer) manifestAt(path string) []unit.File {
	data, err := d.Repository.ReadFile(path)
	f, set := unit.File{Path: d.Repository.Name(path), Real: path}, &manifest.Set{}
	switch {
	case err != nil || d.Exclude.Match(path) || unit.IsDefinition(path) || !manifest.LooksLikeManifest(data):
	case set.Load(f.Path, data) != nil || set.ParseAll() != nil:
		return []unit.File{f}
	case driver.IsManifest(set.All()):
		f.Data = data
		return []unit.File{f}
	}
	return nil
}

// claimCovered claims each kustomization of a directory whose manifests are all among some files. Any other has yet to be checked.
func (d *declarer) claimCovered(dir string, files []unit.File) {
	taken := map[string]bool{}
	for _, f := range files {
		taken[f.Real] = f.Data != nil
	}
	for _, u := range d.Inferred {
		if u.Kustomization == nil || !render.Within(dir, u.Spec.Dir) {
			continue
		}
		if slices.ContainsFunc(u.Kustomization.FilesUsedAs(render.Patch), func(path string) bool { return taken[path] }) {
			continue // An edit of the patch as a manifest has to be held to it.
		}
		if listed := u.Manifests(); len(listed) > 0 && lists.All(listed, func(path string) bool { return taken[path] }) {
			d.claimed[u.Spec.Dir] = true
		}
	}
}
