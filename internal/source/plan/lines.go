package plan

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Reviser is a job that replaces pieces of text, such as a version, wherever the sources state them.
type Reviser interface {
	// Successors returns the pieces of a value that the job may replace, each with its successor.
	Successors(value string) map[string]string
	// Revise is given each line of the sources, as it is after all other edits. It may change a comment.
	// isEdited is true if those change the file.
	Revise(file string, number int, line string, isEdited bool) string
	// Owns reports whether a Flux variable is plainly for what the job replaces.
	Owns(variable, value string) bool
}

// EditTemplate makes the edit of a document in the template that it was filled from. Only values that the template spells out may change.
func EditTemplate(data []byte, document *manifest.Resource, before, after *node.Node) ([]byte, error) {
	lines, made := slices.Collect(strings.Lines(string(data))), node.Clone(before)
	for _, c := range changedScalars(before, after, made) {
		at := document.Origin(document.FileLine(c.before.Line), node.Path{}).Line - 1
		if at < 0 || at >= len(lines) || strings.Count(lines[at], c.before.Value) != 1 || strings.Contains(c.after.Value, "{{") {
			return nil, errors.New("a template fills the value in; write it out there for this run, or make the change by hand")
		}
		lines[at] = strings.Replace(lines[at], c.before.Value, c.after.Value, 1)
		node.SetText(c.others[0], c.after.Value)
	}
	if !node.Equal(made, after) {
		return nil, errors.New("it is a template, which gets no new fields; give the release a plain values file, or accept the change")
	}
	return []byte(strings.Join(lines, "")), nil
}

// reviseLines adds the reviser's edits of the named files.
func (p *Planner) reviseLines(edits map[string]trace.Edit) {
	for _, path := range lists.Distinct(unit.InputsOf(p.Tree.Units)) {
		edit, found := edits[path]
		if !filepath.IsAbs(path) || !p.mayList(path) || edit.Deletes {
			continue
		}
		if !found {
			edit.Original, _ = p.Tree.Repository.ReadFile(path) // An input need not exist.
			edit.Data = edit.Original
		}
		var revised []byte
		name, number, isEdited := p.Tree.Repository.Name(path), 0, !bytes.Equal(edit.Data, edit.Original)
		for line := range strings.Lines(string(edit.Data)) {
			number++
			revised = append(revised, p.Reviser.Revise(name, number, line, isEdited)...)
		}
		if !bytes.Equal(revised, edit.Data) && !encrypted().Match(revised) {
			edit.Data = revised
			edits[path] = edit
		}
	}
}
