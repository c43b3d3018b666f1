package tree

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Deployment returns the named units as one input, for a program that needs all of one cluster and nothing else.
// It refuses a tree of which something is missing, and units that are not deployed together.
func (t *Tree) Deployment() (fn.Input, error) {
	if len(t.onLooseFiles) > 0 {
		return fn.Input{}, fmt.Errorf("%s: %s; name the files that are deployed, or use --exclude", t.onLooseFiles[0].Place, t.onLooseFiles[0].Message)
	}
	units := slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool { return u.unchanged })
	for _, u := range units {
		if u.err != nil {
			return fn.Input{}, fmt.Errorf("%s cannot be rendered: %w; %s", u.name, u.err, remedy(u))
		}
		if u.gap != "" {
			return fn.Input{}, fmt.Errorf("%s %s; pipe in what your GitOps tool renders", u.name, u.gap)
		}
	}
	shares := sharing(units, false)
	var apart []string
	for _, u := range units {
		elsewhere := func(other *unit) bool { return u.cluster != "" && other.cluster != "" && other.cluster != u.cluster }
		if shares[u] || u.apart && len(units) > 1 || slices.ContainsFunc(units, elsewhere) {
			apart = append(apart, u.name)
		}
	}
	if len(apart) > 0 {
		return fn.Input{}, fmt.Errorf("the input is not one deployment, because of %s; name only what one cluster gets", strings.Join(apart, ", "))
	}
	var context []*manifest.Resource
	for _, g := range t.groups() {
		context = append(context, g.context.All()...)
	}
	in, err := t.input(group{units: units, context: manifest.View(distinct(context))}, nil)
	return in, t.atSource(err)
}
