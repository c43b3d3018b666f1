package build

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file does what kustomize would start another program for: meshpatch's own configs, and Helm.

func isOwnConfig(config *node.Node) bool {
	return strings.HasPrefix(node.Text(config, "apiVersion"), "meshpatch.dev/") ||
		node.Text(config, "kind") == "ConfigMap" && node.Text(config, "data", "function") != "" &&
			strings.Contains(node.Text(config, "metadata", "annotations", "config.kubernetes.io/function"), "meshpatch")
}

// configsOf returns the documents of an entry that is a file or their text.
func (j *job) configsOf(dir, entry string) []*node.Node {
	text, err := j.Repository.ReadFile(filepath.Join(dir, entry))
	if err != nil {
		text = []byte(entry)
	}
	configs, _ := manifest.ParseFile(entry, text) // kustomize reports what does not parse
	return slices.DeleteFunc(configs, node.IsScalar)
}

// takeOwnConfigs removes the entries that hold only meshpatch configs, and returns those configs.
func (j *job) takeOwnConfigs(dir string, entries *[]string) []*node.Node {
	var taken []*node.Node
	*entries = slices.DeleteFunc(*entries, func(entry string) bool {
		configs := j.configsOf(dir, entry)
		if len(configs) == 0 || !lists.All(configs, isOwnConfig) {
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

// inflate replaces helmCharts with their output. file is the kustomization.
func (j *job) inflate(file string, k *types.Kustomization) error {
	if len(k.HelmCharts) == 0 {
		return nil
	}
	if !j.InflateCharts {
		return ErrNoInflate
	}
	dir := filepath.Dir(file)
	for _, chart := range (release.Reader{Files: j.Repository}).HelmCharts(file, cmp.Or(k.Namespace, j.namespaces[dir])) {
		stream, err := j.inflateOne(chart)
		if err != nil {
			return err
		}
		k.Resources = append(k.Resources, j.addVirtual(dir, stream))
	}
	k.HelmCharts, k.HelmGlobals, k.HelmChartInflationGenerator = nil, nil, nil
	return nil
}

func (j *job) inflateOne(chart *values.Release) ([]byte, error) {
	switch {
	case chart.Broken != nil:
		return nil, chart.Broken
	case chart.Dir == "" && j.Omit == nil:
		return nil, fmt.Errorf("%s %w", MissingChart(chart).Text, ErrRemote)
	case chart.Dir == "":
		j.omit(MissingChart(chart))
		return nil, nil
	}
	for _, text := range chart.Missing {
		if j.Omit == nil {
			return nil, fmt.Errorf("%s %w", text, ErrRemote)
		}
		j.omit(Missing{Kind: MissingRemote, Text: text, Changes: true})
	}
	settings, around := Release{}.With(chart), j.spec.Release
	settings.KubeVersion = cmp.Or(settings.KubeVersion, around.KubeVersion)
	settings.APIVersions = slices.Concat(settings.APIVersions, around.APIVersions)
	// Helm would take that of the user's kubeconfig.
	settings.Namespace = cmp.Or(settings.Namespace, "default")
	helm := j.Renderer
	if j.Omit != nil {
		helm.Omit = j.omit
	}
	stream, err := helm.helm(j.ctx, chart.Dir, settings)
	if err != nil {
		return nil, err
	}
	return markGenerated(stream)
}

// markGenerated keeps a kustomization's namespace off a chart's resources, as kustomize does for those that it inflates.
func markGenerated(stream []byte) ([]byte, error) {
	set := &manifest.Set{}
	if err := set.Load("the output of helm", stream); err != nil {
		return nil, err
	}
	for _, r := range set.All() {
		if annotations, err := node.EnsureMap(r.Root(), "metadata", "annotations"); err == nil {
			node.Set(annotations, konfig.HelmGeneratedAnnotation, node.String("true"))
		}
	}
	pieces, err := set.Stream()
	return bytes.Join(pieces, nil), err
}
