package plan

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// expectation is what one render is to give after the edits.
type expectation struct {
	unit *unit.Unit
	// before is what it gave without them.
	before  []byte
	desired Desired
	// variant is set if the render is forced into another branch.
	variant *variant
}

// verify renders again each unit that was to change or that reads an edited file, and each variant.
func (a *attempt) verify() {
	if all := a.withFiles(); len(all) > 0 && a.readers == nil {
		a.readers = a.Tree.OtherUnits(slices.Collect(maps.Keys(all)))
	}
	for _, u := range a.readers {
		for _, path := range u.Inputs {
			if _, edited := a.Files[path]; edited && !a.Tree.IsNamed(path) {
				a.disagree(u, "reads "+a.Tree.Repository.Name(path)+" too, and is not among the inputs")
			}
		}
		if !u.NeedsRender() && len(u.Files) > 0 {
			a.verifyPlain(u)
		}
	}
	var expected []expectation
	for _, u := range slices.Concat(a.Tree.Units, a.readers) {
		if e, found := a.expect(u); found {
			expected = append(expected, e)
		}
	}
	for _, v := range a.taken {
		expected = append(expected, expectation{v.unit, v.stream, v.desired, v})
	}
	units := lists.Map(expected, func(e expectation) *unit.Unit { return e.unit })
	found := make([]string, len(expected))
	a.Tree.Renderer.InParallel(units, func(i int, _ *unit.Unit) { found[i] = a.differs(expected[i]) })
	for i, why := range found {
		if v := expected[i].variant; why != "" && v != nil {
			why += a.under(v.branch)
		}
		if why != "" {
			a.disagree(units[i], why)
		}
	}
}

// verifyPlain compares the edits with the files of a unit that is not rendered.
func (a *attempt) verifyPlain(u *unit.Unit) {
	desired, ran := a.desired[u]
	if paths := a.editedInputs(u); !ran && len(paths) > 0 {
		desired = a.allowed(u, paths)
	}
	for i, data := range desired.Contents {
		f := u.Files[i]
		if edit, found := a.edits[cmp.Or(f.Real, f.Path)]; found && !bytes.Equal(data, edit.Data) {
			a.disagree(u, "needs other changes in "+f.Path+" than another unit does")
		}
	}
}

// expect returns false for a unit that the edits cannot reach, or that does not render.
func (a *attempt) expect(u *unit.Unit) (expectation, bool) {
	paths := a.editedInputs(u)
	desired, ran := a.desired[u]
	if !u.NeedsRender() || len(paths) == 0 && len(desired.Changes) == 0 {
		return expectation{}, false
	}
	if !ran {
		a.Tree.Renderer.Render([]*unit.Unit{u})
		if u.Err != nil {
			a.unverified = append(a.unverified, u)
		} else {
			desired = a.allowed(u, paths)
		}
	}
	if u.Err != nil {
		return expectation{}, false
	}
	return expectation{unit: u, before: u.Files[0].Data, desired: desired}, true
}

// allowed returns what may become of a unit that was not run, and that reads some edited files.
// It is to get the job's change too if the user named one of them, and otherwise to stay as it is, as is a cluster that the user left out.
func (a *attempt) allowed(u *unit.Unit, paths []string) Desired {
	if !a.Tree.LeavesOut(u) && slices.ContainsFunc(paths, a.Tree.IsNamed) {
		if desired, ran := a.Run(u)[u]; ran {
			return desired
		}
	}
	return Desired{Contents: lists.Map(u.Files, func(f unit.File) []byte { return f.Data })}
}

func (a *attempt) editedInputs(u *unit.Unit) []string {
	var paths []string
	for _, input := range u.Inputs {
		if _, edited := a.edits[input]; edited {
			paths = append(paths, input)
		}
		if filepath.Base(input) != render.ChartFile {
			continue
		}
		// Helm reads whatever is in a chart.
		for path := range a.edits {
			if render.Within(filepath.Dir(input), path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// wanted returns the resources that a unit is to render to.
func (a *attempt) wanted(e expectation) resources {
	want := resourcesOf(e.desired.Contents[0])
	if a.Into == "" {
		for _, change := range e.desired.Changes {
			if change.OwnFile {
				want.add(change.After)
			}
		}
		return want
	}
	added := map[string]bool{}
	for _, desired := range a.desired {
		for _, change := range desired.Changes {
			if home := a.sources.Homes[change.After]; home != "" && !added[home] && a.readsInto(e.unit) {
				added[home] = true
				want.add(change.After)
			}
		}
	}
	return want
}

// differs says how a render would differ from what is expected, or is "".
func (a *attempt) differs(e expectation) string {
	edited, unedited := map[string][]byte{}, map[string][]byte{}
	maps.Copy(edited, a.fills)
	maps.Copy(unedited, a.fills)
	for path, edit := range a.edits {
		edited[path] = edit.Data
		// A file that also has new values for a chart renders otherwise by those alone.
		if values, found := a.Files[path]; found {
			unedited[path] = values.Data
		}
	}
	hasValues := len(unedited) > 0
	if e.variant != nil {
		edited, unedited = a.force(e.variant, edited), a.force(e.variant, unedited)
	}
	stream, err := a.Tree.Renderer.Afresh(e.unit, edited)
	if err != nil {
		return "would no longer render: " + err.Error()
	}
	want, got := a.wanted(e), resourcesOf(stream)
	var before, again resources
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if len(got[id]) > len(want[id]) {
			return "would have " + id + " twice"
		}
		if len(got[id]) < len(want[id]) {
			return "would lack " + id
		}
		for i := range want[id] {
			if node.Equal(want[id][i], got[id][i]) {
				continue
			}
			if before == nil {
				before = resourcesOf(e.before)
			}
			// A chart may print random values, such as a password. They show in two renders of the same files.
			if again == nil && (e.unit.Spec.IsChart || hasValues) {
				stream, _ := a.Tree.Renderer.Afresh(e.unit, unedited)
				again = resourcesOf(stream)
			}
			c := comparison{want: want[id][i], got: got[id][i], before: before.at(id, i), again: again.at(id, i)}
			if path := c.difference(""); path != "" {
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

// resources holds the copies of each resource by its identity.
type resources map[string][]*node.Node

// resourcesOf returns nothing for a stream that cannot be read.
func resourcesOf(stream []byte) resources {
	all := resources{}
	for _, r := range parseAll(stream) {
		all[r.String()] = append(all[r.String()], r.Root())
	}
	return all
}

func (all resources) add(root *node.Node) {
	id := manifest.IdentityOf(root).String()
	all[id] = append(all[id], root)
}

func (all resources) at(id string, i int) *node.Node { return itemAt(node.List(all[id]...), i) }

// comparison is one field as it is wanted, as it renders after the edits, and as it rendered without them, twice.
type comparison struct{ want, got, before, again *node.Node }

func (c comparison) below(step func(*node.Node) *node.Node) comparison {
	return comparison{step(c.want), step(c.got), step(c.before), step(c.again)}
}

// digest matches a checksum, with which a chart restarts pods when the edited text changes.
var digest = lazy.NewRegexp(`^[0-9a-f]{8,}$`)

// difference returns the path of the first field that is not as wanted, or "".
// It passes over a random value and a checksum that the job left alone, and over a label or annotation that a new resource gains.
func (c comparison) difference(path string) string {
	switch want, got := node.Text(c.want), node.Text(c.got); {
	case node.Equal(c.want, c.got):
		return ""
	case c.before == nil && path == "":
		return comparison{want: c.want, got: withoutGained(c.got, c.want), before: node.Map()}.difference(path)
	case node.IsMap(c.want) && node.IsMap(c.got):
		for _, m := range []*node.Node{c.want, c.got} {
			for key := range node.Fields(m) {
				field := c.below(func(n *node.Node) *node.Node { return node.Get(n, key) })
				if found := field.difference(node.JoinPath(path, key)); found != "" {
					return found
				}
			}
		}
		return ""
	case c.got == nil || !node.Equal(c.want, c.before):
	case c.again != nil && !node.Equal(c.before, c.again) && !node.IsList(c.want):
		return ""
	case c.again != nil && len(want) == len(got) && digest().MatchString(want) && digest().MatchString(got):
		return ""
	case node.IsList(c.want) && len(node.Items(c.want)) == len(node.Items(c.got)):
		for i := range node.Items(c.want) {
			if c.below(func(n *node.Node) *node.Node { return itemAt(n, i) }).difference(path) != "" {
				return path
			}
		}
		return ""
	}
	return cmp.Or(path, "content")
}

func itemAt(list *node.Node, i int) *node.Node {
	if items := node.Items(list); i < len(items) {
		return items[i]
	}
	return nil
}

// withoutGained returns a resource without the labels and annotations that another lacks.
func withoutGained(root, other *node.Node) *node.Node {
	root = node.Clone(root)
	metadata := node.Get(root, "metadata")
	for _, section := range []string{"labels", "annotations"} {
		for key := range node.Fields(metadata, section) {
			if node.Get(other, "metadata", section, key) == nil {
				node.Delete(node.Get(metadata, section), key)
			}
		}
		if node.Get(other, "metadata", section) == nil {
			node.Delete(metadata, section)
		}
	}
	return root
}
