package engine

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// Part is some units of a cluster that are judged at once, with the rest of the cluster as their context.
type Part struct {
	// Cluster is "" for the units that nothing places.
	Cluster string
	Units   []*unit.Unit
	// IsCommon is true for the units that share nothing, and false for one of several overlays.
	IsCommon bool
	group    group
}

func (g group) part() Part { return Part{g.cluster.Name, g.units, g.isCommon, g} }

// Parts returns those of each cluster, the common one first. Plain files are one part with one unit.
func (t *Tree) Parts() []Part { return lists.Map(t.groups(), group.part) }

// RequireCluster refuses a name for --cluster that the tree does not have.
func (t *Tree) RequireCluster() error {
	names := clusterNames(t.Units)
	switch {
	case t.Cluster == "" || slices.Contains(names, t.Cluster):
		return nil
	case len(names) == 0:
		return fmt.Errorf("--cluster %s: no Argo CD or Flux object, and no %s, names a cluster", t.Cluster, unit.SettingsFile)
	}
	return fmt.Errorf("--cluster %s: the clusters are %s", t.Cluster, strings.Join(names, ", "))
}

// InputOf returns the resources of a part, with its context, the snapshot and the cluster's version.
func (t *Tree) InputOf(part Part) (fn.Input, error) {
	in, err := t.input(part.group)
	in.Version = part.group.cluster.Istio
	return in, unit.AtSource(t.Units, err)
}

// NameOf returns the name of a unit within its cluster, which is the same in the tree that At gives.
func (t *Tree) NameOf(u *unit.Unit) string { return t.deployedAs(u.Cluster, u.Name).name }
