package splice

import (
	"bytes"
	"sort"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const whitespace = " \t\r\n"

// text finds the bytes of nodes. The parser says only where each one starts.
type text struct {
	*Source
	lineStarts []int
	firstBreak int
	// last remembers the latest lookup, so that a document on one line is not walked again for each node.
	last struct{ line, column, offset int }
}

func newText(s *Source) *text {
	t := &text{Source: s, lineStarts: make([]int, 1, bytes.Count(s.text, []byte("\n"))+1), firstBreak: bytes.IndexByte(s.text, '\n')}
	for at := 0; at < len(s.text); at++ {
		if size := t.breakAt(at); size > 0 {
			at += size - 1
			t.lineStarts = append(t.lineStarts, at+1)
		}
	}
	return t
}

// breakAt returns the size of the line break at an offset, as the parser counts them, or 0.
func (t *text) breakAt(at int) int {
	switch c := t.at(at); {
	case c == '\n':
		return 1
	case c == '\r' && t.at(at+1) == '\n':
		return 2
	case t.json:
		return 0
	case c == '\r':
		return 1
	case c == 0xC2 && t.at(at+1) == 0x85:
		return 2
	case c == 0xE2 && t.at(at+1) == 0x80 && t.at(at+2)&^1 == 0xA8:
		return 3
	}
	return 0
}

// at returns 0 outside the text.
func (t *text) at(offset int) byte {
	if offset < 0 || offset >= len(t.text) {
		return 0
	}
	return t.text[offset]
}

// start returns the offset of a node, with its anchor and tag.
func (t *text) start(n *node.Node) int {
	if n.Line > len(t.lineStarts) {
		return len(t.text)
	}
	if t.last.line != n.Line {
		t.last.line, t.last.column, t.last.offset = n.Line, 1, t.lineStarts[n.Line-1]
	}
	for ; t.last.column < n.Column; t.last.column++ {
		_, size := utf8.DecodeRune(t.text[t.last.offset:])
		t.last.offset += size
	}
	for ; t.last.column > n.Column; t.last.column-- {
		_, size := utf8.DecodeLastRune(t.text[:t.last.offset])
		t.last.offset -= size
	}
	return t.last.offset
}

// properties returns the offset after a node's anchor and tag.
func (t *text) properties(n *node.Node) int {
	at := t.start(n)
	if n.Kind == yaml.AliasNode {
		return at
	}
	anchor, tag := n.Anchor != "", n.Style&yaml.TaggedStyle != 0 || n.Kind == yaml.ScalarNode
	for {
		switch next := t.skipTrivia(at); {
		case anchor && t.at(next) == '&':
			at, anchor = next+1+len(n.Anchor), false
		case tag && t.at(next) == '!' && (n.Style&yaml.TaggedStyle != 0 || next == t.start(n)):
			for at, tag = next, false; at < len(t.text) && !t.blankAt(at); {
				at++
			}
		default:
			return at
		}
	}
}

// content returns the offset of a node's first character after its anchor and tag.
func (t *text) content(n *node.Node) int { return t.skipTrivia(t.properties(n)) }

func (t *text) blankAt(at int) bool { return t.at(at) == ' ' || t.at(at) == '\t' || t.breakAt(at) > 0 }

// skipTrivia skips spaces, line breaks and comments.
func (t *text) skipTrivia(at int) int {
	for {
		switch {
		case t.at(at) == '#':
			at = t.lineEnd(at)
		case t.blankAt(at):
			at += max(1, t.breakAt(at))
		default:
			return at
		}
	}
}

// lineEnd returns the offset of the break that ends the line.
func (t *text) lineEnd(at int) int {
	for at < len(t.text) && t.breakAt(at) == 0 {
		at++
	}
	return at
}

func (t *text) nextLine(at int) int {
	at = t.lineEnd(at)
	return at + t.breakAt(at)
}

func (t *text) lineStart(at int) int { return bytes.LastIndexAny(t.text[:at], "\r\n") + 1 }

// indentAt returns the spaces and tabs that start the line of an offset.
func (t *text) indentAt(at int) string {
	line := t.text[t.lineStart(at):at]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// startsLine reports whether only indentation comes before an offset on its line.
func (t *text) startsLine(at int) bool {
	for at--; t.at(at) == ' ' || t.at(at) == '\t'; {
		at--
	}
	return at < 0 || t.at(at) == '\n' || t.at(at) == '\r'
}

// isAbsent reports whether n is a null that has no text at all.
func isAbsent(n *node.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0
}

func isBlockScalar(n *node.Node) bool { return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isCollection(n *node.Node) bool { return node.IsMap(n) || node.IsList(n) }

func isBlockCollection(n *node.Node) bool { return isCollection(n) && n.Style&yaml.FlowStyle == 0 }

// end returns the offset after a node's last character.
func (t *text) end(n *node.Node) int {
	switch {
	case n.Kind == yaml.AliasNode:
		return t.start(n) + 1 + len(n.Value)
	case isAbsent(n):
		return t.properties(n)
	case isBlockScalar(n):
		return t.blockScalarEnd(n)
	case n.Style&quoteStyles != 0:
		return t.quotedEnd(t.content(n))
	case n.Kind == yaml.ScalarNode:
		return t.skipVisible(t.content(n), n.Value)
	case !t.bracketed(n):
		return t.lastChildEnd(n)
	}
	at := t.content(n) + 1
	if len(n.Content) > 0 {
		at = t.lastChildEnd(n)
	}
	for at = t.skipTrivia(at); t.at(at) == ',' || t.at(at) == ':'; {
		at = t.skipTrivia(at + 1)
	}
	return min(at+1, len(t.text))
}

// bracketed is false for a block collection, and for the pair in [key: value].
func (t *text) bracketed(n *node.Node) bool {
	c := t.at(t.content(n))
	return !isBlockCollection(n) && (c == '{' || c == '[')
}

func (t *text) lastChildEnd(n *node.Node) int {
	last := len(n.Content) - 1
	if node.IsMap(n) {
		return t.entryEnd(entry{n.Content[last-1], n.Content[last]})
	}
	return t.end(n.Content[last])
}

// entryEnd does not trust the position of an absent value, which the parser may put at the next token.
func (t *text) entryEnd(e entry) int {
	if e.key == nil || !isAbsent(e.value) || e.value.Anchor != "" || e.value.Style != 0 {
		return t.end(e.value)
	}
	at, _ := t.afterColon(e.key)
	return at
}

// afterColon returns the offset after a key's colon, or after the key if it has none.
func (t *text) afterColon(key *node.Node) (int, bool) {
	end := t.end(key)
	if colon := t.skipTrivia(end); t.at(colon) == ':' {
		return colon + 1, true
	}
	return end, false
}

func (t *text) quotedEnd(at int) int {
	quote := t.at(at)
	for at++; at < len(t.text); at++ {
		switch c := t.text[at]; {
		case quote == '"' && c == '\\', quote == '\'' && c == '\'' && t.at(at+1) == '\'':
			at++
		case c == quote:
			return at + 1
		}
	}
	return len(t.text)
}

const invisible = whitespace + "\u0085\u2028\u2029"

// skipVisible moves past as many visible characters as value has. Folding changes only the others.
func (t *text) skipVisible(at int, value string) int {
	for _, r := range value {
		if strings.ContainsRune(invisible, r) {
			continue
		}
		for t.blankAt(at) {
			at += max(1, t.breakAt(at))
		}
		at += utf8.RuneLen(r)
	}
	return min(at, len(t.text))
}

// blockScalarEnd includes the blank lines at the end that are part of the value.
func (t *text) blockScalarEnd(n *node.Node) int {
	at := t.lineEnd(t.skipVisible(t.lineEnd(t.content(n)), n.Value))
	visible := strings.TrimRight(n.Value, invisible)
	blankLines := strings.Count(strings.TrimSuffix(n.Value[len(visible):], "\n"), "\n")
	if visible == "" && n.Value != "" {
		blankLines++
	}
	for range blankLines {
		at = t.lineEnd(t.nextLine(at))
	}
	return at
}

// newline returns the line end in use at an offset.
func (t *text) newline(at int) string {
	// The search starts at the line's start, since a whole List may be on one line.
	line := sort.SearchInts(t.lineStarts, at+1) - 1
	end := bytes.LastIndexByte(t.text[:t.lineStarts[line]], '\n')
	if end < 0 {
		end = t.firstBreak
	}
	if t.at(end-1) == '\r' {
		return "\r\n"
	}
	return "\n"
}
