package mesh

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// IstioGatewaysOf returns the Gateways of Istio's own API that may select a gateway's pods, from any namespace.
func (m *Mesh) IstioGatewaysOf(w *Workload) []*manifest.Resource {
	return slices.DeleteFunc(m.Select(IstioGateway), func(r *manifest.Resource) bool { return !selectsPods(r, w).Possible() })
}

func selectsPods(gateway *manifest.Resource, w *Workload) match.Answer {
	return w.SelectedBy(node.TextMap(gateway.Root(), "spec", "selector"))
}

// ForMesh reports whether a VirtualService routes the requests of sidecars and waypoints. A delegate has no hosts, and does not by itself.
func ForMesh(virtualService *manifest.Resource) bool {
	spec := node.Get(virtualService.Root(), "spec")
	gateways := gatewaysNamedBy(spec)
	return len(node.Items(spec, "hosts")) > 0 && (len(node.Items(spec, "gateways")) == 0 || slices.Contains(gateways, "mesh"))
}

func gatewaysNamedBy(spec *node.Node) []string {
	names := node.Texts(spec, "gateways")
	for _, route := range node.Items(spec, "http") {
		for _, condition := range node.Items(route, "match") {
			names = append(names, node.Texts(condition, "gateways")...)
		}
	}
	return names
}

// RoutesFor tells whether a VirtualService gives routes to a workload's proxy. For a delegate it is Unknown.
func (m *Mesh) RoutesFor(virtualService *manifest.Resource, w *Workload) match.Answer {
	spec := node.Get(virtualService.Root(), "spec")
	switch {
	case len(node.Items(spec, "hosts")) == 0:
		return match.Unknown
	case w.Proxy != workload.Gateway:
		return match.Is(ForMesh(virtualService))
	}
	answer := match.No
	for _, named := range gatewaysNamedBy(spec) {
		namespace, name, qualified := strings.Cut(named, "/")
		if !qualified || namespace == "." {
			namespace, name = virtualService.Namespace(), strings.TrimPrefix(named, "./")
		}
		found := m.Named(IstioGateway, namespace, name)
		if len(found) == 0 && named != "mesh" {
			answer = max(answer, match.Unknown)
		}
		for _, r := range found {
			answer = max(answer, selectsPods(r, w))
		}
	}
	return answer
}

// UsesGRPCWeb reports whether any port has the protocol gRPC-Web, for which istiod adds a filter to the chain.
func (m *Mesh) UsesGRPCWeb() bool {
	for _, r := range m.Select(ServiceKind, ServiceEntry, IstioGateway) {
		for _, item := range slices.Concat(node.Items(r.Root(), "spec", "ports"), node.Items(r.Root(), "spec", "servers")) {
			for _, text := range []string{node.Text(item, "name"), node.Text(item, "appProtocol"), node.Text(item, "protocol"), node.Text(item, "port", "protocol")} {
				if strings.HasPrefix(strings.ToLower(text), "grpc-web") {
					return true
				}
			}
		}
	}
	return false
}
