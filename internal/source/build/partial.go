package build

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file leaves out of a kustomization what cannot be had offline, so that the rest renders.

// MissingKind is why a part is missing.
type MissingKind int

// The kinds.
const (
	// MissingRemote is a base, chart or file that would have to be downloaded.
	MissingRemote MissingKind = iota
	// MissingPlugin is what a program would generate or change.
	MissingPlugin
	// MissingSecret is a file or a variable that is kept out of the repository.
	MissingSecret
	// MissingSetting is a value or a patch that the deployer adds.
	MissingSetting
	// MissingFile is a manifest that does not parse.
	MissingFile
)

// Missing is a part that a unit was rendered without.
type Missing struct {
	Kind MissingKind
	// Text names it, as in "the remote base URL".
	Text string
	// Changes is true if it may change what did render. Otherwise it can only add resources.
	Changes bool
	// Remote is its address, if it can be downloaded.
	Remote render.Remote
	// Alias is the key of a chart's dependency.
	Alias string
}

// MissingChart stands for the chart of a release.
func MissingChart(r *values.Release) Missing {
	text := "the chart " + r.Chart
	if r.Repository != "" {
		text += " of " + secret.HideInput(r.Repository)
	}
	return Missing{Kind: MissingRemote, Text: text, Remote: release.RemoteOf(r), Alias: r.Alias}
}

// lenience holds what a build lets go, because it failed for what a missing part may hold.
type lenience struct {
	// patches gives each patch a target, so that one without a resource does nothing.
	patches bool
	// references drops replacements, variables and replicas.
	references bool
	// pluginDirectories drops the generators and transformers that a kustomization configures.
	pluginDirectories bool
	// generators names those that would merge into a ConfigMap or Secret which is not there.
	generators []string
}

var (
	lacksTarget    = regexp.MustCompile(`no matches for Id|failed to find unique target|no resource matches strategic merge patch`)
	lacksReference = regexp.MustCompile(`nothing selected by|is missing for replacement source|cannot be mapped to a field|` +
		`does not match a config with|field specified in var|unable to find field`)
	lacksGenerated = regexp.MustCompile(`Name:\\*"([^"\\]*)\\*", Namespace:[^}]*\} does not exist; cannot merge or replace`)
)

// relax reports whether the build may succeed with more left out.
func (j *job) relax(err error) bool {
	message, l := err.Error(), &j.lenience
	generated := lacksGenerated.FindStringSubmatch(message)
	switch {
	case j.Omit == nil:
		return false
	case strings.Contains(message, "external plugins disabled") && !l.pluginDirectories:
		l.pluginDirectories = true
	case !j.spent.omitted:
		return false
	case lacksTarget.MatchString(message) && !l.patches && j.spent.lacksResources:
		l.patches = true
	case lacksReference.MatchString(message) && !l.references:
		l.references = true
	case generated != nil && j.spent.lacksResources && !slices.Contains(l.generators, generated[1]):
		l.generators = append(l.generators, generated[1])
	default:
		return false
	}
	return true
}

func (j *job) omit(missing Missing) {
	j.spent.omitted = true
	j.spent.lacksResources = j.spent.lacksResources || missing.Kind != MissingSecret
	j.Omit(missing)
}

// leaveOut takes the missing parts out of the kustomization of dir, and puts in the copies of those that were downloaded.
func (j *job) leaveOut(dir string, k *types.Kustomization) {
	k.Resources = j.withoutRemotes(dir, k.Resources, "base", false)
	k.Components = j.withoutRemotes(dir, k.Components, "component", true)
	k.Generators = j.withoutPlugins(dir, j.withoutRemotes(dir, k.Generators, "generator", false), false)
	k.Transformers = j.withoutPlugins(dir, j.withoutRemotes(dir, k.Transformers, "transformer", true), true)
	k.Configurations = j.withoutRemotes(dir, k.Configurations, "configuration", true)
	k.Crds = j.withoutRemotes(dir, k.Crds, "CRD", true)
	k.Validators = nil
	for i, patch := range k.Patches {
		k.Patches[i].Path = strings.Join(j.withoutRemotes(dir, []string{patch.Path}, "patch", true), "")
	}
	k.Patches = slices.DeleteFunc(k.Patches, func(patch types.Patch) bool { return patch.Path == "" && patch.Patch == "" })
	if path := k.OpenAPI["path"]; remote.MatchString(path) {
		j.omit(Missing{Kind: MissingRemote, Text: "the remote schema " + secret.HideInput(path), Changes: true})
		k.OpenAPI = nil
	}
	for i := range k.ConfigMapGenerator {
		generator := &k.ConfigMapGenerator[i]
		generator.FileSources = j.withoutFiles(dir, generator.FileSources, false)
	}
	for i := range k.SecretGenerator {
		generator := &k.SecretGenerator[i]
		generator.EnvSources, generator.FileSources = j.withoutFiles(dir, generator.EnvSources, true), j.withoutFiles(dir, generator.FileSources, true)
	}
}

// withoutRemotes is the one place where an entry of a kustomization is looked up in the cache.
func (j *job) withoutRemotes(dir string, entries []string, what string, changes bool) []string {
	var kept []string
	for _, entry := range entries {
		if !remote.MatchString(entry) {
			kept = append(kept, entry)
		} else if cached, err := filepath.Rel(dir, j.Cached(render.Remote{URL: entry})); err == nil {
			kept = append(kept, cached)
		} else {
			text := "the remote " + what + " " + secret.HideInput(entry)
			j.omit(Missing{Kind: MissingRemote, Text: text, Changes: changes, Remote: render.Remote{URL: entry}})
		}
	}
	return kept
}

// withoutFiles drops the sources of a generator that are remote, and those of a Secret that are kept out of Git.
func (j *job) withoutFiles(dir string, sources []string, isSecret bool) []string {
	return slices.DeleteFunc(sources, func(source string) bool {
		// A source is PATH or KEY=PATH.
		name := source
		if _, path, named := strings.Cut(source, "="); named && !remote.MatchString(source) {
			name = path
		}
		switch _, err := j.Resolve(filepath.Join(dir, name)); {
		case remote.MatchString(name):
			j.omit(Missing{Kind: MissingRemote, Text: "the remote file " + secret.HideInput(name)})
		case isSecret && errors.Is(err, fs.ErrNotExist):
			j.omit(Missing{Kind: MissingSecret, Text: "the secret's file " + j.Name(filepath.Join(dir, name))})
		default:
			return false
		}
		return true
	})
}

// withoutPlugins keeps the configs of kustomize's built-in plugins.
func (j *job) withoutPlugins(dir string, entries []string, changes bool) []string {
	var kept []string
	for _, entry := range entries {
		if path, err := j.Find(dir, entry); err == nil && j.Repository.IsDir(path) && j.lenience.pluginDirectories {
			j.omit(Missing{Kind: MissingPlugin, Text: "the plugins in " + j.Name(path), Changes: changes})
			continue
		}
		var builtins []string
		configs := j.configsOf(dir, entry)
		for _, config := range configs {
			if kind := node.Text(config, "kind"); node.Text(config, "apiVersion") != "builtin" || kind == "HelmChartInflationGenerator" {
				j.omit(Missing{Kind: MissingPlugin, Text: "the kustomize plugin " + kind, Changes: changes})
			} else {
				builtins = append(builtins, node.JSON(config)+"\n")
			}
		}
		if len(builtins) == len(configs) {
			builtins = []string{entry}
		}
		kept = append(kept, builtins...)
	}
	return kept
}

// letGo applies the job's lenience to the kustomization of dir.
//
//nolint:staticcheck // The fields are deprecated, but kustomize still applies them.
func (j *job) letGo(dir string, k *types.Kustomization) {
	if j.lenience.references && len(k.Replacements)+len(k.Vars)+len(k.Replicas) > 0 {
		changes := len(k.Replacements)+len(k.Vars) > 0
		j.omit(Missing{Kind: MissingSetting, Text: "the replacements, vars and replicas of " + j.Name(dir), Changes: changes})
		k.Replacements, k.Vars, k.Replicas = nil, nil, nil
	}
	merges := func(generator types.GeneratorArgs) bool {
		return generator.Behavior != "" && generator.Behavior != "create" && slices.Contains(j.lenience.generators, generator.Name)
	}
	k.ConfigMapGenerator = slices.DeleteFunc(k.ConfigMapGenerator, func(each types.ConfigMapArgs) bool { return merges(each.GeneratorArgs) })
	k.SecretGenerator = slices.DeleteFunc(k.SecretGenerator, func(each types.SecretArgs) bool { return merges(each.GeneratorArgs) })
	if !j.lenience.patches {
		return
	}
	var patches []types.Patch
	for _, entry := range k.PatchesStrategicMerge {
		patches = append(patches, j.targeted(dir, string(entry), types.Patch{Path: string(entry)})...)
	}
	for _, patch := range k.Patches {
		patches = append(patches, j.targeted(dir, patch.Path+patch.Patch, patch)...)
	}
	k.Patches, k.PatchesStrategicMerge = patches, nil
}

// targeted returns each document of a strategic merge patch with the target that it names.
func (j *job) targeted(dir, entry string, patch types.Patch) []types.Patch {
	documents := j.configsOf(dir, entry)
	if patch.Target != nil || len(documents) == 0 || !node.IsMap(documents[0]) {
		return []types.Patch{patch}
	}
	return lists.Map(documents, func(document *node.Node) types.Patch {
		id := manifest.IdentityOf(document)
		target := &types.Selector{}
		target.Group, target.Kind = regexp.QuoteMeta(id.Group()), id.Kind
		target.Name, target.Namespace = regexp.QuoteMeta(id.Name), id.Namespace
		return types.Patch{Patch: node.JSON(document), Target: target, Options: patch.Options}
	})
}
