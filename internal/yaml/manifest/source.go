package manifest

import (
	"maps"
	"slices"
)

// Source says what a file is to the kustomizations and charts around it. It is zero for a plain manifest.
type Source struct {
	// Owner says what renders the file, such as "a resource of base/kustomization.yaml".
	// Files with different owners may go to different namespaces or clusters.
	Owner string
	// Builds names the kustomizations that are certain to get the file's resources under their present names.
	Builds []string
	// InComponent is true of a resource that a kustomize component adds.
	InComponent bool
	// Unlisted is true of a file that is below a kustomization, but that none uses.
	Unlisted bool
	// Unrendered says why the file means nothing until it is rendered, such as "is a patch of prod/kustomization.yaml".
	Unrendered string
	// SwitchedOff is true of an unrendered file that no kustomization uses.
	SwitchedOff bool
	// Remedy says how to get an unrendered file checked, if there is more to say than to render it.
	Remedy string
	// Unit names the unit of a source tree that the file belongs to.
	Unit string
	// IsInput is true if the command works on that unit, and does not only read it as context.
	IsInput bool
	// Namespace is where the unit deploys resources that name none. It wins over the set's default.
	Namespace string
	// Partial is true if the unit was rendered without a part that may change its resources.
	Partial bool
	// Tracer is set if kustomize or Helm rendered the file.
	Tracer Tracer
}

// SetSources records the sources by path. The documents of an unrendered file stop being resources:
// no function sees them, and they reach the output as they are.
func (s *Set) SetSources(sources map[string]Source) {
	if s.sources = sources; len(sources) > 0 {
		s.resources = slices.DeleteFunc(s.resources, func(r *Resource) bool { return r.Source().Unrendered != "" })
	}
}

// Source returns the source of the resource's file.
func (r *Resource) Source() Source {
	if r.Implied() != nil {
		return Source{Unit: r.Implied().Unit}
	}
	if len(r.set.sources) == 0 {
		return Source{}
	}
	return r.set.sources[r.Path()]
}

// Unrendered returns an empty resource for each unrendered file, in path order, for findings to point at.
func (s *Set) Unrendered() []*Resource {
	var files []*Resource
	for _, path := range slices.Sorted(maps.Keys(s.sources)) {
		if s.sources[path].Unrendered != "" {
			files = append(files, s.standIn(path))
		}
	}
	return files
}
