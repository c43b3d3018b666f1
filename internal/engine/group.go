package engine

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// group is what functions run on at once. The units of a cluster that share nothing form one group, which keeps the cost of
// hundreds of them linear. A unit that shares a resource with another is a group by itself, with the first as its context.
type group struct {
	cluster config.Cluster
	units   []*unit.Unit
	// around holds the units that give it its context. It may include the group's own.
	around  []*unit.Unit
	context *manifest.Set
	coverage
	// isCommon is true for the units that share nothing.
	isCommon bool
}

func (t *Tree) input(g group) (fn.Input, error) {
	if t.IsPlain && g.isCommon {
		return t.plainInput(), nil
	}
	set, err := t.Renderer.Load(g.units...)
	if err != nil {
		return fn.Input{}, err
	}
	in := fn.Input{Set: set, Context: g.context, Live: t.Live, Charts: t.imply(set, g), Coverage: g.extent, Gaps: g.gaps}
	in.Releases = lists.FlatMap(g.units, func(u *unit.Unit) []*values.Release { return u.Releases })
	t.onlyInstall.lendTo(&in)
	return in, nil
}

func namesOf(units []*unit.Unit) []string {
	return lists.Map(units, func(u *unit.Unit) string { return u.Name })
}

// groups returns the groups of each cluster, the common one first.
func (t *Tree) groups() []group {
	if t.IsPlain && t.Units[0].Unchanged {
		return nil
	}
	if t.IsPlain {
		return []group{{units: t.Units[:1], context: manifest.View(nil), isCommon: true}}
	}
	forAll := t.contextForAll()
	var groups []group
	for _, units := range lists.GroupBy(t.Units, func(u *unit.Unit) string { return u.Cluster }) {
		var unplaced []*unit.Unit
		if units[0].Cluster != "" {
			unplaced = forAll
		}
		groups = append(groups, t.groupsOf(t.clusterNamed(units[0].Cluster), units, unplaced)...)
	}
	settings := t.argoSettings()
	for i := range groups {
		groups[i].addDeployers(settings)
	}
	return groups
}

func (t *Tree) clusterNamed(name string) config.Cluster {
	cluster := lists.First(t.settings.Clusters, func(c config.Cluster) bool { return c.Name == name })
	cluster.Name = name
	return cluster
}

// isOneCluster reports whether a cluster's units go together whatever they share. Several Argo CDs all name their own cluster alike.
func isOneCluster(cluster config.Cluster) bool {
	return cluster.Name != "" && cluster.Name != deploy.InCluster || len(cluster.Units) > 0
}

// contextForAll returns the units that nothing places and that share no resource with any other.
// An istiod that is installed by hand is one: it can only be meant for the clusters that there are.
func (t *Tree) contextForAll() []*unit.Unit {
	if !slices.ContainsFunc(t.Units, func(u *unit.Unit) bool { return u.Cluster != "" }) {
		return nil
	}
	shares := sharing(t.Units, false)
	return slices.DeleteFunc(slices.Clone(t.Units), func(u *unit.Unit) bool { return u.Cluster != "" || u.Apart || u.Set == nil || shares[u] })
}

// sees reports whether the other group is context for g.
func (g group) sees(other group) bool {
	return slices.ContainsFunc(other.units, func(u *unit.Unit) bool { return slices.Contains(g.around, u) })
}

// argoSettings returns Argo CD's own ConfigMaps, which hold ignore rules for every Application.
func (t *Tree) argoSettings() []*manifest.Resource {
	return lists.Filter(resourcesOf(t.Units), func(r *manifest.Resource) bool {
		return r.Is("", "ConfigMap") && (r.Name() == "argocd-cm" || r.Name() == "argocd-cmd-params-cm")
	})
}

// addDeployers lets functions see how the group's units are applied.
func (g *group) addDeployers(argoSettings []*manifest.Resource) {
	var deployers []*manifest.Resource
	for _, u := range g.units {
		if u.Deployer != nil {
			deployers = append(deployers, u.Deployer)
		}
	}
	if len(deployers) > 0 {
		deployers = append(deployers, argoSettings...)
	}
	if added := slices.Concat(deployers, namespacesOf(g.units)); len(added) > 0 {
		g.context = viewOf(g.context.All(), added)
	}
}

func (t *Tree) groupsOf(cluster config.Cluster, units, unplaced []*unit.Unit) []group {
	shares := sharing(units, cluster.Name != "")
	together := isOneCluster(cluster)
	common, gaps := group{cluster: cluster, isCommon: true}, gapsOf(t.Units, cluster.Name)
	var alone, around []*unit.Unit
	for _, u := range units {
		isCommon := !u.Apart && !shares[u]
		switch {
		case u.Set == nil:
			continue
		case u.Unchanged:
		case isCommon:
			common.units = append(common.units, u)
		default:
			alone = append(alone, u)
		}
		if isCommon || !u.Apart && together {
			around = append(around, u)
			if !isCommon || u.Unchanged {
				common.around = append(common.around, u)
			}
		}
	}
	around, common.around = append(around, unplaced...), append(common.around, unplaced...)
	var groups []group
	if len(common.units) > 0 {
		common.coverage = t.coverageOf(cluster, gaps, together || len(alone) == 0)
		common.context = viewOf(resourcesOf(common.around), namespacesOf(common.around))
		groups = append(groups, common)
	}
	if len(alone) > 0 {
		context := newContext(viewOf(resourcesOf(around), namespacesOf(around)), t.Mode == tree.Edit)
		inPart, inFull := t.coverageOf(cluster, gaps, false), t.coverageOf(cluster, gaps, together || len(alone) == 1)
		for _, u := range alone {
			g := group{cluster: cluster, units: []*unit.Unit{u}, around: around, context: context.around(u), coverage: inPart}
			if g.context == nil {
				g.context, g.coverage = context.all, inFull
			}
			groups = append(groups, g)
		}
	}
	return groups
}

// coverage is how much of its cluster a group knows.
type coverage struct {
	extent mesh.Coverage
	gaps   *mesh.Gaps
}

// coverageOf takes whether the group sees all of the cluster's units. Nothing says that the units without a cluster are all of one.
func (t *Tree) coverageOf(cluster config.Cluster, gaps mesh.Gaps, seesAll bool) coverage {
	if cluster.Name != "" && seesAll && len(t.Exclude) == 0 {
		gaps.Elsewhere = mesh.Whole
	}
	if len(gaps.Namespaces) == 0 {
		return coverage{extent: gaps.Elsewhere}
	}
	return coverage{mesh.Partial, &gaps}
}

func resourcesOf(units []*unit.Unit) []*manifest.Resource {
	return lists.FlatMap(units, func(u *unit.Unit) []*manifest.Resource { return u.Set.All() })
}

func namespacesOf(units []*unit.Unit) []*manifest.Resource {
	return lists.FlatMap(units, func(u *unit.Unit) []*manifest.Resource { return u.Namespaces })
}

// viewOf returns a set of the first resource of each key.
func viewOf(resources ...[]*manifest.Resource) *manifest.Set {
	return manifest.View(lists.UniqueBy(slices.Concat(resources...), unit.KeyOf))
}

// sharing tells which units have a resource that another has too. Unless they are known to be deployed together,
// one that another has under a different name or namespace counts as well: they are then two overlays of one base.
func sharing(units []*unit.Unit, together bool) map[*unit.Unit]bool {
	shares, owners := map[*unit.Unit]bool{}, map[unit.Key]*unit.Unit{}
	claim := func(u *unit.Unit, key unit.Key) {
		if owner := owners[key]; owner != nil && owner != u {
			shares[owner], shares[u] = true, true
		}
		owners[key] = u
	}
	for _, u := range units {
		if u.Apart {
			continue
		}
		if u.NeedsRender() && !together {
			for _, path := range u.Manifests() {
				claim(u, unit.Key{Name: path})
			}
		}
		if u.Set == nil {
			continue
		}
		for _, f := range u.Files {
			claim(u, unit.Key{Name: f.Path})
		}
		for _, r := range u.Set.All() {
			// Each application of a cluster may bring its Namespace and its CRDs.
			if key := unit.KeyOf(r); key.Name != "" && !r.LocalConfig() && (!together || mesh.KindOf(r) != mesh.NamespaceKind && key.Kind != "CustomResourceDefinition") {
				claim(u, key)
			}
		}
	}
	return shares
}

// groupsFor returns the groups that a job runs on. One that only writes ignore rules gets all units at once,
// since an Application is seldom in the unit that it deploys.
func (t *Tree) groupsFor(job *config.Job) []group {
	groups := t.groups()
	if t.IsPlain || slices.ContainsFunc(job.Steps, func(step fn.Step) bool { return !step.EditsDeployers() }) || !slices.ContainsFunc(groups, group.isDeployed) {
		return groups
	}
	var joint group
	var apart []group
	taken := map[string]bool{}
	for _, g := range groups {
		// An input holds each path once, so a second render of one chart or overlay stays apart.
		var again []*unit.Unit
		for _, u := range g.units {
			if slices.ContainsFunc(u.Files, func(f unit.File) bool { return taken[f.Path] }) {
				again = append(again, u)
				continue
			}
			for _, f := range u.Files {
				taken[f.Path] = true
			}
			joint.units = append(joint.units, u)
		}
		joint.context = viewOf(joint.context.All(), g.context.All())
		if g.units = again; len(again) > 0 {
			apart = append(apart, g)
		}
	}
	return append([]group{joint}, apart...)
}

// isDeployed reports whether an Argo CD or Flux object of the tree deploys one of the units.
func (g group) isDeployed() bool {
	return slices.ContainsFunc(g.units, func(u *unit.Unit) bool { return u.Deployer != nil })
}
