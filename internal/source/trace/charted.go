package trace

import (
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// SourceComment opens each document that Helm prints, and names its template.
const SourceComment = "# Source: "

// charted is the output of Helm, which keeps the literal text of each template.
type charted struct {
	*Sources
	stream []byte
	// locate returns the resolved path of a template, or "", and the name to show for it.
	locate func(source string) (file, name string)
	// values holds the files whose lines a template may print, the strongest first.
	values []string
	// otherwise is the origin of a line that no template is named for.
	otherwise func(line int) manifest.Origin
	// piped is true if edits go into the stream, and not into the templates.
	piped bool

	sections []*section
}

// section is one document of the stream.
type section struct {
	// start is the line of the stream that holds lines[0].
	start int
	lines []string
	// source is the template as Helm names it, or "".
	source string
	// placed holds the template's line for each of lines, or -1.
	placed []int
}

// Charted returns the Output for the stream that the chart in dir rendered to, with the values files.
func (s *Sources) Charted(dir string, values []string, stream []byte) Output {
	chart := s.files.Name(filepath.Join(dir, render.ChartFile))
	c := &charted{Sources: s, stream: stream, values: append([]string{filepath.Join(dir, "values.yaml")}, values...)}
	slices.Reverse(c.values)
	c.otherwise = func(int) manifest.Origin { return manifest.Origin{Path: chart} }
	c.locate = func(source string) (string, string) {
		// The first element is the chart's name. A packed dependency has no file.
		_, below, _ := strings.Cut(source, "/")
		if file, err := s.files.Resolve(filepath.Join(dir, below)); err == nil {
			return file, s.files.Name(file)
		}
		return "", chart
	}
	return c
}

// Piped returns the Tracer for a stream, called name, that Helm may have printed. It looks for the chart in and below dir.
func (s *Sources) Piped(name, dir string, stream []byte) manifest.Tracer {
	c := &charted{Sources: s, stream: stream, piped: true, otherwise: func(line int) manifest.Origin { return manifest.Origin{Path: name, Line: line} }}
	c.locate = func(source string) (string, string) {
		_, below, _ := strings.Cut(source, "/")
		for _, path := range []string{source, "charts/" + source, below} {
			if file, err := s.files.Resolve(filepath.Join(dir, path)); err == nil && below != "" {
				return file, s.files.Name(file)
			}
		}
		return "", source
	}
	return c
}

// sectionAt returns the document that holds a line of the stream, or nil.
func (c *charted) sectionAt(line int) *section {
	if c.sections == nil {
		c.sections = splitSections(string(c.stream))
	}
	after := sort.Search(len(c.sections), func(i int) bool { return c.sections[i].start > line })
	if after == 0 {
		return nil
	}
	return c.sections[after-1]
}

func splitSections(stream string) []*section {
	sections := []*section{{start: 1}}
	number := 0
	for line := range strings.Lines(stream) {
		number++
		line = strings.TrimRight(line, "\r\n")
		last := sections[len(sections)-1]
		if trimEnd(line) == "---" {
			next := &section{start: number + 1}
			// Helm names a file of crds/ only once, however many documents it has.
			if strings.Contains(last.source, "/crds/") {
				next.source = last.source
			}
			sections = append(sections, next)
			continue
		}
		if source, found := strings.CutPrefix(line, SourceComment); found && len(last.lines) == 0 {
			last.source = source
		}
		last.lines = append(last.lines, line)
	}
	return sections
}

// templateOf returns the section's template, with the section's lines placed in it, or nil.
func (c *charted) templateOf(s *section) *template {
	file, _ := c.locate(s.source)
	if file == "" || s.source == "" {
		return nil
	}
	t := c.template(file)
	if s.placed == nil {
		trimmed := make([]string, len(s.lines))
		for i, line := range s.lines {
			trimmed[i] = trimEnd(line)
		}
		s.placed = t.place(trimmed)
	}
	return t
}

// Trace implements manifest.Tracer.
func (c *charted) Trace(line int, _ string) manifest.Origin {
	s := c.sectionAt(line)
	if s == nil || s.source == "" || line-s.start >= len(s.lines) {
		return c.otherwise(line)
	}
	_, name := c.locate(s.source)
	if c.templateOf(s) == nil {
		return manifest.Origin{Path: name}
	}
	if placed := s.placed[line-s.start]; placed >= 0 {
		return manifest.Origin{Path: name, Line: placed + 1}
	}
	wanted := strings.Trim(s.lines[line-s.start], " -")
	for _, file := range c.values {
		var found []int
		for i, text := range c.template(file).lines {
			if strings.Trim(trimEnd(text), " -") == wanted {
				found = append(found, i)
			}
		}
		if len(found) == 1 {
			return manifest.Origin{Path: c.files.Name(file), Line: found[0] + 1}
		} else if len(found) > 1 {
			break
		}
	}
	return manifest.Origin{Path: name}
}

// Beside implements manifest.Tracer.
func (c *charted) Beside(line int) string {
	if s := c.sectionAt(line); !c.piped && s != nil && s.source != "" {
		_, name := c.locate(s.source)
		return name
	}
	return c.otherwise(0).Path
}

// Carry implements Output. Lines that an action printed are left out, and show when the chart is rendered again.
func (c *charted) Carry(change Change) {
	s := c.sectionAt(change.Line)
	if s == nil || c.templateOf(s) == nil {
		return
	}
	t := c.templateOf(s)
	if change.IsNew {
		if text, err := splice.Write(change.After, splice.Form{Newline: "\n"}); err == nil {
			t.replace(len(t.lines), len(t.lines), linesOf("---\n"+escape(string(text)))...)
		}
		return
	}
	var text []byte
	if change.After != nil {
		source, err := splice.Parse([]byte(strings.Join(s.lines, "\n") + "\n"))
		if err == nil {
			text, err = source.Rewrite(change.After)
		}
		if err != nil {
			return
		}
	}
	after := linesOf(string(text))
	kept := align(len(s.lines), len(after), func(i, j int) int32 {
		if s.lines[i] == after[j] {
			return 1
		}
		return 0
	})
	from, to := 0, 0
	for i, j := range append(kept, len(after)) {
		if j >= 0 {
			c.carryLines(s, t, from, i, after[to:j])
			from, to = i+1, j+1
		}
	}
}

func linesOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// carryLines puts new lines in the place of the section's from start up to end.
func (c *charted) carryLines(s *section, t *template, start, end int, lines []string) {
	// last is the template's line after which the lines that are left go.
	last := -1
	for i := start; i < end; i++ {
		switch at := s.placed[i]; {
		case at < 0:
		case len(lines) > 0:
			t.rewrite(at, trimEnd(s.lines[i]), lines[0])
			lines, last = lines[1:], at
		case len(t.literals[at]) == 1:
			t.replace(at, at+1)
		}
	}
	if len(lines) == 0 {
		return
	}
	at := last + 1
	if last < 0 {
		at = c.gap(s, t, start, end)
	}
	t.replace(at, at, linesOf(escape(strings.Join(lines, "\n"))+"\n")...)
}

// gap returns the line of the template before which text goes that follows the section's line start-1 and precedes its line end.
func (c *charted) gap(s *section, t *template, start, end int) int {
	if start > 0 && s.placed[start-1] >= 0 && !c.Late {
		return s.placed[start-1] + 1
	}
	for _, placed := range s.placed[end:] {
		if placed >= 0 {
			return placed
		}
	}
	return len(t.lines)
}
