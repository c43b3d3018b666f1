package manifest

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// batchSize is how many documents Each holds as trees at one time: enough to keep all cores busy.
const batchSize = 256

// Each lets visit read and edit the resources in turn, without holding all their trees. A tree takes about twenty times
// the memory of its text, so Each writes back and releases the ones that it had to parse. It keeps each in packed form,
// since a later step needs the lines of the original text.
//
// Visit must keep no node of these resources, since a later edit of it would be lost. Nodes from before the call stay valid.
func (s *Set) Each(resources []*Resource, visit func(*Resource)) {
	for batch := range slices.Chunk(resources, batchSize) {
		fresh := slices.DeleteFunc(slices.Clone(batch), func(r *Resource) bool { return r.doc.parsed() })
		s.Parse(fresh)
		for _, r := range batch {
			visit(r)
		}
		if s.trial != nil {
			continue // Try needs the trees to undo the edits.
		}
		if err := inParallel(fresh, (*Resource).release); err != nil {
			s.fail(err)
		}
	}
}

// release is for a resource that is a whole document, as any is that has not been parsed on loading.
// One that cannot be written keeps its tree, so that the error comes with the output, if there is any.
func (r *Resource) release() error {
	d := r.doc
	if edited, err := d.render(); err == nil && d.parsed() {
		d.outline.identity, d.outline.firstLine = IdentityOf(d.tree), d.tree.Line
		d.packed, d.edited = node.Pack(d.tree), edited
		d.tree, d.source, d.metadata, r.locator = nil, nil, nil, node.Locator{}
	}
	return nil
}
