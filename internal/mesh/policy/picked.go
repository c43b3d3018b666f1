package policy

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Picked returns the workloads that the resource's namespace and selector may pick, even those that run no proxy,
// or else the gateways and waypoints that its targetRefs may name.
func (a *Attachment) Picked() []*mesh.Workload {
	return lists.Filter(a.Candidates(), func(w *mesh.Workload) bool {
		if len(a.Targets) > 0 || w.Proxy == workload.Waypoint {
			return a.Reaches(w).Possible()
		}
		return w.SelectedBy(a.Selector).Possible()
	})
}

// StandIn returns a workload that stands for the pods which the resource picks and the input lacks.
// It has the selector's labels and may have any others, so every policy that could reach such pods may reach it.
func (a *Attachment) StandIn(proxy workload.Proxy) *mesh.Workload {
	w := &mesh.Workload{Namespace: a.Namespace, Labels: a.Selector, Proxy: proxy}
	if a.InRoot == match.Yes {
		w.Namespace = ""
	}
	return w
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

// PodNamespace returns the namespace whose pods the resource may pick, or "" for any.
func (a *Attachment) PodNamespace() string {
	if a.InRoot.Possible() {
		return ""
	}
	return a.Namespace
}

// Candidates returns, without a scan, the workloads that the namespace, selector and targetRefs do not rule out on every minor.
// They include those without a proxy. ReachesOn gives the answer for each.
func (a *Attachment) Candidates() []*mesh.Workload {
	namespace := a.PodNamespace()
	if len(a.Targets) == 0 {
		return a.mesh.WorkloadsMaybeSelectedBy(namespace, a.Selector)
	}
	var found []*mesh.Workload
	for _, ref := range a.Targets {
		if services := a.mesh.Named(ref.Kind, a.Namespace, ref.Name); ref.IsService() && len(services) > 0 && mesh.KindOf(a.Resource) != mesh.EnvoyFilter {
			if use := a.mesh.WaypointUseOf(a.Namespace, services[0].Labels()); use.Known {
				if w := a.mesh.WaypointOf(services[0]); w != nil {
					found = lists.AppendNew(found, w)
				}
				continue
			}
		}
		if ref.Kind != mesh.KubernetesGateway {
			return a.mesh.WorkloadsSelectedBy(namespace, nil)
		}
		found = append(found, a.mesh.WorkloadsMaybeSelectedBy(namespace, match.Labels{workload.GatewayNameLabel: ref.Name})...)
	}
	return found
}

// SidecarOf returns the Sidecar resource that istiod uses for a workload, or nil: one that selects it,
// or else its namespace's default, or else the root namespace's.
func SidecarOf(m *mesh.Mesh, w *mesh.Workload) *manifest.Resource {
	var best *manifest.Resource
	bestRank := 0
	for _, a := range Candidates(m, mesh.Sidecar, w) {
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

// FromProxyConfig returns a field of the narrowest ProxyConfig that reaches a workload and sets it, or nil.
func FromProxyConfig(m *mesh.Mesh, w *mesh.Workload, keys ...string) (value *node.Node) {
	best := -1
	for _, r := range m.List(mesh.ProxyConfig) {
		a, own := AttachmentOf(m, r), node.Get(r.Peek("spec"), keys...)
		rank := len(a.Selector)
		if a.Namespace == w.Namespace {
			rank++
		}
		if own != nil && rank > best && a.Reaches(w).Possible() {
			value, best = own, rank
		}
	}
	return value
}
