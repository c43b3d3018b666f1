package engine

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Judge finds further faults in a part of a cluster, of which the checks have reported own.
type Judge func(ctx context.Context, t *Tree, part Part, own fn.Findings) (fn.Findings, error)

// Check judges each unit in the context of its cluster. extra may be nil.
func (t *Tree) Check(ctx context.Context, config check.Config, extra Judge) (check.Result, error) {
	if err := t.RequireManifests(); err != nil {
		return check.Result{}, err
	}
	all, findings := check.Result{Coverage: t.coverage()}, newCollector()
	all.Coverage.Only = config.Only
	for _, g := range t.groups() {
		in, err := t.input(g)
		if err != nil {
			return all, err
		}
		forCluster := config
		forCluster.Istio = cmp.Or(config.Istio, g.cluster.Istio)
		result, err := forCluster.Judge(t.Catalog, in)
		if err != nil {
			return all, unit.AtSource(t.Units, err)
		}
		if extra != nil {
			more, err := extra(ctx, t, Part{g.units, g}, result.Findings)
			if err != nil {
				return all, err
			}
			result.Findings = append(result.Findings, config.Wanted(more)...)
		}
		findings.add(g, result.Findings)
		all.Coverage.Resources += result.Coverage.Resources
		all.Coverage.UncheckedEnvoyFilters += result.Coverage.UncheckedEnvoyFilters
		for _, table := range result.Upgrades {
			all.Upgrades = addTable(all.Upgrades, table, g.title())
		}
	}
	if len(t.Units) == 1 && len(all.Upgrades) == 1 && t.Units[0].Cluster == "" {
		all.Upgrades[0].Of = nil
	}
	leftOut, err := config.Judge(fn.Catalog{}, t.leftOut())
	findings.add(group{}, append(leftOut.Findings, config.Wanted(t.problems())...))
	all.Findings, all.Coverage.UnrenderedFiles = findings.findings, leftOut.Coverage.UnrenderedFiles+len(t.plainSources())
	return all, err
}

func (t *Tree) coverage() check.Coverage {
	var c check.Coverage
	for _, u := range t.Units {
		switch {
		case u.Elsewhere || t.IsPlain:
		case u.Unchanged:
			c.UnchangedUnits++
		case u.Err != nil:
			c.UnrenderedUnits++
		default:
			c.Units++
		}
	}
	return c
}

// plainSources returns the kustomizations, patches and templates among files that are taken as they are.
func (t *Tree) plainSources() []*manifest.Resource {
	if !t.IsPlain {
		return nil
	}
	return t.Input.Set.Unrendered()
}

// title names a cluster's common units by the cluster, and others by themselves.
func (g group) title() []string {
	if g.isCommon && g.cluster.Name != "" {
		return []string{"cluster " + g.cluster.Name}
	}
	var names []string
	for _, u := range g.units {
		if slices.ContainsFunc(u.Set.All(), isEnvoyFilter) {
			names = append(names, u.Name)
		}
	}
	return names
}

func isEnvoyFilter(r *manifest.Resource) bool { return r.Is("networking.istio.io", "EnvoyFilter") }

// addTable shows the same table once.
func addTable(tables []check.Upgrade, table check.Upgrade, of []string) []check.Upgrade {
	for i := range tables {
		if table.Of = tables[i].Of; reflect.DeepEqual(tables[i], table) {
			tables[i].Of = append(tables[i].Of, of...)
			return tables
		}
	}
	table.Of = of
	return append(tables, table)
}
