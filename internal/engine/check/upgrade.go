package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Upgrade is the table of resources by Istio version.
type Upgrade struct {
	// Of names the cluster or the units of a source tree that it is for.
	Of      []string
	Rows    []Row
	Columns []Column
}

// Row is a resource that some finding judges by version.
type Row struct {
	Subject manifest.Identity
	// APIs names the APIs of Istio's own that could take the place of an EnvoyFilter.
	APIs []string
}

// Column holds a verdict for each row. Neighbouring minors with the same verdicts share one.
type Column struct {
	Minors   istio.Range
	Verdicts []fn.Verdict
}

// upgrade folds the findings that name minors into a table, which is empty if Istio is not a range.
func (c *Config) upgrade(catalog fn.Catalog, in fn.Input, findings fn.Findings) (Upgrade, error) {
	versions, err := istio.ParseRange(c.Istio)
	if err != nil || versions.First == versions.Last {
		return Upgrade{}, nil //nolint:nilerr // Validate reports a version that is none.
	}
	onEachMinor, err := catalog.EachMinor(in, versions)
	byResource := map[*manifest.Resource]fn.Findings{}
	for _, f := range slices.Concat(findings, onEachMinor) {
		if c.wantsTopic(f.Topic) || c.wantsTopic(fn.Upgrade) {
			byResource[f.Resource] = append(byResource[f.Resource], f)
		}
	}
	var table Upgrade
	var rows []fn.Findings
	for _, r := range in.Set.All() {
		if own := byResource[r]; slices.ContainsFunc(own, func(f *fn.Finding) bool { return f.Minors != 0 }) {
			table.Rows, rows = append(table.Rows, Row{r.Identity(), c.supportedAPIs(own)}), append(rows, own)
		}
	}
	for _, minor := range versions.Minors() {
		var verdicts []fn.Verdict
		for _, row := range rows {
			// The rules tell no minors apart past Farthest.
			verdicts = append(verdicts, c.verdictOn(min(minor, envoyfilter.Farthest), row))
		}
		table.add(minor, verdicts)
	}
	return table, err
}

func (c *Config) verdictOn(minor istio.Minor, findings fn.Findings) fn.Verdict {
	verdict := fn.Works
	for _, f := range findings {
		switch own := f.Verdict(); {
		case !f.Minors.Has(minor) || own <= verdict:
		case c.ignores(f):
			verdict = max(verdict, fn.NotChecked)
		default:
			verdict = own
		}
	}
	return verdict
}

func (c *Config) supportedAPIs(findings fn.Findings) []string {
	var apis []string
	for _, f := range findings {
		if f.SupportedAPI != "" && !slices.Contains(apis, f.SupportedAPI) && !c.ignores(f) {
			apis = append(apis, f.SupportedAPI)
		}
	}
	return apis
}

func (u *Upgrade) add(minor istio.Minor, verdicts []fn.Verdict) {
	if last := len(u.Columns) - 1; last >= 0 && slices.Equal(u.Columns[last].Verdicts, verdicts) {
		u.Columns[last].Minors.Last = minor
		return
	}
	u.Columns = append(u.Columns, Column{istio.Only(minor), verdicts})
}
