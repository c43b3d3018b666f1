package render

import (
	"io/fs"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// MarkItems gives the items of a ResourceList their sources. kpt sends a package's kustomizations along with its
// resources, each with its path. kustomize sends rendered resources and no kustomization, so nothing is marked.
func MarkItems(set *manifest.Set) {
	resources := set.All()
	if !slices.ContainsFunc(resources, isKustomization) {
		return
	}
	files := items{}
	for _, r := range resources {
		if r.Path() != "" {
			files.add(r)
		}
	}
	layout := NewLayout(files)
	for path := range files {
		layout.AddParents(path)
	}
	sources := map[string]manifest.Source{}
	for path, held := range files {
		if len(held) == 0 {
			continue
		}
		source := layout.Source(path, false)
		if k := layout.KustomizationAt(path); k != nil && k.HasInlinePatch() {
			source.Unrendered = HoldsPatch
		}
		sources[held[0].Path()] = source
	}
	set.SetSources(sources)
}

// HoldsPatch is the reason why a kustomization with an inline patch is unrendered.
const HoldsPatch = "holds an inline patch"

func isKustomization(r *manifest.Resource) bool { return r.Identity().Group() == kustomizeGroup }

// items shows a ResourceList as Files: the resources by path, with none for a directory.
type items map[string][]*manifest.Resource

const itemsRoot = string(filepath.Separator)

func (files items) add(r *manifest.Resource) {
	path := filepath.Join(itemsRoot, r.Path())
	files[path] = append(files[path], r)
	for path != itemsRoot {
		if path = filepath.Dir(path); files[path] == nil {
			files[path] = nil
		}
	}
}

func (files items) Resolve(path string) (string, error) {
	if _, found := files[path]; !found {
		return "", fs.ErrNotExist
	}
	return path, nil
}

func (files items) ReadFile(path string) ([]byte, error) {
	if len(files[path]) == 0 {
		return nil, fs.ErrNotExist
	}
	var text []byte
	for _, r := range files[path] {
		text = append(text, "---\n"+node.JSON(r.Root())+"\n"...)
	}
	return text, nil
}

func (items) Name(path string) string { return path[len(itemsRoot):] }
