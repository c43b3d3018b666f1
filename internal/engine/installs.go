package engine

import (
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/declared"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// readCharts adds to each unit what its releases of Istio's charts imply, for the units that have it as their context.
func (t *Tree) readCharts() {
	t.charts = map[*unit.Unit][]*install.Chart{}
	if t.IsPlain {
		return
	}
	all := lists.FlatMap(t.Units, func(u *unit.Unit) []*values.Release { return u.Releases })
	for _, u := range t.Units {
		if u.Set == nil {
			continue
		}
		t.charts[u] = declared.Charts(u.Set, u.Releases, all)
		declared.Imply(u.Set, t.charts[u], u.Name)
		u.IsStock = stockOf(t.charts[u])
		for _, r := range u.Releases {
			if _, isIstios := install.ChartOf(r, all); isIstios {
				u.Supply(r)
			}
		}
	}
	t.onlyInstall = t.findOnlyInstall()
}

// stockOf picks what vendored charts render by themselves, such as the status port: what has no part in any value that they are given.
func stockOf(charts []*install.Chart) func(*manifest.Resource, string) bool {
	given := sync.OnceValue(func() map[*install.Chart][]string {
		texts := map[*install.Chart][]string{}
		for _, c := range charts {
			texts[c] = node.Scalars(values.Merge(c.Release.Layers).Get())
		}
		return texts
	})
	return func(r *manifest.Resource, value string) bool {
		// A short value, such as a count, is a part of any port.
		const short = 3
		isGiven := func(text string) bool { return text == value || len(text) > short && strings.Contains(value, text) }
		isOwn := func(c *install.Chart) bool { return c.Renders(r) }
		return slices.ContainsFunc(charts, isOwn) && !slices.ContainsFunc(charts, func(c *install.Chart) bool {
			return isOwn(c) && slices.ContainsFunc(given()[c], isGiven)
		})
	}
}

// plainInput returns the files that are taken as they are.
func (t *Tree) plainInput() fn.Input {
	t.plain.Set, t.plain.Live = t.Input.Set, t.Live
	declared.Read(&t.plain)
	if created := deploy.ManagedNamespaces(t.plain.Set.All()); len(created) > 0 {
		t.plain.Context = viewOf(created)
	}
	return t.plain
}

// imply adds to a new set of the group's units what their charts imply. It returns those charts, and then the context's.
func (t *Tree) imply(set *manifest.Set, g group) []*install.Chart {
	charts := []*install.Chart{}
	for _, u := range g.units {
		declared.Imply(set, t.charts[u], u.Name)
		charts = append(charts, t.charts[u]...)
	}
	for _, u := range g.around {
		if len(t.charts[u]) > 0 && !slices.Contains(g.units, u) {
			charts = append(charts, t.charts[u]...)
		}
	}
	return charts
}
