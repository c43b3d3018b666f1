package plan

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file compares what a unit renders after some edits of lines with what is desired of it, and works out what is left.

// scalarChange is a value that differs between two trees, with the same field of each of some further ones, or nil.
type scalarChange struct {
	path          string
	before, after *node.Node
	others        []*node.Node
}

// changedScalars returns the scalars that two trees have with different values.
func changedScalars(before, after *node.Node, others ...*node.Node) []scalarChange {
	var found []scalarChange
	below := func(path string, step func(*node.Node) *node.Node) {
		theirs := lists.Map(others, step)
		for _, change := range changedScalars(step(before), step(after), theirs...) {
			change.path = strings.TrimSuffix(path+"."+change.path, ".")
			found = append(found, change)
		}
	}
	if node.IsScalar(before) && node.IsScalar(after) && before.Value != after.Value {
		return []scalarChange{{before: before, after: after, others: others}}
	}
	for key := range node.Fields(before) {
		below(key, func(n *node.Node) *node.Node { return node.Get(n, key) })
	}
	for i := range node.Items(before) {
		below("*", func(n *node.Node) *node.Node { return itemAt(n, i) })
	}
	return found
}

// parseAll returns nothing for a text that cannot be read.
func parseAll(text []byte) []*manifest.Resource {
	set := &manifest.Set{}
	if set.Load("", text) != nil {
		return nil
	}
	return set.All()
}

// versionLabel only tells of a version, and so may follow it.
const versionLabel = "metadata.labels.app.kubernetes.io/version"

// compare counts the values that a unit's new stream has as they are desired, and names one that differs otherwise.
func (f *fillSearch) compare(u *unit.Unit, stream []byte, edits []lineEdit) (gained int, stray string) {
	before := u.Files[0].Data
	if bytes.Equal(stream, before) {
		return 0, ""
	}
	old, now := parseAll(before), parseAll(stream)
	if len(old) != len(now) || bytes.Count(before, []byte("\n")) != bytes.Count(stream, []byte("\n")) {
		return 0, "other resources or fields"
	}
	var wanted, again resources
	if desired, ran := f.desired[u]; ran {
		wanted = resourcesOf(desired.Contents[0])
	}
	if u.Spec.IsChart {
		// A chart may print random values.
		second, _ := f.Tree.Renderer.Afresh(u, nil)
		again = resourcesOf(second)
	}
	for i, r := range old {
		for _, c := range changedScalars(r.Root(), now[i].Root(), wanted.at(r.String(), 0), again.at(r.String(), 0)) {
			want, second := c.others[0], c.others[1]
			brings := func(edit lineEdit) bool {
				return strings.Count(c.after.Value, edit.new) > strings.Count(c.before.Value, edit.new) &&
					strings.Count(node.Text(want), edit.new) >= strings.Count(c.after.Value, edit.new)
			}
			switch {
			case slices.ContainsFunc(edits, brings):
				gained += len(slices.CompactFunc(lists.Filter(edits, brings), sameReplacement))
			case second != nil && second.Value != c.before.Value, f.statesValue(u, r, c, edits), c.path == versionLabel:
			default:
				stray = c.path + " of " + r.String()
			}
		}
	}
	return gained, stray
}

func sameReplacement(a, b lineEdit) bool { return a.replacement == b.replacement }

// statesValue reports whether a changed field is the place that others take the value from.
func (f *fillSearch) statesValue(u *unit.Unit, r *manifest.Resource, c scalarChange, edits []lineEdit) bool {
	isIt := func(o unit.Object) bool { return o.Unit == u && o.Resource != nil && o.Resource.Name() == r.Name() }
	givesVariables := slices.ContainsFunc(f.Tree.Units, func(reader *unit.Unit) bool { return slices.ContainsFunc(reader.VariablesFrom, isIt) })
	isValue := func(edit lineEdit) bool {
		return strings.TrimPrefix(c.before.Value, "v") == edit.old && (givesVariables || !u.Spec.IsChart && slices.Contains(u.Inputs, edit.path))
	}
	// What a Flux Kustomization hands on is judged in the unit that it deploys.
	isHandedOn := func(prefix string) bool { return strings.HasPrefix(c.path, prefix) }
	if r.Is("kustomize.toolkit.fluxcd.io", "Kustomization") {
		return slices.ContainsFunc([]string{"spec.postBuild.substitute.", "spec.patches.", "spec.images."}, isHandedOn)
	}
	return r.Is("", "ConfigMap") && slices.ContainsFunc(edits, isValue)
}

// settle makes the accepted edits the planner's own. left is nil if the job has changed one of their lines in another way.
func (f *fillSearch) settle() (left Outputs, restore func()) {
	f.fills = f.contentsAfter(f.accepted)
	collides := false
	withAccepted := func(path string, data []byte) []byte {
		edited, complete := withLines(path, data, f.accepted)
		collides = collides || !complete
		return edited
	}
	streams, others := map[*unit.Unit][]byte{}, map[*unit.Unit]*unit.Unit{}
	for _, u := range f.readersOf(f.fills) {
		others[u] = f.redeclared(u, f.fills, maxVariableDepth)
		streams[u], _ = f.Tree.Renderer.Afresh(others[u], f.fills) // It has been rendered so.
	}
	left = maps.Clone(f.desired)
	files := map[string]trace.Edit{}
	maps.Copy(files, f.Files)
	for path, data := range f.fills {
		edit, found := files[path]
		if found {
			data = withAccepted(path, edit.Data)
		} else {
			edit.Original, _ = f.Tree.Repository.ReadFile(path) // It has been read.
		}
		edit.Data = data
		files[path] = edit
	}
	f.Files = files
	for u, d := range f.desired {
		if stream, found := streams[u]; found {
			left[u] = rebased(d, u.Files[0].Data, stream)
		} else if !u.IsRendered() {
			d.Contents = slices.Clone(d.Contents)
			for i, data := range d.Contents {
				d.Contents[i] = withAccepted(u.Files[i].Real, data)
			}
			left[u] = d
		}
	}
	if collides {
		f.shared = "A line that states the version needs another change too; give each value a line of its own"
		return nil, nil
	}
	swap := func() {
		for u, other := range others {
			u.Variables, other.Variables = other.Variables, u.Variables
			u.Spec, other.Spec = other.Spec, u.Spec
		}
	}
	swap()
	restoreStreams := setStreams(streams)
	return left, func() {
		swap()
		restoreStreams()
	}
}

// rebased returns what is left to do for a unit that renders to another stream, which differs only in some values.
func rebased(d Desired, before, stream []byte) Desired {
	old, now, wanted := parseAll(before), parseAll(stream), &manifest.Set{}
	if len(old) != len(now) || wanted.Load("", d.Contents[0]) != nil {
		return d
	}
	changes := slices.Clone(d.Changes)
	for i, r := range old {
		var twins []*node.Node
		if twin := wanted.Namesake(r.Root()); twin != nil {
			twins = append(twins, twin.Root())
		}
		for j := range changes {
			if c := &changes[j]; c.Before != nil && c.Line == r.Line() {
				c.Before, c.After, c.Marked = now[i].Root(), node.Clone(c.After), node.Clone(c.Marked)
				twins = append(twins, c.After, c.Marked)
			}
		}
		// The place that states a value has the new one, though the job did not ask for that.
		for _, c := range changedScalars(r.Root(), now[i].Root(), twins...) {
			for _, twin := range c.others {
				if node.Equal(twin, c.before) {
					node.SetText(twin, c.after.Value)
				}
			}
		}
	}
	contents, err := wanted.Contents()
	if err != nil {
		return d
	}
	return Desired{contents, slices.DeleteFunc(changes, func(c trace.Change) bool { return node.Equal(c.Before, c.After) })}
}
