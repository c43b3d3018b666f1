package render

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// KustomizationNames are the file names that kustomize looks for in a directory.
var KustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// HasKustomizationName reports whether a path ends in one of those.
func HasKustomizationName(path string) bool {
	return slices.Contains(KustomizationNames, filepath.Base(path))
}

const kustomizeGroup = "kustomize.config.k8s.io"

// Kustomization is a kustomization or a component, as kustomize loads it: bases count as resources.
type Kustomization struct {
	types.Kustomization
	// File is its path, and Name that path for messages.
	File, Name string
	// Generated is true if File does not exist, and Flux lists all the manifests of the directory.
	Generated bool
	// Err says why it cannot be read.
	Err error
	// Includes holds the kustomizations and components that it lists.
	Includes []*Kustomization
	// Missing holds the resources and components that are remote or do not exist, as it spells them.
	Missing []string
	// Reads holds the files that it names, and Charts the directories of the charts that it inflates.
	Reads  []Read
	Charts []string
	// Applies holds its patches, in the order in which kustomize applies them.
	Applies []PatchText
	// Plugins holds the kustomizations whose resources configure its generators and transformers.
	Plugins []*Kustomization

	// Transformations holds the fields by which it generates or changes resources, in name order.
	Transformations []string

	includedBy []*Kustomization
	text       []byte
}

// Read is a file that a kustomization names.
type Read struct {
	Path string
	Role Role
}

// PatchText says where a patch is written.
type PatchText struct {
	// File holds the patch. If Inline is not "", that is the patch, and is a string somewhere in File.
	File, Inline string
	// Target is nil for a patch that names its resource itself.
	Target *types.Selector
}

// Closure returns it and all the kustomizations that it builds on, each once.
func (k *Kustomization) Closure() []*Kustomization {
	all, seen := []*Kustomization{k}, map[*Kustomization]bool{k: true}
	for i := 0; i < len(all); i++ {
		for _, next := range slices.Concat(all[i].Includes, all[i].Plugins) {
			if !seen[next] {
				all, seen[next] = append(all, next), true
			}
		}
	}
	return all
}

// FilesUsedAs returns the files that its closure uses in a role.
func (k *Kustomization) FilesUsedAs(role Role) []string {
	reads := lists.FlatMap(k.Closure(), func(each *Kustomization) []Read { return each.Reads })
	reads = lists.Filter(reads, func(read Read) bool { return read.Role == role })
	return lists.Map(reads, func(read Read) string { return read.Path })
}

// HasKustomization reports whether a directory holds one.
func HasKustomization(files Files, dir string) bool {
	return dir != "" && readKustomization(files, dir) != nil
}

// readKustomization returns nil if dir holds none.
func readKustomization(files Files, dir string) *Kustomization {
	for _, name := range KustomizationNames {
		k := &Kustomization{File: filepath.Join(dir, name)}
		if k.text, k.Err = files.ReadFile(k.File); errors.Is(k.Err, fs.ErrNotExist) {
			continue
		}
		// Unknown fields are allowed, since a newer kustomize may know them.
		if k.Err == nil {
			if err := yaml.Unmarshal(k.text, &k.Kustomization); err != nil {
				k.Err = errors.New(secret.HideParsed(err.Error()))
			}
		}
		// Flux has a resource of the same kind, which people save under the same name. A field of the wrong type does not stop the decoder.
		if k.APIVersion != "" && !strings.HasPrefix(k.APIVersion, kustomizeGroup) {
			continue
		}
		k.FixKustomization()
		k.Name, k.Transformations = files.Name(k.File), transformationsOf(k.Kustomization)
		return k
	}
	return nil
}

// Dir is the directory that its paths start from.
func (k *Kustomization) Dir() string { return filepath.Dir(k.File) }

// IsComponent reports whether it only adds to the kustomizations that list it.
func (k *Kustomization) IsComponent() bool { return k.Kind == types.ComponentKind }

// HasInlinePatch reports whether it holds the text of a patch, and not only its path.
func (k *Kustomization) HasInlinePatch() bool {
	return slices.ContainsFunc(k.allPatches(), func(p types.Patch) bool { return p.Patch != "" })
}

// allPatches returns the patches of all three fields.
//
//nolint:staticcheck // The fields are deprecated, but kustomize still applies them.
func (k *Kustomization) allPatches() []types.Patch {
	var patches []types.Patch
	for _, entry := range k.PatchesStrategicMerge {
		if isInline(string(entry)) {
			patches = append(patches, types.Patch{Patch: string(entry)})
		} else {
			patches = append(patches, types.Patch{Path: string(entry)})
		}
	}
	return slices.Concat(patches, k.Patches, k.PatchesJson6902)
}

func transformationsOf(k types.Kustomization) []string {
	inert := []string{"apiVersion", "kind", "metadata", "resources", "sortOptions", "buildMetadata", "validators"}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(node.TextMap(node.From(k)))), func(field string) bool {
		return slices.Contains(inert, field)
	})
}

// addBuilds adds its name and, if it passes its resources on unchanged, those of the kustomizations that include it.
func (k *Kustomization) addBuilds(names []string) []string {
	if slices.Contains(names, k.Name) {
		return names
	}
	names = append(names, k.Name)
	if len(k.Transformations) == 0 {
		for _, parent := range k.includedBy {
			names = parent.addBuilds(names)
		}
	}
	return names
}

// seemsToHaveDropped reports whether a file below it, which it does not use, is named in one of its comments
// or has "patch" as a word of its path. Kubebuilder's projects, for one, ship their optional patches that way.
func (k *Kustomization) seemsToHaveDropped(file string) bool {
	path := filepath.ToSlash(strings.TrimPrefix(file[len(k.Dir()):], string(filepath.Separator)))
	words := strings.FieldsFunc(strings.ToLower(path), func(c rune) bool { return !unicode.IsLetter(c) })
	if slices.Contains(words, "patch") || slices.Contains(words, "patches") {
		return true
	}
	entries := strings.FieldsFunc(string(k.text), func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`#"'[]{},`, c) })
	return slices.Contains(entries, path) || slices.Contains(entries, "./"+path)
}

// isInline tells YAML text from a path, in a field that takes either.
func isInline(entry string) bool {
	return strings.Contains(entry, "\n") || strings.HasPrefix(entry, "{")
}

// IncludedMoreThan returns a kustomization that a build of k includes more often than the limit, on all ways together, or nil.
func (k *Kustomization) IncludedMoreThan(limit int) *Kustomization {
	times := map[*Kustomization]int{k: 1}
	var count func(base *Kustomization) int
	count = func(base *Kustomization) int {
		if _, counted := times[base]; !counted {
			times[base] = 0 // This ends a cycle, which kustomize reports.
			for _, parent := range base.includedBy {
				times[base] = min(times[base]+count(parent), limit+1)
			}
		}
		return times[base]
	}
	return lists.First(k.Closure(), func(base *Kustomization) bool { return count(base) > limit })
}
