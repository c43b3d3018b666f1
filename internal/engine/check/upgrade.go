package check

import (
	"errors"
	"slices"

	"meshpatch.dev/meshpatch/checks/idle"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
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
	return [...]string{"works", "not checked", "fixable", "not applied", "needs a person"}[v]
}

// undecided lists the warnings which say that a patch works only if something outside the input exists.
var undecided = []string{"anchor-unmatched", "route-key-unmatched", "lua-not-fully-checked", "anchor-order-unsettled", "cluster-unknown"}

// Upgrade is the table of EnvoyFilters by Istio version.
type Upgrade struct {
	// Of names the cluster or the units of a source tree that it is for.
	Of      []string
	Filters []manifest.Identity
	Columns []Column
	// APIs names, for the filters that have any, the APIs of Istio's own that could take their place.
	APIs map[manifest.Identity][]string
}

// Column holds a verdict for each filter. Neighbouring minors with the same verdicts share one.
type Column struct {
	Minors   istio.Range
	Verdicts []Verdict
}

// Upgrade says how the resources, as they were loaded, fare on each minor of a range by itself.
// The table is empty if Istio is not a range.
func (c *Config) Upgrade(versionRules *fn.Definition, in fn.Input) (Upgrade, error) {
	versions, err := istio.ParseRange(c.Istio)
	if err != nil || versions.First == versions.Last || !c.wantsUpgrade(versionRules) || len(mesh.Of(in.Set).List(mesh.EnvoyFilter)) == 0 {
		return Upgrade{}, nil //nolint:nilerr // Validate reports a version that is none.
	}
	// The rules tell no minors apart past Farthest.
	judged := istio.Range{First: min(versions.First, envoyfilter.Farthest), Last: min(versions.Last, envoyfilter.Farthest)}
	set := envoyfilter.Read(in.Mesh(mesh.Given{}), judged.Set())
	var table Upgrade
	rows := map[*manifest.Resource]int{}
	for row, f := range set.Filters {
		if set.Mesh.InInput(f.Resource) {
			table.Filters, rows[f.Resource] = append(table.Filters, f.Resource.Identity()), row
		}
	}
	cells := grid{}
	for _, minor := range judged.Minors() {
		cells[minor] = make([]Verdict, len(table.Filters))
	}
	cells.addAsWritten(set, len(in.Set.Unrendered()) > 0)
	if err := errors.Join(c.addIdle(cells, rows, in), c.addVersionRules(cells, set, versionRules, in)); err != nil {
		return Upgrade{}, err
	}
	for _, minor := range versions.Minors() {
		table.add(minor, cells[min(minor, envoyfilter.Farthest)])
	}
	return table, nil
}

// grid holds, for each minor, the verdict of each of the input's EnvoyFilters.
type grid map[istio.Minor][]Verdict

func (g grid) raise(row int, minors istio.Set, verdict Verdict) {
	for _, minor := range minors.List() {
		if column := g[minor]; column != nil {
			column[row] = max(column[row], verdict)
		}
	}
}

// addAsWritten gives the verdicts that hold whatever the rules find.
func (g grid) addAsWritten(set *envoyfilter.Set, unrendered bool) {
	gaps := set.Gaps()
	for row, f := range set.Filters {
		if !set.Mesh.InInput(f.Resource) {
			continue
		}
		var applied istio.Set
		for _, p := range f.Patches {
			applied |= p.Minors
			g.raise(row, gaps[p].Open, NotApplied)
			if p.ProxyVersion.Partial || !p.FullyReadable() {
				g.raise(row, p.Minors, NotChecked)
			}
		}
		if len(f.Patches) > 0 {
			g.raise(row, set.Minors&^applied, NotApplied)
		}
		g.raise(row, set.Minors&istio.From(istio.Newest+1), NotChecked)
		if unrendered && f.Resource.Source().Owner != "" {
			g.raise(row, set.Minors, NotChecked)
		}
	}
}

// addIdle takes in how the filters meet their workloads. Those rules change nothing, and say on which minors a patch is not applied.
func (c *Config) addIdle(cells grid, rows map[*manifest.Resource]int, in fn.Input) error {
	findings, err := fn.Check([]*fn.Definition{idle.Definition}, in, fn.CheckOptions{Istio: c.Istio})
	for _, finding := range findings {
		switch row, isFilter := rows[finding.Resource]; {
		case !isFilter:
		case finding.NotAppliedOn == 0:
			cells.raise(row, istio.Always, c.verdictOf(finding))
		case c.ignores(finding):
			cells.raise(row, finding.NotAppliedOn, NotChecked)
		default:
			cells.raise(row, finding.NotAppliedOn, NotApplied)
		}
	}
	return err
}

func (c *Config) addVersionRules(cells grid, set *envoyfilter.Set, versionRules *fn.Definition, in fn.Input) error {
	s := spans{c, versionRules, in, func(row int, minors istio.Range, verdict Verdict) { cells.raise(row, minors.Set(), verdict) }}
	var pinned, others []*group
	for _, g := range groupsOf(set) {
		switch {
		case len(g.rows) == 0:
		case g.pinned:
			pinned = append(pinned, g)
		default:
			others = append(others, g)
		}
	}
	minors := set.Minors.Ranges()[0]
	return errors.Join(s.eachMinor(minors, pinned), s.settle(minors, others))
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
