package setting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// toValues gives a chart the values with which it renders its resources as the functions left them. What no value gives is patched.
func (d *Draft) toValues(o *output) {
	var wanted []change
	for i, r := range o.resources {
		switch {
		case r == nil:
		case d.set.Holds(r):
			wanted = append(wanted, o.changes(i, o.before[i], r.Root())...)
		case r.Implied() != nil:
			d.refuse(fn.At(r, nil), "it would have to go, but a remote chart renders it")
		}
	}
	if moved, found := lists.Find(wanted, change.moves); found {
		d.move(o, o.resources[moved.resource], wanted)
		return
	}
	left, why := map[int][]change{}, map[int]error{}
	for _, c := range wanted {
		if err := d.trySet(o, c, wanted); err != nil {
			left[c.resource], why[c.resource] = append(left[c.resource], c), cmp.Or(why[c.resource], err)
		}
	}
	for i, r := range o.resources {
		switch {
		case r == nil:
		case r.Implied() != nil && len(left[i]) > 0:
			d.patch(o, i, left[i], why[i])
		case r.Implied() == nil && len(left[i]) == 0:
			// The chart is at hand, and its values now say it all. Otherwise the edit goes to its templates.
			*r.Root() = *o.before[i]
		}
	}
}

// trySet keeps the edit of a value only if the chart then renders the change, and nothing else that is not wanted.
func (d *Draft) trySet(o *output, c change, wanted []change) error {
	before, _ := render(Again(o.chart))
	if o.holds(before, c) {
		return nil
	}
	keys, value := o.value(c)
	if keys == nil {
		return errors.New("the chart has no value for it")
	}
	undo := lists.Map(placesOf(o.chart.Release), func(place values.Layer) func() { return save(place.Root) })
	undo = append(undo, saveRelease(o.chart.Release))
	err := d.setOwn(o, keys, value)
	if err == nil {
		err = o.judge(before, c, wanted, strings.Join(keys, "."))
	}
	if err != nil {
		for _, restore := range undo {
			restore()
		}
	}
	return err
}

func (o *output) judge(before []*node.Node, c change, wanted []change, name string) error {
	after, _ := render(Again(o.chart))
	if len(after) != len(before) || !o.holds(after, c) {
		return fmt.Errorf("the value %s does not decide it", name)
	}
	for i := range after {
		for _, made := range o.changes(i, before[i], after[i]) {
			isWanted := func(c change) bool { return c.resource == i && slices.Equal(c.path, made.path) }
			if !slices.ContainsFunc(wanted, isWanted) {
				return fmt.Errorf("the value %s would also change %s of %s", name, strings.Join(made.path, "."), nameOf(after[i]))
			}
		}
	}
	return nil
}

// setOwn stays out of the layers that another release reads too.
func (d *Draft) setOwn(o *output, keys []string, value *node.Node) error {
	if value != nil && slices.Equal(keys, []string{"revision"}) && value.Value == install.DefaultRevision {
		value = node.String("")
	}
	return setIn(o.chart, keys, value, func(layer values.Layer) bool {
		return d.override && !sameLayer(layer, strongest(o.chart.Release, keys), keys) || reaches(layer, d.charts, o.chart, keys)
	})
}

// reaches reports whether a value in a layer would change one of the charts besides the one that it is meant for.
func reaches(layer values.Layer, charts []*install.Chart, meant *install.Chart, keys []string) bool {
	return slices.ContainsFunc(charts, func(other *install.Chart) bool {
		return feels(other, meant, keys) &&
			slices.ContainsFunc(other.Release.Layers, func(theirs values.Layer) bool { return sameLayer(layer, theirs, keys) })
	})
}

// feels reports whether a value that is meant for one chart would change another release that is given it too.
func feels(other, meant *install.Chart, keys []string) bool {
	a, b := other.Release, meant.Release
	switch {
	case keys[0] == "revision" && other.Name == settings.Gateway:
		// Gateways that share their revision follow the same istiod.
		return false
	case other.Name == meant.Name:
		return a.Resource != b.Resource || a.Name != b.Name || a.Namespace != b.Namespace || a.Alias != b.Alias
	case other.Name.SchemaRejects(keys[0]).Has(other.Minor):
		return true
	case slices.Contains([]string{"global", "revision", "defaultRevision"}, keys[0]):
		// The charts of one install have to agree on these.
		return false
	}
	return other.Name.Reads(keys...).Has(other.Minor)
}

func strongest(r *values.Release, keys []string) values.Layer {
	for _, layer := range slices.Backward(r.Layers) {
		if _, fits := layer.Written(keys...); fits && layer.Resource != nil && layer.Parameter == nil {
			return layer
		}
	}
	return values.Layer{}
}

func sameLayer(a, b values.Layer, keys []string) bool {
	x, _ := a.Whole()
	y, _ := b.Whole()
	inA, _ := a.Written(keys...)
	inB, _ := b.Written(keys...)
	m, n := cmp.Or(x.Text, x.Root), cmp.Or(y.Text, y.Root)
	// Each release of an ApplicationSet or a helmfile has its own copy of a template.
	isCopy := m != nil && n != nil && x.Resource == y.Resource && m.Line > 0 && m.Line == n.Line && m.Column == n.Column
	return (m == n || isCopy) && slices.Equal(inA, inB)
}

func (c change) moves() bool {
	return len(c.path) == 2 && c.path[0] == "metadata" && (c.path[1] == "name" || c.path[1] == "namespace")
}

// move gives istiod's release another namespace or revision. The chart knows best what follows from those,
// so of the other changes it gets only what the user's own values spell out.
func (d *Draft) move(o *output, r *manifest.Resource, wanted []change) {
	if r.Implied() == nil {
		return
	}
	if o.chart.Name != settings.Istiod || o.chart.Release.Deployer == install.Sail {
		d.refuse(fn.At(r, nil), "it would have to move, but %s names it; change the release by hand", o.chart.Release.Deployer)
		return
	}
	err := d.moveRelease(o, r.Namespace(), r.Labels()[install.RevisionLabel])
	for _, c := range wanted {
		keys, value := o.value(c)
		if now, _ := render(Again(o.chart)); err == nil && keys != nil && keys[0] != "revision" && !o.holds(now, c) {
			err = d.setOwn(o, keys, value)
		}
	}
	if err != nil {
		d.refuse(fn.At(r, nil), "its release cannot be moved: %v", err)
	}
}

func (d *Draft) moveRelease(o *output, namespace, revision string) error {
	release := o.chart.Release
	from, was := release.Namespace, o.chart.Revision()
	if namespace != "" && namespace != from {
		if err := setNamespace(release, namespace); err != nil {
			return err
		}
		release.Namespace = namespace
	}
	// The other charts of the install call istiod by these values.
	for _, other := range d.outputs {
		c := Again(other.chart)
		if c.Revision() != was && c.Name != settings.Base || c.Name == settings.Gateway || c.Name == settings.CNI {
			continue
		}
		for _, follows := range []struct {
			keys     []string
			from, to string
		}{
			{[]string{"global", "istioNamespace"}, from, release.Namespace},
			{[]string{"istioNamespace"}, from, release.Namespace},
			{[]string{"defaultRevision"}, was, revision},
			{[]string{"revision"}, was, revision},
		} {
			now := c.Values.Text(follows.keys...)
			isOwn := other == o || cmp.Or(now, install.DefaultRevision) == follows.from && (c.Name != settings.Base || follows.keys[0] != "revision")
			if follows.from == follows.to || now == follows.to || !isOwn || c.Values.Get(follows.keys...) == nil {
				continue
			}
			if err := d.setOwn(other, follows.keys, node.String(follows.to)); err != nil {
				return err
			}
		}
	}
	return nil
}

func setNamespace(r *values.Release, namespace string) error {
	in, key := r.Node, "namespace"
	switch {
	case r.Parent != nil:
		return errors.New("it is a dependency, and goes where its parent does")
	case r.Deployer == values.Flux:
		key = "targetNamespace"
	case r.Deployer == values.ArgoCD && node.Get(r.Node, "helm", key) != nil:
		in = node.Get(r.Node, "helm")
	case r.Deployer == values.ArgoCD:
		spec := node.Get(r.Resource.Root(), "spec")
		in = node.Get(spec, "destination")
		isOther := func(source *node.Node) bool { return source != r.Node && node.Get(source, "ref") == nil }
		if sources := values.ArgoSources(spec); len(sources) > 1 && slices.ContainsFunc(sources, isOther) {
			return errors.New("its Application has other sources, which would move too")
		}
	}
	if !node.IsMap(in) {
		return errors.New("nothing here states its namespace")
	}
	node.Set(in, key, node.String(namespace))
	return nil
}
