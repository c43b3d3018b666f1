package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// assumeNamespace puts the resources that name no namespace into "default", as kubectl would, unless the user gave another.
func (t *Tree) assumeNamespace() {
	t.Namespace = cmp.Or(t.Namespace, "default")
	sets := []*manifest.Set{t.Input.Set, t.Live}
	for _, u := range t.Units {
		sets = append(sets, u.Set)
	}
	for _, set := range sets {
		if set != nil {
			set.DefaultNamespace = t.Namespace
		}
	}
}

// Deployment returns the named units as one input, for a program that needs all of one cluster and nothing else.
// It refuses a tree of which something is missing, and units that are not deployed together.
func (t *Tree) Deployment() (fn.Input, error) {
	units, err := t.oneDeployment()
	if err != nil {
		return fn.Input{}, err
	}
	for _, u := range units {
		lacksBase := slices.ContainsFunc(u.Missing, func(part build.Missing) bool { return mayAdd(part) && part.Remote.Chart == "" })
		if gapBears(u) || lacksBase && hasMeshResource(u) {
			return fn.Input{}, fmt.Errorf("%s %s; add --download, or pipe in what your GitOps tool renders", u.Name, u.Gap())
		}
	}
	// What nothing places is applied with the cluster, unless the user asked for the cluster alone.
	units = lists.AppendNew(units, lists.Filter(t.contextForAll(), isAskedFor)...)
	t.assumeNamespace()
	context := lists.FlatMap(t.groups(), func(g group) []*manifest.Resource { return g.context.All() })
	in, err := t.input(group{units: units, isCommon: true, context: viewOf(context)})
	return in, unit.AtSource(t.Units, err)
}

// Stream returns the resources of one cluster, and a finding for each of its units that lacks a part.
func (t *Tree) Stream() ([][]byte, fn.Findings, error) {
	if err := t.RequireManifests(); err != nil {
		return nil, nil, err
	}
	units, err := t.oneDeployment()
	if err != nil {
		return nil, nil, err
	}
	set, findings := &manifest.Set{}, t.failedDownloads(nil)
	for _, u := range units {
		for _, f := range u.Files {
			err = cmp.Or(err, set.Load(f.Path, f.Data))
		}
		if u.State() == unit.Partial {
			findings = append(findings, fn.Unrendered.At(fn.Place{}, "%s %s", u.Name, strings.Replace(u.Gap(), "checked", "rendered", 1)))
		}
	}
	if err = cmp.Or(err, set.ParseAll()); err != nil {
		return nil, nil, unit.AtSource(t.Units, err)
	}
	for _, r := range set.All() {
		if r.LocalConfig() {
			set.Remove(r)
		}
	}
	pieces, err := set.Stream()
	return pieces, findings, err
}

// oneDeployment returns the units of the one cluster among the named units, or all of those if nothing places any.
// It refuses a unit that cannot be rendered, and units that are alternatives to each other.
func (t *Tree) oneDeployment() ([]*unit.Unit, error) {
	if sources := t.plainSources(); len(sources) > 0 {
		return nil, fmt.Errorf("%s %s; name the directory of its kustomization or chart, to have it rendered",
			sources[0].Path(), sources[0].Source().Unrendered)
	}
	units := lists.Filter(t.Units, isAskedFor)
	names := clusterNames(units)
	if len(names) > 1 {
		return nil, fmt.Errorf("the input is not one deployment; choose a cluster with --cluster: %s", strings.Join(names, ", "))
	}
	placed := len(names) == 1
	units = slices.DeleteFunc(units, func(u *unit.Unit) bool { return placed && u.Cluster == "" })
	for _, p := range t.Problems {
		switch at := (fn.Place{Resource: p.Resource, Line: p.Line}); {
		case placed && !p.GoesTo(names[0]):
		case p.CopyOf != nil:
			return nil, fmt.Errorf("%s: is also at %s; name the files that are deployed, or use --exclude", at, fn.At(p.CopyOf, nil))
		default:
			return nil, fmt.Errorf("%s: %s; correct it, or use --exclude", at, p.Cause)
		}
	}
	shares := sharing(units, placed)
	var apart []string
	for _, u := range units {
		if u.Err != nil {
			return nil, fmt.Errorf("%s cannot be rendered: %w; %s", u.Name, u.Err, renderer.Remedy(u))
		}
		if shares[u] && !isOneCluster(t.clusterNamed(u.Cluster)) || u.Apart && len(units) > 1 {
			apart = append(apart, u.Name)
		}
	}
	if len(apart) > 0 {
		return nil, fmt.Errorf("the input is not one deployment, because of %s; name only what one cluster gets", strings.Join(apart, ", "))
	}
	return units, nil
}

func isAskedFor(u *unit.Unit) bool { return !u.Unchanged }

func clusterNames(units []*unit.Unit) []string {
	placed := lists.Filter(units, func(u *unit.Unit) bool { return u.Cluster != "" })
	return lists.Unique(lists.Map(placed, func(u *unit.Unit) string { return u.Cluster }))
}
