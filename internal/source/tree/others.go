package tree

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// OtherUnits returns the kustomizations and charts of the repository that the tree lacks, unrendered: those outside the named paths,
// in hidden directories or excluded, and those that a deployer in such a place declares. Files that were named bring their repositories.
// It adds every remote unit that gets variables, which the tree may have too, and what gives the tree's files to a further cluster.
func (t *Tree) OtherUnits(files []string) []*unit.Unit {
	others := []*unit.Unit{}
	if t.NoRender {
		return others
	}
	declared, inferred, _ := t.everyUnit(files)
	declared = slices.DeleteFunc(declared, func(u *unit.Unit) bool { return !u.NeedsRender() && !u.IsRemote() && !t.lacksFilesOf(u, files) })
	key := func(u *unit.Unit) string {
		// This search reads only some of the manifests that Flux would list for a directory without a kustomization.
		spec := u.Spec
		spec.Listed = nil
		return renderer.Key(spec) + fmt.Sprint(u.Variables)
	}
	known := map[string][]*unit.Unit{}
	for _, u := range t.Units {
		known[key(u)] = append(known[key(u)], u)
	}
	for _, u := range declared {
		if u.Deployer != nil && !u.Spec.IsChart {
			u.Name += " as " + u.Deployer.Name()
		}
	}
	for _, u := range slices.Concat(declared, inferred) {
		isKnown := slices.ContainsFunc(known[key(u)], func(own *unit.Unit) bool { return t.standsFor(own, u) })
		if u.IsRemote() && u.Variables != nil || u.NeedsRender() && !isKnown || !u.NeedsRender() && len(u.Files) > 0 {
			known[key(u)], others = append(known[key(u)], u), append(others, u)
		}
	}
	return others
}

// standsFor reports whether a known unit may be for the cluster of one that the search found.
// The same deployer gets its cluster's name only from what deploys it in turn, which the tree may lack.
func (t *Tree) standsFor(own, found *unit.Unit) bool {
	declaredIn := func(u *unit.Unit) string {
		path, _ := t.Repository.Disk.Resolve(u.Deployer.Home().Path) // Stdin is no file.
		return path
	}
	return own.Cluster == found.Cluster || own.Cluster == "" || found.Cluster == "" ||
		own.Cluster == deploy.InCluster && own.Deployer != nil && found.Deployer != nil && declaredIn(own) == declaredIn(found)
}

// lacksFilesOf reports whether a plain unit has one of some files, which the tree gives only to other clusters.
func (t *Tree) lacksFilesOf(plain *unit.Unit, files []string) bool {
	return slices.ContainsFunc(plain.Files, func(f unit.File) bool {
		return slices.Contains(files, f.Real) && !slices.ContainsFunc(t.Units, func(own *unit.Unit) bool {
			// An overlay that reaches out of the named paths for the file is another reader than the file's own directory.
			onlyBorrows := own.NeedsRender() && own.Takes == nil && !t.IsNamed(f.Real)
			return slices.Contains(own.Inputs, f.Real) && !onlyBorrows && t.standsFor(own, plain)
		})
	})
}

// ReleasesAround returns the releases of the whole repository, named or not, among which are all that take values from some files.
func (t *Tree) ReleasesAround(files []string) []*values.Release {
	if t.NoRender {
		return nil
	}
	declared, inferred, plain := t.everyUnit(files)
	units := slices.Concat(declared, inferred, lists.FlatMap(plain, func(f unit.File) []*unit.Unit { return f.Remote }))
	// A render finds the helmCharts of a kustomization.
	t.Renderer.Render(lists.Filter(units, func(u *unit.Unit) bool {
		return u.NeedsRender() && slices.ContainsFunc(files, func(file string) bool { return slices.Contains(u.Inputs, file) })
	}))
	return lists.FlatMap(units, func(u *unit.Unit) []*values.Release { return u.Releases })
}

// everyUnit searches the repositories of some files anew. plain holds the manifests that may matter, and that no inferred unit uses.
func (t *Tree) everyUnit(files []string) (declared, inferred []*unit.Unit, plain []unit.File) {
	t.addRepositories(files)
	exclude := t.Exclude
	t.Exclude = nil
	defer func() { t.Exclude = exclude }()
	placed := lists.Set(unit.InputsOf(lists.Filter(t.Units, func(u *unit.Unit) bool { return u.Cluster != "" })))
	found, deployers := t.searchEverywhere(lists.Set(lists.Filter(files, func(file string) bool { return placed[file] })))
	inferred = t.Infer(found)
	used := lists.Set(unit.InputsOf(inferred))
	plain = slices.DeleteFunc(deployers, func(f unit.File) bool { return used[f.Real] })
	// What is wrong with the settings has been reported.
	declared, claimed, _ := deploy.Declare(deploy.Input{
		Catalog: t.Catalog, Renderer: t.Renderer, Listed: t.settings.Units, Home: t.home, Inferred: inferred,
		Helmfiles: found.Helmfiles, Plain: plain, Strays: map[string]manifest.Source{},
	})
	return declared, slices.DeleteFunc(inferred, func(u *unit.Unit) bool { return claimed[u.Spec.Dir] }), plain
}

func (t *Tree) addRepositories(files []string) {
	roots := t.Repository.Roots
	for _, file := range files {
		if root := render.GitRoot(filepath.Dir(file)); filepath.IsAbs(file) && root != "" && !t.Repository.Holds(file) {
			t.Repository.Roots = append(t.Repository.Roots, root)
		}
	}
	if len(t.Repository.Roots) > len(roots) && t.IsPlain {
		t.Layout = render.NewLayout(t.Repository)
		t.Renderer = renderer.New(t.ctx, t.Catalog, t.Renderer.Options)
	}
}

var deployerWords = []string{"argoproj.io/", "toolkit.fluxcd.io/", "kind: ConfigMap", "kind: Secret"}

// searchEverywhere also returns the files that may hold an Argo CD or Flux object, or that may give or read its variables,
// and the wanted ones that are manifests.
func (t *Tree) searchEverywhere(wanted map[string]bool) (found unit.Found, deployers []unit.File) {
	var homes, helmfiles []string
	visit := func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case unit.IsDefinition(path):
			homes = append(homes, filepath.Dir(path))
		}
		if release.IsHelmfile(path) {
			helmfiles = append(helmfiles, path)
		}
		if extension := filepath.Ext(path); extension == ".yaml" || extension == ".yml" || extension == ".json" {
			data, _ := t.Repository.ReadFile(path)
			has := func(word string) bool { return bytes.Contains(data, []byte(word)) }
			if slices.ContainsFunc(deployerWords, has) || (wanted[path] || has("${")) && manifest.LooksLikeManifest(data) {
				deployers = append(deployers, unit.File{Path: t.Repository.Name(path), Real: path, Data: data})
			}
		}
		return nil
	}
	for _, root := range t.Repository.Roots {
		// The user did not name these directories, so one that cannot be listed is passed over.
		_ = filepath.WalkDir(root, visit)
	}
	return t.FoundIn(homes, helmfiles), deployers
}
