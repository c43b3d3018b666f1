package trace

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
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
	// edited holds those that a change was carried to, or put beside.
	edited []*section
	// addsOrRemoves is true if a change does, so that the conditions around whole documents matter.
	addsOrRemoves bool
}

// section is one document of the stream.
type section struct {
	// start is the line of the stream that holds lines[0].
	start int
	lines []string
	// source is the template as Helm names it, or "".
	source   string
	template *template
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
		if file, err := s.files.Resolve(s.inChart(dir, below)); err == nil {
			return file, s.files.Name(file)
		}
		return "", chart
	}
	return c
}

// inChart returns the path of a file that Helm names. It calls a dependency by its alias or its name, whatever its directory.
func (s *Sources) inChart(dir, below string) string {
	rest, isDependency := strings.CutPrefix(below, "charts/")
	if !isDependency {
		return filepath.Join(dir, below)
	}
	name, rest, _ := strings.Cut(rest, "/")
	for _, file := range []string{render.ChartFile, "requirements.yaml"} {
		for _, dependency := range node.Items(s.open(filepath.Join(dir, file)).root(), "dependencies") {
			if node.Text(dependency, "alias") == name {
				return s.inChart(s.dependency(dir, node.Text(dependency, "name")), rest)
			}
		}
	}
	return s.inChart(s.dependency(dir, name), rest)
}

func (s *Sources) dependency(chart, name string) string {
	entries, _ := os.ReadDir(filepath.Join(chart, "charts")) // without them the name is tried
	for _, entry := range entries {
		dir := filepath.Join(chart, "charts", entry.Name())
		if node.Text(s.open(filepath.Join(dir, render.ChartFile)).root(), "name") == name {
			return dir
		}
	}
	return filepath.Join(chart, "charts", name)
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
		c.sections = c.splitSections()
	}
	after := sort.Search(len(c.sections), func(i int) bool { return c.sections[i].start > line })
	if after == 0 {
		return nil
	}
	return c.sections[after-1]
}

func (c *charted) splitSections() []*section {
	sections := []*section{{start: 1}}
	// Helm prints a file of crds/ as it is, with any comment that an earlier Helm has left in it.
	number, verbatimUntil := 0, 0
	for line := range strings.Lines(string(c.stream)) {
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
		if source, found := strings.CutPrefix(line, SourceComment); found && len(last.lines) == 0 && number > verbatimUntil {
			last.source = source
			if strings.Contains(source, "/crds/") {
				file, _ := c.locate(source)
				data, _ := c.files.ReadFile(file) // a packed dependency has no file
				verbatimUntil = number + bytes.Count(data, []byte("\n"))
			}
		}
		last.lines = append(last.lines, line)
	}
	return sections
}

// templateOf returns the section's template, with the section's lines placed in it, or nil.
func (c *charted) templateOf(s *section) *template {
	if s.template != nil || s.source == "" {
		return s.template
	}
	if file, _ := c.locate(s.source); file != "" {
		s.template = c.template(file)
		s.placed = s.template.place(lists.Map(s.lines, trimEnd))
	}
	return s.template
}

// Trace implements manifest.Tracer.
func (c *charted) Trace(line int, _ node.Path) manifest.Origin {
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
