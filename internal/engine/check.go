package engine

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Judge finds further faults in a part of a cluster, of which the checks have reported own.
type Judge func(ctx context.Context, t *Tree, part Part, own fn.Findings) (fn.Findings, error)

// CheckOptions say what to check.
type CheckOptions struct {
	check.Config
	// Since, if set, is a Git ref. Findings that the tree had there too are only counted.
	Since string
	// Extra may be nil.
	Extra Judge
}

// verdict is the findings of one group.
type verdict struct {
	group
	findings fn.Findings
	// The others are for --since. unweighed holds copies of the findings as the checks gave them.
	digest    digest
	mesh      *mesh.Mesh
	unweighed []fn.Finding
}

// Check judges each unit in the context of its cluster.
func (t *Tree) Check(ctx context.Context, options CheckOptions) (check.Result, error) {
	var since *comparison
	err := t.RequireManifests()
	if err == nil && options.Since != "" {
		since, err = newComparison(t, options)
	}
	if err != nil {
		return check.Result{}, err
	}
	// The earlier tree has downloads of its own.
	downloads := options.Wanted(t.failedDownloads(t.absentDownloads()))
	verdicts, result, err := t.judge(ctx, options, since)
	var isOld map[*fn.Finding]bool
	if err == nil && since != nil {
		isOld, err = since.run(ctx, verdicts)
	}
	// The change may well be what corrects the earlier tree.
	if unreadable, ok := errors.AsType[pastError](err); ok {
		result.Coverage.UnreadablePast, err = unreadable.cause, nil
	}
	fresh, old := newCollector(), newCollector()
	for _, v := range verdicts {
		fresh.add(v.group, slices.DeleteFunc(slices.Clone(v.findings), func(f *fn.Finding) bool { return isOld[f] }))
		old.add(v.group, slices.DeleteFunc(v.findings, func(f *fn.Finding) bool { return !isOld[f] }))
	}
	if !t.IsPlain {
		fresh.findings = fold(fresh.findings, options.Only)
	}
	result.Findings = append(fresh.findings, downloads...)
	result.Coverage.OldErrors, result.Coverage.OldWarnings = old.findings.Count(fn.Error), old.findings.Count(fn.Warning)
	return result, err
}

// judge returns the findings of each group and last those of none, and a result that has all else. since may be nil.
func (t *Tree) judge(ctx context.Context, options CheckOptions, since *comparison) ([]verdict, check.Result, error) {
	var verdicts []verdict
	all := check.Result{Coverage: t.coverage()}
	all.Coverage.Only = options.Only
	scale := t.newScale(slices.Contains(options.Only, fn.Unrendered.Code))
	var digests digester
	if since != nil {
		digests = newDigester(t, since.changes)
	}
	for _, g := range t.groups() {
		in, err := t.input(g)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, all, err
		}
		v := verdict{group: g}
		if since != nil {
			v.digest, v.mesh = digests.of(g, in), in.Mesh(mesh.Given{})
		}
		result, err := t.judgeGroup(ctx, options, v, in, since)
		if err != nil {
			return nil, all, err
		}
		if since != nil {
			v.unweighed = lists.Map(result.Findings, func(f *fn.Finding) fn.Finding { return *f })
		}
		v.findings = scale.weigh(g, result.Findings)
		verdicts = append(verdicts, v)
		all.Coverage.Resources += result.Coverage.Resources
		all.Coverage.UncheckedEnvoyFilters += result.Coverage.UncheckedEnvoyFilters
		for _, table := range result.Upgrades {
			all.Upgrades = addTable(all.Upgrades, table, g.title(table))
		}
	}
	if len(t.Units) == 1 && len(all.Upgrades) == 1 && t.Units[0].Cluster == "" {
		all.Upgrades[0].Of = nil
	}
	rest := slices.Concat(t.leftOut(scale.allGaps), t.looseFaults(slices.Contains(options.Only, fn.Unreadable.Code)), t.absentDownloads())
	return append(verdicts, verdict{findings: scale.weigh(group{}, options.Wanted(rest))}), all, nil
}

func (t *Tree) judgeGroup(ctx context.Context, options CheckOptions, v verdict, in fn.Input, since *comparison) (check.Result, error) {
	var result check.Result
	var err error
	options.Istio = cmp.Or(options.Istio, v.cluster.Istio)
	if since == nil || since.now == t {
		result, err = options.Judge(t.Catalog, in)
	} else if known, isKnown := since.known(v.digest); isKnown {
		return check.Result{Findings: known}, nil
	} else {
		// The upgrade table is that of today's tree.
		result.Findings, err = options.Run(since.catalogFor(in), in)
	}
	result.Findings = t.withoutUnknown(v.group, result.Findings)
	if err != nil || options.Extra == nil {
		return result, unit.AtSource(t.Units, err)
	}
	more, err := options.Extra(ctx, t, v.part(), result.Findings)
	result.Findings = append(result.Findings, t.withoutUnknown(v.group, options.Wanted(more))...)
	return result, err
}

// plainSources returns the kustomizations, patches and templates among files that are taken as they are.
func (t *Tree) plainSources() []*manifest.Resource {
	if !t.IsPlain {
		return nil
	}
	return t.Input.Set.Unrendered()
}

// title names a cluster's common units by the cluster, and others by those that hold a row of the table.
func (g group) title(table check.Upgrade) []string {
	if g.isCommon && g.cluster.Name != "" {
		return []string{"cluster " + g.cluster.Name}
	}
	subjects := lists.Set(lists.Map(table.Rows, func(row check.Row) manifest.Identity { return row.Subject }))
	isSubject := func(r *manifest.Resource) bool { return subjects[r.Identity()] }
	return namesOf(lists.Filter(g.units, func(u *unit.Unit) bool { return slices.ContainsFunc(u.Set.All(), isSubject) }))
}

// addTable shows the same table once.
func addTable(tables []check.Upgrade, table check.Upgrade, of []string) []check.Upgrade {
	for i, known := range tables {
		if reflect.DeepEqual(known.Rows, table.Rows) && reflect.DeepEqual(known.Columns, table.Columns) {
			tables[i].Of, tables[i].Notes = append(known.Of, of...), check.NotesOf(known, table)
			return tables
		}
	}
	table.Of = of
	return append(tables, table)
}
