package manifest

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// scanner walks the keys of a document in the plain block style that generators write.
// At anything else, valid or not, it stops, and the caller turns to the parser.
type scanner struct {
	text []byte
	// start and line are the offset and the number of the current line, and at is the offset of the next.
	start, line, at int
	// tab and hash are where the next of each is, since few lines have one. They lag until isBare asks.
	tab, hash int
	open      []level
	// pending is true after a key or dash whose value has not come yet.
	pending bool
	// escapes is true once a quoted string has an escape that could hide a word.
	escapes bool
	// misindented is true if the scanner stopped at a line that fits no open collection.
	misindented bool
	// strict also stops the scan where the parser may find a fault that does not move any key.
	strict bool
	// tree, if it is not nil, is told of each node.
	tree *builder
}

type level struct {
	column int
	list   bool
}

// field is a key that the scanner met.
type field struct {
	key []byte
	// value is a one-line scalar with its quotes, or nil for any other value.
	value []byte
	// nested is true if nothing follows the key on its line.
	nested bool
	// depth counts the collections around the key, its own map included.
	depth, offset, line int
}

// scan calls visit for each key until it returns false, and reports whether all that it passed was plain.
func (s *scanner) scan(visit func(*field) bool) bool {
	var f field
	s.pending = true
	for s.at < len(s.text) {
		line, column := s.next()
		if column == len(line) || line[column] == '#' {
			continue
		}
		f = field{offset: s.start, line: s.line}
		if !s.entry(line, column, &f) || s.tree != nil && s.tree.failed {
			return false
		}
		if f.key != nil && !visit(&f) {
			break
		}
	}
	return true
}

// next returns the next line without its break, and its indentation.
func (s *scanner) next() (line []byte, column int) {
	line = lineAt(s.text, s.at)
	s.start, s.at, s.line = s.at, s.at+len(line), s.line+1
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line, skipSpaces(line, 0)
}

// isBare reports whether the current line has no tab and no "#".
func (s *scanner) isBare() bool {
	if s.tab <= s.start {
		s.tab = s.find('\t')
	}
	if s.hash <= s.start {
		s.hash = s.find('#')
	}
	return min(s.tab, s.hash) >= s.at
}

// find searches from the start of the current line, and gives the end of the text for a byte that does not come.
func (s *scanner) find(c byte) int {
	if i := bytes.IndexByte(s.text[s.start:], c); i >= 0 {
		return s.start + i
	}
	return len(s.text)
}

func skipSpaces(line []byte, at int) int {
	const spaces = 0x2020202020202020
	for ; at+8 <= len(line); at += 8 {
		if others := binary.LittleEndian.Uint64(line[at:]) ^ spaces; others != 0 {
			return at + bits.TrailingZeros64(others)/8
		}
	}
	for at < len(line) && line[at] == ' ' {
		at++
	}
	return at
}

func (s *scanner) entry(line []byte, column int, f *field) bool {
	for line[column] == '-' && (column+1 == len(line) || line[column+1] == ' ') {
		if !s.enter(level{column, true}) {
			return false
		}
		if column = skipSpaces(line, column+1); column == len(line) || line[column] == '#' {
			return true
		}
	}
	key, rest, isKey := s.cutKey(line[column:])
	if !isKey {
		return s.pending && len(s.open) > 0 && column > s.column() && s.valueAt(line, column, f)
	}
	if column == 0 && (isMarker(line, "---") || isMarker(line, "...")) || !s.enter(level{column, false}) {
		return false
	}
	f.key, f.depth = key, len(s.open)
	afterColon := len(line) - len(rest)
	s.tree.key(s, f, column, line[column:afterColon-1])
	column = skipSpaces(line, afterColon)
	f.nested = column == len(line) || line[column] == '#'
	return f.nested || s.valueAt(line, column, f)
}

func (s *scanner) valueAt(line []byte, column int, f *field) bool {
	plain := s.value(line[column:], f)
	if plain {
		s.tree.value(s, f, column, line[column:])
	}
	return plain
}

func (s *scanner) column() int { return s.open[len(s.open)-1].column }

// enter opens or continues the collection that an entry at this level belongs to.
func (s *scanner) enter(entry level) bool {
	wasPending := s.pending
	s.pending = true
	if wasPending && (len(s.open) == 0 || entry.column > s.column() ||
		entry.list && s.open[len(s.open)-1] == level{entry.column, false}) {
		s.open = append(s.open, entry)
		s.tree.open(s, entry)
		return len(s.open) < node.MaxDepth
	}
	for len(s.open) > 0 && s.open[len(s.open)-1] != entry && s.column() >= entry.column {
		s.open = s.open[:len(s.open)-1]
	}
	s.tree.next(len(s.open), wasPending)
	s.misindented = len(s.open) == 0 || s.open[len(s.open)-1] != entry
	return !s.misindented
}

// indicator marks the bytes that a plain scalar in the scanner's style does not start with.
var indicator = func() (table [256]bool) {
	for _, c := range []byte("?:,[]{}#&*!|>'\"%@`<\t\xEF") {
		table[c] = true
	}
	return table
}()

// cutKey splits "key: rest".
func (s *scanner) cutKey(text []byte) (key, rest []byte, found bool) {
	if quote := text[0]; quote == '"' || quote == '\'' {
		end := bytes.IndexByte(text[1:], quote) + 1
		if end == 0 || bytes.IndexByte(text[:end], '\\') >= 0 || !isColon(text, end+1) {
			return nil, nil, false
		}
		return text[1:end], text[end+2:], true
	}
	if indicator[text[0]] {
		return nil, nil, false
	}
	colon := firstColon(text)
	if colon < 0 || !s.isBare() && (bytes.IndexByte(text[:colon], '\t') >= 0 || bytes.Contains(text[:colon], []byte(" #"))) {
		return nil, nil, false
	}
	return trimSpaces(text[:colon]), text[colon+1:], true
}

// firstColon finds the colon that would end a plain key, or returns -1.
func firstColon(text []byte) int {
	for at := 0; ; at++ {
		i := bytes.IndexByte(text[at:], ':')
		if at += i; i < 0 {
			return -1
		}
		if isColon(text, at) {
			return at
		}
	}
}

func trimSpaces(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] == ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func isColon(text []byte, at int) bool {
	return at < len(text) && text[at] == ':' && (at+1 == len(text) || text[at+1] == ' ')
}
