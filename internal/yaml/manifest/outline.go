package manifest

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// outline is what a line scan learns about a document.
type outline struct {
	identity  Identity
	firstLine int
	escapes   bool
	// otherKeys holds the root's keys besides usualKeys.
	otherKeys []string
	// metadata holds the lines of that field.
	metadata []byte
	// sure is false if only the parser can tell. stop is then the line that the scan did not understand.
	sure        bool
	stop        int
	misindented bool
}

var usualKeys = []string{"apiVersion", "kind", "metadata", "spec", "status"}

// outlineOf scans a document whose root map is at depth top.
func outlineOf(text []byte, top int) outline {
	var (
		o          outline
		seen       [5]bool
		inMetadata bool
		clear      = true
	)
	read := func(index int, f *field, into *string) {
		value, ok := simpleText(f.value)
		*into, clear = value, ok && !seen[index]
		seen[index] = true
	}
	s := scanner{text: text, open: make([]level, 0, 16)}
	plain := s.scan(func(f *field) bool {
		if o.firstLine == 0 {
			o.firstLine = f.line
		}
		switch {
		case f.depth == top && s.open[0].list == (top > 1):
			if inMetadata {
				o.metadata = o.metadata[:len(o.metadata)-len(text[f.offset:])]
			}
			if inMetadata = false; !slices.Contains(usualKeys, string(f.key)) {
				o.otherKeys = append(o.otherKeys, string(f.key))
			}
			switch string(f.key) {
			case "apiVersion":
				read(0, f, &o.identity.APIVersion)
			case "kind":
				read(1, f, &o.identity.Kind)
			case "metadata":
				inMetadata, clear = true, f.nested && !seen[2]
				seen[2], o.metadata = true, text[f.offset:]
			}
		case inMetadata && f.depth == top+1 && string(f.key) == "name":
			read(3, f, &o.identity.Name)
		case inMetadata && f.depth == top+1 && string(f.key) == "namespace":
			read(4, f, &o.identity.Namespace)
		}
		return clear
	})
	o.sure, o.escapes = plain && clear && !hasOddBreak(text), s.escapes
	if !plain {
		o.stop, o.misindented = s.line, s.misindented
	}
	return o
}

// simpleText reads a one-line scalar that has no escapes and is not null.
func simpleText(value []byte) (string, bool) {
	switch {
	case len(value) == 0 || !utf8.Valid(value) || slices.Contains([]string{"~", "null", "Null", "NULL"}, string(value)):
		return "", false
	case value[0] == '"' || value[0] == '\'':
		value = value[1 : len(value)-1]
		return string(value), !bytes.ContainsAny(value, `\'`)
	}
	return string(value), true
}

// peek parses only the value at keys. It is for a document whose outline is sure.
func (d *document) peek(keys []string) (value *node.Node, sure bool) {
	isMetadata := len(keys) > 0 && keys[0] == "metadata"
	if isMetadata && d.metadata != nil {
		return node.Get(d.metadata, keys[1:]...), true
	}
	if isMetadata {
		d.metadata, sure = d.parseField(keys[:1])
		return node.Get(d.metadata, keys[1:]...), sure
	}
	return d.parseField(keys)
}

func (d *document) parseField(keys []string) (value *node.Node, sure bool) {
	if len(keys) == 0 {
		return nil, false
	}
	if !slices.Contains(usualKeys, keys[0]) && !slices.Contains(d.outline.otherKeys, keys[0]) {
		return nil, true
	}
	top, matched := d.top(), 0
	var found field
	end := len(d.text)
	s := scanner{text: d.text}
	s.scan(func(f *field) bool {
		depth := f.depth - top
		if depth < matched {
			end = f.offset
			return false
		}
		if matched < len(keys) && depth == matched && string(f.key) == keys[matched] {
			found, matched = *f, matched+1
		}
		return true
	})
	if matched < len(keys) {
		return nil, true
	}
	_, tree, err := read(d.text[found.offset:end], &node.Budget{})
	if err != nil {
		return nil, false
	}
	if node.IsList(tree) {
		tree = tree.Content[0]
	}
	node.Walk(tree, func(n *node.Node) { n.Line += found.line - 1 })
	return node.Get(tree, keys[len(keys)-1]), true
}
