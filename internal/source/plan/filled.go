package plan

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// A version is often stated once and filled in elsewhere: by a Flux variable or patch, kustomize's images or replacements,
// or a chart's values. To find that place, each place that has the old text gets the new one in turn,
// and the units are rendered again.

// replacement is a piece of text that the job replaces, such as a version.
type replacement struct{ old, new string }

// linePlace knows a line by its text and by how many equal ones precede it, since other edits move it.
type linePlace struct {
	path, line string
	ordinal    int
}

// lineEdit is a replacement at one offset of a line.
type lineEdit struct {
	linePlace
	offset int
	replacement
}

// maxLineEdits bounds the places that are tried.
const maxLineEdits = 200

// editFills edits the lines from which rendering fills in what the job replaces, and returns what then is left to do.
// The units render as after those edits, until restore is called. left is nil if there is no such line.
func (p *Planner) editFills(desired Outputs) (left Outputs, restore func()) {
	f := &fillSearch{Planner: p, desired: desired}
	for _, r := range p.replacementsIn(desired) {
		rest := lists.Filter(f.candidates(r), func(edit lineEdit) bool { return !f.try(edit) })
		// An entry of kustomize's images works only while its name is that of the image.
		if len(rest) > 1 && f.try(rest...) {
			f.dropNeedless(rest)
		}
	}
	if len(f.accepted) == 0 {
		return nil, nil
	}
	return f.settle()
}

// replacementsIn returns those that the job made in rendered units.
func (p *Planner) replacementsIn(desired Outputs) []replacement {
	var all []replacement
	for _, u := range lists.Filter(p.Tree.Units, (*unit.Unit).IsRendered) {
		for _, change := range desired[u].Changes {
			for _, s := range changedScalars(change.Before, change.After) {
				successors := p.Reviser.Successors(s.before.Value)
				for _, old := range slices.Sorted(maps.Keys(successors)) {
					r := replacement{old, successors[old]}
					if strings.Count(s.after.Value, r.new) > strings.Count(s.before.Value, r.new) && !slices.Contains(all, r) {
						all = append(all, r)
					}
				}
			}
		}
	}
	return all
}

type fillSearch struct {
	*Planner
	desired  Outputs
	accepted []lineEdit
	// gained counts the values that come out as desired with those, and tried the lines.
	gained, tried int
}

func (f *fillSearch) candidates(r replacement) []lineEdit {
	var paths []string
	for _, u := range f.Tree.Units {
		if u.IsRendered() && len(f.desired[u].Changes) > 0 {
			paths = append(paths, inputsOf(u, maxVariableDepth)...)
		}
	}
	var edits []lineEdit
	for _, path := range lists.Distinct(paths) {
		data, _ := f.Tree.Repository.ReadFile(path) // What cannot be read fills nothing in.
		if !bytes.Contains(data, []byte(r.old)) || !f.mayList(path) {
			continue
		}
		seen := map[string]int{}
		for line := range strings.Lines(string(data)) {
			code, _, _ := strings.Cut(" "+line, " # ")
			for _, offset := range r.offsetsIn(line) {
				if offset < len(code) && !strings.HasPrefix(strings.TrimSpace(line), "#") && f.tried < maxLineEdits {
					edits = append(edits, lineEdit{linePlace{path, line, seen[line]}, offset, r})
					f.tried++
				}
			}
			seen[line]++
		}
	}
	return edits
}

// offsetsIn leaves out a longer number that only starts or ends alike.
func (r replacement) offsetsIn(line string) (offsets []int) {
	const digits = "0123456789"
	for at := range len(line) {
		rest, found := strings.CutPrefix(line[at:], r.old)
		if found && !strings.ContainsAny(line[max(at-1, 0):at], digits+".") && strings.IndexAny(strings.TrimPrefix(rest, "."), digits) != 0 {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

// result returns the edit's line with all of the edits that are for it.
func (e lineEdit) result(edits []lineEdit) string {
	text := e.line
	for _, edit := range slices.SortedStableFunc(slices.Values(edits), func(a, b lineEdit) int { return b.offset - a.offset }) {
		if edit.linePlace == e.linePlace && strings.HasPrefix(text[edit.offset:], edit.old) {
			text = text[:edit.offset] + edit.new + text[edit.offset+len(edit.old):]
		}
	}
	return text
}

// withLines returns a file with those of the edits that are for it. complete is false if another edit has changed one of their lines.
func withLines(path string, data []byte, edits []lineEdit) (out []byte, complete bool) {
	seen := map[string]int{}
	for line := range strings.Lines(string(data)) {
		out = append(out, lineEdit{linePlace: linePlace{path, line, seen[line]}}.result(edits)...)
		seen[line]++
	}
	isLost := func(e lineEdit) bool {
		return e.path == path && !bytes.Contains(out, []byte(strings.TrimSpace(e.result(edits))))
	}
	return out, !slices.ContainsFunc(edits, isLost)
}

func (p *Planner) contentsAfter(edits []lineEdit) map[string][]byte {
	contents := map[string][]byte{}
	for _, edit := range edits {
		if contents[edit.path] == nil {
			data, _ := p.Tree.Repository.ReadFile(edit.path) // It has been read.
			contents[edit.path], _ = withLines(edit.path, data, edits)
		}
	}
	return contents
}

// try keeps some edits if more comes out as desired with them, and nothing else changes in any unit of the repository.
func (f *fillSearch) try(edits ...lineEdit) bool {
	edits = slices.Concat(f.accepted, edits)
	contents, gained := f.contentsAfter(edits), 0
	var stray string
	for _, u := range f.readersOf(contents) {
		stream, err := f.Tree.Renderer.Afresh(f.redeclared(u, contents, maxVariableDepth), contents)
		if err != nil {
			return false
		}
		own, other := f.compare(u, stream, edits)
		if gained += own; other != "" {
			stray = other + " in " + u.Name
		}
	}
	if gained <= f.gained {
		return false
	}
	unseen, hidden := f.unseenReaders(contents)
	if stray != "" || hidden != "" {
		why := stray + ", which is not to change"
		if stray == "" {
			why = hidden + ". Give Istio a variable of its own, such as ISTIO_VERSION, that only its parts read"
		}
		if last := edits[len(edits)-1]; len(edits) == len(f.accepted)+1 {
			f.shared = "The " + last.old + " in " + f.Tree.Repository.Name(last.path) + " also gives " + why
		}
		return false
	}
	f.accepted, f.gained, f.unseen = edits, gained, unseen
	return true
}

// dropNeedless takes back each of some accepted edits without which as much comes out as desired.
func (f *fillSearch) dropNeedless(edits []lineEdit) {
	for _, edit := range edits {
		accepted, gained := f.accepted, f.gained
		f.accepted, f.gained = nil, gained-1
		if len(accepted) == 1 || !f.try(slices.DeleteFunc(slices.Clone(accepted), func(other lineEdit) bool { return other == edit })...) {
			f.accepted, f.gained = accepted, gained
		}
	}
}

// readersOf returns the rendered units of the repository that some files bear on.
func (p *Planner) readersOf(contents map[string][]byte) []*unit.Unit {
	if p.readers == nil {
		p.readers = p.Tree.OtherUnits(slices.Collect(maps.Keys(contents)))
	}
	var units []*unit.Unit
	for _, u := range slices.Concat(p.Tree.Units, p.readers) {
		if !u.NeedsRender() || !readsAny(u, contents, maxVariableDepth) {
			continue
		}
		if len(u.Files) == 0 {
			p.Tree.Renderer.Render([]*unit.Unit{u})
		}
		if u.IsRendered() {
			units = append(units, u)
		}
	}
	return units
}
