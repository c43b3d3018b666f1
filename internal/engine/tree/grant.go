package tree

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// disagreement is a unit that would not come out as the job wants it.
type disagreement struct {
	*unit
	// why completes a sentence that starts with the unit's name.
	why string
}

// grant turns the wishes into changes of files, or says why it cannot.
func (t *Tree) grant(job *config.Job, wishes map[*unit]wish, live *manifest.Set) ([]driver.Change, *fn.Finding, error) {
	var first []disagreement
	for _, late := range []bool{false, true} {
		edits, disagreements, err := t.propose(wishes, late)
		if err == nil && len(edits) > 0 {
			err = t.addOtherReaders(job, wishes, edits, live)
		}
		if err != nil {
			return nil, nil, err
		}
		if disagreements = append(disagreements, t.verify(wishes, edits)...); len(disagreements) == 0 {
			changes, err := t.changes(edits)
			return changes, nil, err
		}
		if first == nil {
			first = disagreements
		}
	}
	refusal, err := refuse(job, first)
	return nil, refusal, err
}

// propose returns the new content of each source file, by its resolved path or, for a stream, by its name.
func (t *Tree) propose(wishes map[*unit]wish, late bool) (map[string][]byte, []disagreement, error) {
	sources := trace.NewSources(t.repository)
	sources.Late = late
	for _, u := range t.units {
		if changes := wishes[u].changes; len(changes) > 0 {
			output := u.output(sources, u.files[0].data)
			for _, change := range changes {
				output.Carry(change)
			}
		}
	}
	edits, err := sources.Apply()
	if err != nil {
		return nil, nil, err
	}
	for _, u := range t.units {
		for i, data := range wishes[u].contents {
			if f := u.files[i]; !u.isRendered() && !bytes.Equal(data, f.data) {
				edits[cmp.Or(f.real, f.path)] = data
			}
		}
	}
	var disagreements []disagreement
	for _, u := range t.units {
		for i, data := range wishes[u].contents {
			if edited, found := edits[u.files[i].real]; found && !u.isRendered() && !bytes.Equal(data, edited) {
				disagreements = append(disagreements, disagreement{u, "needs other changes in " + u.files[i].path + " than another unit does"})
			}
		}
	}
	return edits, disagreements, nil
}

func (u *unit) edited(edits map[string][]byte) []string {
	return slices.DeleteFunc(slices.Clone(u.inputs), func(path string) bool { return edits[path] == nil })
}

// addOtherReaders adds the wishes of the units that read an edited file but were not run: those elsewhere in the repository, and those
// that --since left out. If the user named the file, they are to get the job's change too. Otherwise they are to stay as they are.
func (t *Tree) addOtherReaders(job *config.Job, wishes map[*unit]wish, edits map[string][]byte, live *manifest.Set) error {
	everywhere, err := t.search(t.repository.Roots)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, u := range t.units {
		known[u.spec.Dir] = true
	}
	for _, u := range t.infer(everywhere) {
		if !known[u.spec.Dir] && !t.isNamed(u.spec.Dir) && len(u.edited(edits)) > 0 {
			t.units = append(t.units, u)
		}
	}
	for _, u := range t.units {
		paths := u.edited(edits)
		if _, done := wishes[u]; done || len(paths) == 0 || !u.needsRender() {
			continue
		}
		if t.render([]*unit{u}); u.err != nil {
			u.files = nil
			continue
		}
		wishes[u] = wish{contents: [][]byte{u.files[0].data}}
		if slices.ContainsFunc(paths, t.isNamed) {
			_, own, err := t.wishesOf(job, []group{{units: []*unit{u}}}, live)
			if err != nil {
				return err
			}
			if w, ran := own[u]; ran {
				wishes[u] = wish{contents: w.contents}
			}
		}
	}
	return nil
}

// verify renders again each unit that was to change, or that reads an edited file.
func (t *Tree) verify(wishes map[*unit]wish, edits map[string][]byte) []disagreement {
	units := slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool {
		return !u.needsRender() || len(wishes[u].changes) == 0 && len(u.edited(edits)) == 0
	})
	// A unit that does not render has only its plain files edited, which its warning says.
	unverified := map[string]bool{}
	for _, u := range t.units {
		for _, f := range u.files {
			unverified[f.real] = unverified[f.real] || u.err != nil
		}
	}
	found := make([]disagreement, len(units))
	t.inParallel(units, func(i int, u *unit) {
		found[i].unit = u
		if u.err == nil {
			found[i].why = t.differs(u, wishes[u].contents[0], edits)
		} else if shared := slices.DeleteFunc(u.edited(edits), func(path string) bool { return unverified[path] }); len(shared) > 0 {
			found[i].why = "reads " + t.repository.Name(shared[0]) + " too, and cannot be rendered; correct it, or leave it out with --exclude"
		}
	})
	return slices.DeleteFunc(found, func(d disagreement) bool { return d.why == "" })
}

// differs says how a unit would differ from the wanted stream after the edits, or is "".
func (t *Tree) differs(u *unit, wanted []byte, edits map[string][]byte) string {
	stream, err := t.renderAfresh(u, edits)
	if err != nil {
		return "would no longer render: " + err.Error()
	}
	// A chart may print random values, such as a password. They show in two renders of the same files.
	var before, again []*node.Node
	want, got := resourcesOf(wanted), resourcesOf(substitute(stream, u.variables))
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if len(got[id]) != len(want[id]) {
			return "would lack " + id
		}
		for i := range want[id] {
			path := difference(want[id][i], got[id][i], nil, nil, "")
			if path != "" && u.spec.IsChart {
				stream, _ := t.renderAfresh(u, nil)
				if before, again = resourcesOf(u.files[0].data)[id], resourcesOf(stream)[id]; i < min(len(before), len(again)) {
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

func (t *Tree) changes(edits map[string][]byte) ([]driver.Change, error) {
	inputs := map[string]*manifest.File{}
	for _, f := range t.Input.Set.Files() {
		inputs[cmp.Or(t.Input.RealPath(f), f.Path)] = f
	}
	var changes []driver.Change
	for _, path := range slices.Sorted(maps.Keys(edits)) {
		if f := inputs[path]; f != nil {
			changes = append(changes, t.Input.Change(f, edits[path]))
			continue
		}
		original, err := t.repository.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(original, edits[path]) {
			changes = append(changes, driver.SourceChange(t.repository.Name(path), path, original, edits[path]))
		}
	}
	return changes, nil
}
