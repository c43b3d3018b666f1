package mesh

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Candidates returns, without a scan, the workloads that the namespace, selector and targetRefs do not rule out on every minor.
// They include those without a proxy. ReachesOn gives the answer for each.
func (a *Attachment) Candidates() []*Workload {
	namespace := a.Namespace
	if a.InRoot.Possible() {
		namespace = ""
	}
	if len(a.Targets) == 0 {
		return a.mesh.WorkloadsMaybeSelectedBy(namespace, a.Selector)
	}
	var found []*Workload
	for _, ref := range a.Targets {
		if services := a.mesh.Named(ref.Kind, a.Namespace, ref.Name); ref.IsService() && len(services) > 0 && KindOf(a.Resource) != EnvoyFilter {
			if use := a.mesh.WaypointUseOf(a.Namespace, services[0].Labels()); use.Known {
				if w := a.mesh.WaypointOf(services[0]); w != nil && !slices.Contains(found, w) {
					found = append(found, w)
				}
				continue
			}
		}
		if ref.Kind != KubernetesGateway {
			return a.mesh.WorkloadsSelectedBy(namespace, nil)
		}
		found = append(found, a.mesh.WorkloadsMaybeSelectedBy(namespace, match.Labels{workload.GatewayNameLabel: ref.Name})...)
	}
	return found
}

// WorkloadsMaybeSelectedBy is WorkloadsSelectedBy, with those that may have further labels than the input shows.
func (m *Mesh) WorkloadsMaybeSelectedBy(namespace string, selector match.Labels) []*Workload {
	x, written := m.workloads(), maps.Clone(selector)
	maps.DeleteFunc(written, func(key, _ string) bool { return workload.IsAddedLabel(key) })
	for _, key := range []string{workload.GatewayNameLabel, workload.OldGatewayNameLabel} {
		if name, has := selector[key]; has {
			written = match.Labels{gatewayNameKey: name}
		}
	}
	found := x.byLabel.SelectedBy(namespace, written)
	if _, byName := written[gatewayNameKey]; byName {
		found = x.byGatewayName.SelectedBy(namespace, written)
	}
	for _, w := range x.partlyLabelled.Compatible(namespace, selector) {
		if !slices.Contains(found, w) {
			found = append(found, w)
		}
	}
	return found
}

const gatewayNameKey = "gateway"

// SidecarOf returns the Sidecar resource that istiod uses for a workload, or nil: one that selects it,
// or else its namespace's default, or else the root namespace's.
func (m *Mesh) SidecarOf(w *Workload) *manifest.Resource {
	var best *manifest.Resource
	bestRank := 0
	for _, a := range m.Candidates(Sidecar, w) {
		rank := 0
		switch own := match.SameNamespace(a.Namespace, w.Namespace).Possible(); {
		case own && len(a.Selector) > 0 && w.SelectedBy(a.Selector) == match.Yes:
			rank = 3
		case own && len(a.Selector) == 0:
			rank = 2
		case len(a.Selector) == 0:
			rank = 1
		}
		if rank > bestRank {
			best, bestRank = a.Resource, rank
		}
	}
	return best
}

// SnapshotLists reports whether the cluster snapshot holds the kind, which is then taken to hold all of that kind.
func (m *Mesh) SnapshotLists(kind Kind) bool {
	return slices.ContainsFunc(m.layers, func(l *layer) bool { return l.set == m.sources.Live && len(l.ofKind(kind)) > 0 })
}
