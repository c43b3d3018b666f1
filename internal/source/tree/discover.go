package tree

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

func (t *Tree) findUnits(all unit.Found) error {
	inferred := t.Infer(all)
	for _, u := range inferred {
		for _, path := range u.Inputs {
			t.Input.Skip(path)
		}
	}
	for _, chart := range all.Charts {
		for _, path := range t.ChartInputs(chart) {
			t.Input.Skip(path)
		}
	}
	plain, err := t.readPlain()
	if err != nil {
		return err
	}
	declared, claimed, err := deploy.Declare(deploy.Input{
		Catalog: t.Catalog, Renderer: t.Renderer, Named: t.named, Listed: t.settings.Units, Home: t.home,
		Inferred: inferred, Plain: plain, Strays: t.Strays,
	})
	if err != nil {
		return err
	}
	for _, u := range declared {
		u.Elsewhere = u.NeedsRender() && !t.IsNamed(u.Spec.Dir)
		u.Unchanged, t.Units = u.Elsewhere, append(t.Units, u)
	}
	for _, u := range inferred {
		// Like a patch that is switched off, a component that nothing lists is not deployed.
		isOption := u.Kustomization != nil && u.Kustomization.IsComponent() && !t.Mentions(u, "istio")
		if !claimed[u.Spec.Dir] && !isOption {
			t.Units = append(t.Units, u)
		}
	}
	t.addLoose(slices.DeleteFunc(plain, func(f unit.File) bool { return claimed[f.Real] }))
	t.giveUniqueNames()
	return nil
}

// readPlain reads the files that no kustomization or chart uses.
func (t *Tree) readPlain() ([]unit.File, error) {
	in := t.Input
	in.Holds = t.Repository.Holds
	unloaded, err := t.readFiles()
	if err != nil {
		return nil, err
	}
	for _, file := range unloaded {
		switch {
		case file.Templated:
			t.Strays[file.Path] = strayTemplate
		case t.isNamedFile(file.Real):
			return nil, file.Err
		default:
			t.noteUnreadable(file.Err)
		}
	}
	// Each file by itself, so that one that does not parse stops no other.
	broken := map[*manifest.File]bool{}
	for _, f := range in.Set.Files() {
		if f.Source().Unrendered != "" || in.RealPath(f) == "" || t.isNamedFile(in.RealPath(f)) {
			continue
		}
		set := &manifest.Set{}
		if err := cmp.Or(set.Load(f.Path, f.Original()), set.ParseAll()); err == nil {
			continue
		} else if broken[f] = true; bytes.Contains(f.Original(), []byte("{{")) {
			t.Strays[f.Path] = strayTemplate
		} else {
			t.noteUnreadable(err)
		}
	}
	for _, stray := range in.Set.Unrendered() {
		// A patch that no kustomization uses is not deployed, so it is named only where it may be an oversight that matters here.
		if data, _ := t.Repository.Disk.ReadFile(stray.Path()); !stray.Source().SwitchedOff || bytes.Contains(data, []byte("istio")) {
			t.Strays[stray.Path()] = stray.Source()
		}
	}
	var files []unit.File
	for _, f := range in.Set.Files() {
		if f.Source().Unrendered == "" && !broken[f] {
			files = append(files, t.fileOf(f))
		}
	}
	return files, nil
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
