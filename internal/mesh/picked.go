package mesh

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
)

// Picked returns the workloads that the resource's namespace and selector may pick, even those that run no proxy,
// or else the gateways and waypoints that its targetRefs may name.
func (a *Attachment) Picked() []*Workload {
	return slices.DeleteFunc(slices.Clone(a.Candidates()), func(w *Workload) bool {
		if len(a.Targets) > 0 || w.Proxy == workload.Waypoint {
			return !a.Reaches(w).Possible()
		}
		return !w.SelectedBy(a.Selector).Possible()
	})
}

// StandIn returns a workload that stands for the pods which the resource picks and the input lacks.
// It has the selector's labels and may have any others, so every policy that could reach such pods may reach it.
func (a *Attachment) StandIn(proxy workload.Proxy) *Workload {
	w := &Workload{Namespace: a.Namespace, Labels: a.Selector, Proxy: proxy}
	if a.InRoot == match.Yes {
		w.Namespace = ""
	}
	return w
}

// WithSidecar returns the workload as it would be if its pods had a sidecar.
func WithSidecar(w *Workload) *Workload {
	injected := *w
	injected.Proxy = workload.Sidecar
	return &injected
}

// WaypointOf returns the waypoint that a Service sends its traffic through. It is nil if there is none, or if the input lacks it.
func (m *Mesh) WaypointOf(s *Service) *Workload {
	for _, r := range m.Mentioning("waypoint", KubernetesGateway) {
		for _, w := range m.WorkloadsSelectedBy(r.Namespace(), match.Labels{workload.GatewayNameLabel: r.Name()}) {
			if w.Proxy == workload.Waypoint && m.UsesWaypoint(s.Resource, w) == match.Yes {
				return w
			}
		}
	}
	return nil
}

// NamesWaypoint reports whether a Service or a ServiceEntry with these labels asks for a waypoint, by itself or by its namespace.
func (m *Mesh) NamesWaypoint(namespace string, labels match.Labels) bool {
	name := cmp.Or(labels[useLabel], m.Namespace(namespace).Labels[useLabel])
	return name != "" && name != "none"
}
