package manifest

import (
	"bytes"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// scanner walks the keys of a document in the plain block style that generators write.
// At anything else, valid or not, it stops, and the caller turns to the parser.
type scanner struct {
	text []byte
	// at is the start of the next line, and line the number of the current one.
	at, line int
	open     []level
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
		start := s.at
		line, column := s.next()
		if column == len(line) || line[column] == '#' {
			continue
		}
		f = field{offset: start, line: s.line}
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
	s.at, s.line = s.at+len(line), s.line+1
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line, skipSpaces(line, 0)
}

func skipSpaces(line []byte, at int) int {
	for at+8 <= len(line) && string(line[at:at+8]) == "        " {
		at += 8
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
	key, rest, isKey := cutKey(line[column:])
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
func cutKey(text []byte) (key, rest []byte, found bool) {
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
	for i, c := range text {
		if c == '\t' || c == '#' && text[i-1] == ' ' {
			break
		}
		if c == ':' && isColon(text, i) {
			return bytes.TrimRight(text[:i], " "), text[i+1:], true
		}
	}
	return nil, nil, false
}

func isColon(text []byte, at int) bool {
	return at < len(text) && text[at] == ':' && (at+1 == len(text) || text[at+1] == ' ')
}
