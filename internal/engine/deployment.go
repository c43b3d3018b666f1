package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/renderer"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// AssumeNamespace puts the resources that name no namespace into "default", as kubectl would, unless the user gave another.
func (t *Tree) AssumeNamespace() {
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
	if sources := t.plainSources(); len(sources) > 0 {
		return fn.Input{}, fmt.Errorf("%s %s; name the directory of its kustomization or chart, to have it rendered",
			sources[0].Path(), sources[0].Source().Unrendered)
	}
	if len(t.problems()) > 0 {
		return fn.Input{}, fmt.Errorf("%s: %s; name the files that are deployed, or use --exclude", t.problems()[0].Place, t.problems()[0].Message)
	}
	units := slices.DeleteFunc(slices.Clone(t.Units), func(u *unit.Unit) bool { return u.Unchanged })
	for _, u := range units {
		if u.Err != nil {
			return fn.Input{}, fmt.Errorf("%s cannot be rendered: %w; %s", u.Name, u.Err, renderer.Remedy(u))
		}
		if gapBears(u) {
			return fn.Input{}, fmt.Errorf("%s %s; pipe in what your GitOps tool renders", u.Name, u.Gap())
		}
	}
	shares := sharing(units, false)
	var apart []string
	for _, u := range units {
		elsewhere := func(other *unit.Unit) bool {
			return u.Cluster != "" && other.Cluster != "" && other.Cluster != u.Cluster
		}
		if shares[u] || u.Apart && len(units) > 1 || slices.ContainsFunc(units, elsewhere) {
			apart = append(apart, u.Name)
		}
	}
	if len(apart) > 0 {
		return fn.Input{}, fmt.Errorf("the input is not one deployment, because of %s; name only what one cluster gets", strings.Join(apart, ", "))
	}
	t.AssumeNamespace()
	var context []*manifest.Resource
	for _, g := range t.groups() {
		context = append(context, g.context.All()...)
	}
	in, err := t.input(group{units: units, isCommon: true, context: manifest.View(distinct(context))})
	return in, unit.AtSource(t.Units, err)
}
