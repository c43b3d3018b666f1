package mesh

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	useLabel          = "istio.io/use-waypoint"
	useNamespaceLabel = "istio.io/use-waypoint-namespace"
	trafficLabel      = "istio.io/waypoint-for"
	// IngressLabel sends the requests of ingress gateways through a Service's waypoint. Otherwise they go straight to the pods.
	IngressLabel = "istio.io/ingress-use-waypoint"
)

// WaypointUse is what a Service or a ServiceEntry asks for with istio.io/use-waypoint, and what it gets.
type WaypointUse struct {
	// Known is false if the answer is in the labels of a Namespace that the input lacks.
	Known bool
	// Name is "" if it asks for no waypoint.
	Namespace, Name string
	// Gateway is nil if the input lacks it.
	Gateway *manifest.Resource
	// Obstacle says why istiod does not bind the two, or is "".
	Obstacle string
}

// WaypointUseOf follows fetchWaypointForService in istiod, for a service of a namespace that has these labels.
func (m *Mesh) WaypointUseOf(namespace string, labels match.Labels) WaypointUse {
	use := WaypointUse{Known: true}
	if labels[useLabel] == "" {
		ns := m.Namespace(namespace)
		use.Known, labels = ns.Known, ns.Labels
	}
	if labels[useLabel] == "" || labels[useLabel] == "none" {
		return use
	}
	use.Name, use.Namespace = labels[useLabel], cmp.Or(labels[useNamespaceLabel], namespace)
	if found := m.Named(KubernetesGateway, use.Namespace, use.Name); len(found) > 0 {
		use.Gateway = found[len(found)-1]
		use.Obstacle = m.waypointObstacle(use.Gateway, namespace)
	}
	return use
}

func (m *Mesh) waypointObstacle(g *manifest.Resource, namespace string) string {
	traffic := g.Labels()[trafficLabel]
	for _, class := range m.Named(GatewayClass, "", gateway.ClassOf(g)) {
		traffic = cmp.Or(traffic, class.Labels()[trafficLabel])
	}
	if traffic != "" && traffic != "service" && traffic != "all" {
		return fmt.Sprintf("%s has %s: %s, so it takes no Service; write service or all", g, trafficLabel, traffic)
	}
	var tunnel *node.Node
	for _, listener := range node.Items(g.Root(), "spec", "listeners") {
		// A second listener may be the one that a sandwiched proxy is bound to.
		if node.Text(listener, "protocol") != "HBONE" {
			return ""
		}
		tunnel = cmp.Or(tunnel, listener)
	}
	if minors, _ := m.Minors(); minors.Meets(istio.WaypointAllowsRoutes.Set) && m.ListenerAllows(g, tunnel, namespace) == match.No {
		return fmt.Sprintf("the allowedRoutes of %s do not admit the namespace %s", g, namespace)
	}
	return ""
}

// ListenerAllows tells whether the allowedRoutes of a Gateway API Gateway's listener admit a namespace.
func (m *Mesh) ListenerAllows(g *manifest.Resource, listener *node.Node, namespace string) match.Answer {
	allowed := node.Get(listener, "allowedRoutes", "namespaces")
	switch cmp.Or(node.Text(allowed, "from"), "Same") {
	case "Same":
		return match.SameNamespace(g.Namespace(), namespace)
	case "Selector":
		return m.Namespace(namespace).SelectedBy(node.Get(allowed, "selector"), namespace)
	}
	return match.Yes
}

// UsesWaypoint tells whether a Service or a ServiceEntry sends its traffic through the waypoint.
func (m *Mesh) UsesWaypoint(service *manifest.Resource, waypoint *Workload) match.Answer {
	use := m.WaypointUseOf(service.Namespace(), service.Labels())
	if !use.Known {
		return match.Unknown
	}
	return min(match.Is(use.Name == waypoint.GatewayName() && use.Obstacle == ""), match.SameNamespace(use.Namespace, waypoint.Namespace))
}

// WaypointOf returns the waypoint that a Service or a ServiceEntry sends its traffic through.
// It is nil if there is none, or if the input lacks it.
func (m *Mesh) WaypointOf(service *manifest.Resource) *Workload {
	use := m.WaypointUseOf(service.Namespace(), service.Labels())
	if use.Gateway == nil || use.Obstacle != "" {
		return nil
	}
	return lists.First(m.WorkloadsMaybeSelectedBy(use.Namespace, match.Labels{workload.GatewayNameLabel: use.Name}), func(w *Workload) bool {
		return w.Proxy == workload.Waypoint && w.GatewayName() == use.Name
	})
}

// IngressUsesWaypoint gives the minors on which ingress gateways send a Service's requests through its waypoint.
func (m *Mesh) IngressUsesWaypoint(service *manifest.Resource) istio.Set {
	label, minors := service.Labels()[IngressLabel], istio.IngressWaypointLabel.Set
	if label == "" {
		label, minors = m.Namespace(service.Namespace()).Labels[IngressLabel], istio.IngressWaypointNamespaceLabel.Set
	}
	// istiod takes any other value for false.
	if on, _ := strconv.ParseBool(strings.ToLower(label)); !on || m.IstiodFlag("ENABLE_INGRESS_WAYPOINT_ROUTING") == "false" {
		return 0
	}
	return minors
}
