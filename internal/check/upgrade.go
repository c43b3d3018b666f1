package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
)

// Verdict is how one EnvoyFilter fares on one Istio minor.
type Verdict int

// The verdicts, best first.
const (
	Works Verdict = iota
	Fixable
	NeedsPerson
)

func (v Verdict) String() string { return [...]string{"works", "fixable", "needs a person"}[v] }

// Upgrade is the table of EnvoyFilters by Istio version.
type Upgrade struct {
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
func (c *Config) Upgrade(versionRules *fn.Definition, set *manifest.Set) (Upgrade, error) {
	var table Upgrade
	minors := c.minors()
	if len(minors) < 2 {
		return table, nil
	}
	for _, minor := range minors {
		fresh := set.Copy()
		filters := fresh.Select("networking.istio.io", "EnvoyFilter")
		if len(filters) == 0 {
			break
		}
		for _, filter := range filters[len(table.Filters):] {
			table.Filters = append(table.Filters, filter.Identity())
		}
		findings, err := fn.Check([]*fn.Definition{versionRules}, fn.Input{Set: fresh}, fn.CheckOptions{Istio: minor.String()})
		if err != nil {
			return table, err
		}
		table.add(minor, verdicts(filters, slices.DeleteFunc(findings, c.ignores)))
	}
	return table, nil
}

func (c *Config) minors() []istio.Minor {
	versions, err := istio.ParseRange(c.Istio)
	if err != nil {
		return nil
	}
	return versions.Minors()
}

func verdicts(filters []*manifest.Resource, findings fn.Findings) []Verdict {
	worst := map[*manifest.Resource]Verdict{}
	for _, finding := range findings {
		switch {
		// What check only warns of may still stop the rewrite.
		case finding.Severity != fn.Error && finding.Rule.Severity != fn.Error:
		case finding.Fix != nil:
			worst[finding.Resource] = max(worst[finding.Resource], Fixable)
		default:
			worst[finding.Resource] = NeedsPerson
		}
	}
	column := make([]Verdict, len(filters))
	for i, filter := range filters {
		column[i] = worst[filter]
	}
	return column
}

func (u *Upgrade) add(minor istio.Minor, verdicts []Verdict) {
	if last := len(u.Columns) - 1; last >= 0 && slices.Equal(u.Columns[last].Verdicts, verdicts) {
		u.Columns[last].Minors.Last = minor
		return
	}
	u.Columns = append(u.Columns, Column{istio.Only(minor), verdicts})
}
