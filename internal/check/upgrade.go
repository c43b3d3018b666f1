package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/rules/idle"
)

// Verdict is how one EnvoyFilter fares on one Istio minor.
type Verdict int

// The verdicts. Where several hold, the last of them stands.
const (
	Works Verdict = iota
	NotChecked
	Fixable
	NotApplied
	NeedsEdit
)

func (v Verdict) String() string {
	return [...]string{"works", "not checked", "fixable", "not applied", "needs an edit"}[v]
}

// undecided lists the warnings which say that a patch works only if something outside the input exists.
var undecided = []string{"anchor-unmatched", "route-key-unmatched", "lua-not-fully-checked", "anchor-order-unsettled", "cluster-unknown"}

// Upgrade is the table of EnvoyFilters by Istio version.
type Upgrade struct {
	// Of names the cluster or the units of a source tree that it is for.
	Of      []string
	Filters []manifest.Identity
	Columns []Column
}

// Column holds a verdict for each filter. Neighbouring minors with the same verdicts share one.
type Column struct {
	Minors   istio.Range
	Verdicts []Verdict
}

// Upgrade checks the resources, as they were loaded, on each minor of a range by itself.
// The table is empty if Istio is not a range.
func (c *Config) Upgrade(versionRules *fn.Definition, in fn.Input) (Upgrade, error) {
	var table Upgrade
	minors := c.minors()
	if len(minors) < 2 || !c.wantsUpgrade(versionRules) || len(mesh.Of(in.Set).List(mesh.EnvoyFilter)) == 0 {
		return table, nil
	}
	idleFindings, err := fn.Check([]*fn.Definition{idle.Definition}, in, fn.CheckOptions{Istio: c.Istio})
	if err != nil {
		return table, err
	}
	originals := in.Mesh(mesh.Given{}).List(mesh.EnvoyFilter)
	for _, minor := range minors {
		fresh := in
		fresh.Set = in.Set.Copy()
		filters, verdicts := asWritten(fresh, minor)
		if len(filters) == 0 {
			break
		}
		for _, filter := range filters[len(table.Filters):] {
			table.Filters = append(table.Filters, filter.Identity())
		}
		findings, err := fn.Check([]*fn.Definition{versionRules}, fresh, fn.CheckOptions{Istio: minor.String()})
		if err != nil {
			return table, err
		}
		for _, finding := range findings {
			verdicts[finding.Resource] = max(verdicts[finding.Resource], c.verdictOf(finding))
		}
		column := make([]Verdict, len(filters))
		for i, filter := range filters {
			column[i] = verdicts[filter]
		}
		c.addIdle(column, originals, idleFindings, minor)
		table.add(minor, column)
	}
	return table, nil
}

// addIdle takes in what was found, once for the whole range, about how the filters meet their workloads.
func (c *Config) addIdle(column []Verdict, filters []*manifest.Resource, findings fn.Findings, minor istio.Minor) {
	verdicts := map[*manifest.Resource]Verdict{}
	for _, finding := range findings {
		switch {
		case finding.NotAppliedOn == 0:
			verdicts[finding.Resource] = max(verdicts[finding.Resource], c.verdictOf(finding))
		case !finding.NotAppliedOn.Has(minor):
		case c.ignores(finding):
			verdicts[finding.Resource] = max(verdicts[finding.Resource], NotChecked)
		default:
			verdicts[finding.Resource] = max(verdicts[finding.Resource], NotApplied)
		}
	}
	for i := range column {
		column[i] = max(column[i], verdicts[filters[i]])
	}
}

func (c *Config) minors() []istio.Minor {
	versions, err := istio.ParseRange(c.Istio)
	if err != nil {
		return nil
	}
	return versions.Minors()
}

// asWritten lists the input's EnvoyFilters, with the verdicts that hold whatever the rules find.
func asWritten(in fn.Input, minor istio.Minor) (filters []*manifest.Resource, verdicts map[*manifest.Resource]Verdict) {
	view := in.Mesh(mesh.Given{})
	set := envoyfilter.Read(view, istio.Only(min(minor, envoyfilter.Farthest)).Set())
	gaps, unrendered := set.Gaps(), len(in.Set.Unrendered()) > 0
	verdicts = map[*manifest.Resource]Verdict{}
	for _, f := range set.Filters {
		if !view.InInput(f.Resource) {
			continue
		}
		filters = append(filters, f.Resource)
		some := func(holds func(*envoyfilter.Patch) bool) bool { return slices.ContainsFunc(f.Patches, holds) }
		mayBePatched := unrendered && f.Resource.Source().Owner != ""
		switch {
		case len(f.Patches) > 0 && !some(func(p *envoyfilter.Patch) bool { return p.Minors != 0 }),
			some(func(p *envoyfilter.Patch) bool { return gaps[p].Open != 0 }):
			verdicts[f.Resource] = NotApplied
		case minor > istio.Newest || mayBePatched,
			some(func(p *envoyfilter.Patch) bool {
				return p.Minors != 0 && (p.ProxyVersion.Partial || !p.FullyReadable())
			}):
			verdicts[f.Resource] = NotChecked
		}
	}
	return filters, verdicts
}

func (c *Config) verdictOf(finding *fn.Finding) Verdict {
	// What check only warns of may still stop the rewrite.
	fault := finding.Severity == fn.Error || finding.Rule.Severity == fn.Error
	switch {
	case !fault && !slices.Contains(undecided, finding.Rule.Code):
		return Works
	case !fault || c.ignores(finding):
		return NotChecked
	case finding.Fix != nil:
		return Fixable
	default:
		return NeedsEdit
	}
}

func (u *Upgrade) add(minor istio.Minor, verdicts []Verdict) {
	if last := len(u.Columns) - 1; last >= 0 && slices.Equal(u.Columns[last].Verdicts, verdicts) {
		u.Columns[last].Minors.Last = minor
		return
	}
	u.Columns = append(u.Columns, Column{istio.Only(minor), verdicts})
}
