package splice

import (
	"cmp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// emitter writes new text. kyaml's encoder cannot: it has one indentation, and turns a script
// with a trailing space into a single quoted line.
type emitter struct {
	layout
	newline string
	json    bool
	// blocks allows block scalars.
	blocks bool
}

// block returns whole lines for the entries of a collection.
func (e emitter) block(n *node.Node, column int) string {
	var out strings.Builder
	entries := entriesOf(n)
	for i, entry := range entries {
		out.WriteString(e.comment(entry.first().HeadComment, column))
		out.WriteString(e.entry(entry, column))
		if i < len(entries)-1 {
			out.WriteString(e.comment(entry.first().FootComment, column))
		}
	}
	return out.String()
}

func (e emitter) comment(comment string, column int) string {
	var out strings.Builder
	for line := range strings.Lines(comment) {
		switch line = strings.TrimSpace(line); {
		case strings.HasPrefix(line, "#"):
			out.WriteString(spaces(column) + line + e.newline)
		case line != "":
			out.WriteString(spaces(column) + "# " + line + e.newline)
		}
	}
	return out.String()
}

func (e emitter) entry(entry entry, column int) string {
	value := entry.value
	if entry.key == nil && isCollection(value) && len(value.Content) > 0 {
		return spaces(column) + "-" + e.block(value, column+e.item)[column+1:]
	}
	lead, comment := "-", value.LineComment
	if entry.key != nil {
		lead = scalarText(node.String(entry.key.Value), entry.key.Style, false) + ":"
		comment = cmp.Or(comment, entry.key.LineComment)
	}
	if comment != "" {
		comment = " " + strings.TrimSuffix(e.comment(strings.ReplaceAll(comment, "\n", " "), 0), e.newline)
	}
	head, body := e.value(value, column)
	return spaces(column) + lead + head + comment + e.newline + body
}

// value returns what follows a colon or dash on its line, and the lines below.
func (e emitter) value(n *node.Node, column int) (head, body string) {
	switch {
	case node.IsMap(n) && len(n.Content) > 0:
		return "", e.block(n, column+e.step)
	case node.IsList(n) && len(n.Content) > 0:
		return "", e.block(n, column+e.dash)
	case e.wantsLiteral(n):
		step := min(e.step, 9)
		var lines strings.Builder
		for _, line := range literalLines(n.Value) {
			lines.WriteString(indented(line, column+step) + e.newline)
		}
		return " " + literalHeader(n.Value, step), lines.String()
	case isCollection(n):
		return " " + e.flow(n, flowLayout{}), ""
	}
	return " " + scalarText(n, n.Style, false), ""
}

func (e emitter) wantsLiteral(n *node.Node) bool {
	return e.blocks && strings.Contains(n.Value, "\n") && canBeLiteral(n)
}

// flowLayout is how a flow collection is spaced.
type flowLayout struct {
	colon, comma string
	// multiline puts each entry on a line of its own, one unit deeper than indent.
	multiline    bool
	indent, unit string
}

func (e emitter) flow(n *node.Node, spacing flowLayout) string {
	if !isCollection(n) {
		return e.flowScalar(n, n.Style)
	}
	open, closing := "[", "]"
	if node.IsMap(n) {
		open, closing = "{", "}"
	}
	inner, separator := spacing, spacing.comma
	if spacing.multiline && len(n.Content) > 0 {
		inner.indent += spacing.unit
		open, closing = open+e.newline+inner.indent, e.newline+spacing.indent+closing
		separator = "," + e.newline + inner.indent
	}
	parts := lists.Map(entriesOf(n), func(entry entry) string { return e.flowEntry(entry, inner) })
	return open + strings.Join(parts, separator) + closing
}

func (e emitter) flowEntry(entry entry, spacing flowLayout) string {
	if entry.key == nil {
		return e.flow(entry.value, spacing)
	}
	return e.flowScalar(node.String(entry.key.Value), entry.key.Style) + spacing.colon + e.flow(entry.value, spacing)
}

func (e emitter) flowScalar(n *node.Node, quotes yaml.Style) string {
	if e.json {
		return node.JSON(n)
	}
	return scalarText(n, quotes, true)
}
