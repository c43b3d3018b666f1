package engine

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/plan"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// newPlanner returns the planner for a job. into is the path that gets generated resources, or "".
func (t *Tree) newPlanner(job *config.Job, groups []group, into string) (*plan.Planner, error) {
	pipeline, _ := config.Pipeline("job", job.Steps) // without it no value counts as the config's
	p := &plan.Planner{Tree: t.Tree, Config: string(pipeline)}
	run := func(groups []group) plan.Outputs {
		r, err := t.desiredOf(job, groups, p, nil)
		if err != nil || r.findings.Count(fn.Error) > 0 {
			return nil
		}
		return r.outputs
	}
	p.Run = func(units ...*unit.Unit) plan.Outputs {
		if own := groupsOfUnits(groups, units); len(own) > 0 {
			return run(own)
		}
		return t.runApart(units[0], groups[0], run)
	}
	if into == "" {
		return p, nil
	}
	return p, p.SetInto(into)
}

// runApart is for a unit that was not run. It may need others to tell its version or its gateway, which those of another cluster cannot.
func (t *Tree) runApart(u *unit.Unit, first group, run func([]group) plan.Outputs) plan.Outputs {
	g := group{units: []*unit.Unit{u}, cluster: t.clusterNamed(u.Cluster)}
	if u.Cluster != "" {
		own := lists.Filter(t.Units, func(other *unit.Unit) bool { return other != u && other.Cluster == u.Cluster && other.Set != nil })
		g.around = append(own, t.contextForAll()...)
		g.context = viewOf(resourcesOf(g.around))
	}
	bothPlaced := u.Cluster != "" && first.cluster.Name != ""
	if bothPlaced && !slices.Contains(clusterNames(t.Units), u.Cluster) {
		// Its own istiod may be outside the named paths.
		defer func(only onlyInstall) { t.onlyInstall = only }(t.onlyInstall)
		t.onlyInstall = onlyInstall{}
	}
	if desired := run([]group{g}); desired != nil || bothPlaced {
		return desired
	}
	g.cluster = t.clusterNamed(cmp.Or(u.Cluster, first.cluster.Name))
	g.context = viewOf(g.context.All(), resourcesOf(first.units), first.context.All())
	return run([]group{g})
}

// groupsOfUnits returns the groups that have one of the units, and the common ones of their clusters.
func groupsOfUnits(groups []group, units []*unit.Unit) []group {
	wanted, clusters := lists.Set(units), map[string]bool{}
	hasOne := func(g group) bool { return slices.ContainsFunc(g.units, func(u *unit.Unit) bool { return wanted[u] }) }
	for _, g := range groups {
		clusters[g.cluster.Name] = clusters[g.cluster.Name] || hasOne(g)
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !hasOne(g) && (!g.isCommon || !clusters[g.cluster.Name]) })
}

// write plans the edits, and adds to the findings what came of that.
func (t *Tree) write(job *config.Job, p *plan.Planner, desired plan.Outputs, findings fn.Findings) (fn.Findings, []driver.Change, error) {
	lines := newReviser(job)
	if lines != nil {
		p.Reviser = lines
	}
	planned, err := p.Plan(desired)
	if len(planned.Disagreements) > 0 {
		refusal, err := t.refuse(job, planned)
		return append(findings, refusal), nil, err
	}
	for _, f := range findings {
		if f.Resource != nil && f.Resource.IsAdded() && planned.Homes[f.Resource.Root()] != "" {
			f.Resource.MoveTo(planned.Homes[f.Resource.Root()])
		}
	}
	if lines != nil {
		findings = append(findings, lines.beside(findings)...)
		findings = append(findings, lists.Map(planned.Unseen, lines.nameReaders)...)
	}
	sources := map[string]manifest.Source{}
	for _, u := range planned.Unverified {
		sources[t.Repository.Name(u.Definition())] = manifest.Source{
			Unit: u.Name, Unrendered: "reads an edited file, and cannot be rendered with or without the edit: " + u.Err.Error(),
			Remedy: "see for yourself that it still works",
		}
	}
	return append(findings, fn.Unrendered.AtUnrendered(unrenderedSet(sources))...), planned.Changes, err
}

// addDesired takes the generated resources that get files of their own out of the set.
func (o outcome) addDesired(desired plan.Outputs, p *plan.Planner) error {
	byPath, present := map[string][]*manifest.Resource{}, map[*manifest.Resource]bool{}
	for _, r := range o.order {
		if r.Implied() == nil {
			byPath[r.Path()] = append(byPath[r.Path()], r)
		}
	}
	added := map[*unit.Unit][]trace.Change{}
	for _, r := range o.set.All() {
		if present[r] = true; o.before[r] == nil {
			u, change := o.place(r, p)
			added[u] = append(added[u], change)
		}
	}
	contents, err := o.set.Contents()
	if err != nil {
		return err
	}
	for _, u := range o.units {
		d := plan.Desired{Contents: contents[:len(u.Files)]}
		contents = contents[len(u.Files):]
		for i, f := range u.Files {
			isEdited := !bytes.Equal(d.Contents[i], f.Data)
			for _, r := range byPath[f.Path] {
				before := o.before[r]
				if present[r] && (!isEdited || before == r || node.Equal(before.Root(), r.Root())) {
					continue
				}
				change := trace.Change{File: f.Real, Line: before.Line(), Before: before.Root(), Generated: isGenerated(r)}
				if present[r] {
					change.After = r.Root()
				}
				d.Changes = append(d.Changes, change)
			}
		}
		d.Changes = append(d.Changes, added[u]...)
		desired[u] = d
	}
	return nil
}

// place returns the unit that gets a new resource. Without an origin, that is the unit which installs what it is for,
// or else one with resources in its namespace.
func (o outcome) place(r *manifest.Resource, p *plan.Planner) (*unit.Unit, trace.Change) {
	change := trace.Change{After: r.Root(), Generated: isGenerated(r)}
	origin := o.originOf(r)
	u, f := o.fileAt(r.Path())
	switch installer := o.installerOf(r.Near()); {
	case origin != nil:
		u, f = o.fileAt(origin.Path())
		change.Line = origin.FileLine(1)
	case installer != nil:
		u, f = installer, unit.File{}
	case len(o.units) > 1 && (r.Near() != nil && r.Near().Implied() != nil || o.fileInNamespace(r.Namespace()) != ""):
		u, f = o.fileAt(o.fileInNamespace(r.Namespace()))
		change.Unplaced = f.Path == ""
	case len(o.units) > 1 && !u.Deployed && !hasMeshResource(u):
		// The unit only happens to be the last, and nothing says that it is applied with the mesh.
		f, change.Unplaced = unit.File{}, true
	}
	if origin != nil && u.IsRendered() && (p.Into == "" || !change.Generated) {
		followNamespace(r, origin)
	}
	change.File = f.Real
	if change.OwnFile = change.Generated && (f.Path == "" || p.GetsOwnFile(u, f)); change.OwnFile {
		o.set.Remove(r)
		if isIstiosChart(u, origin, p) {
			change.Line, change.Unplaced = 0, true
		}
	}
	return u, change
}

// isIstiosChart reports whether a new file would go into a copy of one of Istio's charts, which the next upgrade replaces. origin may be nil.
func isIstiosChart(u *unit.Unit, origin *manifest.Resource, p *plan.Planner) bool {
	home := u.Spec.Dir
	if origin != nil && u.Spec.IsChart {
		home, _ = p.Tree.Repository.Disk.Resolve(origin.Home().Path) // A packed chart has no place for it either.
	}
	return p.Into == "" && u.Spec.IsChart && slices.ContainsFunc(u.Releases, func(r *values.Release) bool {
		_, isIstios := install.ChartOf(r, nil)
		return isIstios && r.Dir != "" && render.Within(r.Dir, home)
	})
}

// originOf returns the resource of the group's files that a new one comes from, or that declares what it is for, or nil.
func (o outcome) originOf(r *manifest.Resource) *manifest.Resource {
	near := r.Near()
	for near != nil && near.IsAdded() {
		near = near.Near()
	}
	switch {
	case near == nil:
		return nil
	case near.Implied() != nil:
		return o.twinOf(near.Implied().By)
	case o.before[near] == nil:
		return nil
	}
	return near
}

// installerOf returns the kustomization or chart of the group that installs an implied resource, or nil.
func (o outcome) installerOf(r *manifest.Resource) *unit.Unit {
	return lists.First(o.units, func(u *unit.Unit) bool {
		return r != nil && r.Implied() != nil && u.Name == r.Implied().Unit && u.IsRendered() && len(u.Files) > 0
	})
}

// fileAt returns the group's first unit and no file if none has the path.
func (o outcome) fileAt(path string) (*unit.Unit, unit.File) {
	for _, u := range o.units {
		if i := slices.IndexFunc(u.Files, func(f unit.File) bool { return f.Path == path }); i >= 0 {
			return u, u.Files[i]
		}
	}
	return o.units[0], unit.File{}
}

// fileInNamespace returns the path of a resource in a namespace, one of Istio's if there is any, or "".
func (o outcome) fileInNamespace(namespace string) string {
	path := ""
	for _, r := range o.order {
		if r.Namespace() != namespace || r.Implied() != nil {
			continue
		}
		if strings.HasSuffix(r.Identity().Group(), ".istio.io") {
			return r.Path()
		}
		path = cmp.Or(path, r.Path())
	}
	return path
}

func isGenerated(r *manifest.Resource) bool { return r.Annotation(fn.GeneratedBy) != "" }

// followNamespace makes a new resource name its namespace as its origin does, if they are in the same: perhaps not at all.
func followNamespace(r, origin *manifest.Resource) {
	if origin.Namespace() != r.Namespace() {
		return
	}
	metadata := node.Get(r.Root(), "metadata")
	namespace := node.Get(origin.Root(), "metadata", "namespace")
	switch {
	case namespace == nil:
		node.Delete(metadata, "namespace")
	case node.Get(metadata, "namespace") == nil:
		name := node.Delete(metadata, "name")
		node.SetFirst(metadata, "namespace", node.Detach(namespace))
		node.SetFirst(metadata, "name", name)
	}
}
