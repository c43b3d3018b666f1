package engine

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// Cluster is the units that are deployed together. Those that nothing places are one cluster without a name.
type Cluster struct {
	Name string
	// Istio is the version or range that .meshpatch.yaml gives it, or "".
	Istio string
	Units []*unit.Unit
	// Parts holds each unit once: first those that share no resource, as one part, and then each of the others by itself.
	Parts []Part
}

// Part is some units of a cluster that are judged at once, with the rest of the cluster as their context.
type Part struct {
	Units []*unit.Unit
	group group
}

// Cluster returns the name of the part's cluster, and the version that .meshpatch.yaml gives it. Either may be "".
func (p Part) Cluster() (name, istio string) { return p.group.cluster.Name, p.group.cluster.Istio }

// IsWhole reports whether all of the part and of its context is known.
func (p Part) IsWhole() bool {
	return !slices.ContainsFunc(slices.Concat(p.Units, p.group.around), func(u *unit.Unit) bool { return u.State() != unit.Checked })
}

// Clusters returns the clusters in the order in which they were found. Plain files are one cluster with one unit.
func (t *Tree) Clusters() []Cluster {
	var clusters []Cluster
	for _, g := range t.groups() {
		if len(clusters) == 0 || clusters[len(clusters)-1].Name != g.cluster.Name {
			clusters = append(clusters, Cluster{Name: g.cluster.Name, Istio: g.cluster.Istio})
		}
		c := &clusters[len(clusters)-1]
		c.Units, c.Parts = append(c.Units, g.units...), append(c.Parts, Part{g.units, g})
	}
	return clusters
}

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

// IsCommon reports whether the part is the units that share nothing, and not one of several overlays.
func (p Part) IsCommon() bool { return p.group.isCommon }

// NameOf returns the name of a unit, which is the same in the tree that At gives.
func (t *Tree) NameOf(u *unit.Unit) string { return t.deployedAs(u.Cluster, u.Name).name }
