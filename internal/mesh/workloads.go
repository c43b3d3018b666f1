package mesh

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

type workloadIndex struct {
	all     []*Workload
	byLabel match.Namespaced[*Workload]
	// partlyLabelled holds those that may have any further label.
	byGatewayName, partlyLabelled match.Namespaced[*Workload]
}

func (x *workloadIndex) add(w *Workload) {
	x.all = append(x.all, w)
	x.byLabel.Add(w.Namespace, w.Labels, w)
	if name := w.GatewayName(); name != "" {
		x.byGatewayName.Add(w.Namespace, match.Labels{gatewayNameKey: name}, w)
	}
	if !w.AllLabels {
		x.partlyLabelled.Add(w.Namespace, w.Labels, w)
	}
}

// Workloads returns every set of pods: those with a template, then the gateways and waypoints that Istio deploys
// or that only a Service shows.
func (m *Mesh) Workloads() []*Workload { return slices.Clone(m.workloads().all) }

// WorkloadsSelectedBy returns the workloads that are known to have the labels, and may be in the namespace, or for "" in any.
func (m *Mesh) WorkloadsSelectedBy(namespace string, selector match.Labels) []*Workload {
	return m.workloads().byLabel.SelectedBy(namespace, selector)
}

func (m *Mesh) readWorkloads() *workloadIndex {
	x := &workloadIndex{}
	for i, l := range m.layers {
		resources := slices.DeleteFunc(l.set.All(), func(r *manifest.Resource) bool {
			return !workload.RunsPods(r) || r.LocalConfig() || m.hidden(r, i)
		})
		l.set.Parse(resources)
		for _, r := range resources {
			// What a controller made from another resource's template is the same workload.
			if w := workload.Read(r); w != nil && !madeByWorkload(r) {
				w.Settle(m.Namespace(w.Namespace))
				x.add(w)
			}
		}
	}
	waypoints := gateway.WaypointGateways(m.List(KubernetesGateway), m.gatewayVersions())
	distinct := gateway.DistinctPods(m.Gateways())
	// istioctl gives each gateway a Deployment of its own, even if one Service selects them all.
	for _, g := range m.Gateways() {
		isNamesake := func(other *gateway.Gateway) bool {
			return other.Name == g.Name && match.SameNamespace(other.Namespace, g.Namespace).Possible()
		}
		if g.Shape == gateway.Operator && !slices.ContainsFunc(distinct, isNamesake) {
			distinct = append(distinct, g)
		}
	}
	for _, g := range append(waypoints, distinct...) {
		if w := g.Pods(); w.Pod == nil && len(x.byLabel.SelectedBy(w.Namespace, w.Labels)) == 0 {
			x.add(w)
		}
	}
	return x
}

func madeByWorkload(r *manifest.Resource) bool {
	return slices.ContainsFunc(node.Items(r.Root(), "metadata", "ownerReferences"), func(owner *node.Node) bool {
		return slices.Contains([]string{"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Rollout", "Job", "CronJob"}, node.Text(owner, "kind"))
	})
}

// Namespace returns what injection into a namespace depends on.
func (m *Mesh) Namespace(name string) workload.Namespace {
	found := m.Named(NamespaceKind, "", name)
	if len(found) == 0 {
		return workload.Namespace{Injectors: m.injectors()}
	}
	return workload.Namespace{Known: true, Labels: found[len(found)-1].Labels(), Injectors: m.injectors()}
}

func (m *Mesh) readInjectors() workload.Injectors {
	const suffix = install.InjectorSuffix
	found := workload.Injectors{Complete: m.SnapshotLists(MutatingWebhooks)}
	for _, r := range m.Mentioning(suffix, MutatingWebhooks) {
		for _, hook := range node.Items(r.Root(), "webhooks") {
			if strings.HasSuffix(node.Text(hook, "name"), suffix) {
				found.Webhooks = append(found.Webhooks, hook)
			}
		}
	}
	return found
}

// PodTemplates returns the input's workloads that may mention one of the words, for a function to edit.
// It reads them as they are now, parses no others, and does not settle whether they are injected.
func (m *Mesh) PodTemplates(words ...string) []*Workload {
	var found []*Workload
	for _, r := range m.sources.Input.All() {
		if !workload.RunsPods(r) || !slices.ContainsFunc(words, r.Mentions) || r.LocalConfig() {
			continue
		}
		if w := workload.Read(r); w != nil {
			found = append(found, w)
		}
	}
	return found
}

// UsesAmbient reports whether some namespace or pod is in ambient mode.
func (m *Mesh) UsesAmbient() bool {
	return slices.ContainsFunc(m.List(NamespaceKind), func(r *manifest.Resource) bool { return m.Namespace(r.Name()).Ambient() }) ||
		slices.ContainsFunc(m.Workloads(), func(w *Workload) bool { return w.Ambient == match.Yes })
}

// WithSidecar returns the workload as it would be if its pods had a sidecar.
func WithSidecar(w *Workload) *Workload {
	injected := *w
	injected.Proxy = workload.Sidecar
	return &injected
}

// WorkloadsMaybeSelectedBy is WorkloadsSelectedBy, with those that may have further labels than the input shows.
func (m *Mesh) WorkloadsMaybeSelectedBy(namespace string, selector match.Labels) []*Workload {
	x, written := m.workloads(), maps.Clone(selector)
	maps.DeleteFunc(written, func(key, _ string) bool { return workload.IsAddedLabel(key) })
	index := &x.byLabel
	for _, key := range []string{workload.GatewayNameLabel, workload.OldGatewayNameLabel} {
		if name, has := selector[key]; has {
			index, written = &x.byGatewayName, match.Labels{gatewayNameKey: name}
		}
	}
	return lists.AppendNew(index.SelectedBy(namespace, written), x.partlyLabelled.Compatible(namespace, selector)...)
}

const gatewayNameKey = "gateway"

// ServicesOf returns the Services that are known to select a workload.
func (m *Mesh) ServicesOf(w *Workload) []*manifest.Resource {
	return m.services().Selecting(w.Namespace, w.Labels)
}

// PodsOf returns the workloads that a resource is known to select, if it is a Service.
func (m *Mesh) PodsOf(service *manifest.Resource) []*Workload {
	if selector := node.TextMap(service.Root(), "spec", "selector"); len(selector) > 0 && KindOf(service) == ServiceKind {
		return m.WorkloadsSelectedBy(service.Namespace(), selector)
	}
	return nil
}

func (m *Mesh) readServices() *match.Namespaced[*manifest.Resource] {
	x := &match.Namespaced[*manifest.Resource]{}
	for _, r := range m.List(ServiceKind) {
		if selector := node.TextMap(r.Peek("spec", "selector")); len(selector) > 0 {
			x.Add(r.Namespace(), selector, r)
		}
	}
	return x
}
