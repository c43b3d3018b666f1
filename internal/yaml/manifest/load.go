package manifest

import (
	"bytes"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// Load adds the documents of a file. It keeps data, which the caller must not change.
func (s *Set) Load(path string, data []byte) error {
	_, err := s.LoadIf(path, data, func([]*Resource) bool { return true })
	return err
}

// LoadIf is Load for a file that may be no manifest. It adds the file only if wanted accepts its resources.
func (s *Set) LoadIf(path string, data []byte, wanted func([]*Resource) bool) (bool, error) {
	text, form, err := decode(data)
	if err != nil {
		return false, &Error{Path: path, Cause: err.Error()}
	}
	file := &File{Path: path, set: s, original: data, encoding: form, newline: newlineOf(text), docs: split(text)}
	file.number(1)
	if err := file.terminate(text); err != nil {
		return false, err
	}
	resources, err := s.identify(file)
	if err == nil && !s.holdsConfigs {
		err = inParallel(file.docs, (*document).refuseHidden)
	}
	if err != nil || !wanted(resources) {
		return false, err
	}
	s.files, s.resources = append(s.files, file), append(s.resources, resources...)
	return true, nil
}

// number ties the documents to their file, of which the first starts at the given line.
func (f *File) number(line int) {
	for _, d := range f.docs {
		d.file, d.line = f, line+bytes.Count(d.lead, []byte("\n"))
		line = d.nextLine()
	}
}

// terminate gives the last line of the file's text its break, if it has none, and changes no value.
func (f *File) terminate(text []byte) error {
	if f.unterminated = len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")); !f.unterminated {
		return nil
	}
	switch last := f.docs[len(f.docs)-1]; {
	case len(last.trail) > 0:
		last.trail = append(slices.Clip(last.trail), f.newline...)
	case len(last.text) == 0:
		last.lead = append(slices.Clip(last.lead), f.newline...)
	default:
		terminated, err := splice.Terminate(last.text, f.newline)
		if err != nil {
			return last.diagnose(err)
		}
		last.saved, last.text = last.text, terminated
	}
	return nil
}

// identify finds the resources of a file.
func (s *Set) identify(file *File) ([]*Resource, error) {
	if err := inParallel(file.docs, (*document).identify); err != nil {
		return nil, err
	}
	var resources []*Resource
	for _, d := range file.docs {
		resources = (&Resource{set: s, doc: d}).flatten(resources)
	}
	return resources, nil
}

// flatten appends the resource, or the items of a List, or nothing for a document that is no resource.
func (r *Resource) flatten(resources []*Resource) []*Resource {
	id := r.Identity()
	if id.APIVersion == "" && id.Kind != "List" || id.Kind == "" {
		return resources
	}
	if !isList(id) {
		return append(resources, r)
	}
	list := node.Get(r.root(), "items")
	implied := &Identity{APIVersion: id.APIVersion, Kind: strings.TrimSuffix(id.Kind, "List")}
	if id.Kind == "List" || id.Kind == kio.ResourceListKind {
		implied = &Identity{}
	} else if !node.IsList(list) {
		return append(resources, r)
	}
	for _, item := range node.Items(list) {
		if node.IsMap(item) {
			resources = (&Resource{set: r.set, doc: r.doc, item: item, list: list, implied: implied}).flatten(resources)
		}
	}
	return resources
}

func isList(id Identity) bool { return strings.HasSuffix(id.Kind, "List") }

// LooksLikeManifest reports whether a file that failed to load was meant to hold resources.
func LooksLikeManifest(data []byte) bool {
	text, _, err := decode(data)
	return err != nil || mentionsType(text)
}

// ParseFile parses each document of a file that has content. Lines count from the top of the file.
func ParseFile(path string, data []byte) ([]*node.Node, error) {
	s := Set{holdsConfigs: true}
	if err := s.Load(path, data); err != nil {
		return nil, err
	}
	var roots []*node.Node
	for _, d := range s.files[0].docs {
		if err := d.parse(); err != nil {
			return nil, err
		}
		if !node.IsNull(d.tree) {
			node.Walk(d.tree, func(n *node.Node) { n.Line += d.line - 1 })
			roots = append(roots, d.tree)
		}
	}
	return roots, nil
}

// ParseAll makes sure that every document parses, those that hold no resource too.
func (s *Set) ParseAll() error {
	var docs []*document
	for _, file := range s.files {
		if s.sources[file.Path].Unrendered == "" {
			docs = append(docs, file.docs...)
		}
	}
	return inParallel(docs, func(d *document) error {
		if d.parsed() || d.err == nil && d.outline.sure && !d.item && surelyValid(d.text) {
			return nil
		}
		// A copy, so that the trees of CRDs do not all stay in memory.
		scratch := *d
		return scratch.parse()
	})
}
