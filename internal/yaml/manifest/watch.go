package manifest

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Watcher sees a part of a resource just before Root or Peek first returns it. The whole resource has no keys.
type Watcher func(r *Resource, keys []string, value *node.Node)

// Watch replaces the set's watcher. It shows the watcher the metadata of the documents that are parsed already,
// which include all whose name or namespace is more than a plain value.
func (s *Set) Watch(watcher Watcher) {
	s.watcher = watcher
	for _, r := range s.resources {
		if r.watched = nil; r.doc.parsed() && !r.removed {
			r.Peek("metadata")
		}
	}
}

func (r *Resource) handOut(keys []string, value *node.Node) *node.Node {
	if value == nil && len(keys) == 1 {
		return nil
	}
	includes := func(seen []string) bool { return len(seen) <= len(keys) && slices.Equal(seen, keys[:len(seen)]) }
	if r.set.watcher != nil && !slices.ContainsFunc(r.watched, includes) {
		r.watched = append(r.watched, slices.Clone(keys))
		r.set.watcher(r, keys, value)
	}
	return value
}
