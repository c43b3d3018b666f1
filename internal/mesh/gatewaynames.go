package mesh

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// GatewaysNamed returns the gateways and waypoints that go by a name in a namespace, or for "" in any: that of an Istio Gateway,
// a Gateway API Gateway, a Service, a Deployment or a DaemonSet.
func (m *Mesh) GatewaysNamed(namespace, name string) []*gateway.Gateway {
	found := lists.Filter(m.gateways(), func(g *gateway.Gateway) bool {
		return g.Name == name && match.SameNamespace(cmp.Or(namespace, g.Namespace), g.Namespace).Possible()
	})
	if len(found) == 0 {
		for _, r := range slices.Concat(m.Named(Kind{"apps", "Deployment"}, namespace, name), m.Named(Kind{"apps", "DaemonSet"}, namespace, name)) {
			if pods := workload.Read(r); pods != nil {
				found = append(found, lists.Filter(m.gateways(), func(g *gateway.Gateway) bool {
					return match.SameNamespace(g.Namespace, pods.Namespace).Possible() && pods.Labels.Includes(g.Selector)
				})...)
			}
		}
	}
	for _, r := range slices.Concat(m.Named(IstioGateway, namespace, name), m.Named(KubernetesGateway, namespace, name)) {
		found = append(found, m.GatewaysOf(r)...)
	}
	return found
}

// GatewaysOf returns the pods that serve a Gateway of either API. For an Istio Gateway whose selector picks none that the mesh has,
// it returns one gateway of the shape Unseen.
func (m *Mesh) GatewaysOf(r *manifest.Resource) []*gateway.Gateway {
	if KindOf(r) == IstioGateway {
		unseen := gateway.FromSelector(r)
		found := lists.Filter(m.gateways(), func(g *gateway.Gateway) bool { return g.SelectedBy(unseen.Selector) })
		if len(found) == 0 && len(unseen.Selector) > 0 {
			return []*gateway.Gateway{unseen}
		}
		return found
	}
	found := gateway.WaypointGateways([]*manifest.Resource{r}, m.gatewayVersions())
	services := gateway.AddressedServices(r)
	serves := func(g *gateway.Gateway) bool {
		return g.Resource == r || slices.Contains(services, manifest.Identity{Namespace: g.Namespace, Name: g.Name})
	}
	return append(found, lists.Filter(m.gateways(), serves)...)
}

// PossibleMinors is MinorsOf, less the minors that cannot be meant where the version is unknown: those that do not serve
// the apiVersion of a resource of the input. If that rules any out, proof is such a resource.
func (m *Mesh) PossibleMinors(w *Workload) (minors istio.Set, proof *manifest.Resource) {
	minors, known := m.MinorsOf(w)
	if known {
		return minors, nil
	}
	for _, r := range m.sources.Input.All() {
		id := r.Identity()
		for _, served := range istio.ServedVersions[id.Group()+"/"+id.Kind] {
			if strings.HasSuffix(id.APIVersion, "/"+served.Version) && !minors.Within(served.Set) && minors.Meets(served.Set) && !r.LocalConfig() {
				minors, proof = minors&served.Set, r
			}
		}
	}
	return minors, proof
}
