// Package splice rewrites the text of one YAML or JSON document so that it reads as a new value,
// and changes no byte that it need not.
package splice

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Source is a document's text with the pristine tree that it parsed to.
type Source struct {
	text []byte
	// root keeps its aliases and merge keys. It is nil for a document without content.
	root    *node.Node
	json    bool
	aliases bool
}

// Parse reads one document. Its errors are of type *node.Error.
func Parse(text []byte) (*Source, error) {
	s := &Source{text: text, json: IsJSON(text)}
	var err error
	if s.json {
		s.root, err = node.ParseJSON(text)
		return s, err
	}
	if s.root, err = parseYAML(text); err != nil {
		return nil, err
	}
	node.Walk(s.root, func(n *node.Node) {
		s.aliases = s.aliases || n.Kind == yaml.AliasNode || node.IsMergeKey(n)
		if n.Kind == yaml.ScalarNode {
			n.Tag = node.KubectlTag(n)
		}
	})
	return s, nil
}

// FromTree is Parse for a YAML text without aliases whose tree the caller has built.
func FromTree(text []byte, root *node.Node) *Source { return &Source{text: text, root: root} }

// IsJSON reports whether text is one JSON object or array.
func IsJSON(text []byte) bool {
	text = bytes.TrimLeft(text, whitespace)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && json.Valid(text)
}

func parseYAML(text []byte) (*node.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, next node.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, located(err)
	}
	switch err := decoder.Decode(&next); {
	case err == nil:
		return nil, &node.Error{Line: next.Line, Cause: "a second document starts where one was expected"}
	case !errors.Is(err, io.EOF):
		return nil, located(err)
	}
	return document.Content[0], nil
}

var (
	parserMessage = lazy.NewRegexp(`(?s)^yaml: line (\d+): (.*)`)
	// The library numbers lines from 1 in its scanner's errors, but from 0 in its parser's.
	countsFromZero = lazy.NewRegexp(`^did not find expected (key|node|'-'|','|<doc)`)
)

// located takes the line out of the parser's message. It is 0 where the parser gives none.
func located(err error) error {
	match := parserMessage().FindStringSubmatch(err.Error())
	if match == nil {
		return &node.Error{Cause: strings.TrimPrefix(err.Error(), "yaml: "), Syntax: true}
	}
	line, _ := strconv.Atoi(match[1])
	if countsFromZero().MatchString(match[2]) {
		line++
	}
	return &node.Error{Line: line, Cause: match[2], Syntax: true}
}

// Value returns a copy of the tree to edit, as node.Expand makes it, or nil for a document without content.
func (s *Source) Value(budget *node.Budget) (*node.Node, error) {
	if s.root == nil {
		return nil, nil
	}
	return node.Expand(s.root, budget)
}

// expanded is node.Expand for a tree that has passed the limits once.
func expanded(n *node.Node) *node.Node {
	value, err := node.Expand(n, &node.Budget{Extra: 1 << 32})
	if err != nil {
		return nil
	}
	return value
}

// Holds reports whether the text reads as want.
func (s *Source) Holds(want *node.Node) bool { return node.Equal(s.original(s.root), want) }

// original returns the value that a node of the pristine tree had before any edit.
func (s *Source) original(n *node.Node) *node.Node {
	if s.aliases {
		return expanded(n)
	}
	return n
}

// ErrUnfaithful means that no rewrite was found that reads back as the wanted value.
var ErrUnfaithful = errors.New("the edited text does not read back as the edited value")

// Rewrite returns the text, changed so that it reads as want. The result has been parsed again and compared.
func (s *Source) Rewrite(want *node.Node) ([]byte, error) {
	return faithful(want, func(blocks bool) []byte {
		w := &splicer{text: newText(s), blocks: blocks, anchors: map[*node.Node]*node.Node{}, out: make([]byte, 0, len(s.text)+256)}
		w.value(s.root, want, slot{flow: s.json, root: true})
		w.copyTo(len(s.text))
		return w.out
	})
}

// faithful tries block scalars first. One can swallow a comment or blank line after it, which quotes cannot.
func faithful(want *node.Node, write func(blocks bool) []byte) ([]byte, error) {
	for _, blocks := range []bool{true, false} {
		text := write(blocks)
		if again, err := Parse(text); err == nil && again.Holds(want) {
			return text, nil
		}
	}
	return nil, ErrUnfaithful
}

// Form says how to write a new document.
type Form struct {
	// Like lends its indentation. It may be nil.
	Like    *Source
	Newline string
	JSON    bool
	// Column indents every line.
	Column int
}

// Write returns the text of a new document, checked as Rewrite checks its own.
func Write(root *node.Node, form Form) ([]byte, error) {
	e := emitter{layout: defaultLayout, newline: form.Newline, json: form.JSON}
	if like := form.Like; like != nil && like.root != nil {
		e.layout = newText(like).layoutAround([]*node.Node{like.root})
	}
	return faithful(root, func(blocks bool) []byte {
		e.blocks = blocks
		if form.JSON {
			return []byte(e.flow(root, flowLayout{colon: ": ", unit: e.unit, multiline: true}) + e.newline)
		}
		return []byte(e.block(root, form.Column))
	})
}
