package trace

import (
	"errors"
	"slices"
	"sort"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// action is one {{ }} of a template.
type action struct {
	// start and end are offsets in the template, and line and lastLine those of its lines that hold them.
	start, end, line, lastLine int
	// keyword is that of a control action, such as "if" or "end", and pipeline what follows it.
	keyword, pipeline string
	isElse            bool
}

var (
	actionText = lazy.NewRegexp(`(?s)\{\{-?\s*/\*.*?\*/\s*-?\}\}|\{\{(?:"(?:\\.|[^"\\\n])*"|` + "`[^`]*`" + `|.)*?\}\}`)
	control    = lazy.NewRegexp(`(?s)^\{\{-?\s*(else\b\s*)?(?:(if|with|range|define|block|end)\b)?\s*(.*?)\s*-?\}\}$`)
)

func parseActions(text string, offsets []int) []action {
	lineOf := func(offset int) int { return sort.SearchInts(offsets, offset+1) - 1 }
	var actions []action
	for _, span := range actionText().FindAllStringIndex(text, -1) {
		parts := control().FindStringSubmatch(text[span[0]:span[1]])
		a := action{start: span[0], end: span[1], line: lineOf(span[0]), lastLine: lineOf(span[1] - 1)}
		a.isElse, a.keyword, a.pipeline = parts[1] != "", parts[2], parts[3]
		if a.isElse && a.keyword == "" {
			a.keyword = "else"
		}
		actions = append(actions, a)
	}
	return actions
}

// arm is the part of an if, with or range between two of its control actions.
type arm struct {
	open, close action
	// earlier holds the actions that open the arms before it.
	earlier []action
	outer   *arm
}

func parseArms(actions []action) []*arm {
	var arms []*arm
	var inner *arm
	for _, a := range actions {
		switch {
		case a.keyword == "" || inner == nil && (a.isElse || a.keyword == "end"):
		case a.keyword == "end":
			inner.close, inner = a, inner.outer
		case a.isElse:
			inner.close = a
			inner = &arm{open: a, earlier: append(slices.Clone(inner.earlier), inner.open), outer: inner.outer}
			arms = append(arms, inner)
		default:
			inner = &arm{open: a, outer: inner}
			arms = append(arms, inner)
		}
	}
	return arms
}

// holds reports whether a whole line is inside the arm.
func (a *arm) holds(line int) bool { return a.open.lastLine < line && line < a.close.line }

// holdsGap is holds for new text that goes before a line.
func (a *arm) holdsGap(line int) bool { return a.open.lastLine < line && line <= a.close.line }

func (t *template) actionsOn(line int) []action {
	first := sort.Search(len(t.actions), func(i int) bool { return t.actions[i].lastLine >= line })
	end := sort.Search(len(t.actions), func(i int) bool { return t.actions[i].line > line })
	return t.actions[first:max(first, end)]
}

func (t *template) textOf(a action) string { return t.text[a.start:a.end] }

// extent is the lines of a template that give one document.
type extent struct {
	// first and last are its outermost literal lines. It may print more from start up to end.
	start, first, last, end int
	// wrappers holds the arms around all of it, the outermost first.
	wrappers []*arm
}

// extentOf returns false if the template has no literal line of the document.
func (t *template) extentOf(s *section) (extent, bool) {
	e := extent{first: len(t.lines), last: -1}
	for i, line := range s.placed {
		if line >= 0 && !blankOrComment().MatchString(s.lines[i]) {
			e.first, e.last = min(e.first, line), max(e.last, line)
		}
	}
	if e.last < 0 {
		return e, false
	}
	top, bottom := 0, len(t.lines)
	for _, a := range t.arms {
		if a.holds(e.first) && a.holds(e.last) {
			e.wrappers = append(e.wrappers, a)
			top, bottom = a.open.lastLine+1, a.close.line
		}
	}
	e.start, e.end = e.first, e.last+1
	for e.start > top && !isSeparator(t.lines[e.start-1]) && !t.endsBlockWithSeparator(e.start-1) {
		e.start--
	}
	for e.end < bottom && !isSeparator(t.lines[e.end]) && !t.opensBlockWithSeparator(e.end) {
		e.end++
	}
	return e, true
}

func isSeparator(line string) bool { return strings.HasPrefix(line, "---") }

func (t *template) hasSeparator(a *arm) bool {
	return a.close.line > a.open.line && slices.ContainsFunc(t.lines[a.open.line:a.close.line], isSeparator)
}

func (t *template) opensBlockWithSeparator(line int) bool {
	return slices.ContainsFunc(t.arms, func(a *arm) bool { return a.open.line == line && t.hasSeparator(a) })
}

func (t *template) endsBlockWithSeparator(line int) bool {
	return slices.ContainsFunc(t.arms, func(a *arm) bool { return a.close.lastLine == line && t.hasSeparator(a) })
}

var (
	variable   = lazy.NewRegexp(`\$\w+`)
	assignment = lazy.NewRegexp(`^(\$\w+)\s*(:?)=`)
)

var errCondition = errors.New("has a condition around the origin of the generated resource that cannot be repeated; name another unit with --into")

// wrap returns a template that prints the body when, and as often as, the document is printed, and with the same variables.
func (t *template) wrap(e extent, body string) (string, error) {
	var head []string
	tail := ""
	for _, a := range slices.Backward(t.actions) {
		opens := func(w *arm) bool { return w.open == a || slices.Contains(w.earlier, a) }
		assigned := assignment().FindStringSubmatch(a.pipeline)
		switch {
		case a.line > e.last:
			continue
		case slices.ContainsFunc(e.wrappers, opens):
			if a.keyword == "define" || a.keyword == "block" {
				return "", errCondition
			}
			if !a.isElse {
				tail += "{{- end }}\n"
			}
		case a.keyword != "" || assigned == nil || !slices.Contains(variable().FindAllString(strings.Join(head, "")+body, -1), assigned[1]):
			continue
		case t.isConditional(a, e):
			if assigned[2] == "" {
				return "", errCondition
			}
			continue
		}
		// Trimming after the last action would join the body to it.
		head = slices.Insert(head, 0, strings.TrimSuffix(strings.TrimSuffix(t.textOf(a), "}}"), "-")+"}}\n")
	}
	if slices.ContainsFunc(e.wrappers, func(w *arm) bool { return w.open.keyword == "range" }) {
		body = "---\n" + body
	}
	return strings.Join(head, "") + body + tail, nil
}

// isConditional reports whether an action is in an arm that the document is not in.
func (t *template) isConditional(a action, e extent) bool {
	return slices.ContainsFunc(t.arms, func(inner *arm) bool {
		return inner.open.start < a.start && a.start < inner.close.start && !slices.Contains(e.wrappers, inner)
	})
}
