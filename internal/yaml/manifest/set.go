// Package manifest holds Kubernetes resources together with the bytes they came from.
//
// A document is parsed only when a function asks for its tree. On output the tree is compared with
// a pristine copy, and only what differs is spliced into the original text.
package manifest

import (
	"cmp"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Set is the resources of one run.
type Set struct {
	// DefaultNamespace is the namespace of resources that name none, or "" if it is unknown.
	DefaultNamespace string

	files     []*File
	resources []*Resource
	aliases   node.Budget
	sources   map[string]Source
	// holdsConfigs is true if the documents need not be resources.
	holdsConfigs bool
	watcher      Watcher
	trial        *trial

	mutex sync.Mutex
	err   error
}

// Files returns the files in the order they were loaded.
func (s *Set) Files() []*File { return s.files }

// Err returns the first fault found in a document that was parsed on demand.
func (s *Set) Err() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

func (s *Set) fail(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.err = cmp.Or(s.err, err)
}

// All returns every resource in input order, local config included, and parses none. A nil Set has none.
func (s *Set) All() []*Resource {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.resources), func(r *Resource) bool { return r.removed })
}

// Select parses and returns the resources of an API group and any of the kinds, in input order.
// It leaves out local config. The core group is "".
func (s *Set) Select(group string, kinds ...string) []*Resource {
	selected := s.ofKinds(group, kinds)
	s.Parse(selected)
	return slices.DeleteFunc(selected, (*Resource).LocalConfig)
}

// List is Select without the parse.
func (s *Set) List(group string, kinds ...string) []*Resource {
	return slices.DeleteFunc(s.ofKinds(group, kinds), (*Resource).LocalConfig)
}

func (s *Set) ofKinds(group string, kinds []string) []*Resource {
	return lists.Filter(s.resources, func(r *Resource) bool {
		return !r.removed && slices.Contains(kinds, r.Kind()) && r.Identity().Group() == group
	})
}

// Parse parses the resources on all cores, which is faster than one Root call after another.
func (s *Set) Parse(resources []*Resource) {
	var docs []*document
	for _, r := range resources {
		if !r.doc.parsed() {
			docs = append(docs, r.doc)
		}
	}
	if err := inParallel(docs, (*document).parse); err != nil {
		s.fail(err)
	}
}

// Namesake returns the resource with the same group, kind, namespace and name as root, or nil.
func (s *Set) Namesake(root *node.Node) *Resource {
	wanted := IdentityOf(root)
	for _, r := range s.resources {
		id := r.Identity()
		if r.removed || id.Name != wanted.Name || id.Kind != wanted.Kind || id.Group() != wanted.Group() {
			continue
		}
		// One that names no namespace may get it from its unit.
		if id.Namespace == wanted.Namespace || r.Namespace() == namespaceIn(wanted, s.DefaultNamespace) {
			return r
		}
	}
	return nil
}

// Add puts a new resource at the end of near's file or List, or of the last file if near is nil.
func (s *Set) Add(root *node.Node, near *Resource) *Resource {
	r := &Resource{set: s, near: near}
	if near != nil && near.Implied() != nil {
		near = near.Implied().By
	}
	if !s.Holds(near) {
		near = s.lastInFile()
	}
	switch {
	case !s.Holds(near):
		if len(s.files) == 0 {
			s.files = append(s.files, &File{set: s, newline: "\n"})
		}
		r.doc = s.files[len(s.files)-1].add(root, nil)
	case near.item != nil && near.implied.Kind == "":
		r.doc, r.item, r.list = near.doc, root, near.list
		r.implied = near.implied
		node.Append(r.list, root)
	default:
		r.doc = near.doc.file.add(root, near.doc)
	}
	s.resources = append(s.resources, r)
	s.onUndo(r.discard)
	return r
}

// Near returns the resource that r was added for, which may be of another set, or nil.
func (r *Resource) Near() *Resource { return r.near }

// Remove takes a resource out of the output. It can still be read.
func (s *Set) Remove(r *Resource) {
	removed, docRemoved, dropped := r.removed, r.doc.removed, r.doc.dropped
	s.onUndo(func() { r.removed, r.doc.removed, r.doc.dropped = removed, docRemoved, dropped })
	r.removed = true
	if r.item == nil {
		r.doc.removed = true
		return
	}
	r.doc.dropped = append(r.doc.dropped, r)
}

// sweep takes the removed items out of their Lists, each List in one pass.
func (d *document) sweep() {
	items, holders := map[*node.Node]bool{}, map[*node.Node]bool{}
	for _, r := range d.dropped {
		items[r.item], holders[r.list] = true, true
	}
	for list := range holders {
		node.Remove(list, func(item *node.Node) bool { return items[item] })
	}
}

// Holds reports whether r was loaded into this set or added to it.
func (s *Set) Holds(r *Resource) bool { return r != nil && r.set == s }

// Texts gives, by path, a way to get each file's text in UTF-8 as it was loaded, for showing its lines.
// It leaves out what kpt or kustomize sent, whose lines are not those of the user's files.
func (s *Set) Texts() map[string]func() []byte {
	texts := map[string]func() []byte{}
	for _, f := range s.files {
		if !f.hosted {
			texts[f.Path] = sync.OnceValue(func() []byte {
				text, _, _ := decode(f.original) // It was decoded once, to be loaded.
				return text
			})
		}
	}
	return texts
}

// Copy returns a set whose edits never reach s. The two share their text, so only parsed documents cost memory.
func (s *Set) Copy() *Set {
	copied := &Set{DefaultNamespace: s.DefaultNamespace, holdsConfigs: s.holdsConfigs, err: s.Err()}
	for _, original := range s.files {
		file := *original
		file.set, file.docs = copied, make([]*document, len(original.docs))
		for i, d := range original.docs {
			file.docs[i] = d.copyTo(&file)
			if !d.removed {
				copied.resources = (&Resource{set: copied, doc: file.docs[i]}).flatten(copied.resources)
			}
		}
		copied.files = append(copied.files, &file)
	}
	copied.SetSources(s.sources)
	for _, r := range s.resources {
		if r.Implied() != nil && !r.removed {
			copied.Imply(node.Clone(r.doc.tree), r.Implied())
		}
	}
	return copied
}

func (d *document) copyTo(file *File) *document {
	d.sweep()
	copied := *d
	copied.file, copied.tree, copied.dropped = file, node.Clone(d.tree), nil
	return &copied
}
