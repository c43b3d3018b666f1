package manifest

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Origin is a place in a file that people edit. Line is 0 if it is unknown.
type Origin struct {
	Path string
	Line int
}

// Tracer finds where the lines of a rendered file were written.
type Tracer interface {
	// Trace takes a line of the rendered file, or 0, and the field on that line, or the top.
	Trace(line int, field node.Path) Origin
	// Beside returns the file that takes a resource which is added beside the one on a line of the rendered file.
	Beside(line int) string
}

// Origin returns where a line of the resource's file was written, which for a plain manifest is that line.
func (r *Resource) Origin(line int, field node.Path) Origin {
	switch tracer := r.Source().Tracer; {
	case r.doc.home != "":
		return Origin{Path: r.doc.home}
	case r.Implied() != nil:
		return r.Implied().Trace(field, max(line-1, 0))
	case tracer == nil:
		return Origin{r.Path(), line}
	case r.doc.added:
		return Origin{Path: tracer.Beside(r.NearLine())}
	default:
		return tracer.Trace(line, field)
	}
}

// Home returns where the resource as a whole was written.
func (r *Resource) Home() Origin { return r.Origin(r.Line(), node.Path{}) }

// IsAdded reports whether a function added the resource, as a document of its own.
func (r *Resource) IsAdded() bool { return r.doc.added }

// MoveTo makes a file the origin of a resource that was added.
func (r *Resource) MoveTo(path string) { r.doc.home = path }

// NearLine is, for a resource that was added, the line of the document that it was added beside, or 0.
func (r *Resource) NearLine() int {
	d := r.doc
	for d != nil && d.added {
		d = d.near
	}
	if d == nil {
		return 0
	}
	return d.line
}

// Source returns what the file is to the kustomizations and charts around it.
func (f *File) Source() Source { return f.set.sources[f.Path] }

// AddSource records the source of one file that stays a resource.
func (s *Set) AddSource(path string, source Source) {
	if s.sources == nil {
		s.sources = map[string]Source{}
	}
	s.sources[path] = source
}

// View returns a set for reading some resources of other sets. It does not hold them, and has no files.
func View(resources []*Resource) *Set { return &Set{resources: resources} }

// OpenSource reads a file whose documents need not be resources, such as a patch, for editing.
// It also returns each document, which is parsed on demand.
func OpenSource(path string, data []byte) (*Set, []*Resource, error) {
	s := &Set{holdsConfigs: true}
	if err := s.Load(path, data); err != nil {
		return nil, nil, err
	}
	return s, lists.Map(s.files[0].docs, func(d *document) *Resource { return &Resource{set: s, doc: d} }), nil
}

// StandIn returns an empty resource by which to point at a file.
func StandIn(path string) *Resource { return new(Set).standIn(path) }

func (s *Set) standIn(path string) *Resource {
	return &Resource{set: s, doc: &document{file: &File{Path: path, set: s}, tree: node.Map()}}
}

// TraceBy says that the resource's file was rendered.
func (r *Resource) TraceBy(tracer Tracer) { r.set.AddSource(r.Path(), Source{Tracer: tracer}) }
