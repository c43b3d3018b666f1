package mesh

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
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

// Field returns the key of the selector or of the targetRefs, or nil.
func (a *Attachment) Field() *node.Node {
	spec := node.Get(a.Resource.Root(), "spec")
	for _, key := range []string{"targetRefs", "target_refs", "targetRef", "workloadSelector", "workload_selector", "selector"} {
		if found := node.Key(spec, key); found != nil {
			return found
		}
	}
	return nil
}
