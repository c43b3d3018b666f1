// Package plan turns the desired output of units into edits of their sources, and verifies those by rendering again.
package plan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Desired is what one unit is to be.
type Desired struct {
	// Contents holds the desired text of each of the unit's files.
	Contents [][]byte
	// Changes leads there from the stream of a rendered unit.
	Changes []trace.Change
}

// Planner finds the edits of a tree's sources.
type Planner struct {
	Tree *tree.Tree
	// DesiredOf gives the desired output of a further unit that reads an edited file, or false if that is to stay as it is.
	DesiredOf func(*unit.Unit) (Desired, bool, error)
}

// Disagreement is a unit that would not render to its desired output.
type Disagreement struct {
	*unit.Unit
	// Why completes a sentence that starts with the unit's name.
	Why string
}

// Plan returns the source edits after which each unit renders to its desired output, or else the units that would not.
func (p Planner) Plan(desired map[*unit.Unit]Desired) ([]driver.Change, []Disagreement, error) {
	var first []Disagreement
	for _, late := range []bool{false, true} {
		edits, disagreements, err := p.propose(desired, late)
		if err == nil && len(edits) > 0 {
			err = p.addOtherReaders(desired, edits)
		}
		if err != nil {
			return nil, nil, err
		}
		if disagreements = append(disagreements, p.verify(desired, edits)...); len(disagreements) == 0 {
			changes, err := p.changes(edits)
			return changes, nil, err
		}
		if first == nil {
			first = disagreements
		}
	}
	return nil, first, nil
}

// propose returns the new content of each source file, by its resolved path or, for a stream, by its name.
func (p Planner) propose(desired map[*unit.Unit]Desired, late bool) (map[string][]byte, []Disagreement, error) {
	sources := trace.NewSources(p.Tree.Repository)
	sources.Late = late
	for _, u := range p.Tree.Units {
		if changes := desired[u].Changes; len(changes) > 0 {
			output := u.Output(sources, u.Files[0].Data)
			for _, change := range changes {
				output.Carry(change)
			}
		}
	}
	edits, err := sources.Apply()
	if err != nil {
		return nil, nil, err
	}
	for _, u := range p.Tree.Units {
		for i, data := range desired[u].Contents {
			if f := u.Files[i]; !u.IsRendered() && !bytes.Equal(data, f.Data) {
				edits[cmp.Or(f.Real, f.Path)] = data
			}
		}
	}
	var disagreements []Disagreement
	for _, u := range p.Tree.Units {
		for i, data := range desired[u].Contents {
			if edited, found := edits[u.Files[i].Real]; found && !u.IsRendered() && !bytes.Equal(data, edited) {
				disagreements = append(disagreements, Disagreement{u, "needs other changes in " + u.Files[i].Path + " than another unit does"})
			}
		}
	}
	return edits, disagreements, nil
}

func editedInputs(u *unit.Unit, edits map[string][]byte) []string {
	return slices.DeleteFunc(slices.Clone(u.Inputs), func(path string) bool { return edits[path] == nil })
}

// addOtherReaders adds the desired output of the units that read an edited file but were not run: those elsewhere in the repository, and those
// that --since left out. If the user named the file, they are to get the job's change too. Otherwise they are to stay as they are.
func (p Planner) addOtherReaders(desired map[*unit.Unit]Desired, edits map[string][]byte) error {
	everywhere, err := p.Tree.Search(p.Tree.Repository.Roots)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, u := range p.Tree.Units {
		known[u.Spec.Dir] = true
	}
	for _, u := range p.Tree.Infer(everywhere) {
		if !known[u.Spec.Dir] && !p.Tree.IsNamed(u.Spec.Dir) && len(editedInputs(u, edits)) > 0 {
			p.Tree.Units = append(p.Tree.Units, u)
		}
	}
	for _, u := range p.Tree.Units {
		paths := editedInputs(u, edits)
		if _, done := desired[u]; done || len(paths) == 0 || !u.NeedsRender() {
			continue
		}
		if p.Tree.Renderer.Render([]*unit.Unit{u}); u.Err != nil {
			u.Files = nil
			continue
		}
		desired[u] = Desired{Contents: [][]byte{u.Files[0].Data}}
		if slices.ContainsFunc(paths, p.Tree.IsNamed) {
			own, ran, err := p.DesiredOf(u)
			if err != nil {
				return err
			}
			if ran {
				desired[u] = Desired{Contents: own.Contents}
			}
		}
	}
	return nil
}

// verify renders again each unit that was to change, or that reads an edited file.
func (p Planner) verify(desired map[*unit.Unit]Desired, edits map[string][]byte) []Disagreement {
	units := slices.DeleteFunc(slices.Clone(p.Tree.Units), func(u *unit.Unit) bool {
		return !u.NeedsRender() || len(desired[u].Changes) == 0 && len(editedInputs(u, edits)) == 0
	})
	// A unit that does not render has only its plain files edited, which its warning says.
	unverified := map[string]bool{}
	for _, u := range p.Tree.Units {
		for _, f := range u.Files {
			unverified[f.Real] = unverified[f.Real] || u.Err != nil
		}
	}
	found := make([]Disagreement, len(units))
	p.Tree.Renderer.InParallel(units, func(i int, u *unit.Unit) {
		found[i].Unit = u
		if u.Err == nil {
			found[i].Why = p.differs(u, desired[u].Contents[0], edits)
		} else if shared := slices.DeleteFunc(editedInputs(u, edits), func(path string) bool { return unverified[path] }); len(shared) > 0 {
			found[i].Why = "reads " + p.Tree.Repository.Name(shared[0]) + " too, and cannot be rendered; correct it, or leave it out with --exclude"
		}
	})
	return slices.DeleteFunc(found, func(d Disagreement) bool { return d.Why == "" })
}

// differs says how a unit would differ from the wanted stream after the edits, or is "".
func (p Planner) differs(u *unit.Unit, wanted []byte, edits map[string][]byte) string {
	stream, err := p.Tree.Renderer.Afresh(u, edits)
	if err != nil {
		return "would no longer render: " + err.Error()
	}
	// A chart may print random values, such as a password. They show in two renders of the same files.
	var before, again []*node.Node
	want, got := resourcesOf(wanted), resourcesOf(stream)
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if len(got[id]) != len(want[id]) {
			return "would lack " + id
		}
		for i := range want[id] {
			path := difference(want[id][i], got[id][i], nil, nil, "")
			if path != "" && u.Spec.IsChart {
				stream, _ := p.Tree.Renderer.Afresh(u, nil)
				if before, again = resourcesOf(u.Files[0].Data)[id], resourcesOf(stream)[id]; i < min(len(before), len(again)) {
					path = difference(want[id][i], got[id][i], before[i], again[i], "")
				}
			}
			if path != "" {
				return "would have another " + path + " in " + id + " than it should"
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(got)) {
		if want[id] == nil {
			return "would gain " + id
		}
	}
	return ""
}

// resourcesOf returns nothing for a stream that cannot be read.
func resourcesOf(stream []byte) map[string][]*node.Node {
	resources, set := map[string][]*node.Node{}, &manifest.Set{}
	if set.Load("", stream) == nil {
		for _, r := range set.All() {
			resources[r.String()] = append(resources[r.String()], r.Root())
		}
	}
	return resources
}

// difference returns the path of the first field in which got is not as wanted, or "". It passes over a value that was to stay
// as it was before, and that came out differently when the same files were rendered again.
func difference(want, got, before, again *node.Node, path string) string {
	switch {
	case node.Equal(want, got):
		return ""
	case node.IsMap(want) && node.IsMap(got):
		for _, m := range []*node.Node{want, got} {
			for key := range node.Fields(m) {
				if found := difference(node.Get(want, key), node.Get(got, key), node.Get(before, key), node.Get(again, key), node.JoinPath(path, key)); found != "" {
					return found
				}
			}
		}
		return ""
	case before != nil && node.Equal(want, before) && !node.Equal(before, again) && got != nil:
		return ""
	}
	return cmp.Or(path, "content")
}

func (p Planner) changes(edits map[string][]byte) ([]driver.Change, error) {
	inputs := map[string]*manifest.File{}
	for _, f := range p.Tree.Input.Set.Files() {
		inputs[cmp.Or(p.Tree.Input.RealPath(f), f.Path)] = f
	}
	var changes []driver.Change
	for _, path := range slices.Sorted(maps.Keys(edits)) {
		if f := inputs[path]; f != nil {
			changes = append(changes, p.Tree.Input.Change(f, edits[path]))
			continue
		}
		original, err := p.Tree.Repository.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(original, edits[path]) {
			changes = append(changes, driver.SourceChange(p.Tree.Repository.Name(path), path, original, edits[path]))
		}
	}
	return changes, nil
}
