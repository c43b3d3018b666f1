package unit

import (
	"os"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Found is the kustomizations, and the resolved directories of the charts, below some paths.
type Found struct {
	Kustomizations []*render.Kustomization
	Charts         []string
	// Helmfiles holds resolved paths.
	Helmfiles []string
}

// IsDefinition reports whether a file has the name of a kustomization, or of that which makes a chart.
func IsDefinition(path string) bool {
	return filepath.Base(path) == render.ChartFile || render.HasKustomizationName(path)
}

// Search finds the kustomizations and charts below some directories.
func (c *Catalog) Search(dirs []string) (Found, error) {
	var homes, helmfiles []string
	for _, dir := range dirs {
		err := driver.Walk(dir, c.Exclude, nil, func(path, real string) error {
			if release.IsHelmfile(real) {
				helmfiles = append(helmfiles, real)
			}
			if real == "" || !IsDefinition(path) {
				return nil
			}
			// Not the file's own resolved path: a kustomization that is a symlink belongs to the directory of the link.
			parent, err := c.Repository.Disk.Resolve(filepath.Dir(path))
			homes = append(homes, parent)
			return driver.Plain(err)
		})
		if err != nil {
			return Found{}, err
		}
	}
	return c.FoundIn(homes, helmfiles), nil
}

// FoundIn returns what some resolved directories hold, with the helmfiles.
func (c *Catalog) FoundIn(dirs, helmfiles []string) Found {
	all := Found{Helmfiles: helmfiles}
	for _, dir := range lists.Unique(dirs) {
		k, isChart := c.Layout.At(dir)
		if k != nil {
			all.Kustomizations = append(all.Kustomizations, k)
		}
		if isChart {
			all.Charts = append(all.Charts, dir)
		}
	}
	return all
}

// Infer returns a unit for each kustomization that no other includes, and for each chart with each of its values files.
func (c *Catalog) Infer(all Found) []*Unit {
	included, usedCharts := map[*render.Kustomization]bool{}, map[string]bool{}
	for _, root := range all.Kustomizations {
		for _, k := range root.Closure() {
			included[k] = included[k] || k != root
			for _, chart := range k.Charts {
				usedCharts[chart] = true
			}
		}
	}
	isDependency := map[string]bool{}
	for _, dir := range all.Charts {
		for _, other := range c.localDependencies(dir) {
			isDependency[other] = true
		}
		if parent := filepath.Dir(filepath.Dir(dir)); filepath.Base(filepath.Dir(dir)) == "charts" && slices.Contains(all.Charts, parent) {
			isDependency[dir] = true
		}
	}
	var units []*Unit
	covered := map[*render.Kustomization]bool{}
	// The second round takes those that only include one another, which kustomize then reports.
	for _, inCycle := range []bool{false, true} {
		for _, root := range all.Kustomizations {
			if covered[root] || included[root] && !inCycle || isDependency[root.Dir()] {
				continue
			}
			units = append(units, c.New(root.Dir()))
			for _, k := range root.Closure() {
				covered[k] = true
			}
		}
	}
	for _, dir := range all.Charts {
		if !usedCharts[dir] && !isDependency[dir] && !c.isLibrary(dir) {
			units = append(units, c.chartUnits(dir)...)
		}
	}
	return units
}

func (c *Catalog) isLibrary(chart string) bool {
	data, _ := c.Repository.ReadFile(filepath.Join(chart, render.ChartFile))
	roots, _ := manifest.ParseFile(chart, data) // helm reports what does not parse
	return len(roots) > 0 && node.Text(roots[0], "type") == "library"
}

// valuesName matches the usual names of a chart's further values files, from its directory.
var valuesName = lazy.NewRegexp(`^(values[-._][^/]+|[^/]+[-._]values|(ci|values|env|envs|environments)/[^/]+)\.ya?ml$`)

// chartUnits returns the chart with its defaults, and with each values file beside it.
func (c *Catalog) chartUnits(dir string) []*Unit {
	defaults := c.NewChart(dir)
	units := []*Unit{defaults}
	for _, below := range []string{"", "ci/", "values/", "env/", "envs/", "environments/"} {
		entries, _ := os.ReadDir(filepath.Join(dir, below)) // most do not exist
		for _, entry := range entries {
			name := below + entry.Name()
			path, err := c.Repository.Find(dir, name)
			if err != nil || !valuesName().MatchString(name) || c.Exclude.Match(path) {
				continue
			}
			u := *defaults
			u.Name, u.Spec.Release.ValuesFiles, u.Inputs = u.Name+" with "+name, []string{path}, append(slices.Clip(u.Inputs), path)
			units = append(units, &u)
		}
	}
	return units
}
