package build

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// This file does what kustomize would start another program for: meshpatch's own configs, and Helm.

func isOwnConfig(config *node.Node) bool {
	return strings.HasPrefix(node.Text(config, "apiVersion"), "meshpatch.dev/") ||
		node.Text(config, "kind") == "ConfigMap" && node.Text(config, "data", "function") != "" &&
			strings.Contains(node.Text(config, "metadata", "annotations", "config.kubernetes.io/function"), "meshpatch")
}

// takeOwnConfigs removes the entries that hold only meshpatch configs, and returns those configs.
func (j *job) takeOwnConfigs(dir string, entries *[]string) []*node.Node {
	var taken []*node.Node
	*entries = slices.DeleteFunc(*entries, func(entry string) bool {
		text, err := j.Repository.ReadFile(filepath.Join(dir, entry))
		if err != nil {
			text = []byte(entry)
		}
		configs, _ := manifest.ParseFile(entry, text) // kustomize reports what does not parse
		if len(configs) == 0 || slices.ContainsFunc(configs, func(config *node.Node) bool { return !isOwnConfig(config) }) {
			return false
		}
		taken = append(taken, configs...)
		return true
	})
	return taken
}

// prebuild renders a base that has meshpatch as a transformer, and returns a kustomization that lists the result.
func (j *job) prebuild(dir string, k *types.Kustomization) ([]byte, error) {
	if k.Kind == types.ComponentKind {
		return nil, fmt.Errorf("the component %s lists meshpatch as a transformer, which only a kustomization can here: %w", j.Name(dir), ErrPlugin)
	}
	inner := j.newJob(j.ctx, Spec{Dir: dir}, append(slices.Clip(j.above), j.spec.Dir), j.alone)
	inner.spent = j.spent
	stream, err := inner.run()
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(types.Kustomization{Resources: []string{j.addVirtual(dir, stream)}})
}

func (j *job) generate(dir string, k *types.Kustomization) error {
	for _, config := range j.takeOwnConfigs(dir, &k.Generators) {
		stream, err := j.Apply(config, dir, nil)
		if err != nil {
			return err
		}
		k.Resources = append(k.Resources, j.addVirtual(dir, stream))
	}
	return nil
}

// inflate replaces helmCharts with their output. The charts must be in the repository.
func (j *job) inflate(dir string, k *types.Kustomization) error {
	if len(k.HelmCharts) > 0 && !j.InflateCharts {
		return ErrNoInflate
	}
	for _, chart := range k.HelmCharts {
		stream, err := j.inflateOne(dir, k, chart)
		if err != nil {
			return err
		}
		k.Resources = append(k.Resources, j.addVirtual(dir, stream))
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

func (j *job) inflateOne(dir string, k *types.Kustomization, chart types.HelmChart) ([]byte, error) {
	home, err := j.Find(dir, render.ChartPath(k, chart))
	if err != nil && chart.Repo != "" {
		return nil, fmt.Errorf("the chart %s of %s %w", chart.Name, secret.Hide(chart.Repo), ErrRemote)
	} else if err != nil {
		return nil, err
	}
	release := Release{Name: cmp.Or(chart.ReleaseName, "release-name"), Namespace: cmp.Or(chart.Namespace, k.Namespace)}
	for _, name := range slices.Concat([]string{chart.ValuesFile}, chart.AdditionalValuesFiles) {
		if name == "" {
			continue
		}
		file, err := j.Find(dir, name)
		if err != nil {
			return nil, err
		}
		release.ValuesFiles = append(release.ValuesFiles, file)
	}
	if len(chart.ValuesInline) > 0 {
		if len(chart.AdditionalValuesFiles) > 0 || chart.ValuesMerge != "" && chart.ValuesMerge != "override" {
			return nil, fmt.Errorf("the chart %s has valuesInline with valuesMerge or additionalValuesFiles, which meshpatch does not combine", chart.Name)
		}
		release.Values = node.JSON(node.From(chart.ValuesInline))
	}
	helm := j.Renderer
	helm.KubeVersion, helm.APIVersions = cmp.Or(chart.KubeVersion, j.KubeVersion), slices.Concat(chart.ApiVersions, j.APIVersions)
	release.WithoutCRDs, release.WithoutHooks, release.WithoutTests = !chart.IncludeCRDs, chart.SkipHooks, chart.SkipTests
	return helm.helm(j.ctx, home, release)
}
