package mergeduplicates

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// path is a position in a resource.
type path struct {
	// keys leads to it, with no step for a list item.
	keys []string
	// label is for messages, and names a list item by its key: spec.ports[port=80].name.
	label string
}

func (p path) field(key string) path {
	return path{append(slices.Clip(p.keys), key), node.JoinPath(p.label, key)}
}

func (p path) item(key string) path { return path{p.keys, p.label + "[" + key + "]"} }

// is reports whether the keys are exactly these.
func (p path) is(keys ...string) bool { return slices.Equal(p.keys, keys) }

// endsIn reports whether the last keys are one of the dotted tails.
func (p path) endsIn(tails ...string) bool {
	return slices.ContainsFunc(tails, func(tail string) bool {
		start := len(p.keys) - strings.Count(tail, ".") - 1
		return start >= 0 && strings.Join(p.keys[start:], ".") == tail
	})
}
