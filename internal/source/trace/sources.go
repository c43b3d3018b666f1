// Package trace leads from a rendered manifest back to the resource, patch or template that holds a field,
// and carries edits the same way. It goes by what the files say, so an edit counts only once it has been rendered again.
package trace

import (
	"bytes"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Output is what one unit rendered to, with the way back to its sources.
type Output interface {
	manifest.Tracer
	// Carry plans the edits of the sources that make the unit render with the change.
	Carry(Change)
}

// Change is what a function did to one rendered resource.
type Change struct {
	// Line is a line of the resource in the rendered stream or, for a new one, of the resource to put it beside.
	Line int
	// After is the resource's edited tree, or nil if it was removed.
	After *node.Node
	IsNew bool
}

// Sources holds the source files that have been read, and the edits planned for them. Units share it,
// so an edit that several of them need is made once.
type Sources struct {
	// Late puts new text into the last patch that could hold it, and in a template as far down as it can go.
	// Otherwise it goes into the base, and as far up.
	Late bool

	files     render.Files
	texts     map[string]*text
	templates map[string]*template
	planned   map[editKey]bool
	edits     []func()
}

// NewSources has read nothing yet.
func NewSources(files render.Files) *Sources {
	return &Sources{files: files, texts: map[string]*text{}, templates: map[string]*template{}, planned: map[editKey]bool{}}
}

// text is a YAML file, or the YAML in one of its strings.
type text struct {
	// file is the resolved path.
	file      string
	set       *manifest.Set
	documents []*manifest.Resource
	// host, for an inline patch, is the string that holds it.
	host *holder
	// inline holds the patches in its strings, by their text.
	inline map[string]*text
	edited bool
}

// open returns a text without documents if the file cannot be read.
func (s *Sources) open(file string) *text {
	if s.texts[file] == nil {
		data, _ := s.files.ReadFile(file)
		s.texts[file] = parseText(file, data)
	}
	return s.texts[file]
}

func parseText(file string, data []byte) *text {
	t := &text{file: file, inline: map[string]*text{}}
	var err error
	if t.set, t.documents, err = manifest.OpenSource(file, data); err != nil {
		t.set = &manifest.Set{}
	}
	return t
}

// find returns the strings of the text that have a value.
func (t *text) find(value string) []holder {
	var found []holder
	for _, document := range t.documents {
		node.Walk(document.Root(), func(n *node.Node) {
			if node.IsScalar(n) && n.Value == value {
				found = append(found, holder{node: n, line: n.Line, fragment: &fragment{text: t, document: document}})
			}
		})
	}
	return found
}

// patch returns the text of a patch, or nil.
func (s *Sources) patch(patch render.PatchText) *text {
	t := s.open(patch.File)
	if patch.Inline == "" {
		return t
	}
	if _, done := t.inline[patch.Inline]; !done {
		if hosts := t.find(patch.Inline); len(hosts) > 0 {
			t.inline[patch.Inline] = parseText(t.file, []byte(patch.Inline))
			t.inline[patch.Inline].host = &hosts[0]
		}
	}
	return t.inline[patch.Inline]
}

type editKey struct {
	at           *node.Node
	verb, detail string
}

// plan puts an edit off, since other units have yet to be matched with the sources as they are.
func (s *Sources) plan(t *text, key editKey, edit func()) {
	if !s.planned[key] {
		s.planned[key], s.edits, t.edited = true, append(s.edits, edit), true
	}
}

// Apply makes the planned edits, and returns the new content of each file that changes, by resolved path.
// The Sources are of no use afterwards.
func (s *Sources) Apply() (map[string][]byte, error) {
	for _, edit := range s.edits {
		edit()
	}
	edited := map[string][]byte{}
	for _, file := range slices.Sorted(maps.Keys(s.texts)) {
		data, err := s.texts[file].content()
		if err != nil {
			return nil, err
		}
		if data != nil {
			edited[file] = data
		}
	}
	for file, t := range s.templates {
		if len(t.hunks) > 0 {
			edited[file] = t.content()
		}
	}
	return edited, nil
}

// content returns nil if nothing has changed.
func (t *text) content() ([]byte, error) {
	for _, inline := range t.inline {
		data, err := inline.content()
		if err != nil {
			return nil, err
		}
		if data != nil {
			node.SetText(inline.host.node, string(data))
			t.edited = true
		}
	}
	if !t.edited {
		return nil, nil
	}
	contents, err := t.set.Contents()
	if err != nil || bytes.Equal(contents[0], t.set.Files()[0].Original()) {
		return nil, err
	}
	return append([]byte{}, contents[0]...), nil
}
