package tree

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// found is the kustomizations, and the resolved directories of the charts, below some paths.
type found struct {
	kustomizations []*render.Kustomization
	charts         []string
}

func (t *Tree) search(dirs []string) (found, error) {
	var all found
	seen := map[string]bool{}
	for _, dir := range dirs {
		err := driver.Walk(dir, t.Input.Exclude, func(path, _ string) error {
			if name := filepath.Base(path); name != render.ChartFile && !slices.Contains(render.KustomizationNames, name) {
				return nil
			}
			// Not the file's own resolved path: a kustomization that is a symlink belongs to the directory of the link.
			parent, err := t.repository.Disk.Resolve(filepath.Dir(path))
			if err != nil || seen[parent] {
				return driver.Plain(err)
			}
			seen[parent] = true
			k, isChart := t.layout.At(parent)
			if k != nil {
				all.kustomizations = append(all.kustomizations, k)
			}
			if isChart {
				all.charts = append(all.charts, parent)
			}
			return nil
		})
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

// infer returns a unit for each kustomization that no other includes, and for each chart with each of its values files.
func (t *Tree) infer(all found) []*unit {
	included, usedCharts := map[*render.Kustomization]bool{}, map[string]bool{}
	for _, root := range all.kustomizations {
		for _, k := range root.Closure() {
			included[k] = included[k] || k != root
			for _, chart := range k.Charts {
				usedCharts[chart] = true
			}
		}
	}
	var units []*unit
	covered := map[*render.Kustomization]bool{}
	// The second round takes those that only include one another, which kustomize then reports.
	for _, inCycle := range []bool{false, true} {
		for _, root := range all.kustomizations {
			if covered[root] || included[root] && !inCycle {
				continue
			}
			units = append(units, t.newUnit(root.Dir()))
			for _, k := range root.Closure() {
				covered[k] = true
			}
		}
	}
	for _, dir := range all.charts {
		_, isDependency := t.layout.At(filepath.Dir(filepath.Dir(dir)))
		isDependency = isDependency && filepath.Base(filepath.Dir(dir)) == "charts" && slices.Contains(all.charts, filepath.Dir(filepath.Dir(dir)))
		if !usedCharts[dir] && !isDependency && !t.isLibrary(dir) {
			units = append(units, t.chartUnits(dir)...)
		}
	}
	return units
}

func (t *Tree) isLibrary(chart string) bool {
	data, _ := t.repository.ReadFile(filepath.Join(chart, render.ChartFile))
	roots, _ := manifest.ParseFile(chart, data) // helm reports what does not parse
	return len(roots) > 0 && node.Text(roots[0], "type") == "library"
}

// valuesName matches the usual names of a chart's further values files, from its directory.
var valuesName = regexp.MustCompile(`^(values[-._][^/]+|[^/]+[-._]values|(ci|values|env|envs|environments)/[^/]+)\.ya?ml$`)

// chartUnits returns the chart with its defaults, and with each values file beside it.
func (t *Tree) chartUnits(dir string) []*unit {
	defaults := t.newChartUnit(dir)
	units := []*unit{defaults}
	for _, below := range []string{"", "ci/", "values/", "env/", "envs/", "environments/"} {
		entries, _ := os.ReadDir(filepath.Join(dir, below)) // most do not exist
		for _, entry := range entries {
			name := below + entry.Name()
			path, err := t.repository.Find(dir, name)
			if err != nil || !valuesName.MatchString(name) || t.Input.Exclude.Match(path) {
				continue
			}
			u := *defaults
			u.name, u.spec.Release.ValuesFiles, u.inputs = u.name+" with "+name, []string{path}, append(slices.Clip(u.inputs), path)
			units = append(units, &u)
		}
	}
	return units
}

func (t *Tree) findUnits(all found) error {
	inferred := t.infer(all)
	for _, u := range inferred {
		for _, path := range u.inputs {
			t.Input.Skip(path)
		}
	}
	for _, chart := range all.charts {
		for _, path := range t.chartInputs(chart) {
			t.Input.Skip(path)
		}
	}
	plain, err := t.readPlain()
	if err != nil {
		return err
	}
	d := declarer{Tree: t, inferred: inferred, plain: plain, claimed: map[string]bool{}, seen: map[string]bool{}}
	if err := d.declare(); err != nil {
		return err
	}
	for _, u := range d.declared {
		u.elsewhere = u.needsRender() && !t.isNamed(u.spec.Dir)
		u.unchanged, t.units = u.elsewhere, append(t.units, u)
	}
	for _, u := range inferred {
		// Like a patch that is switched off, a component that nothing lists is not deployed.
		isOption := u.kustomization != nil && u.kustomization.IsComponent() && !t.mentions(u, "istio")
		if !d.claimed[u.spec.Dir] && !isOption {
			t.units = append(t.units, u)
		}
	}
	t.addLoose(slices.DeleteFunc(plain, func(f file) bool { return d.claimed[f.real] }))
	t.giveUniqueNames()
	return nil
}

// readPlain reads the files that no kustomization or chart uses.
func (t *Tree) readPlain() ([]file, error) {
	in := t.Input
	in.Purpose = driver.BesideUnits
	for _, path := range t.Paths {
		if err := in.Add(path, t.Stdin); err != nil {
			return nil, err
		}
	}
	if err := in.MarkSources(); err != nil {
		return nil, err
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
			t.strays[f.Path] = driver.StrayTemplate
		} else {
			in.Unreadable = append(in.Unreadable, err)
		}
	}
	for _, err := range in.Unreadable {
		t.noteUnreadable(err)
	}
	for _, stray := range in.Set.Unrendered() {
		// A patch that no kustomization uses is not deployed, so it is named only where it may be an oversight that matters here.
		if data, _ := t.repository.Disk.ReadFile(stray.Path()); !stray.Source().SwitchedOff || bytes.Contains(data, []byte("istio")) {
			t.strays[stray.Path()] = stray.Source()
		}
	}
	var files []file
	for _, f := range in.Set.Files() {
		if f.Source().Unrendered == "" && !broken[f] {
			files = append(files, file{f.Path, in.RealPath(f), f.Original(), f.Source(), f})
		}
	}
	return files, nil
}

func (t *Tree) giveUniqueNames() {
	count := map[string]int{}
	for _, u := range t.units {
		count[u.name]++
	}
	taken := map[string]int{}
	for _, u := range t.units {
		if count[u.name] > 1 && u.cluster != "" {
			u.name += " on " + u.cluster
		}
		if taken[u.name]++; taken[u.name] > 1 {
			u.name += fmt.Sprintf(" (%d)", taken[u.name])
		}
	}
}
