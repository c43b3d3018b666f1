package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/internal/cli"
	"meshpatch.dev/meshpatch/internal/engine"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/judge"
)

// deployment is some units of a tree that run together, with the rest of their cluster.
type deployment struct {
	tree    *engine.Tree
	part    engine.Part
	cluster string
	units   []string
}

func deploymentsOf(t *engine.Tree) []*deployment {
	if t == nil {
		return nil
	}
	var all []*deployment
	for _, part := range t.Parts() {
		d := &deployment{tree: t, part: part, cluster: part.Cluster}
		for _, u := range part.Units {
			d.units = append(d.units, t.NameOf(u))
		}
		all = append(all, d)
	}
	return all
}

// title tells a deployment from the others of its tree: by its cluster and, for one of several overlays, by its unit.
func (d *deployment) title() string {
	if !d.part.IsCommon {
		return strings.TrimPrefix(d.cluster+": "+d.units[0], ": ")
	}
	return d.cluster
}

// counterpart is the deployment of the other tree that has the same units, or else one of them, or else what its cluster has in common.
func (d *deployment) counterpart(others []*deployment) *deployment {
	for _, fits := range []func(*deployment) bool{
		func(other *deployment) bool { return other.title() == d.title() && other.shares(d) },
		func(other *deployment) bool { return other.cluster == d.cluster && other.shares(d) },
		func(other *deployment) bool { return other.cluster == d.cluster && other.part.IsCommon },
		d.shares,
	} {
		if i := slices.IndexFunc(others, fits); i >= 0 {
			return others[i]
		}
	}
	return nil
}

func (d *deployment) shares(other *deployment) bool {
	return slices.ContainsFunc(d.units, func(name string) bool { return slices.Contains(other.units, name) })
}

// compareWithHistory returns a function that removes the old tree, whose lines the findings point at.
func (d *diffCommand) compareWithHistory(cmd *cobra.Command, paths []string) (cleanup func(), err error) {
	if len(paths)+len(d.Paths) == 0 {
		paths = []string{"."}
	}
	now, err := d.Open(cmd.Context(), cli.StreamsOf(cmd), tree.Check, paths...)
	if err != nil {
		return func() {}, err
	}
	old, cleanup, err := now.At(cmd.Context(), d.Since)
	if err != nil {
		return cleanup, err
	}
	d.reportUnrendered(old, now)
	before, after := deploymentsOf(old), deploymentsOf(now)
	compared := map[*deployment]bool{}
	for _, each := range after {
		was := each.counterpart(before)
		compared[was] = true
		if err := d.compareDeployments(cmd, each.title(), was, each); err != nil {
			return cleanup, err
		}
	}
	for _, each := range before {
		if compared[each] {
			continue
		}
		if err := d.compareDeployments(cmd, each.title(), each, each.counterpart(after)); err != nil {
			return cleanup, err
		}
	}
	return cleanup, nil
}

// compareDeployments takes nil for one that a tree lacks.
func (d *diffCommand) compareDeployments(cmd *cobra.Command, title string, both ...*deployment) error {
	var versions [2]judge.Version
	for i, each := range both {
		in := fn.Input{Set: &manifest.Set{}, Live: cmp.Or(both...).tree.Live}
		if each != nil {
			var err error
			if in, err = each.tree.InputOf(each.part); err != nil {
				return err
			}
		}
		versions[i] = judge.Version{Input: in, Context: map[*manifest.Resource]bool{}}
		if in.Context != nil {
			for _, r := range in.Context.All() {
				versions[i].Context[r] = true
			}
		}
	}
	return d.comparison.Compare(cmd.Context(), title, versions[0], versions[1], false)
}

// reportUnrendered names the units whose resources are missing from a side, and so from the comparison.
func (d *diffCommand) reportUnrendered(old, now *engine.Tree) {
	failedBefore := map[string]bool{}
	for i := 0; old != nil && i < len(old.Units); i++ {
		failedBefore[old.Units[i].Cluster+" "+old.NameOf(old.Units[i])] = old.Units[i].State() == unit.Failed
	}
	var partial []string
	for _, u := range now.Units {
		switch failed := u.State() == unit.Failed; {
		case failed != failedBefore[u.Cluster+" "+now.NameOf(u)]:
			d.comparison.NotReached(finding.ChangeNotReached, u.Cluster, nil, "%s renders on only one side; meshpatch check says why", u.Name)
		case failed:
			d.comparison.NotReached(finding.ChangeNotFullyTried, u.Cluster, nil, "%s renders on neither side, and was not compared; meshpatch check says why", u.Name)
		case u.State() == unit.Partial:
			partial = append(partial, u.Name)
		}
	}
	if partial != nil {
		r := &d.comparison.Report
		r.StandIns = append(r.StandIns, "These units are compared without their remote, secret or plugin inputs: "+list(partial)+".")
	}
}
