package manifest

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Implied says how a resource that no file holds follows from a declaration, such as the release of a remote chart.
type Implied struct {
	// By is the declaration. It may be of another set.
	By *Resource
	// Unit names the unit of a source tree that deploys the resource, or is "".
	Unit string
	// Partial is true if the resource may have more than is known of it.
	Partial bool
	// Trace returns the place that sets a field. Line counts within the field's text, and is 0 for the field itself.
	Trace func(field node.Path, line int) Origin
}

// Imply adds a resource that is read and edited like the others, but reaches no output. Call it after all files are loaded.
// A literal string has the line 1, on its key too, if findings are to point into it. No other node has a line.
func (s *Set) Imply(root *node.Node, implied *Implied) *Resource {
	r := s.standIn(implied.By.Path())
	r.doc.tree, r.doc.line, r.doc.implied = root, 1, implied
	s.resources = append(s.resources, r)
	return r
}

// Implied returns nil for a resource that a file holds.
func (r *Resource) Implied() *Implied { return r.doc.implied }

// Partial reports whether the resource may have more than is known of it, since a part of what renders it is missing.
func (r *Resource) Partial() bool {
	if r.doc.implied != nil {
		return r.doc.implied.Partial
	}
	return r.Source().Partial
}

// lastInFile returns the last resource that is not implied, or nil.
func (s *Set) lastInFile() *Resource {
	for _, r := range slices.Backward(s.resources) {
		if r.Implied() == nil {
			return r
		}
	}
	return nil
}
