package manifest

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// trial holds what it takes to undo the edits of one Try.
type trial struct {
	undo  []func()
	saved map[*Resource]bool
	// nested is true inside another Try, whose edits a copy may hold.
	nested bool
}

// Try runs edit, and then takes back all that it changed, added or removed. It copies only the trees that Root hands out,
// and keeps the copy of one that was not changed for the next call.
// The resources stay valid, but no node from before or during the call does.
func (s *Set) Try(edit func()) {
	outer := s.trial
	s.trial = &trial{saved: map[*Resource]bool{}, nested: outer != nil}
	resources, files := slices.Clip(s.resources), slices.Clip(s.files)
	edit()
	for _, undo := range slices.Backward(s.trial.undo) {
		undo()
	}
	s.trial, s.resources, s.files = outer, resources, files
}

// Without runs read on the set as it would be without some of its resources.
func (s *Set) Without(hidden []*Resource, read func()) {
	for _, r := range hidden {
		r.removed = true
	}
	read()
	for _, r := range hidden {
		r.removed = false
	}
}

func (s *Set) onUndo(undo func()) {
	if s.trial != nil {
		s.trial.undo = append(s.trial.undo, undo)
	}
}

// saveTree is called before r's tree can be edited.
func (r *Resource) saveTree() {
	t := r.set.trial
	if t == nil {
		r.spare = nil
		return
	}
	if t.saved[r] {
		return
	}
	t.saved[r] = true
	root, saved := r.root(), r.spare
	if r.spare = nil; saved == nil {
		saved = node.Clone(root)
	}
	r.set.onUndo(func() {
		if !identical(root, saved) {
			*root, r.locator = *saved, node.Locator{}
		} else if !t.nested {
			r.spare = saved
		}
	})
}

// identical differs from node.Equal in that it compares all that an edit can change.
func identical(a, b *node.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && a.Tag == b.Tag && a.Style == b.Style && a.Line == b.Line && a.Column == b.Column &&
		a.HeadComment == b.HeadComment && a.LineComment == b.LineComment && a.FootComment == b.FootComment &&
		slices.EqualFunc(a.Content, b.Content, identical)
}

// discard takes back Add.
func (r *Resource) discard() {
	if r.item != nil {
		node.Remove(r.list, func(item *node.Node) bool { return item == r.item })
		return
	}
	r.doc.file.docs = slices.DeleteFunc(r.doc.file.docs, func(d *document) bool { return d == r.doc })
}
