package manifest

import (
	"bytes"
	"cmp"
	"slices"
)

// value passes the scalar or one-line flow collection that starts text, and its further lines.
func (s *scanner) value(text []byte, f *field) bool {
	s.pending = false
	switch text[0] {
	case '|', '>':
		return s.blockScalar(text)
	case '"', '\'':
		return s.quoted(text, f)
	case '[', '{':
		return isSimpleFlow(text)
	}
	value, ok := s.plainLine(text)
	if !ok || indicator[text[0]] || text[0] == '-' && (len(text) == 1 || isBlank(text[1])) {
		return false
	}
	f.value = value
	for last := text; ; {
		line, column, deeper := s.nextDeeper()
		if !deeper {
			return true
		}
		// A comment ends a plain scalar.
		if s.strict && bytes.Contains(last, []byte(" #")) {
			return false
		}
		last = line[column:]
		if line[column] == '#' {
			return true
		}
		f.value = nil
		if _, ok := s.plainLine(line[column:]); !ok {
			s.misindented = true
			return false
		}
	}
}

// nextDeeper moves to the next line that is not blank, if it is indented below the current entry.
func (s *scanner) nextDeeper() (line []byte, column int, deeper bool) {
	for s.at < len(s.text) {
		first := skipSpaces(s.text, s.at)
		end := first
		for end < len(s.text) && s.text[end] == '\r' {
			end++
		}
		blank := end == len(s.text) || s.text[end] == '\n'
		if !blank && first-s.at <= s.column() {
			break
		}
		if line, column = s.next(); !blank {
			return line, column, true
		}
	}
	return nil, 0, false
}

// plainLine returns one line of a plain scalar without its comment.
func (s *scanner) plainLine(text []byte) ([]byte, bool) {
	if !s.isBare() {
		if bytes.IndexByte(text, '\t') >= 0 {
			return nil, false
		}
		text, _, _ = bytes.Cut(text, []byte(" #"))
	}
	return trimSpaces(text), firstColon(text) < 0
}

func (s *scanner) blockScalar(header []byte) bool {
	if !endsLine(bytes.TrimLeft(header[1:], "+-123456789")) {
		return false
	}
	// first is the column of the scalar's text, which the header may give.
	first, flags := 0, header[1:]
	if len(flags) > 0 && flags[0] >= '1' && flags[0] <= '9' {
		first, flags = s.column()+int(flags[0]-'0'), flags[1:]
	}
	if s.strict && !slices.Contains([]string{"", "-", "+"}, string(flags)) {
		return false
	}
	for {
		_, column, deeper := s.nextDeeper()
		if first = cmp.Or(first, column); !deeper || s.strict && column < first {
			return !deeper
		}
	}
}

// endsLine reports whether rest is no more than spaces and a comment.
func endsLine(rest []byte) bool {
	at := skipSpaces(rest, 0)
	return at == len(rest) || at > 0 && rest[at] == '#'
}

func (s *scanner) quoted(text []byte, f *field) bool {
	quote := text[0]
	end := s.closingQuote(text, 1, quote)
	if end >= 0 {
		f.value = text[:end+1]
	}
	for end < 0 {
		var deeper bool
		if text, _, deeper = s.nextDeeper(); !deeper {
			return false
		}
		end = s.closingQuote(text, 0, quote)
	}
	return endsLine(text[end+1:])
}

// closingQuote returns -1 if the string goes on past this line.
func (s *scanner) closingQuote(line []byte, at int, quote byte) int {
	for ; at < len(line); at++ {
		switch c := line[at]; {
		case c == '\\' && quote == '"':
			at++
			s.escapes = s.escapes || at == len(line) || bytes.IndexByte([]byte(`nrt"\ `), line[at]) < 0
		case c == '\'' && quote == '\'' && at+1 < len(line) && line[at+1] == '\'':
			at++
		case c == quote:
			return at
		}
	}
	return -1
}

// isSimpleFlow accepts {}, [] and one-line lists of words, such as ["get", list].
func isSimpleFlow(text []byte) bool {
	if rest, empty := bytes.CutPrefix(text, []byte("{}")); empty || text[0] == '{' {
		return empty && endsLine(rest)
	}
	inner, rest, closed := bytes.Cut(text[1:], []byte("]"))
	if !closed || !endsLine(rest) {
		return false
	}
	if len(inner) == 0 {
		return true
	}
	for item := range bytes.SplitSeq(inner, []byte(",")) {
		item = bytes.Trim(item, " ")
		if len(item) >= 2 && (item[0] == '"' || item[0] == '\'') && item[len(item)-1] == item[0] {
			if bytes.ContainsAny(item[1:len(item)-1], `"'\`) {
				return false
			}
		} else if len(item) == 0 || item[0] == '-' || bytes.ContainsFunc(item, func(r rune) bool { return r > '~' || indicator[r] }) {
			return false
		}
	}
	return true
}
