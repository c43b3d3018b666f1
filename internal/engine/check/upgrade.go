package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Upgrade is the table of resources by Istio version.
type Upgrade struct {
	// Of names the cluster or the units of a source tree that it is for.
	Of      []string
	Rows    []Row
	Columns []Column
	// Notes tells, for the ID of each upgrade note in the range, whether it applies.
	Notes map[string]match.Answer
}

// Row is a resource, or a setting in one, that some finding judges by version.
type Row struct {
	Subject manifest.Identity
	Setting string
	// APIs names the APIs of Istio's own that could take the place of an EnvoyFilter.
	APIs []string
}

// Column holds a verdict for each row. Neighbouring minors with the same verdicts share one.
type Column struct {
	Minors   istio.Range
	Verdicts []fn.Verdict
}

// upgrade folds the findings that name minors into a table, which is empty if the version is not a range.
func (c *Config) upgrade(in fn.Input, version string, findings fn.Findings) Upgrade {
	versions, err := istio.ParseRange(version)
	if err != nil || versions.First == versions.Last {
		return Upgrade{}
	}
	var table Upgrade
	if c.wantsTopic(fn.Upgrade) {
		table.Notes = answers(versions, findings, upgrade.SeesInstall(in.Mesh(mesh.Given{})))
	}
	rows := c.rowsOf(in, slices.Concat(findings, asWritten(in, versions)))
	for _, row := range rows {
		subject := row[0].Resource.Identity()
		if subject.Kind == "" {
			subject.Name = row[0].Origin().Path
		}
		table.Rows = append(table.Rows, Row{subject, row[0].Setting, c.supportedAPIs(row)})
	}
	for _, minor := range versions.Minors() {
		// The rules tell no minors apart past Farthest.
		judged := min(minor, envoyfilter.Farthest)
		table.add(minor, lists.Map(rows, func(row fn.Findings) fn.Verdict { return c.verdictOn(judged, row) }))
	}
	return table
}

// asWritten gives each EnvoyFilter its row, with the verdicts that are no fault and so have no finding in the report.
func asWritten(in fn.Input, versions istio.Range) fn.Findings {
	var findings fn.Findings
	minors := istio.Range{First: min(versions.First, envoyfilter.Farthest), Last: min(versions.Last, envoyfilter.Farthest)}.Set()
	set := envoyfilter.Read(in.Mesh(mesh.Given{Version: versions.String()}), minors)
	gaps, unrendered := set.Gaps(), len(in.Set.Unrendered()) > 0
	for _, f := range set.Filters {
		if !set.Mesh.InInput(f.Resource) {
			continue
		}
		var applied, open istio.Set
		unseen := minors & istio.From(istio.Newest+1)
		for _, p := range f.Patches {
			applied, open = applied|p.Minors, open|gaps[p].Open
			if p.ProxyVersion.Partial || !p.FullyReadable() {
				unseen |= p.Minors
			}
		}
		if len(f.Patches) > 0 {
			open |= minors &^ applied
		}
		if unrendered && f.Resource.Source().Owner != "" {
			unseen = minors
		}
		for verdict, on := range map[fn.Verdict]istio.Set{fn.Works: minors, fn.NotChecked: unseen, fn.NotApplied: open} {
			findings = append(findings, &fn.Finding{Rule: &fn.Rule{Verdict: verdict}, Topic: fn.EnvoyFilters, Place: fn.At(f.Resource, nil), Minors: on})
		}
	}
	return findings
}

// NotesOf tells whether each upgrade note applies to the input of any of the tables.
func NotesOf(tables ...Upgrade) map[string]match.Answer {
	notes := map[string]match.Answer{}
	for _, table := range tables {
		for id, answer := range table.Notes {
			notes[id] = max(notes[id], answer)
		}
	}
	return notes
}

func answers(versions istio.Range, findings fn.Findings, seesInstall bool) map[string]match.Answer {
	notes := map[string]match.Answer{}
	for _, note := range changes.NotesOf(versions) {
		notes[note.ID] = match.No
		if note.NeedsInstall && !seesInstall {
			notes[note.ID] = match.Unknown
		}
	}
	for _, f := range findings {
		if _, inRange := notes[f.IstioChange]; inRange {
			notes[f.IstioChange] = match.Yes
		}
	}
	return notes
}

// rowsOf returns the findings of each row: those of the input's resources in its order, then those of values files and the context.
func (c *Config) rowsOf(in fn.Input, findings fn.Findings) []fn.Findings {
	type key struct {
		resource *manifest.Resource
		setting  string
	}
	findings = lists.Filter(findings, func(f *fn.Finding) bool { return f.Resource != nil && c.wantsTopicOf(f) })
	rows := lists.GroupBy(findings, func(f *fn.Finding) key { return key{f.Resource, f.Setting} })
	rows = slices.DeleteFunc(rows, func(row fn.Findings) bool {
		return !slices.ContainsFunc(row, func(f *fn.Finding) bool { return f.Minors != 0 })
	})
	fromEnd := map[*manifest.Resource]int{}
	for _, r := range slices.Backward(in.Set.All()) {
		fromEnd[r] = len(fromEnd) + 1
	}
	slices.SortStableFunc(rows, func(a, b fn.Findings) int { return fromEnd[b[0].Resource] - fromEnd[a[0].Resource] })
	return rows
}

func (c *Config) verdictOn(minor istio.Minor, findings fn.Findings) fn.Verdict {
	verdict := fn.Works
	for _, f := range findings {
		switch own := f.VerdictOn(minor); {
		case own <= verdict:
		case c.ignores(f):
			verdict = max(verdict, min(own, fn.NotChecked))
		default:
			verdict = own
		}
	}
	return verdict
}

func (c *Config) supportedAPIs(findings fn.Findings) []string {
	var apis []string
	for _, f := range findings {
		if f.SupportedAPI != "" && !c.ignores(f) {
			apis = lists.AppendNew(apis, f.SupportedAPI)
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
