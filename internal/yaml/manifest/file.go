package manifest

import (
	"bytes"
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// File is one input: a file, stdin, or the items of a ResourceList.
type File struct {
	// Path is the name for messages.
	Path string

	set      *Set
	original []byte
	encoding encoding
	newline  string
	docs     []*document
	// unterminated is true if the file has no final line break.
	unterminated bool
	// hosted is true for what kpt or kustomize sent. Its lines are not those of the user's files.
	hosted bool
	// itemColumn is that of the dashes of a ResourceList's items.
	itemColumn int
}

// Original returns the bytes that were loaded.
func (f *File) Original() []byte { return f.original }

// add puts a new document last, but before a closing "---".
func (f *File) add(root *node.Node, near *document) *document {
	d := &document{file: f, tree: root, added: true, near: near, item: f.hosted}
	at := len(f.docs)
	if d.json = at > 0 && f.docs[0].json; !d.json && !d.item {
		d.lead = []byte("---" + f.newline)
	}
	if at > 0 && !f.docs[at-1].added && !d.item && len(bytes.TrimSpace(f.docs[at-1].text)) == 0 {
		at--
	}
	f.docs = slices.Insert(f.docs, at, d)
	return d
}

// Contents returns each of the Files with all edits, in the encoding that it came in.
func (s *Set) Contents() ([][]byte, error) {
	docs, err := s.render()
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(s.files))
	for i, f := range s.files {
		own := docs[:len(f.docs)]
		if docs, contents[i] = docs[len(own):], f.original; slices.ContainsFunc(own, (*rendered).changed) {
			contents[i] = f.encoding.encode(bytes.Join(join(own, false), nil))
		}
	}
	return contents, nil
}

// Stream returns all files as one stream, in pieces that share the input's memory.
// A single file keeps its encoding, and several become UTF-8.
func (s *Set) Stream() ([][]byte, error) {
	docs, err := s.render()
	pieces := join(docs, len(s.files) > 1)
	if err != nil || len(s.files) != 1 || s.files[0].encoding == (encoding{}) {
		return pieces, err
	}
	return [][]byte{s.files[0].encoding.encode(bytes.Join(pieces, nil))}, nil
}

type rendered struct {
	*document
	// edited is nil if the text stays as it is.
	edited []byte
}

func (d *rendered) changed() bool { return d.edited != nil || d.removed && !d.added }

func (s *Set) render() ([]*rendered, error) {
	var docs []*rendered
	for _, file := range s.files {
		for _, d := range file.docs {
			docs = append(docs, &rendered{document: d})
		}
	}
	err := inParallel(docs, func(d *rendered) (err error) {
		d.edited, err = d.render()
		return err
	})
	if err != nil {
		return nil, err
	}
	return docs, nil
}

func join(docs []*rendered, mixed bool) [][]byte {
	out := stream{mixed: mixed}
	for _, d := range docs {
		out.add(d)
	}
	if n := len(out.pieces); n > 0 && !mixed && docs[0].file.unterminated {
		var saved, terminated []byte
		if out.last != nil {
			saved, terminated = out.last.saved, out.last.text
		}
		out.pieces[n-1] = splice.Unterminate(saved, terminated, out.pieces[n-1])
	}
	return out.pieces
}

// stream joins documents, and adds the markers that they need beside new neighbours.
type stream struct {
	// mixed is true for several files.
	mixed  bool
	pieces [][]byte
	last   *rendered
}

func (s *stream) add(d *rendered) {
	if d.removed {
		if d.document == d.file.docs[0] && !d.json && !d.item {
			s.writeHeader(d)
		}
		return
	}
	marked := len(d.lead) > 0 || isMarker(d.text, "---")
	follows := s.last != nil && len(s.last.trail) > 0 && s.last.file == d.file && s.last.nextLine() == d.line
	switch {
	case d.item || d.json && !s.mixed || follows:
	case s.mixed && s.last != nil && s.last.file != d.file && isDirective(d.lead):
		s.write([]byte("..." + d.file.newline))
	// kubectl takes a stream that opens with a brace for JSON throughout.
	case !marked && (s.last != nil || d.json):
		if n := len(s.pieces); n > 0 && !bytes.HasSuffix(s.pieces[n-1], []byte("\n")) {
			s.write([]byte(d.file.newline))
		}
		s.write([]byte("---" + d.file.newline))
	}
	lead := d.lead
	// What takes the place of a file's documents opens as they did.
	if first := d.file.docs[0]; d.added && s.last == nil && first.removed && len(first.lead) == 0 {
		lead = nil
	}
	if d.edited != nil {
		s.write(lead, d.edited, d.trail)
	} else {
		s.write(lead, d.text, d.trail)
	}
	s.last = d
}

// writeHeader keeps the opening comments of a removed document, apart from a block scalar that would take them in.
func (s *stream) writeHeader(d *rendered) {
	header := d.header()
	if n := len(s.pieces); n > 0 && len(header) > 0 && splice.EndsInBlock(s.pieces[n-1]) {
		s.write([]byte("---" + d.file.newline))
	}
	s.write(header)
}

// nextLine is the line of the input after the document.
func (d *document) nextLine() int {
	return d.line + bytes.Count(d.text, []byte("\n")) + bytes.Count(d.trail, []byte("\n"))
}

func (s *stream) write(pieces ...[]byte) {
	for _, piece := range pieces {
		if len(piece) > 0 {
			s.pieces = append(s.pieces, piece)
		}
	}
}
