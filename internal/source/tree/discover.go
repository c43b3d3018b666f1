package tree

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

func (t *Tree) findUnits(all unit.Found) error {
	inferred := t.Infer(all)
	t.Input.Skip(unit.InputsOf(inferred))
	t.Input.Skip(lists.FlatMap(all.Charts, t.ChartInputs))
	t.Input.Holds = t.Repository.Holds
	broken, err := t.readFiles()
	if err != nil {
		return err
	}
	return t.joinUnits(inferred, broken, all.Helmfiles)
}

// joinUnits adds to the inferred units those of the files that have been read.
func (t *Tree) joinUnits(inferred []*unit.Unit, broken []driver.Found, helmfiles []string) error {
	plain, err := t.plainFiles(broken)
	if err != nil {
		return err
	}
	// A file that cannot be read stands empty among the others, to see whether a deployer takes it.
	for _, p := range t.Problems {
		if p.Resource != nil && !p.IsOutside {
			plain = append(plain, unit.File{Path: p.Resource.Path(), Real: p.real})
		}
	}
	_, err = t.declareUnits(inferred, plain, helmfiles)
	t.placeUnreadable()
	return err
}

// placeUnreadable finds the deployed units of each file that does not parse. It first notes those that only a deployer has read as manifests.
func (t *Tree) placeUnreadable() {
	for _, u := range t.Units {
		for _, f := range u.Files {
			if f.Data != nil || slices.ContainsFunc(t.Problems, func(p Problem) bool { return p.real == f.Real }) {
				continue
			}
			// What looks like a template is a fault only where a deployer is known to reject it.
			if _, isStray := t.Strays[f.Path]; isStray && (u.Deployer == nil || slices.Contains(u.Tolerated, f.Real)) {
				continue
			}
			f.Data, _ = t.Repository.ReadFile(f.Real) // It has been read before.
			if err := parses(f); err != nil {
				delete(t.Strays, f.Path)
				t.noteUnreadable(f.Real, err)
			}
		}
	}
	for i, p := range t.Problems {
		t.Problems[i].Units = lists.Filter(t.Units, func(u *unit.Unit) bool { return p.real != "" && u.Deployed && slices.Contains(u.Inputs, p.real) })
	}
}

// openPlain reads files among which there is no kustomization or chart.
func (t *Tree) openPlain(mayBeTree bool) error {
	broken, err := t.readFiles()
	if err != nil {
		return err
	}
	// Where deployers say what is applied, a file that does not parse stops no other.
	if mayBeTree && len(broken) > 0 && slices.ContainsFunc(t.Input.Set.All(), deploy.IsDeployer) {
		t.IsPlain = false
		if err := t.joinUnits(nil, broken, nil); err != nil {
			return err
		}
		return t.renderSelected()
	}
	if err := t.takeAsTheyAre(broken); err != nil || !mayBeTree {
		return err
	}
	return t.followPlain()
}

// followPlain makes a source tree of plain files if their deployers need one:
// if they deploy a directory of it, take values from its files, or install charts on several clusters.
// For a check it is also enough that two directories hold one deployer, as staging and production do.
func (t *Tree) followPlain() error {
	whole, strays, problems := t.Units, maps.Clone(t.Strays), t.Problems
	if !slices.ContainsFunc(whole[0].Set.All(), deploy.IsDeployer) {
		return nil
	}
	t.Units = nil
	claimed, err := t.declareUnits(nil, slices.Clone(whole[0].Files), nil)
	clusters, readsFiles := map[string]bool{}, false
	for _, u := range t.Units {
		for _, release := range u.Releases {
			clusters[u.Cluster] = true
			readsFiles = readsFiles || len(release.Inputs) > 0 ||
				slices.ContainsFunc(release.Layers, func(layer values.Layer) bool { return layer.File != "" })
		}
	}
	hasVariants := t.Mode == Check && slices.ContainsFunc(t.Problems, func(p Problem) bool {
		return p.CopyOf != nil && deploy.IsDeployer(p.CopyOf) && filepath.Dir(p.CopyOf.Path()) != filepath.Dir(p.Resource.Path())
	})
	t.IsPlain = len(claimed) == 0 && !readsFiles && len(clusters) < 2 && !hasVariants
	if t.IsPlain || err != nil {
		t.Units, t.Strays, t.Problems = whole, strays, problems
		return err
	}
	// Only now is it worth parsing each file, so that one that does not parse stops no other.
	if t.Mode == Check && slices.ContainsFunc(whole[0].Files, func(f unit.File) bool { return parses(f) != nil }) {
		t.Units, t.Strays, t.Problems = nil, strays, problems
		if err := t.joinUnits(nil, nil, nil); err != nil {
			return err
		}
	}
	return t.renderSelected()
}

// declareUnits returns what the deployers claim.
func (t *Tree) declareUnits(inferred []*unit.Unit, plain []unit.File, helmfiles []string) (map[string]bool, error) {
	declared, claimed, err := deploy.Declare(deploy.Input{
		Catalog: t.Catalog, Renderer: t.Renderer, Named: t.named, Listed: t.settings.Units, Home: t.home,
		Inferred: inferred, Plain: plain, Helmfiles: helmfiles, Strays: t.Strays,
	})
	if err != nil {
		return nil, err
	}
	for _, u := range declared {
		u.Elsewhere = u.NeedsRender() && !t.IsNamed(u.Spec.Dir) && !t.Repository.IsCached(u.Spec.Dir)
		u.Unchanged, t.Units = u.Elsewhere, append(t.Units, u)
	}
	for _, u := range inferred {
		// Like a patch that is switched off, a component that nothing lists is not deployed.
		isOption := u.Kustomization != nil && u.Kustomization.IsComponent() && !t.Mentions(u, "istio")
		if !claimed[u.Spec.Dir] && !isOption {
			t.Units = append(t.Units, u)
		}
	}
	t.addLoose(slices.DeleteFunc(plain, func(f unit.File) bool { return claimed[f.Real] || f.Data == nil }))
	t.giveUniqueNames()
	return claimed, nil
}

// plainFiles returns the manifests that no kustomization or chart uses, and notes those that do not parse.
func (t *Tree) plainFiles(unloaded []driver.Found) ([]unit.File, error) {
	in := t.Input
	for _, file := range unloaded {
		switch {
		case file.Templated:
			t.Strays[file.Path] = strayTemplate
		case t.IsNamedFile(file.Real):
			return nil, file.Err
		default:
			t.noteUnreadable(file.Real, file.Err)
		}
	}
	for _, stray := range in.Set.Unrendered() {
		t.Strays[stray.Path()] = stray.Source()
	}
	var files []unit.File
	for _, f := range lists.Map(in.Set.Files(), t.fileOf) {
		if f.Source.Unrendered != "" {
			continue
		}
		var err error
		if f.Real != "" && !t.IsNamedFile(f.Real) {
			err = parses(f)
		}
		switch {
		case err == nil:
			files = append(files, f)
		case bytes.Contains(f.Data, []byte("{{")):
			t.Strays[f.Path] = strayTemplate
		default:
			t.noteUnreadable(f.Real, err)
		}
	}
	return files, nil
}

// parses reads a file by itself, so that one that does not parse stops no other.
func parses(f unit.File) error {
	set := &manifest.Set{}
	return cmp.Or(set.Load(f.Path, f.Data), set.ParseAll())
}

func (t *Tree) giveUniqueNames() {
	count := map[string]int{}
	for _, u := range t.Units {
		count[u.Name]++
	}
	taken := map[string]int{}
	for _, u := range t.Units {
		if count[u.Name] > 1 && u.Cluster != "" {
			u.Name += " on " + u.Cluster
		}
		if taken[u.Name]++; taken[u.Name] > 1 {
			u.Name += fmt.Sprintf(" (%d)", taken[u.Name])
		}
	}
}
