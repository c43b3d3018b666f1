package manifest

import "meshpatch.dev/meshpatch/internal/yaml/node"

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
