package mesh

import (
	"iter"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Index is one way to find resources without a scan, such as Ingresses by the Services that they name.
// Declare it as a package variable. A mesh fills it when it is first used.
type Index struct {
	Kinds []Kind
	// Word, unless it is "", is mentioned by each resource of interest. The others are not parsed.
	Word string
	// Keys returns the keys under which to find a resource.
	Keys func(*Mesh, *manifest.Resource) []string
}

type indexKey struct{ namespace, key string }

const anyNamespace = "*"

// Lookup yields the resources of List that have any of the keys and may be in the namespace, or for "" in any.
func (m *Mesh) Lookup(index *Index, namespace string, keys ...string) iter.Seq[*manifest.Resource] {
	namespaces := []string{namespace, ""}
	if namespace == "" {
		namespaces = []string{anyNamespace}
	}
	return func(yield func(*manifest.Resource) bool) {
		entries := Remember(m, index, func() map[indexKey][]*manifest.Resource { return m.entriesOf(index) })
		for _, namespace := range namespaces {
			for _, key := range keys {
				for _, r := range entries[indexKey{namespace, key}] {
					if !yield(r) {
						return
					}
				}
			}
		}
	}
}

func (m *Mesh) entriesOf(index *Index) map[indexKey][]*manifest.Resource {
	entries := map[indexKey][]*manifest.Resource{}
	for _, r := range m.Mentioning(index.Word, index.Kinds...) {
		for _, key := range lists.Distinct(index.Keys(m, r)) {
			for _, at := range []indexKey{{r.Namespace(), key}, {anyNamespace, key}} {
				entries[at] = append(entries[at], r)
			}
		}
	}
	return entries
}

// Mentioning is List, less the resources that cannot hold word.
func (m *Mesh) Mentioning(word string, kinds ...Kind) []*manifest.Resource {
	return slices.DeleteFunc(m.List(kinds...), func(r *manifest.Resource) bool { return !r.Mentions(word) })
}

// Editable leaves out the resources that only the cluster has. It reuses the slice.
func (m *Mesh) Editable(resources []*manifest.Resource) []*manifest.Resource {
	return slices.DeleteFunc(resources, func(r *manifest.Resource) bool { return !m.InInput(r) })
}
