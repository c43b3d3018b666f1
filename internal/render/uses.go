package render

import (
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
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
			l.uses[path] = append(l.uses[path], Use{Resource, k})
		}
	}
	for _, patch := range k.allPatches() {
		l.use(k, Patch, patch.Path)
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
	l.use(k, Setting, slices.Concat(k.Configurations, k.Crds, []string{k.OpenAPI["path"]})...)
	l.usePlugins(k, k.Dir(), slices.Concat(k.Generators, k.Transformers, k.Validators), map[string]bool{})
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
			l.uses[path] = append(l.uses[path], Use{role, k})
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
			l.usePluginInputs(k, []byte(entry))
			continue
		}
		if seen[path] {
			continue
		}
		seen[path] = true
		if nested := l.read(path).kustomization; nested != nil {
			l.usePlugins(k, path, slices.Concat(nested.Resources, nested.Components), seen)
			continue
		}
		l.uses[path] = append(l.uses[path], Use{PluginConfig, k})
		if text, err := l.files.ReadFile(path); err == nil {
			l.usePluginInputs(k, text)
		}
	}
}

// usePluginInputs records the files that kustomize's built-in plugins read. Their paths start from
// the kustomization that runs the plugin, wherever its config is.
func (l *Layout) usePluginInputs(k *Kustomization, text []byte) {
	// kustomize refuses to build with a config that does not parse, so such a config uses nothing.
	configs, _ := manifest.ParseFile(k.Name, text)
	for _, config := range configs {
		l.use(k, Patch, append(node.Texts(config, "paths"), node.Text(config, "path"))...)
		for _, replacement := range node.Items(config, "replacements") {
			l.use(k, Patch, node.Text(replacement, "path"))
		}
		l.useSources(k, types.KvPairSources{FileSources: node.Texts(config, "files"), EnvSources: node.Texts(config, "envs")})
		l.use(k, GeneratorSource, append(node.Texts(config, "additionalValuesFiles"), node.Text(config, "valuesFile"))...)
		l.use(k, Setting, node.Text(config, "targetFilePath"))
	}
}
