package release

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Chart returns the release of a chart that no deployer names. The paths are resolved ones.
func (rd Reader) Chart(dir, name, namespace string, valuesFiles []string) *values.Release {
	chart := rd.document(dir, render.ChartFile)
	release := &values.Release{
		Deployer: values.Helm, Resource: chart.Resource, File: chart.File, Node: chart.Root, Name: name, Namespace: namespace,
	}
	rd.useDirectory(release, dir)
	for _, file := range valuesFiles {
		rd.addFile(release, file)
	}
	return release
}

// Dependency is a chart that another needs.
type Dependency struct {
	// Release has neither a name nor values.
	values.Release
	// InPlace is true if it is in charts/, where Helm looks for it. Otherwise Dir may say where else it is.
	InPlace bool
}

// DependencyFiles are the files that may list a chart's dependencies. The first that does counts.
var DependencyFiles = []string{"requirements.yaml", render.ChartFile}

// Dependencies returns what the chart in a resolved directory lists, and the other charts in its charts/.
func (rd Reader) Dependencies(dir string) []Dependency {
	var list values.Layer
	for _, name := range DependencyFiles {
		if len(node.Items(list.Root, "dependencies")) == 0 {
			list = rd.document(dir, name)
		}
	}
	lock := cmp.Or(rd.document(dir, "Chart.lock"), rd.document(dir, "requirements.lock"))
	vendored := rd.vendored(dir)
	var all []Dependency
	for _, entry := range node.Items(list.Root, "dependencies") {
		d := Dependency{Release: values.Release{Resource: list.Resource, File: list.File, Node: entry, Chart: node.Text(entry, "name")}}
		d.Alias = cmp.Or(node.Text(entry, "alias"), d.Chart)
		setRepository(&d.Release, in(list, entry, "repository"))
		setVersion(&d.Release, in(list, entry, "version"))
		for _, locked := range node.Items(lock.Root, "dependencies") {
			d.Locked = d.Locked || node.Text(locked, "name") == d.Chart
			if node.Text(locked, "name") == d.Chart && !exactVersion().MatchString(d.Version) {
				d.Version = node.Text(locked, "version")
			}
		}
		if name := strings.TrimPrefix(strings.TrimPrefix(d.Repository, "@"), "alias:"); name != d.Repository {
			d.Repository, d.RepositoryName = "", name
		}
		i := slices.IndexFunc(vendored, func(other Dependency) bool { return other.Chart == d.Chart })
		local, isLocal := strings.CutPrefix(d.Repository, "file://")
		found, _ := rd.Files.Find(dir, local) // Then it is absent.
		switch {
		case i >= 0:
			d.InPlace, d.Dir, d.Packed, d.Metadata = true, vendored[i].Dir, vendored[i].Packed, vendored[i].Metadata
			if !exactVersion().MatchString(d.Version) {
				d.Version = vendored[i].Version
			}
		case isLocal && rd.isChart(found):
			rd.useDirectory(&d.Release, found)
		case !isLocal:
			rd.useCached(&d.Release)
		}
		all = append(all, d)
	}
	for _, d := range vendored {
		if !slices.ContainsFunc(all, func(listed Dependency) bool { return listed.Chart == d.Chart }) {
			all = append(all, d)
		}
	}
	return all
}

var (
	exactVersion = lazy.NewRegexp(`^v?\d+\.\d+\.\d+([-+][\w.+-]*)?$`)
	archiveName  = lazy.NewRegexp(`^(.+?)-(v?\d+\.\d+.*)\.tgz$`)
)

// vendored returns the charts in charts/.
func (rd Reader) vendored(dir string) []Dependency {
	var all []Dependency
	for _, path := range rd.Files.Glob(dir, "charts/*") {
		d := Dependency{InPlace: true}
		if match := archiveName().FindStringSubmatch(filepath.Base(path)); match != nil {
			chart := rd.document(dir, render.ChartFile)
			d.Release = values.Release{Resource: chart.Resource, File: chart.File, Chart: match[1], Version: match[2], Packed: path}
		} else if rd.isChart(path) {
			d.Release = *rd.Chart(path, "", "", nil)
		}
		if d.Alias = d.Chart; d.Chart != "" {
			all = append(all, d)
		}
	}
	return all
}

// WithDependencies returns a release, and one for each dependency that its values enable, at any depth.
func (rd Reader) WithDependencies(release *values.Release) []*values.Release {
	all := []*values.Release{release}
	for above := release.Parent; above != nil; above = above.Parent {
		if above.Dir == release.Dir {
			return all
		}
	}
	if release.Dir == "" {
		return all
	}
	dependencies := rd.Dependencies(release.Dir)
	if len(dependencies) == 0 {
		return all
	}
	rd.offerTemplates(release)
	layers := release.Layers
	if defaults := rd.document(release.Dir, "values.yaml"); !release.WithoutDefaults && defaults.Root != nil {
		layers = slices.Concat([]values.Layer{defaults}, layers)
	}
	for _, d := range dependencies {
		own := rd.document(d.Dir, "values.yaml").Under(d.Alias)
		if !isEnabled(d.Node, values.Merge(slices.Concat([]values.Layer{own}, layers))) {
			continue
		}
		child := d.Release
		rd.offerTemplates(&child)
		child.Deployer, child.Parent, child.Name, child.Namespace = release.Deployer, release, release.Name, release.Namespace
		child.Missing, child.PostRenderers, child.Images = slices.Clip(release.Missing), release.PostRenderers, release.Images
		for _, layer := range layers {
			child.Layers = append(child.Layers, layer.Below(d.Alias))
		}
		// The parent's global values win over those that it gives the dependency alone.
		for _, layer := range layers {
			if global := layer.Below("global"); node.IsMap(global.Root) {
				child.Layers = append(child.Layers, global.Under("global"))
			}
		}
		all = append(all, rd.WithDependencies(&child)...)
	}
	return all
}

// isEnabled follows Helm: the first condition that is set decides, and else any tag that is true.
func isEnabled(dependency *node.Node, given *values.Values) bool {
	isSwitch := func(n *node.Node) bool { return node.IsScalar(n) && n.Tag == node.Bool(true).Tag }
	for condition := range strings.SplitSeq(node.Text(dependency, "condition"), ",") {
		if value := given.Get(strings.Split(strings.TrimSpace(condition), ".")...); isSwitch(value) {
			return node.IsTrue(value)
		}
	}
	enabled := true
	for _, tag := range node.Texts(dependency, "tags") {
		if value := given.Get("tags", tag); node.IsTrue(value) {
			return true
		} else if isSwitch(value) {
			enabled = false
		}
	}
	return enabled
}
