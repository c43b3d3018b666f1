// Package trace leads from a rendered manifest back to the resource, patch or template that holds a field,
// and carries edits the same way. It goes by what the files say, so an edit counts only once it has been rendered again.
package trace

import (
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Output is what one unit rendered to, with the way back to its sources.
type Output interface {
	manifest.Tracer
	// Fills returns what rendering filled into resources of the stream.
	Fills([]*manifest.Resource) []Fill
	// Carry plans the edits of the sources that make the unit render with the changes. Its error completes a sentence about the unit.
	Carry([]Change) error
	// Branches returns the other ways through the documents that changes were carried to.
	Branches() []Branch
}

// Sources holds the source files that have been read, and the edits planned for them. Units share it,
// so an edit that several of them need is made once.
type Sources struct {
	// Late puts new text into the last patch that could hold it, a new file into the unit's own kustomization,
	// and new lines as far down a template as they can go. Otherwise they go into the base, and as far up.
	Late bool
	// MayList reports whether the kustomization in a directory may get a new file.
	MayList func(dir string) bool
	// Homes gets the file that is planned for each generated resource.
	Homes map[*node.Node]string

	files     render.Files
	texts     map[string]*text
	templates map[string]*template
	planned   map[editKey]bool
	edits     []func()
	// created holds the content of each new file.
	created map[string]string
	// dropped holds the file of each expression that an edit removes, and carried the expressions in new text.
	dropped map[string]string
	carried map[string]bool
}

// NewSources has read nothing yet.
func NewSources(files render.Files) *Sources {
	return &Sources{
		files: files, texts: map[string]*text{}, templates: map[string]*template{}, planned: map[editKey]bool{},
		created: map[string]string{}, Homes: map[*node.Node]string{}, dropped: map[string]string{}, carried: map[string]bool{},
	}
}

// text is a YAML file, or the YAML in one of its strings.
type text struct {
	// file is the resolved path.
	file      string
	original  []byte
	set       *manifest.Set
	documents []*manifest.Resource
	// host, for an inline patch, is the string that holds it.
	host *sourceNode
	// inline holds the patches in its strings, by their text.
	inline map[string]*text
	edited bool
	// listedBy is set if a generated resource was removed from the file.
	listedBy *render.Kustomization
}

// open returns a text without documents if the file cannot be read.
func (s *Sources) open(file string) *text {
	return lazy.Entry(s.texts, file, func() *text {
		data, _ := s.files.ReadFile(file)
		return parseText(file, data)
	})
}

func parseText(file string, data []byte) *text {
	t := &text{file: file, original: data, inline: map[string]*text{}}
	var err error
	if t.set, t.documents, err = manifest.OpenSource(file, data); err != nil {
		t.set = &manifest.Set{}
	}
	return t
}

// root returns the first map of the text, or nil.
func (t *text) root() *node.Node {
	return lists.First(lists.Map(t.documents, (*manifest.Resource).Root), node.IsMap)
}

// find returns the strings of the text that have a value.
func (t *text) find(value string) []sourceNode {
	var found []sourceNode
	for _, document := range t.documents {
		node.Walk(document.Root(), func(n *node.Node) {
			if node.IsScalar(n) && n.Value == value {
				found = append(found, sourceNode{node: n, line: n.Line, fragment: &fragment{text: t, document: document}})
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
