package splice

import (
	"bytes"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// blockEntries applies changes to a block collection, whose entries are whole lines.
// Only the first may share its line, with the dash of an outer list.
func (w *splicer) blockEntries(n *node.Node, old []entry, changes []change) {
	column, first := w.column(n), w.content(n)
	passed := -1
	for _, c := range changes {
		if c.inserts() {
			w.insertLines(c.want, old, passed, first, column)
			continue
		}
		start := first
		if passed = c.index; passed > 0 {
			start = w.skipTrivia(w.entryEnd(old[passed-1]))
		}
		if c.drops() {
			w.drop(old[passed])
			w.cutLine(start)
			w.skipTo(w.nextLine(w.entryEnd(old[passed])))
			continue
		}
		if w.cursor == start && passed == 0 && bytes.HasSuffix(w.out, []byte("\n")) {
			w.write(spaces(column))
		}
		w.keep(old[passed], c.want, slot{start: start, column: column})
	}
}

// cutLine copies what comes before the entry at start, without the entry's indentation.
func (w *splicer) cutLine(start int) {
	if w.startsLine(start) {
		w.copyTo(w.lineStart(start))
	} else if w.cursor < start {
		w.copyTo(start)
		w.afterDash = true
	}
}

func (w *splicer) insertLines(want entry, old []entry, passed, first, column int) {
	if passed < 0 {
		w.cutLine(first)
	} else {
		w.copyTo(w.afterComments(w.nextLine(w.entryEnd(old[passed])), column))
	}
	e := w.emitter()
	if len(w.out) > 0 && !w.afterDash && !bytes.HasSuffix(w.out, []byte("\n")) {
		w.write(e.newline)
	}
	// The comment above an entry that was moved is still in the text.
	if want.first().Line == 0 {
		w.write(e.comment(want.first().HeadComment, column))
	}
	w.write(e.entry(want, column))
}

// afterComments skips the comment lines that are indented below an entry, and so belong to it.
func (w *splicer) afterComments(at, column int) int {
	for {
		indent := 0
		for w.at(at+indent) == ' ' {
			indent++
		}
		if indent <= column || w.at(at+indent) != '#' {
			return at
		}
		at = w.nextLine(at)
	}
}

// replaceLines replaces a value where the old or the new one takes lines of its own.
// The comment on the line of the key stays.
func (w *splicer) replaceLines(old, want *node.Node, at slot, e emitter) {
	start, end := at.start+1, w.entryEnd(entry{at.key, old})
	if at.key != nil {
		start, _ = w.afterColon(at.key)
	}
	head, body := e.value(want, at.column)
	if at.key == nil && len(want.Content) > 0 {
		head, body, _ = strings.Cut(e.entry(entry{value: want}, at.column)[at.column+1:], e.newline)
	}
	comments := w.commentsOf(old, start, end, e.newline)
	// A value that is wrapped into a new item brings its comment along.
	if own, _, _ := strings.Cut(comments, e.newline); own != "" {
		head = strings.TrimSuffix(head, " "+strings.TrimSpace(own))
	}
	w.substitute(start, w.nextLine(end), w.missingColon(at)+head+comments+body)
}

// commentsOf returns the rest of the key's line, and after it the comment lines before the value or in its empty brackets.
func (w *splicer) commentsOf(old *node.Node, start, end int, newline string) string {
	last := w.keyLineComment(old, start, end)
	if isBlockCollection(old) || isAbsent(old) {
		return last + newline
	}
	trivia := string(w.text.text[start:w.start(old)]) + w.insideEmpty(old)
	if !strings.Contains(trivia, "#") {
		return last + newline
	}
	var kept strings.Builder
	for i, line := range strings.Split(trivia, "\n") {
		if i == 0 && !strings.Contains(line, "#") {
			line, last = last, ""
		}
		if line = strings.TrimRight(line, "\r"); i == 0 || strings.Contains(line, "#") {
			kept.WriteString(line + newline)
		}
	}
	if last != "" {
		kept.WriteString(w.indentAt(end) + strings.TrimLeft(last, " \t") + newline)
	}
	return kept.String()
}

// insideEmpty returns what stands between the brackets of an empty collection.
func (w *splicer) insideEmpty(n *node.Node) string {
	if !isCollection(n) || len(n.Content) > 0 {
		return ""
	}
	return string(w.text.text[w.content(n)+1 : w.end(n)-1])
}

// keyLineComment returns the comment after a colon, a block scalar's header or a one-line value, with its spaces.
func (w *splicer) keyLineComment(old *node.Node, start, end int) string {
	from := end
	switch {
	case isBlockScalar(old):
		from = w.headerEnd(old)
	case isBlockCollection(old):
		from = start
	}
	rest := string(w.text.text[from:w.lineEnd(from)])
	if !strings.HasPrefix(strings.TrimLeft(rest, " \t"), "#") {
		return ""
	}
	if rest[0] == '#' {
		return " " + rest
	}
	return rest
}

func (w *splicer) headerEnd(blockScalar *node.Node) int {
	at := w.content(blockScalar) + 1
	for strings.IndexByte("+-0123456789", w.at(at)) >= 0 {
		at++
	}
	return at
}

// editLiteral rewrites only the lines of a "|" block that changed. It reports whether it could.
func (w *splicer) editLiteral(old, want *node.Node, at slot) bool {
	if !canBeLiteral(old) {
		return false
	}
	headerEnd, before, after := w.headerEnd(old), literalLines(old.Value), literalLines(want.Value)
	starts, column := []int{w.nextLine(headerEnd)}, -1
	for i, line := range before {
		if starts = append(starts, w.nextLine(starts[i])); line != "" {
			column = w.lineEnd(starts[i]) - starts[i] - len(line)
		}
	}
	step := column - at.column
	if header := literalHeader(want.Value, step); header != literalHeader(old.Value, step) {
		if step > 9 {
			return false
		}
		w.substitute(w.content(old), headerEnd, header)
	}
	w.copyTo(starts[0])
	newline, grown := w.newline(starts[0]), len(after)-len(before)
	for i, line := range after {
		switch {
		case i < len(before) && before[i] == line:
			w.append(w.text.text[starts[i]:starts[i+1]])
		case i >= grown && before[i-grown] == line:
			w.append(w.text.text[starts[i-grown]:starts[i-grown+1]])
		default:
			w.write(indented(line, column) + newline)
		}
	}
	w.skipTo(starts[len(before)])
	w.anchor(old, want)
	return true
}
