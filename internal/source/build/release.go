package build

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Release is how a chart is installed.
type Release struct {
	Name, Namespace string
	// ValuesFiles are resolved paths. Values is YAML that applies after them, and Set applies last.
	ValuesFiles []string
	Values      string
	Set         []values.Parameter
	// PostRenderers holds kustomizations as JSON, of which the patches and images count.
	PostRenderers []string
	values.Options
}

// With returns the release with what a declaration adds.
func (r Release) With(declared *values.Release) Release {
	r.Name, r.Namespace, r.Options = cmp.Or(declared.Name, r.Name), cmp.Or(declared.Namespace, r.Namespace), declared.Options
	var inline *node.Node
	var last string
	for _, layer := range declared.Layers {
		switch p := layer.Parameter; {
		case p != nil:
			r.Set = append(r.Set, *p)
		case layer.File != "" && layer.File != declared.File && inline == nil:
			// Each document of a file is a layer.
			if layer.File != last {
				r.ValuesFiles, last = append(slices.Clip(r.ValuesFiles), layer.File), layer.File
			}
		case node.IsMap(layer.Root):
			inline = release.Overlay(inline, layer.Root)
		}
	}
	if inline != nil {
		r.Values = node.JSON(inline)
	}
	r.PostRenderers = postRenderersOf(declared)
	return r
}
