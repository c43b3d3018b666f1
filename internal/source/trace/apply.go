package trace

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// Edit is the new content of a file, with the bytes that it was made from.
type Edit struct {
	Original, Data   []byte
	Creates, Deletes bool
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

func (s *Sources) drop(file string, expressions []string) {
	for _, expression := range expressions {
		s.dropped[expression] = file
	}
}

func (s *Sources) wrote(expressions []string) { maps.Copy(s.carried, lists.Set(expressions)) }

// Lost names an expression that the edits since its last call remove, and that their new text does not take over.
func (s *Sources) Lost() error {
	dropped, carried := s.dropped, s.carried
	s.dropped, s.carried = map[string]string{}, map[string]bool{}
	for _, expression := range slices.Sorted(maps.Keys(dropped)) {
		if !carried[expression] {
			file := dropped[expression]
			data, _ := s.files.ReadFile(file) // it was read before
			above, _, _ := strings.Cut(string(data), expression)
			return fmt.Errorf("would lose the expression at %s:%d", s.files.Name(file), strings.Count(above, "\n")+1)
		}
	}
	return nil
}

var notInFileName = lazy.NewRegexp(`(meshpatchfill\d+x|[^a-z0-9])+`)

// Create plans the file of a generated resource in a directory, and returns its path. Units that need the same text share the file.
func (s *Sources) Create(dir string, change Change, content string) string {
	name, kind := node.Text(change.marked(), "metadata", "name"), strings.ToLower(node.Text(change.After, "kind"))
	if !strings.HasSuffix(name, kind) {
		name += "-" + kind
	}
	name = strings.Trim(notInFileName().ReplaceAllString(name, "-"), "-")
	path := filepath.Join(dir, name+".yaml")
	for number := 2; s.created[path] != content && (s.created[path] != "" || exists(path)); number++ {
		path = filepath.Join(dir, name+"-"+strconv.Itoa(number)+".yaml")
	}
	s.created[path], s.Homes[change.After] = content, path
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// CreateIn plans the file of a generated resource that is apart from its origin, in a kustomization, which may be nil, or a chart.
func (s *Sources) CreateIn(dir string, k *render.Kustomization, isChart bool, change Change) error {
	root, err := change.Literal()
	if err != nil {
		return err
	}
	if k != nil {
		return s.createListed(k, change, root)
	}
	text, err := splice.Write(root, splice.Form{Newline: "\n"})
	if isChart {
		s.Create(filepath.Join(dir, "templates"), change, escape(string(text)))
	} else {
		s.Create(dir, change, string(text))
	}
	return err
}

// definition returns the text of a kustomization, which may be a symlink.
func (s *Sources) definition(k *render.Kustomization) *text {
	file, _ := s.files.Resolve(k.File) // it has been read
	return s.open(file)
}

func (s *Sources) createListed(k *render.Kustomization, change Change, root *node.Node) error {
	t := s.definition(k)
	form := splice.Form{Newline: "\n"}
	form.Like, _ = splice.Parse(t.original) // without it the layout is the default
	if bytes.Contains(t.original, []byte("\r\n")) {
		form.Newline = "\r\n"
	}
	text, err := splice.Write(root, form)
	if err != nil {
		return err
	}
	entry := filepath.Base(s.Create(k.Dir(), change, string(text)))
	if k.Generated {
		return nil
	}
	if len(k.Resources) > 0 && strings.HasPrefix(k.Resources[len(k.Resources)-1], "./") {
		entry = "./" + entry
	}
	s.plan(t, editKey{t.root(), "list", entry}, func() {
		if list, err := node.EnsureList(t.root(), "resources"); err == nil {
			node.Append(list, node.String(entry))
		}
	})
	return nil
}

// Apply makes the planned edits, and returns them by resolved path. A file goes with the generated resource that it held.
func (s *Sources) Apply() (map[string]Edit, error) {
	for _, edit := range s.edits {
		edit()
	}
	edits := map[string]Edit{}
	for _, file := range slices.Sorted(maps.Keys(s.texts)) {
		if t := s.texts[file]; t.listedBy != nil {
			data, err := t.content()
			if err == nil && data != nil && IsEmpty(data) && s.unlist(t) {
				edits[file] = Edit{Original: t.original, Data: []byte{}, Deletes: true}
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(s.texts)) {
		data, err := s.texts[file].content()
		if err != nil {
			return nil, err
		}
		if data != nil && !edits[file].Deletes {
			edits[file] = Edit{Original: s.texts[file].original, Data: data}
		}
	}
	for file, t := range s.templates {
		if len(t.hunks) == 0 {
			continue
		}
		edit := Edit{Original: t.original, Data: t.content()}
		if t.generated && IsEmpty(edit.Data) {
			edit.Data, edit.Deletes = []byte{}, true
		}
		edits[file] = edit
	}
	for file, content := range s.created {
		edits[file] = Edit{Data: []byte(content), Creates: true}
	}
	return edits, nil
}

var skeleton = lazy.NewRegexp(`^(\s|---|\{\{-?\s*(if|else|with|range|end|\$\w+\s*:=)[^}]*\}\})*$`)

// IsEmpty reports whether a file holds nothing but separators and the conditions that were around its documents.
func IsEmpty(data []byte) bool { return skeleton().Match(data) }

// unlist takes a file out of the kustomization that lists it, and reports whether it found it there.
func (s *Sources) unlist(file *text) bool {
	if file.listedBy.Generated {
		return true
	}
	t := s.definition(file.listedBy)
	removed := node.Remove(node.Get(t.root(), "resources"), func(entry *node.Node) bool {
		return filepath.Join(file.listedBy.Dir(), entry.Value) == file.file
	})
	t.edited = t.edited || removed > 0
	return removed > 0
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
