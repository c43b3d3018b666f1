package trace

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// Carry implements Output. Lines that an action printed are left out, and show when the chart is rendered again.
func (c *charted) Carry(changes []Change) error {
	replaced := map[*section]bool{}
	for _, change := range changes {
		s := c.sectionAt(change.Line)
		if s == nil || c.templateOf(s) == nil {
			return errors.New("would have to change a packed dependency")
		}
		t := c.templateOf(s)
		e, found := t.extentOf(s)
		if !found {
			return fmt.Errorf("would have to change what a helper prints for %s", c.files.Name(t.file))
		}
		c.addsOrRemoves = c.addsOrRemoves || change.IsNew() || change.After == nil
		c.edited = lists.AppendNew(c.edited, s)
		// What takes the place of a resource is written over it, and so keeps its condition and the lines that they share.
		here := func(other Change) bool { return c.sectionAt(other.Line) == s }
		isRemoved := slices.ContainsFunc(changes, func(other Change) bool { return here(other) && other.After == nil })
		isReplaced := isRemoved && slices.ContainsFunc(changes, func(other Change) bool { return here(other) && other.IsNew() && !other.OwnFile })
		w := templateWriter{c, change, s, t, e, map[insertion]int{}}
		var err error
		switch {
		case change.After == nil && !isReplaced:
			w.remove()
		case change.After == nil:
		case change.OwnFile:
			err = w.create()
		case !change.IsNew() || isReplaced && !replaced[s]:
			replaced[s], err = true, w.rewrite()
		default:
			err = w.follow()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// templateWriter takes one change to the template of its section.
type templateWriter struct {
	*charted
	change  Change
	section *section
	*template
	extent extent
	// repeats counts each new text by the section's line of its parent, since a script may gain the same line twice.
	repeats map[insertion]int
}

// spelling takes an expression that means the same here. Rendering again shows whether it does.
func (w templateWriter) spelling(fill Fill) (string, bool) {
	if fill.Foreign {
		return escape(fill.Value), fill.IsName && fill.isReference()
	}
	sameChart := chartOf(fill.file) == chartOf(w.file)
	return fill.Expression, fill.Expression != "" && sameChart && (fill.file == w.file || !variable().MatchString(fill.Expression))
}

func chartOf(template string) string {
	dir, _, _ := strings.Cut(filepath.ToSlash(template), "/templates/")
	return filepath.FromSlash(dir)
}

// marked returns the changed resource with its marks as scalars that print as the expressions need.
func (w *templateWriter) marked() *node.Node {
	root := node.Clone(w.change.marked())
	if w.change.IsNew() {
		w.followNamespace(root)
	}
	node.Walk(root, func(n *node.Node) {
		if !mark().MatchString(n.Value) {
			return
		}
		wasString := n.Tag == yaml.NodeTagString
		n.Tag = yaml.NodeTagString
		if fill, known := w.change.fillOf(n.Value); known && fill.Node != nil && mark().FindString(n.Value) == n.Value {
			n.Style = 0
			if fill.quotes || wasString && !node.IsString(fill.Node) {
				n.Style = yaml.DoubleQuotedStyle
			}
		}
	})
	return root
}

// followNamespace gives a new resource the expression for the namespace of its origin, which may be empty today.
func (w *templateWriter) followNamespace(root *node.Node) {
	set := &manifest.Set{}
	if set.Load("", []byte(strings.Repeat("\n", w.section.start-1)+w.rendered())) != nil || len(set.All()) == 0 {
		return
	}
	origin := set.All()[0]
	namespace := node.Get(origin.Root(), "metadata", "namespace")
	if namespace == nil || !node.Equal(namespace, node.Get(w.change.After, "metadata", "namespace")) {
		return
	}
	text := namespace.Value
	for _, fill := range slices.Backward(w.fillsOf(origin, w.section)) {
		if fill.Node == namespace {
			text = text[:fill.Offset] + Mark(len(w.change.Fills)) + text[fill.Offset+len(fill.Value):]
			w.change.Fills = append(slices.Clip(w.change.Fills), fill)
		}
	}
	node.Set(node.Get(root, "metadata"), "namespace", node.String(text))
}

func (w templateWriter) rendered() string { return strings.Join(w.section.lines, "\n") + "\n" }

// source turns text with marks into that of a template.
func (w templateWriter) source(marked string) (string, error) {
	text, err := w.change.spell(escape(marked), w.spelling)
	w.wrote(actionText().FindAllString(text, -1))
	return text, err
}

func (w templateWriter) document() (string, error) {
	like, _ := splice.Parse([]byte(w.rendered())) // without it the layout is the default
	text, err := splice.Write(w.marked(), splice.Form{Like: like, Newline: "\n"})
	if err != nil {
		return "", err
	}
	return w.source(string(text))
}

// create gives a generated resource a template of its own, under the conditions of its origin.
func (w templateWriter) create() error {
	body, err := w.document()
	if err == nil {
		body, err = w.wrap(w.extent, body)
	}
	if err != nil {
		return err
	}
	dir := filepath.Dir(w.file)
	if chart, _, inCRDs := strings.Cut(filepath.ToSlash(w.file), "/crds/"); inCRDs && !strings.Contains(chart, "/templates/") {
		dir = filepath.Join(chart, "templates")
	}
	w.Create(dir, w.change, strings.ReplaceAll(body, "\n", w.ending(0)))
	return nil
}

// follow puts a new resource after the document, under the same conditions.
func (w templateWriter) follow() error {
	body, err := w.document()
	if err == nil {
		w.insert(w.extent.end, insertion{parent: w.extent.first, text: "---\n" + body})
	}
	return err
}

func (w templateWriter) remove() {
	start, end := w.extent.start, w.extent.end
	if start > 0 && isSeparator(w.lines[start-1]) {
		start--
	}
	w.delete(start, end)
	w.generated = w.generated || w.change.Generated
}

// delete notes the actions that go, each of which has to turn up in the new text.
func (w templateWriter) delete(start, end int, lines ...string) {
	if !w.change.Generated {
		w.drop(w.file, actionText().FindAllString(strings.Join(w.lines[start:end], ""), -1))
	}
	w.replace(start, end, lines...)
}

// rewrite changes the lines in which the resource differs from what was rendered.
func (w templateWriter) rewrite() error {
	source, err := splice.Parse([]byte(w.rendered()))
	if err != nil {
		return err
	}
	text, err := source.Rewrite(w.change.After)
	if err != nil {
		return err
	}
	after := linesOf(string(text))
	// From the edited text, so that the marks change nothing but their own lines.
	if source, err = splice.Parse(text); err == nil {
		text, err = source.Rewrite(w.marked())
	}
	marked := linesOf(string(text))
	if err != nil || len(marked) != len(after) {
		return fmt.Errorf("would get a copy of what rendering fills in for %s", w.files.Name(w.file))
	}
	before := w.section.lines
	kept := align(len(before), len(after), func(i, j int) int32 {
		if before[i] == after[j] {
			return 1
		}
		return 0
	})
	from, to := 0, 0
	for i, j := range append(kept, len(after)) {
		if j < 0 {
			continue
		}
		if err := w.rewriteLines(from, i, after[to:j], marked[to:j]); err != nil {
			return err
		}
		from, to = i+1, j+1
	}
	return nil
}

// rewriteLines puts new lines in the place of the section's from start up to end.
func (w templateWriter) rewriteLines(start, end int, after, marked []string) error {
	inPairs := end-start == len(after)
	// last is the template's line after which the lines that are left go.
	last := -1
	for i := start; i < end; i++ {
		at := w.section.placed[i]
		if at < 0 {
			continue
		}
		last = at
		if len(after) == 0 {
			w.delete(at, at+1)
			continue
		}
		line, keepsActions := "", false
		if inPairs {
			line, keepsActions = w.editLiteral(at, trimEnd(w.section.lines[i]), after[0], marked[0])
		}
		if keepsActions {
			w.replace(at, at+1, line)
		} else if line, err := w.source(marked[0]); err == nil {
			w.delete(at, at+1, line)
		} else {
			return err
		}
		after, marked = after[1:], marked[1:]
	}
	if len(after) == 0 {
		return nil
	}
	text, err := w.source(strings.Join(marked, "\n") + "\n")
	if err != nil {
		return err
	}
	if last >= 0 {
		w.replace(last+1, last+1, linesOf(text)...)
		return nil
	}
	rendered, parent := w.parentOf(start, after[0])
	here := insertion{parent: rendered, text: text}
	w.insert(w.gap(start, end, parent), insertion{parent: parent, repeat: w.repeats[here], text: text})
	w.repeats[here]++
	return nil
}

// parentOf returns the section's and the template's line of the key that a new line goes under, or else the document's first.
func (w templateWriter) parentOf(start int, line string) (rendered, placed int) {
	depth := func(line string) int { return len(line) - len(strings.TrimLeft(line, " -")) }
	for i := start - 1; i >= 0; i-- {
		above := w.section.lines[i]
		isItem := strings.HasPrefix(strings.TrimSpace(above), "- ") && !strings.HasPrefix(strings.TrimSpace(line), "- ")
		if w.section.placed[i] >= 0 && !blankOrComment().MatchString(above) && (depth(above) < depth(line) || isItem && depth(above) == depth(line)) {
			return i, w.section.placed[i]
		}
	}
	return 0, w.extent.first
}

// gap returns the line of the template before which text goes that follows the section's line start-1 and precedes its line end.
// The text is under no condition that its parent is not under.
func (w templateWriter) gap(start, end, parent int) int {
	placed := w.section.placed
	if start > 0 && placed[start-1] >= 0 && !w.Late {
		at := placed[start-1] + 1
		for a := w.armAround(at, parent); a != nil; a = w.armAround(at, parent) {
			at = a.close.lastLine + 1
		}
		return at
	}
	at := w.extent.end
	if next := slices.IndexFunc(placed[end:], func(line int) bool { return line >= 0 && line <= w.extent.last }); next >= 0 {
		at = placed[end+next]
	}
	for a := w.armAround(at, parent); a != nil; a = w.armAround(at, parent) {
		at = a.open.line
	}
	return at
}

func (t *template) armAround(gap, without int) *arm {
	return lists.First(t.arms, func(a *arm) bool { return a.holdsGap(gap) && !a.holds(without) })
}
