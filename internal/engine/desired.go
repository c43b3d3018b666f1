package engine

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/plan"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// newPlanner returns the planner for a job. into is the path that gets generated resources, or "".
func (t *Tree) newPlanner(job *config.Job, groups []group, into string) (*plan.Planner, error) {
	pipeline, _ := config.Pipeline("job", job.Steps) // without it no value counts as the config's
	p := &plan.Planner{Tree: t.Tree, Config: string(pipeline)}
	run := func(groups []group) plan.Outputs {
		findings, desired, err := t.desiredOf(job, groups, p)
		if err != nil || findings.Count(fn.Error) > 0 {
			return nil
		}
		return desired
	}
	p.Run = func(units []*unit.Unit) plan.Outputs {
		if own := groupsOfUnits(groups, units); len(own) > 0 {
			return run(own)
		}
		// A unit that was not run may need the others to tell its version or its gateway.
		if desired := run([]group{{units: units}}); desired != nil {
			return desired
		}
		return run([]group{{units: units, cluster: groups[0].cluster, context: groups[0].everything()}})
	}
	if into == "" {
		return p, nil
	}
	return p, p.SetInto(into)
}

// groupsOfUnits returns the groups that have one of the units, and the common ones of their clusters.
func groupsOfUnits(groups []group, units []*unit.Unit) []group {
	wanted, clusters := map[*unit.Unit]bool{}, map[string]bool{}
	for _, u := range units {
		wanted[u] = true
	}
	hasOne := func(g group) bool { return slices.ContainsFunc(g.units, func(u *unit.Unit) bool { return wanted[u] }) }
	for _, g := range groups {
		clusters[g.cluster.Name] = clusters[g.cluster.Name] || hasOne(g)
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !hasOne(g) && !(g.isCommon && clusters[g.cluster.Name]) })
}

func (g group) everything() *manifest.Set {
	var all []*manifest.Resource
	for _, u := range g.units {
		all = append(all, u.Set.All()...)
	}
	if g.context != nil {
		all = append(all, g.context.All()...)
	}
	return manifest.View(distinct(all))
}

// write plans the edits, and adds to the findings what came of that.
func (t *Tree) write(job *config.Job, p *plan.Planner, desired plan.Outputs, findings fn.Findings) (fn.Findings, []driver.Change, error) {
	planned, err := p.Plan(desired)
	if len(planned.Disagreements) > 0 {
		refusal, err := refuse(job, planned.Disagreements)
		return append(findings, refusal), nil, err
	}
	for _, f := range findings {
		if f.Resource != nil && f.Resource.IsAdded() && planned.Homes[f.Resource.Root()] != "" {
			f.Resource.MoveTo(planned.Homes[f.Resource.Root()])
		}
	}
	if err != nil || len(planned.Unverified) == 0 {
		return findings, planned.Changes, err
	}
	sources, set := map[string]manifest.Source{}, &manifest.Set{}
	for _, u := range planned.Unverified {
		sources[t.Repository.Name(u.Definition())] = manifest.Source{
			Unit: u.Name, Unrendered: "reads an edited file, and cannot be rendered with or without the edit: " + u.Err.Error(),
			Remedy: "see for yourself that it still works",
		}
	}
	set.SetSources(sources)
	unverified, err := fn.Run(nil, fn.Input{Set: set})
	return append(findings, unverified...), planned.Changes, err
}

// addDesired takes the generated resources that get files of their own out of the set.
func (o outcome) addDesired(desired plan.Outputs, p *plan.Planner) error {
	byPath, present := map[string][]*manifest.Resource{}, map[*manifest.Resource]bool{}
	for _, r := range o.order {
		byPath[r.Path()] = append(byPath[r.Path()], r)
	}
	for _, r := range o.set.All() {
		present[r] = true
		if o.before[r] != nil {
			continue
		}
		path := r.Path()
		if o.lacksOrigin(r) && len(o.units) > 1 {
			path = cmp.Or(o.fileInNamespace(r.Namespace()), path)
		}
		byPath[path] = append(byPath[path], r)
	}
	ownFile := map[*manifest.Resource]bool{}
	for _, u := range o.units {
		for _, f := range u.Files {
			for _, r := range byPath[f.Path] {
				if o.before[r] != nil {
					continue
				}
				if u.IsRendered() && !o.lacksOrigin(r) && (p.Into == "" || !isGenerated(r)) {
					followNamespace(r, byPath[f.Path])
				}
				if ownFile[r] = isGenerated(r) && p.GetsOwnFile(u, f); ownFile[r] {
					o.set.Remove(r)
				}
			}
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
				change := trace.Change{File: f.Real, OwnFile: ownFile[r]}
				switch before := o.before[r]; {
				case before == nil && o.lacksOrigin(r):
					change.After = r.Root()
				case before == nil:
					change.Line, change.After = r.NearLine(), r.Root()
				case !present[r]:
					change.Line, change.Before = before.Line(), before.Root()
				case isEdited && before != r && !node.Equal(before.Root(), r.Root()):
					change.Line, change.Before, change.After = before.Line(), before.Root(), r.Root()
				default:
					continue
				}
				change.Generated = isGenerated(r)
				d.Changes = append(d.Changes, change)
			}
		}
		desired[u] = d
	}
	return nil
}

// lacksOrigin reports whether a resource was generated for something that the group does not hold.
func (o outcome) lacksOrigin(r *manifest.Resource) bool {
	near := r.Near()
	return isGenerated(r) && (near == nil || o.before[near] == nil && !near.IsAdded())
}

// fileInNamespace returns the path of a resource in a namespace, one of Istio's if there is any, or "".
func (o outcome) fileInNamespace(namespace string) string {
	path := ""
	for _, r := range o.order {
		if r.Namespace() == namespace && strings.HasSuffix(r.Identity().Group(), ".istio.io") {
			return r.Path()
		}
		if r.Namespace() == namespace {
			path = cmp.Or(path, r.Path())
		}
	}
	return path
}

func isGenerated(r *manifest.Resource) bool { return r.Annotation(fn.GeneratedBy) != "" }

// followNamespace makes a new resource name its namespace as its origin does, if they are in the same: perhaps not at all.
func followNamespace(r *manifest.Resource, others []*manifest.Resource) {
	at := slices.IndexFunc(others, func(other *manifest.Resource) bool { return other.FileLine(1) == r.NearLine() })
	if at < 0 || others[at].Namespace() != r.Namespace() {
		return
	}
	metadata := node.Get(r.Root(), "metadata")
	namespace := node.Get(others[at].Root(), "metadata", "namespace")
	switch {
	case namespace == nil:
		node.Delete(metadata, "namespace")
	case node.Get(metadata, "namespace") == nil:
		name := node.Delete(metadata, "name")
		node.SetFirst(metadata, "namespace", node.Detach(namespace))
		node.SetFirst(metadata, "name", name)
	}
}
