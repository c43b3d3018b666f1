package splice

import (
	"bytes"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// splicer walks the pristine tree beside the wanted one, copying text up to each difference.
type splicer struct {
	*text
	blocks bool
	out    []byte
	// cursor is the first byte of the text that is neither copied nor skipped.
	cursor int
	// afterDash drops the indentation of what comes next, since it continues a line.
	afterDash bool
	ancestors []*node.Node
	// anchors holds the value of each anchor that has been passed.
	anchors map[*node.Node]*node.Node
}

func (w *splicer) append(text []byte) {
	if w.afterDash {
		text = bytes.TrimLeft(text, whitespace)
		w.afterDash = len(text) == 0
	}
	w.out = append(w.out, text...)
}

func (w *splicer) write(text string) { w.append([]byte(text)) }

func (w *splicer) copyTo(offset int) {
	if offset > w.cursor {
		w.append(w.text.text[w.cursor:offset])
		w.cursor = offset
	}
}

func (w *splicer) skipTo(offset int) { w.cursor = max(w.cursor, offset) }

func (w *splicer) substitute(start, end int, text string) {
	w.copyTo(start)
	w.write(text)
	w.skipTo(end)
}

func (w *splicer) emitter() emitter {
	return emitter{layout: w.layoutAround(w.ancestors), newline: w.newline(w.cursor), json: w.json, blocks: w.blocks}
}

// slot is where a value sits.
type slot struct {
	root, flow bool
	// key is nil for an item of a list.
	key *node.Node
	// start and column are those of the entry's key or dash.
	start, column int
	spacing       flowLayout
}

func (w *splicer) value(old, want *node.Node, at slot) {
	switch {
	case w.stands(old, want):
	case w.editable(old, want):
		w.collection(old, want, at)
		w.anchor(old, want)
	default:
		w.forget(old)
		w.replace(old, want, at)
	}
}

// editable reports whether old can become want entry by entry.
func (w *splicer) editable(old, want *node.Node) bool {
	return isCollection(old) && old.Kind == want.Kind && len(old.Content) > 0 && len(want.Content) > 0 &&
		(isBlockCollection(old) || w.bracketed(old))
}

func (w *splicer) collection(old, want *node.Node, at slot) {
	w.ancestors = append(w.ancestors, old)
	entries := entriesOf(old)
	var changes []change
	if node.IsMap(old) {
		changes = w.alignMerged(entries, entriesOf(want))
	} else {
		changes = w.alignItems(entries, entriesOf(want))
	}
	if isBlockCollection(old) {
		w.blockEntries(old, entries, changes)
	} else {
		w.flowEntries(old, entries, changes, at.spacing)
	}
	w.ancestors = w.ancestors[:len(w.ancestors)-1]
}

// keep edits an entry that stays.
func (w *splicer) keep(old, want entry, at slot) {
	if old.key != nil && !node.IsMergeKey(old.key) {
		w.key(old.key, want.key, at.flow)
	}
	at.key = old.key
	w.value(old.value, want.value, at)
}

func (w *splicer) key(old, want *node.Node, inFlow bool) {
	reads := old
	if w.aliases {
		reads = w.reading(old)
	}
	if reads != nil && reads.Value == want.Value {
		return
	}
	w.forget(old)
	name := scalarText(node.String(want.Value), old.Style, inFlow)
	if w.json {
		name = node.QuoteJSON(want.Value)
	}
	w.substitute(w.start(old), w.end(old), name)
}

func (w *splicer) drop(old entry) {
	w.forget(old.key)
	w.forget(old.value)
}

// replace writes want in the place of old.
func (w *splicer) replace(old, want *node.Node, at slot) {
	e := w.emitter()
	oneLine := at.flow || len(want.Content) == 0 && !e.wantsLiteral(want)
	switch {
	case !at.flow && w.blocks && node.IsLiteral(old) && canBeLiteral(want) && w.editLiteral(old, want, at):
	case oneLine && !isBlockCollection(old) && !isBlockScalar(old):
		w.replaceInLine(old, want, at, e)
	case at.root:
		w.replaceRoot(old, want, e)
	default:
		w.replaceLines(old, want, at, e)
	}
}

func (w *splicer) replaceInLine(old, want *node.Node, at slot, e emitter) {
	start, end, lead := w.start(old), w.entryEnd(entry{at.key, old}), ""
	switch {
	case isAbsent(old) && old.Anchor == "" && old.Style == 0:
		start, lead = end, w.missingColon(at)+" "
	case old.Anchor != "" && old.Style&yaml.TaggedStyle == 0 && !isAbsent(old):
		start = w.content(old)
		w.anchor(old, want)
	}
	quotes := want.Style
	if node.IsString(old) {
		quotes = old.Style
	}
	switch {
	case isCollection(want):
		text := e.flow(want, w.spacingAt(at, e))
		if inside := w.insideEmpty(old); strings.Contains(inside, "#") {
			text = text[:1] + inside + text[1:]
		}
		lead += text
	case at.flow:
		lead += e.flowScalar(want, quotes)
	default:
		lead += scalarText(want, quotes, false)
	}
	w.substitute(start, end, lead)
}

// missingColon returns what a key that was written alone needs before it can have a value.
func (w *splicer) missingColon(at slot) string {
	if at.key == nil {
		return ""
	}
	switch _, found := w.afterColon(at.key); {
	case found:
		return ""
	case at.flow:
		return ":"
	}
	return w.newline(w.cursor) + spaces(at.column) + ":"
}

func (w *splicer) replaceRoot(old, want *node.Node, e emitter) {
	text := e.flow(want, flowLayout{}) + e.newline
	if len(want.Content) > 0 {
		text = e.block(want, 0)
	}
	w.substitute(w.start(old), w.nextLine(w.end(old)), text)
}
