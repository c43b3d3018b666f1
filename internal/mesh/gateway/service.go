package gateway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// FromService reads any Service as a gateway, for when the user says that it is one.
func FromService(r *manifest.Resource) *Gateway {
	g, _ := fromService(r, nil)
	return g
}

// fromService reads a Service, and reports whether it is recognisably that of an Istio gateway.
func fromService(r *manifest.Resource, all *deployments) (*Gateway, bool) {
	root, labels := r.Root(), r.Labels()
	selector := node.TextMap(root, "spec", "selector")
	g := &Gateway{
		Shape: Service, Resource: r, Name: r.Name(), Namespace: r.Namespace(),
		Selector: selector, PodLabels: maps.Clone(selector),
		Type:        cmp.Or(node.Text(root, "spec", "type"), ClusterIP),
		annotations: []annotationMap{{r, root, []string{"metadata", "annotations"}}},
	}
	pods := all.selectedBy(g.Namespace, selector)
	if len(pods) > 0 {
		own := pods[max(0, slices.IndexFunc(pods, func(w *deployment) bool { return w.Name == g.Name }))]
		g.PodLabels, g.pods = own.PodLabels, own.pods
	}
	g.Ports = PortsOf(root, g.pods)
	g.Role = serviceRole(g, labels)
	for _, w := range pods {
		g.selected = append(g.selected, w.pods)
		w.served = w.served || w.Role == g.Role || w.Name == g.Name
	}
	return g, len(selector) > 0 && (len(pods) > 0 || hasGatewayLabels(g, labels))
}

func hasGatewayLabels(g *Gateway, labels map[string]string) bool {
	_, hasStatusPort := g.Port(statusPortName)
	istioLabel := cmp.Or(g.Selector["istio"], labels["istio"])
	return strings.HasSuffix(labels[componentLabel], "gressGateways") ||
		strings.Contains(istioLabel, "gateway") || istioLabel == "ingress" ||
		istioLabel != "" && (hasStatusPort || strings.HasPrefix(labels["helm.sh/chart"], "gateway-")) ||
		g.Selector["app"] == install.DefaultGateway || cmp.Or(g.Selector[workload.GatewayNameLabel], g.Selector[workload.OldGatewayNameLabel]) != "" && hasStatusPort
}

func serviceRole(g *Gateway, labels map[string]string) Role {
	if role := roleOf(g, labels); role != RoleIngress {
		return role
	}
	if !g.servesTraffic() || g.Type == ClusterIP && !isNamedIngress(g) && !isLoadBalancerBackend(g.Resource) {
		return RoleLocal
	}
	return RoleIngress
}

func isLoadBalancerBackend(service *manifest.Resource) bool {
	return cmp.Or(service.Annotation(BackendConfigKey), service.Annotation(BetaBackendConfigKey), service.Annotation(NEGKey)) != ""
}

// servesTraffic is false for a Service that exposes only the gateway's metrics.
func (g *Gateway) servesTraffic() bool {
	const metricsPort = 15090
	return len(g.Ports) == 0 || slices.ContainsFunc(g.Ports, func(p Port) bool { return !p.IsStatus() && p.PodPort != metricsPort })
}

// PortsOf returns the TCP ports of a Service, the only ones that GKE's load balancers use.
// It resolves named target ports on the pods, which may be nil.
func PortsOf(service *node.Node, pods *workload.Workload) []Port {
	return readPorts(node.Items(service, "spec", "ports"), pods)
}

func readPorts(items []*node.Node, pods *workload.Workload) []Port {
	var containerPorts map[string]int
	if pods != nil {
		containerPorts = pods.ContainerPorts()
	}
	var ports []Port
	for _, item := range items {
		if protocol := node.Text(item, "protocol"); protocol != "" && protocol != "TCP" {
			continue
		}
		port := Port{Name: node.Text(item, "name")}
		port.Number, _ = node.Number(item, "port")
		port.NodePort, _ = node.Number(item, "nodePort")
		if target := node.Get(item, "targetPort"); node.IsString(target) {
			port.PodPort = containerPorts[target.Value]
		} else {
			number, _ := node.Number(target)
			port.PodPort = cmp.Or(number, port.Number)
		}
		ports = append(ports, port)
	}
	return ports
}
