package render

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// addUses records each file that a kustomization names, and reads the kustomizations that it includes.
func (l *Layout) addUses(k *Kustomization) {
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		path, found := l.resolve(k.Dir(), entry)
		if !found {
			k.Missing = append(k.Missing, entry)
		} else if included := l.read(path).kustomization; included != nil {
			k.Includes, included.includedBy = append(k.Includes, included), append(included.includedBy, k)
		} else {
			l.record(k, Resource, path)
		}
	}
	for _, patch := range k.allPatches() {
		l.usePatch(k, k.File, patch)
	}
	for _, replacement := range k.Replacements {
		l.use(k, Patch, replacement.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		l.useSources(k, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		l.useSources(k, generator.KvPairSources)
	}
	for _, chart := range k.HelmCharts {
		l.use(k, GeneratorSource, append([]string{chart.ValuesFile}, chart.AdditionalValuesFiles...)...)
	}
	for _, path := range k.ChartPaths() {
		if dir, found := l.resolve(k.Dir(), path); found {
			k.Charts = append(k.Charts, dir)
		}
	}
	l.use(k, Setting, slices.Concat(k.Configurations, k.Crds, []string{k.OpenAPI["path"]})...)
	l.usePlugins(k, k.Dir(), slices.Concat(k.Generators, k.Transformers, k.Validators), map[string]bool{})
}

// ChartPath returns where kustomize looks for a chart before it would download it.
func ChartPath(chartHome string, chart Remote) string {
	home := cmp.Or(chartHome, types.HelmDefaultHome)
	if chart.URL != "" && chart.Version != "" {
		home = filepath.Join(home, chart.Chart+"-"+chart.Version)
	}
	return filepath.Join(home, chart.Chart)
}

// ChartPaths returns the ChartPath of each of its helmCharts.
func (k *Kustomization) ChartPaths() []string {
	return lists.Map(k.HelmCharts, func(chart types.HelmChart) string {
		return ChartPath(cmp.Or(k.HelmGlobals, &types.HelmGlobals{}).ChartHome, Remote{chart.Repo, chart.Name, chart.Version})
	})
}

// Deployed returns the kustomization of a directory as a GitOps tool changes it before the build. file is where that is written.
// If the directory has none, it lists the resources, as the one that Flux generates does.
func (l *Layout) Deployed(dir string, resources []string, with types.Kustomization, file string) *Kustomization {
	var k Kustomization
	if own := l.read(dir).kustomization; own != nil && resources == nil {
		k = *own
	} else {
		k = Kustomization{File: filepath.Join(dir, KustomizationNames[0]), Name: l.files.Name(dir), Generated: true}
		with.Resources = resources
	}
	k.Namespace = cmp.Or(with.Namespace, k.Namespace)
	k.NamePrefix, k.NameSuffix = cmp.Or(with.NamePrefix, k.NamePrefix), cmp.Or(with.NameSuffix, k.NameSuffix)
	k.Includes, k.Reads, k.Applies = slices.Clip(k.Includes), slices.Clip(k.Reads), slices.Clip(k.Applies)
	for _, entry := range slices.Concat(with.Resources, with.Components) {
		if path, found := l.resolve(dir, entry); found && l.read(path).kustomization != nil {
			k.Includes = append(k.Includes, l.read(path).kustomization)
		} else if found {
			k.Reads = append(k.Reads, Read{path, Resource})
		}
	}
	for _, patch := range with.Patches {
		if path, found := l.resolve(dir, patch.Path); found {
			k.Reads, k.Applies = append(k.Reads, Read{path, Patch}), append(k.Applies, PatchText{File: path, Target: patch.Target})
		} else if file != "" {
			k.Applies = append(k.Applies, PatchText{file, patch.Patch, patch.Target})
		}
	}
	return &k
}

func (l *Layout) record(k *Kustomization, role Role, path string) {
	l.uses[path], k.Reads = append(l.uses[path], Use{role, k}), append(k.Reads, Read{path, role})
}

// usePatch takes a patch that the file in declares.
func (l *Layout) usePatch(k *Kustomization, in string, patch types.Patch) {
	if path, found := l.resolve(k.Dir(), patch.Path); found {
		l.record(k, Patch, path)
		k.Applies = append(k.Applies, PatchText{File: path, Target: patch.Target})
	} else if patch.Patch != "" {
		k.Applies = append(k.Applies, PatchText{in, patch.Patch, patch.Target})
	}
}

func (l *Layout) resolve(dir, entry string) (string, bool) {
	if entry == "" {
		return "", false
	}
	if !filepath.IsAbs(entry) {
		entry = filepath.Join(dir, entry)
	}
	path, err := l.files.Resolve(entry)
	return path, err == nil
}

// use passes over an entry that is inline, remote or missing.
func (l *Layout) use(k *Kustomization, role Role, entries ...string) {
	for _, entry := range entries {
		if path, found := l.resolve(k.Dir(), entry); found {
			l.record(k, role, path)
		}
	}
}

func (l *Layout) useSources(k *Kustomization, sources types.KvPairSources) {
	for _, source := range sources.FileSources {
		// A source is PATH or KEY=PATH.
		l.use(k, GeneratorSource, source[strings.Index(source, "=")+1:])
	}
	l.use(k, GeneratorSource, sources.EnvSources...)
}

// usePlugins follows the entries of generators, transformers and validators. Each is the text of a config,
// a file of configs, or a directory whose kustomization has configs as its resources.
func (l *Layout) usePlugins(k *Kustomization, dir string, entries []string, seen map[string]bool) {
	for _, entry := range entries {
		path, found := l.resolve(dir, entry)
		if !found {
			l.usePluginInputs(k, k.File, []byte(entry))
			continue
		}
		if seen[path] {
			continue
		}
		seen[path] = true
		if nested := l.read(path).kustomization; nested != nil {
			k.Plugins = append(k.Plugins, nested)
			l.usePlugins(k, path, slices.Concat(nested.Resources, nested.Components), seen)
			continue
		}
		l.record(k, PluginConfig, path)
		if text, err := l.files.ReadFile(path); err == nil {
			l.usePluginInputs(k, path, text)
		}
	}
}

// usePluginInputs records the files that kustomize's built-in plugins read. Their paths start from
// the kustomization that runs the plugin, wherever its config is.
func (l *Layout) usePluginInputs(k *Kustomization, file string, text []byte) {
	// kustomize refuses to build with a config that does not parse, so such a config uses nothing.
	configs, _ := manifest.ParseFile(k.Name, text)
	for _, config := range configs {
		var target *types.Selector
		_ = node.Decode(node.Get(config, "target"), &target) // kustomize reports a target that is none
		for _, path := range append(node.Texts(config, "paths"), node.Text(config, "path")) {
			l.usePatch(k, file, types.Patch{Path: path, Target: target})
		}
		for _, key := range []string{"patch", "patches", "jsonOp"} {
			l.usePatch(k, file, types.Patch{Patch: node.Text(config, key), Target: target})
		}
		for _, replacement := range node.Items(config, "replacements") {
			l.use(k, Patch, node.Text(replacement, "path"))
		}
		l.useSources(k, types.KvPairSources{FileSources: node.Texts(config, "files"), EnvSources: node.Texts(config, "envs")})
		l.use(k, GeneratorSource, append(node.Texts(config, "additionalValuesFiles"), node.Text(config, "valuesFile"))...)
		l.use(k, Setting, node.Text(config, "targetFilePath"))
	}
}
