package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// template is a file of a chart, as lines of literal text and actions.
type template struct {
	// lines keep their line ends.
	lines []string
	// literals holds the text of each line around its actions: one piece if it has none.
	literals [][]string
	hunks    []hunk
}

// hunk replaces the lines from start up to end.
type hunk struct {
	start, end int
	text       string
}

var action = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// template returns one without lines if the file cannot be read.
func (s *Sources) template(file string) *template {
	if s.templates[file] == nil {
		data, _ := s.files.ReadFile(file)
		t := &template{lines: slices.Collect(strings.Lines(string(data)))}
		const mark = "\x00"
		masked := action.ReplaceAllStringFunc(string(data), func(text string) string {
			return mark + strings.Repeat("\n"+mark, strings.Count(text, "\n"))
		})
		for line := range strings.Lines(masked) {
			t.literals = append(t.literals, strings.Split(trimEnd(strings.TrimPrefix(line, "\uFEFF")), mark))
		}
		s.templates[file] = t
	}
	return s.templates[file]
}

func trimEnd(line string) string { return strings.TrimRight(line, " \t\r\n") }

// fit says how well a line of the template explains a rendered one, which is trimmed at its end: 0 for not at all.
func (t *template) fit(i int, rendered string) int32 {
	pieces := t.literals[i]
	if len(pieces) == 1 {
		switch {
		case pieces[0] != rendered:
			return 0
		case rendered == "":
			return 1
		}
		return 3
	}
	rest, fits := strings.CutPrefix(rendered, trimEnd(pieces[0]))
	if !fits || strings.TrimSpace(strings.Join(pieces, "")) == "" {
		return 0
	}
	for _, piece := range pieces[1:] {
		if _, rest, fits = strings.Cut(rest, strings.TrimSpace(piece)); !fits {
			return 0
		}
	}
	if strings.Trim(pieces[0], " -") == "" {
		return 1
	}
	return 2
}

// place returns for each rendered line its line in the template, or -1.
func (t *template) place(rendered []string) []int {
	placed := align(len(rendered), len(t.lines), func(i, j int) int32 { return t.fit(j, rendered[i]) })
	// A range gives its lines again and again. Each goes to the first line that fits from where the line before it went.
	for i, previous := 0, -1; i < len(placed) && len(placed)*len(t.lines) <= maxCells; i++ {
		if placed[i] < 0 && previous >= 0 {
			placed[i] = t.repeated(rendered[i], previous)
		}
		if placed[i] >= 0 {
			previous = placed[i]
		}
	}
	return placed
}

var rangeAction = regexp.MustCompile(`\{\{-?\s*range\b`)

func (t *template) repeated(rendered string, previous int) int {
	loop := slices.IndexFunc(t.lines, rangeAction.MatchString)
	if loop < 0 {
		return -1
	}
	for j := previous + 1; j < len(t.lines); j++ {
		if j > loop && t.fit(j, rendered) > 1 {
			return j
		}
	}
	for j := previous; j > loop; j-- {
		if t.fit(j, rendered) > 1 {
			return j
		}
	}
	return -1
}

// escape keeps Helm from reading new text as an action.
func escape(text string) string { return strings.ReplaceAll(text, "{{", `{{"{{"}}`) }

// replace plans to put lines, which have no ends, in the place of those from start up to end.
func (t *template) replace(start, end int, lines ...string) {
	newline := "\n"
	if len(t.lines) > 0 && strings.HasSuffix(t.lines[0], "\r\n") {
		newline = "\r\n"
	}
	h := hunk{start: start, end: end}
	for _, line := range lines {
		h.text += line + newline
	}
	if last := len(t.lines) - 1; end > last && last >= 0 && !strings.HasSuffix(t.lines[last], "\n") {
		if h.text = strings.TrimSuffix(h.text, newline); start > last {
			h.text = newline + h.text
		}
	}
	if !slices.Contains(t.hunks, h) {
		t.hunks = append(t.hunks, h)
	}
}

// rewrite plans to change a line so that it renders as after, not before. It leaves the line's actions as they are.
func (t *template) rewrite(i int, before, after string) {
	line, pieces := trimEnd(t.lines[i]), t.literals[i]
	if len(pieces) == 1 {
		t.replace(i, i+1, escape(after))
		return
	}
	prefix := commonPrefix(before, after)
	suffix := 0
	for suffix < min(len(before), len(after))-prefix && before[len(before)-1-suffix] == after[len(after)-1-suffix] {
		suffix++
	}
	old, fresh := before[prefix:len(before)-suffix], escape(after[prefix:len(after)-suffix])
	switch {
	case strings.HasPrefix(pieces[0], before[:prefix]+old):
		t.replace(i, i+1, line[:prefix]+fresh+line[prefix+len(old):])
	case strings.HasSuffix(pieces[len(pieces)-1], before[prefix:]):
		t.replace(i, i+1, line[:len(line)-len(before[prefix:])]+fresh+line[len(line)-suffix:])
	case old != "" && strings.Count(line, old) == 1 && slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(piece, old) }):
		t.replace(i, i+1, strings.Replace(line, old, fresh, 1))
	}
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// content makes the planned edits. Of two that overlap it makes the first.
func (t *template) content() []byte {
	slices.SortStableFunc(t.hunks, func(a, b hunk) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var out strings.Builder
	next := 0
	for _, h := range t.hunks {
		if h.start >= next {
			out.WriteString(strings.Join(t.lines[next:h.start], "") + h.text)
			next = h.end
		}
	}
	return []byte(out.String() + strings.Join(t.lines[next:], ""))
}
