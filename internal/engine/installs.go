package engine

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/engine/declared"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// readCharts adds to each unit what its releases of Istio's charts imply, for the units that have it as their context.
func (t *Tree) readCharts() {
	t.charts = map[*unit.Unit][]*install.Chart{}
	if t.IsPlain {
		return
	}
	var all []*values.Release
	for _, u := range t.Units {
		all = append(all, u.Releases...)
	}
	for _, u := range t.Units {
		if u.Set == nil {
			continue
		}
		t.charts[u] = declared.Charts(u.Set, u.Releases, all)
		declared.Imply(u.Set, t.charts[u], u.Name)
		for _, r := range u.Releases {
			if _, isIstios := install.ChartOf(r, all); isIstios {
				u.Supply(r)
			}
		}
	}
	t.onlyInstall = t.findOnlyInstall()
}

// plainInput returns the files that are taken as they are.
func (t *Tree) plainInput() fn.Input {
	in := fn.Input{Set: t.Input.Set, Live: t.Live, Charts: t.plainCharts}
	declared.Read(&in)
	t.plainCharts = in.Charts
	return in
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
