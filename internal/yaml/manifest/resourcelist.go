package manifest

import (
	"bytes"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/kio"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// ResourceList is a ResourceList whose items were split as a stream is, and not parsed.
type ResourceList struct {
	Set *Set
	// FunctionConfig is nil if there is none.
	FunctionConfig *node.Node

	file       *File
	head, tail []byte
}

// SplitResourceList reads a ResourceList in the shape that kpt and kustomize send. For any other it returns nil.
func SplitResourceList(path string, data []byte) *ResourceList {
	list := &ResourceList{Set: &Set{}}
	list.file = &File{Path: path, set: list.Set, newline: "\n", hosted: true}
	if !list.split(data) {
		return nil
	}
	envelope, err := ParseText(string(list.head) + "items: []\n" + string(list.tail))
	if err != nil || node.Text(envelope, "kind") != kio.ResourceListKind || node.Get(envelope, "results") != nil {
		return nil
	}
	list.FunctionConfig = node.Get(envelope, "functionConfig")
	list.file.number(2 + bytes.Count(list.head, []byte("\n")))
	resources, err := list.Set.identify(list.file)
	if err != nil {
		return nil
	}
	list.Set.files, list.Set.resources = []*File{list.file}, resources
	return list
}

// split may cut a quoted string that runs over an item's edge. The pieces then fail to parse.
func (l *ResourceList) split(data []byte) bool {
	const key = "\nitems:\n"
	start := bytes.Index(data, []byte(key)) + len(key)
	if start < len(key) || !bytes.HasSuffix(data, []byte("\n")) {
		return false
	}
	l.head = data[:start-len(key)+1]
	column := skipSpaces(data, start) - start
	dash := append(bytes.Repeat([]byte(" "), column), "- "...)
	if !bytes.HasPrefix(data[start:], dash) {
		return false
	}
	at := start
	finish := func() { l.file.docs, start = append(l.file.docs, &document{text: data[start:at], item: true}), at }
	for at += len(lineAt(data, at)); at < len(data); {
		line := lineAt(data, at)
		if bytes.HasPrefix(line, dash) {
			finish()
		} else if line[0] != ' ' && !isBlankOrComment(line) {
			break
		}
		at += len(line)
	}
	finish()
	l.file.itemColumn, l.tail = column, data[at:]
	// Results are appended, which an end marker would shut out.
	envelope := split(slices.Concat(l.head, l.tail))
	return len(envelope) == 1 && len(envelope[0].trail) == 0
}

// Render returns the ResourceList with its edits and the results, which may be nil.
func (l *ResourceList) Render(results *node.Node) ([][]byte, error) {
	items, err := l.Set.Stream()
	if err != nil {
		return nil, err
	}
	key := "items:\n"
	if len(items) == 0 {
		key = "items: []\n"
	}
	pieces := slices.Concat([][]byte{l.head, []byte(key)}, items, [][]byte{l.tail})
	if results == nil {
		return pieces, nil
	}
	text, err := splice.Write(node.Map(node.Entry("results", results)), splice.Form{Newline: "\n"})
	return append(pieces, text), err
}
