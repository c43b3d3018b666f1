package release

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// HelmChartsBelow returns the helmCharts of a kustomization and of all that it includes.
func (rd Reader) HelmChartsBelow(root *render.Kustomization) []*values.Release {
	var all []*values.Release
	seen := map[*render.Kustomization]bool{}
	var visit func(k *render.Kustomization, namespace string, above []*render.Kustomization)
	visit = func(k *render.Kustomization, namespace string, above []*render.Kustomization) {
		if seen[k] {
			return
		}
		seen[k] = true
		namespace, above = cmp.Or(k.Namespace, namespace), slices.Concat([]*render.Kustomization{k}, above)
		if len(k.HelmCharts) > 0 {
			for _, release := range rd.HelmCharts(k.File, namespace) {
				rd.addPatches(release, above)
				all = append(all, rd.WithDependencies(release)...)
			}
		}
		for _, included := range k.Includes {
			visit(included, namespace, above)
		}
	}
	visit(root, "", nil)
	return all
}

// addPatches adds those of the kustomizations that a chart's output passes through, and of their components.
func (rd Reader) addPatches(release *values.Release, through []*render.Kustomization) {
	for _, k := range through {
		for _, included := range k.Includes {
			if included.IsComponent() && !slices.Contains(through, included) {
				rd.addPatches(release, []*render.Kustomization{included})
			}
		}
		patches := node.List()
		for _, patch := range k.Applies {
			text := patch.Inline
			if text == "" {
				data, _ := rd.Files.ReadFile(patch.File) // kustomize reports it.
				text = string(data)
			}
			node.Append(patches, node.Map(node.Entry("patch", node.String(text)), node.Entry("target", node.From(patch.Target))))
		}
		if len(k.Applies)+len(k.Images) > 0 {
			document := rd.document(k.Dir(), filepath.Base(k.File))
			addPostRenderer(release, document.Resource, node.Map(node.Entry("patches", patches), node.Entry("images", node.From(k.Images))))
			addImages(release, document, document.Root)
		}
	}
}

// HelmCharts reads the helmCharts of one kustomization's file. namespace is its own, or else that of the nearest one above it.
func (rd Reader) HelmCharts(file, namespace string) []*values.Release {
	dir := filepath.Dir(file)
	k := rd.document(dir, filepath.Base(file))
	var all []*values.Release
	entries, chartHome := slices.Clone(node.Items(k.Root, "helmCharts")), node.Text(k.Root, "helmGlobals", "chartHome")
	for _, old := range node.Items(k.Root, "helmChartInflationGenerator") {
		entries, chartHome = append(entries, fromInflationGenerator(old)), cmp.Or(chartHome, node.Text(old, "chartHome"))
	}
	for _, entry := range entries {
		release := &values.Release{
			Deployer: values.Kustomize, Resource: k.Resource, File: k.File, Node: entry, ValuesKeys: []string{"valuesInline"},
			Options:   OptionsOf(entry),
			Name:      cmp.Or(node.Text(entry, "releaseName"), "release-name"),
			Namespace: cmp.Or(node.Text(entry, "namespace"), namespace), Chart: node.Text(entry, "name"),
		}
		release.WithoutCRDs = !node.IsTrue(entry, "includeCRDs")
		setRepository(release, in(k, entry, "repo"))
		setVersion(release, in(k, entry, "version"))
		home, err := rd.Files.Find(dir, render.ChartPath(chartHome, RemoteOf(release)))
		switch {
		case err == nil && release.Version == "":
			rd.useDirectory(release, home)
		case err == nil:
			release.Dir = home
		case release.Repository == "":
			release.Broken = fmt.Errorf("the chart %w", err)
		}
		rd.useCached(release)
		rd.addInflationValues(release, dir)
		all = append(all, release)
	}
	return all
}

// fromInflationGenerator returns an entry of the deprecated field as one of helmCharts.
func fromInflationGenerator(old *node.Node) *node.Node {
	names := map[string]string{
		"chartName": "name", "chartRepoUrl": "repo", "chartVersion": "version", "releaseNamespace": "namespace",
		"values": "valuesFile", "valuesLocal": "valuesInline",
	}
	entry := node.Map()
	for key, value := range node.Fields(old) {
		node.Set(entry, cmp.Or(names[key], key), value)
	}
	return entry
}

func (rd Reader) addInflationValues(release *values.Release, dir string) {
	inline, file := node.Get(release.Node, "valuesInline"), node.Text(release.Node, "valuesFile")
	merge := node.Text(release.Node, "valuesMerge")
	if !node.IsMap(inline) || len(inline.Content) == 0 {
		merge = ""
	}
	if merge == "merge" {
		addInline(release)
	}
	switch {
	case file != "" && merge != "replace":
		rd.addNamed(release, dir, file, false)
	case merge == "merge":
		rd.addNamed(release, release.Dir, "values.yaml", true)
	}
	if merge != "merge" {
		addInline(release)
	}
	for _, name := range node.Texts(release.Node, "additionalValuesFiles") {
		rd.addNamed(release, dir, name, false)
	}
}
