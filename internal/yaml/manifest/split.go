package manifest

import (
	"bytes"
	"encoding/json"
	"slices"
)

// split cuts a file's text into documents, whose bytes in order are the text.
// YAML lets no scalar hold a marker at the start of a line, so this needs no parser.
func split(text []byte) []*document {
	if bytes.HasPrefix(bytes.TrimLeft(text, blanks), []byte("{")) {
		if docs, rest := cutJSON(text); len(rest) == 0 {
			return docs
		}
	}
	var docs []*document
	start, body := 0, 0
	finish := func(end, next int) {
		if next > start {
			docs = append(docs, &document{lead: text[start:body], text: text[body:end], trail: text[end:next]})
		}
		start, body = next, next
	}
	for _, at := range linesStarting(text, func(first byte) bool { return first == '-' || first == '.' }) {
		line := lineAt(text, at)
		switch {
		case isMarker(line, "---"):
			end := beforeDirectives(text, body, at)
			if finish(end, end); isBlankOrComment(line[3:]) {
				body = at + len(line)
				if bytes.HasPrefix(text[body:], []byte(byteOrderMark)) {
					body += len(byteOrderMark)
				}
			} else {
				body = at
			}
		case isMarker(line, "...") && isBlankOrComment(line[3:]):
			finish(at, at+len(line))
		}
	}
	finish(len(text), len(text))
	return docs
}

// linesStarting returns the offsets of the lines whose first byte is wanted. It searches a long text on all cores.
func linesStarting(text []byte, wanted func(first byte) bool) []int {
	const size = 1 << 18
	found := make([][]int, len(text)/size+1)
	parts := make([]int, len(found))
	for i := range parts {
		parts[i] = i
	}
	_ = inParallel(parts, func(part int) error { // which returns no error
		at, end := part*size, min(len(text), (part+1)*size)
		if at > 0 {
			at += len(lineAt(text[:end], at-1)) - 1
		}
		for ; at < end; at += len(lineAt(text[:end], at)) {
			if wanted(text[at]) {
				found[part] = append(found[part], at)
			}
		}
		return nil
	})
	return slices.Concat(found...)
}

// lineAt returns the line that starts at an offset, with its line break.
func lineAt(text []byte, at int) []byte {
	if size := bytes.IndexByte(text[at:], '\n'); size >= 0 {
		return text[at : at+size+1]
	}
	return text[at:]
}

func isMarker(line []byte, marker string) bool {
	return len(line) >= 3 && line[0] == marker[0] && string(line[:3]) == marker && (len(line) == 3 || isBlank(line[3]))
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func isBlankOrComment(text []byte) bool {
	for i, c := range text {
		if !isBlank(c) {
			return c == '#' && !hasOddBreak(text[i:])
		}
	}
	return true
}

// hasOddBreak finds what the parser takes for a line break besides LF and CRLF.
func hasOddBreak(text []byte) bool {
	if bytes.IndexByte(text, '\r') >= 0 && bytes.Count(text, []byte("\r")) != bytes.Count(text, []byte("\r\n")) {
		return true
	}
	return bytes.Contains(text, []byte("\u0085")) || bytes.Contains(text, []byte("\u2028")) || bytes.Contains(text, []byte("\u2029"))
}

// beforeDirectives returns where the directives above the marker start, since they belong to the next document.
func beforeDirectives(text []byte, floor, marker int) int {
	start := marker
	for end := marker; end > floor; {
		at := floor + bytes.LastIndexByte(text[floor:end-1], '\n') + 1
		switch line := text[at:end]; {
		case isDirective(line):
			start = at
		case !isBlankOrComment(line):
			return start
		}
		end = at
	}
	return start
}

func isDirective(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("%YAML ")) || bytes.HasPrefix(line, []byte("%TAG "))) && !hasOddBreak(line)
}

const blanks = " \t\r\n"

// cutJSON cuts concatenated JSON values apart. rest starts at the first that is not valid.
func cutJSON(text []byte) (docs []*document, rest []byte) {
	rest = text
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.Decode(new(skipped)) == nil; {
		after := bytes.TrimLeft(text[decoder.InputOffset():], blanks)
		docs, rest = append(docs, &document{text: rest[:len(rest)-len(after)], json: true}), after
	}
	return docs, rest
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }
