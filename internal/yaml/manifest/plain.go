package manifest

import (
	"bytes"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// plainTree builds the tree that the parser would, several times faster, for the simplest documents: ASCII block
// collections of one-line scalars, without comments. It returns nil for any other. FuzzPlain holds it to the parser.
//
// It only reads: the parser verifies each edited text. Without it, changing thousands of small documents takes
// half as much CPU again, which misses the goal in docs/performance.md.
func plainTree(text []byte) *node.Node {
	if slices.ContainsFunc(text, func(c byte) bool { return c == '#' || c > '~' || c < ' ' && c != '\n' }) {
		return nil
	}
	b := &builder{text: string(text), batch: 2*bytes.Count(text, []byte("\n")) + 4, children: make([]*node.Node, 0, 32)}
	s := scanner{text: text, open: make([]level, 0, 16), tree: b}
	if !s.scan(func(*field) bool { return true }) || s.pending {
		return nil
	}
	if b.closeTo(0); b.failed {
		return nil
	}
	return b.children[0]
}

// builder turns what the scanner passes into nodes. A nil one does nothing.
type builder struct {
	// text is the document, of which all values are parts.
	text  string
	slab  []node.Node
	batch int
	// children holds each open collection, followed by what it has so far. starts says where each one is.
	children []*node.Node
	starts   []int
	failed   bool
}

// add takes the place of the node as an offset in the scanner's current line.
func (b *builder) add(s *scanner, column int, kind yaml.Kind, tag string) *node.Node {
	if len(b.slab) == 0 {
		b.slab, b.batch = make([]node.Node, b.batch), b.batch/8+4
	}
	n := &b.slab[0]
	n.Kind, n.Tag, n.Line, n.Column = kind, tag, s.line, column+1
	b.slab, b.children = b.slab[1:], append(b.children, n)
	return n
}

func (b *builder) open(s *scanner, entry level) {
	switch {
	case b == nil:
		return
	case entry.list:
		b.add(s, entry.column, yaml.SequenceNode, yaml.NodeTagSeq)
	default:
		b.add(s, entry.column, yaml.MappingNode, yaml.NodeTagMap)
	}
	b.starts = append(b.starts, len(b.children)-1)
}

// next starts a further entry of the collection at a depth. The entry before must have had a value.
func (b *builder) next(depth int, valueMissing bool) {
	if b != nil {
		b.failed = b.failed || valueMissing
		b.closeTo(depth)
	}
}

// fewKeys bounds the search for a repeated key.
const fewKeys = 64

func (b *builder) closeTo(depth int) {
	for ; len(b.starts) > depth; b.starts = b.starts[:len(b.starts)-1] {
		start := b.starts[len(b.starts)-1]
		n := b.children[start]
		n.Content, b.children = slices.Clone(b.children[start+1:]), b.children[:start+1]
		for i := 0; node.IsMap(n) && !b.failed && i+1 < len(n.Content); i += 2 {
			b.failed = i > 2*fewKeys || node.Key(n, n.Content[i].Value) != n.Content[i]
		}
	}
}

// longestKey is below the length at which the parser stops looking for a colon.
const longestKey = 1000

// key takes the text up to the colon.
func (b *builder) key(s *scanner, f *field, column int, written []byte) {
	if b != nil {
		b.failed = b.failed || len(written) > longestKey
		b.scalar(s, f, column, bytes.TrimRight(written, " "))
	}
}

// value takes the rest of the line, after the scanner has passed the value that starts it.
func (b *builder) value(s *scanner, f *field, column int, rest []byte) {
	switch {
	case b == nil:
	case string(rest) == "{}":
		b.add(s, column, yaml.MappingNode, yaml.NodeTagMap).Style = yaml.FlowStyle
	case string(rest) == "[]":
		b.add(s, column, yaml.SequenceNode, yaml.NodeTagSeq).Style = yaml.FlowStyle
	case f.value == nil:
		b.failed = true
	default:
		b.scalar(s, f, column, f.value)
	}
}

func (b *builder) scalar(s *scanner, f *field, column int, written []byte) {
	n := b.add(s, column, yaml.ScalarNode, "")
	n.Line, n.Value = f.line, b.text[f.offset+column:][:len(written)]
	if quote := written[0]; quote == '"' || quote == '\'' {
		n.Value, n.Style = n.Value[1:len(written)-1], yaml.DoubleQuotedStyle
		if quote == '\'' {
			n.Style = yaml.SingleQuotedStyle
		}
		_, simple := simpleText(written)
		b.failed = b.failed || !simple
	}
	// Most scalars are words, which cannot be a number, a boolean or null, and resolving them is slow.
	if len(n.Value) > len("false") && n.Value[0] >= 'A' {
		n.Tag = yaml.NodeTagString
	} else {
		n.Tag = node.KubectlTag(n)
	}
}
