package splice

import (
	"bytes"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// flowEntries applies changes to a collection in brackets. An entry that stays keeps the comma and comment after it.
func (w *splicer) flowEntries(n *node.Node, old []entry, changes []change, outer flowLayout) {
	starts, ends := w.flowSpans(n, old)
	spacing := w.spacingOf(old, starts, ends, outer)
	separator := spacing.comma
	if spacing.multiline {
		separator = "," + w.newline(starts[0]) + spacing.indent
	}
	w.copyTo(starts[0])
	gap := ""
	for _, c := range changes {
		if c.drops() {
			w.drop(old[c.index])
			continue
		}
		w.write(gap)
		gap = separator
		if c.inserts() {
			w.write(w.emitter().flowEntry(c.want, spacing))
			continue
		}
		w.skipTo(starts[c.index])
		w.keep(old[c.index], c.want, slot{flow: true, spacing: spacing})
		if w.copyTo(ends[c.index]); c.index+1 < len(old) {
			gap = string(w.text.text[ends[c.index]:starts[c.index+1]])
		}
	}
	w.skipTo(ends[len(old)-1])
	if strings.Contains(gap, "#") {
		w.substitute(w.cursor, w.end(n)-1, gap)
	}
}

func (w *splicer) flowSpans(n *node.Node, entries []entry) (starts, ends []int) {
	at := w.content(n)
	for _, e := range entries {
		starts, ends = append(starts, w.skipTrivia(at+1)), append(ends, w.entryEnd(e))
		at = w.skipTrivia(ends[len(ends)-1])
	}
	return starts, ends
}

// spacingOf reads a collection's spacing from its first entries, and takes from outer what they do not show.
func (w *splicer) spacingOf(entries []entry, starts, ends []int, outer flowLayout) flowLayout {
	spacing := flowLayout{colon: ": ", comma: ", ", unit: w.layoutAround(w.ancestors).unit}
	tight := outer.colon == ":"
	if key := entries[0].key; key != nil && w.json {
		afterColon, _ := w.afterColon(key)
		tight = !w.blankAt(afterColon)
	}
	if tight {
		spacing.colon, spacing.comma = ":", ","
	}
	if len(entries) > 1 && starts[1] == ends[0]+1 {
		spacing.comma = ","
	}
	if last := starts[len(starts)-1]; w.startsLine(last) {
		spacing.multiline, spacing.indent = true, w.indentAt(last)
	}
	return spacing
}

// spacingAt returns the spacing for a collection that replaces a value.
func (w *splicer) spacingAt(at slot, e emitter) flowLayout {
	switch {
	case at.spacing.colon != "":
		return at.spacing
	case w.json && bytes.Contains(bytes.TrimSpace(w.text.text), []byte("\n")):
		return flowLayout{colon: ": ", multiline: true, unit: e.unit}
	case w.json:
		return flowLayout{colon: ":", comma: ","}
	}
	return flowLayout{colon: ": ", comma: ", "}
}
