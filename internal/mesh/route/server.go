package route

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Server is a server of an Istio Gateway, or a listener of a Gateway API Gateway.
type Server struct {
	Gateway *manifest.Resource
	Node    *node.Node
	// Name is that of a server's port, or of a listener.
	Name, Bind string
	Port       int
	// PodPorts is empty if the input does not show on which ports the pods listen for it.
	PodPorts []int
	// Protocol and Hosts are in lower case. The hosts have no namespaces.
	Protocol string
	Hosts    []string
	// HTTP is true if the proxy reads the requests, and Passthrough if it routes TLS without ending it.
	HTTP, TLS, Passthrough bool
	// Mutual is true if it asks clients for a certificate. Certificate names its own, or is nil.
	Mutual      bool
	Certificate *node.Node
	// SecretIn is the namespace of a listener's certificate. A server's is that of the pods.
	SecretIn string
	// Redirects is true if it sends each request to HTTPS.
	Redirects bool
	// namespaces gives, for each host, the namespace whose routes may use it, or "*".
	namespaces []string
}

// SelectorOf returns the labels of the pods that serve an Istio Gateway, or a Service.
func SelectorOf(r *manifest.Resource) match.Labels {
	return node.TextMap(r.Root(), "spec", "selector")
}

// ServersIn reads a Gateway of either API. Table.Servers also knows the pods' ports.
func ServersIn(gateway *manifest.Resource) []Server {
	field, read := "servers", (*Server).readServer
	if mesh.KindOf(gateway) == mesh.KubernetesGateway {
		field, read = "listeners", (*Server).readListener
	}
	return lists.Map(node.Items(gateway.Root(), "spec", field), func(item *node.Node) Server {
		s := Server{Gateway: gateway, Node: item}
		read(&s)
		return s
	})
}

func (s *Server) readServer() {
	s.Name, s.Bind = node.Text(s.Node, "port", "name"), node.Text(s.Node, "bind")
	s.Port, _ = node.Number(s.Node, "port", "number")
	s.Redirects = node.IsTrue(s.Node, "tls", "httpsRedirect")
	for _, host := range node.Texts(s.Node, "hosts") {
		s.addHost(host)
	}
	// A server's TLS mode is PASSTHROUGH unless it says otherwise.
	mode := node.Text(s.Node, "tls", "mode")
	s.Mutual, s.Certificate = strings.HasSuffix(mode, "MUTUAL"), node.Get(s.Node, "tls", "credentialName")
	s.readProtocol(node.Text(s.Node, "port", "protocol"), mode == "" || strings.HasSuffix(mode, "PASSTHROUGH"))
}

func (s *Server) readListener() {
	s.Name = node.Text(s.Node, "name")
	s.Port, _ = node.Number(s.Node, "port")
	host := cmp.Or(node.Text(s.Node, "hostname"), "*")
	if cmp.Or(node.Text(s.Node, "allowedRoutes", "namespaces", "from"), "Same") == "Same" {
		host = "./" + host
	}
	s.addHost(host)
	s.Mutual = strings.HasSuffix(node.Text(s.Node, "tls", "options", "gateway.istio.io/tls-terminate-mode"), "MUTUAL") ||
		node.Get(s.Node, "tls", "frontendValidation") != nil || node.Get(s.Gateway.Root(), "spec", "tls", "frontend") != nil
	if refs := node.Items(s.Node, "tls", "certificateRefs"); len(refs) > 0 {
		s.Certificate, s.SecretIn = node.Get(refs[0], "name"), cmp.Or(node.Text(refs[0], "namespace"), s.Gateway.Namespace())
	}
	s.readProtocol(node.Text(s.Node, "protocol"), node.Text(s.Node, "tls", "mode") == "Passthrough")
}

func (s *Server) addHost(text string) {
	namespace, host := SplitNamespace(text, s.Gateway.Namespace())
	s.namespaces, s.Hosts = append(s.namespaces, namespace), append(s.Hosts, strings.ToLower(host))
}

func (s *Server) readProtocol(protocol string, passthrough bool) {
	s.Protocol = strings.ToLower(protocol)
	s.TLS = s.Protocol == "https" || s.Protocol == "tls"
	s.Passthrough = s.TLS && passthrough
	s.HTTP = IsHTTP(s.Protocol) || s.Protocol == "https" && !passthrough
}

// Serves reports whether one of the server's hosts takes in a host.
func (s Server) Serves(host string) bool {
	return slices.ContainsFunc(s.Hosts, func(own string) bool { return HostWithin(host, own) })
}

// Meets reports whether the server takes some of the requests for a host, which may be a wildcard.
func (s Server) Meets(host string) bool {
	return slices.ContainsFunc(s.Hosts, func(own string) bool { return Narrower(own, host) != "" })
}

// HTTPHosts returns the hosts for which a Gateway reads HTTP.
func HTTPHosts(gateway *manifest.Resource) []string {
	servers := lists.Filter(ServersIn(gateway), func(s Server) bool { return s.HTTP })
	return lists.FlatMap(servers, func(s Server) []string { return s.Hosts })
}

// IsPickedBy reports whether the server has the section's name and the port, where a reference to its Gateway gives them.
func (s Server) IsPickedBy(p Parent) bool {
	return (p.Section == "" || p.Section == s.Name) && (p.Port == 0 || p.Port == s.Port)
}

// HostsOf lists the hosts that a route gets on the server.
func (s Server) HostsOf(b Binding) []string {
	if !s.IsPickedBy(b.Parent) {
		return nil
	}
	var hosts []string
	for i, offered := range s.Hosts {
		if from, own := s.namespaces[i], b.Resource.Namespace(); from != "*" && own != "" && from != own {
			continue
		}
		for _, host := range b.Hosts {
			if both := Narrower(offered, host); both != "" {
				hosts = append(hosts, both)
			}
		}
	}
	return hosts
}

// UsesGRPCWeb reports whether any port has the protocol gRPC-Web, for which istiod adds a filter to the chain.
func UsesGRPCWeb(m *mesh.Mesh) bool {
	isGRPCWeb := func(text string) bool { return strings.HasPrefix(strings.ToLower(text), "grpc-web") }
	for _, r := range m.Select(mesh.ServiceKind, mesh.ServiceEntry) {
		for _, port := range node.Items(r.Root(), "spec", "ports") {
			if isGRPCWeb(node.Text(port, "name")) || isGRPCWeb(node.Text(port, "appProtocol")) || isGRPCWeb(node.Text(port, "protocol")) {
				return true
			}
		}
	}
	return slices.ContainsFunc(m.Select(mesh.IstioGateway), func(g *manifest.Resource) bool {
		return slices.ContainsFunc(ServersIn(g), func(s Server) bool { return isGRPCWeb(s.Protocol) })
	})
}
