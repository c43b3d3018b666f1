package trace

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// template is a file of a chart, as lines of literal text and actions.
type template struct {
	// file is the resolved path, and text what it holds after its byte order mark.
	file, text string
	original   []byte
	// lines keep their line ends, and offsets says where each starts.
	lines   []string
	offsets []int
	// literals holds the text of each line around its actions: one piece if it has none.
	literals [][]string
	actions  []action
	arms     []*arm

	hunks    []hunk
	inserted []insertion
	// generated is true if a generated resource was removed from it.
	generated bool
}

// hunk replaces the lines from start up to end. Each line of its text ends in a line feed alone.
type hunk struct {
	start, end int
	text       string
}

// insertion is new text below the line of its parent. repeat counts the earlier ones of the same text there.
type insertion struct {
	parent, repeat int
	text           string
}

const byteOrderMark = "\uFEFF"

// template returns one without lines if the file cannot be read.
func (s *Sources) template(file string) *template {
	if s.templates[file] != nil {
		return s.templates[file]
	}
	data, _ := s.files.ReadFile(file)
	t := &template{file: file, original: data, text: strings.TrimPrefix(string(data), byteOrderMark)}
	offset := 0
	for line := range strings.Lines(t.text) {
		t.lines, t.offsets = append(t.lines, line), append(t.offsets, offset)
		offset += len(line)
	}
	t.actions = parseActions(t.text, t.offsets)
	t.arms = parseArms(t.actions)
	const gap = "\x00"
	masked := actionText().ReplaceAllStringFunc(t.text, func(text string) string {
		return gap + strings.Repeat("\n"+gap, strings.Count(text, "\n"))
	})
	for line := range strings.Lines(masked) {
		t.literals = append(t.literals, strings.Split(trimEnd(line), gap))
	}
	s.templates[file] = t
	return t
}

func linesOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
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
	weight := func(i, j int) int32 { return t.fit(j, rendered[i]) }
	var loops []loop
	for _, a := range t.arms {
		// A range around whole documents repeats no line within one.
		if a.open.keyword == "range" && !t.hasSeparator(a) {
			loops = append(loops, loop{a.open.line, a.close.line})
		}
	}
	if len(loops) == 0 || len(rendered)*len(t.lines) > maxCells {
		return align(len(rendered), len(t.lines), weight)
	}
	return alignWithLoops(len(rendered), len(t.lines), loops, weight)
}

// escape keeps Helm from reading new text as an action.
func escape(text string) string { return strings.ReplaceAll(text, "{{", `{{"{{"}}`) }

// replace plans to put lines, which have no ends, in the place of those from start up to end.
func (t *template) replace(start, end int, lines ...string) {
	h := hunk{start: start, end: end}
	for _, line := range lines {
		h.text += line + "\n"
	}
	t.hunks = lists.AppendNew(t.hunks, h)
}

// insert plans new lines once for their parent, though other values would put them after other lines.
func (t *template) insert(at int, fresh insertion) {
	if !slices.Contains(t.inserted, fresh) {
		t.inserted = append(t.inserted, fresh)
		t.replace(at, at, linesOf(fresh.text)...)
	}
}

// editLiteral returns a line that renders as after, not before, with its actions as they are. marked is after with its marks.
func (t *template) editLiteral(i int, before, after, marked string) (string, bool) {
	line, pieces := trimEnd(t.lines[i]), t.literals[i]
	prefix := commonPrefix(before, after)
	suffix := commonSuffix(before[prefix:], after[prefix:])
	old, fresh := before[prefix:len(before)-suffix], after[prefix:len(after)-suffix]
	switch {
	case len(pieces) == 1 || !strings.Contains(marked, fresh):
	case strings.HasPrefix(pieces[0], before[:prefix]+old):
		return line[:prefix] + escape(fresh) + line[prefix+len(old):], true
	case strings.HasSuffix(pieces[len(pieces)-1], before[prefix:]):
		return line[:len(line)-len(before[prefix:])] + escape(fresh) + line[len(line)-suffix:], true
	case old != "" && strings.Count(line, old) == 1 && slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(piece, old) }):
		return strings.Replace(line, old, escape(fresh), 1), true
	}
	return "", false
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// ending returns that of a line, or of the nearest above that has one.
func (t *template) ending(line int) string {
	for line = min(line, len(t.lines)-1); line >= 0; line-- {
		if strings.HasSuffix(t.lines[line], "\r\n") {
			return "\r\n"
		}
		if strings.HasSuffix(t.lines[line], "\n") {
			break
		}
	}
	return "\n"
}

// content makes the planned edits. Of two that overlap it makes the first.
func (t *template) content() []byte {
	slices.SortStableFunc(t.hunks, func(a, b hunk) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	lines, last := slices.Clone(t.lines), len(t.lines)-1
	unterminated := last >= 0 && !strings.HasSuffix(lines[last], "\n")
	if unterminated {
		lines[last] += t.ending(last)
	}
	var out strings.Builder
	out.Write(t.original[:len(t.original)-len(t.text)])
	next := 0
	for _, h := range t.hunks {
		if h.start >= next {
			ending := t.ending(max(h.end-1, 0))
			out.WriteString(strings.Join(lines[next:h.start], "") + strings.ReplaceAll(h.text, "\n", ending))
			next = h.end
		}
	}
	text := out.String() + strings.Join(lines[next:], "")
	if unterminated {
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	return []byte(text)
}
