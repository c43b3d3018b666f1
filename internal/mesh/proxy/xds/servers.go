package xds

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// server is a server of an Istio Gateway, or a listener of a Gateway API Gateway.
type server struct {
	gateway *manifest.Resource
	// listener is nil for an Istio Gateway.
	listener *node.Node
	// gatewayNames gives, for some minors each, the name of the Istio Gateway that holds the server.
	gatewayNames             map[istio.Set]string
	portName, protocol, bind string
	port                     int
	// podPorts is empty if the input lacks the Service.
	podPorts []int
	// hosts may each start with a namespace and a slash.
	hosts []string
	// http is true if the proxy reads the requests. passthrough is true if it routes TLS without ending it.
	http, tls, passthrough, redirects bool
}

// serversOf returns a gateway's servers, and whether it may have others.
func (x *Model) serversOf(w *mesh.Workload) (servers []server, incomplete bool) {
	ports := x.servicePorts(w)
	for _, g := range x.istioGatewaysOf(w) {
		for _, item := range node.Items(g.Root(), "spec", "servers") {
			s := readServer(g, item)
			s.podPorts = podPorts(ports, s.port)
			servers = append(servers, s)
		}
	}
	for _, g := range x.apiGatewaysOf(w) {
		incomplete = incomplete || node.Get(g.Root(), "spec", "allowedListeners") != nil
		for _, item := range node.Items(g.Root(), "spec", "listeners") {
			s := readListener(g, item)
			s.podPorts = podPorts(ports, s.port)
			servers = append(servers, s)
		}
	}
	return servers, incomplete || len(servers) == 0 || x.routing().serversAreGenerated && !w.ByIstiod
}

// serversAreGenerated looks for an Ingress, which istiod turns into a Gateway, and for Knative's operator, which writes its own.
func (x *Model) serversAreGenerated() bool {
	return len(x.mesh.List(mesh.Kind{Group: "operator.knative.dev", Name: "KnativeServing"})) > 0 ||
		slices.ContainsFunc(x.mesh.List(mesh.Kind{Group: "networking.k8s.io", Name: "Ingress"}), isForIstio)
}

func isForIstio(ingress *manifest.Resource) bool {
	return cmp.Or(ingress.Annotation("kubernetes.io/ingress.class"), node.Text(ingress.Root(), "spec", "ingressClassName")) == "istio"
}

func (x *Model) istioGatewaysOf(w *mesh.Workload) []*manifest.Resource {
	return slices.DeleteFunc(x.routing().servers.Compatible(w.Labels), func(g *manifest.Resource) bool {
		return !w.SelectedBy(node.TextMap(g.Root(), "spec", "selector")).Possible()
	})
}

// byAddress finds the Gateways that name an existing Service, by that Service's name.
var byAddress = &mesh.Index{Kinds: []mesh.Kind{mesh.KubernetesGateway}, Word: "addresses", Keys: func(_ *mesh.Mesh, g *manifest.Resource) []string {
	var names []string
	for _, address := range node.Items(g.Root(), "spec", "addresses") {
		name, _, _ := strings.Cut(node.Text(address, "value"), ".")
		names = append(names, name)
	}
	return names
}}

func (x *Model) apiGatewaysOf(w *mesh.Workload) []*manifest.Resource {
	var found []*manifest.Resource
	if name := w.GatewayName(); name != "" {
		found = x.mesh.Named(mesh.KubernetesGateway, w.Namespace, name)
	}
	for _, s := range x.mesh.ServicesOf(w) {
		found = slices.AppendSeq(found, x.mesh.Lookup(byAddress, "", s.Resource.Name()))
	}
	return found
}

// servicePorts returns the ports of the gateway's Services, those that istiod or istioctl creates included.
func (x *Model) servicePorts(w *mesh.Workload) []gateway.Port {
	var ports []gateway.Port
	for _, s := range x.mesh.ServicesOf(w) {
		ports = append(ports, s.Ports(w)...)
	}
	return append(ports, x.deployedPorts()[w]...)
}

func (x *Model) readDeployedPorts() map[*mesh.Workload][]gateway.Port {
	ports := map[*mesh.Workload][]gateway.Port{}
	for _, g := range x.mesh.Gateways() {
		if g.Shape == gateway.Service || g.Shape == gateway.Workload {
			continue
		}
		for _, w := range x.mesh.WorkloadsSelectedBy(g.Namespace, g.Selector) {
			ports[w] = append(ports[w], g.Ports...)
		}
	}
	return ports
}

// podPorts follows resolvePorts in istiod: a port that no Service has is the pod's own.
func podPorts(ports []gateway.Port, number int) []int {
	var found []int
	for _, p := range ports {
		if p.Number == number {
			if p.PodPort == 0 {
				return nil
			}
			found = append(found, p.PodPort)
		}
	}
	if len(found) == 0 && len(ports) > 0 {
		return []int{number}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func readServer(g *manifest.Resource, item *node.Node) server {
	s := server{
		gateway: g, gatewayNames: map[istio.Set]string{istio.Always: g.Name()}, hosts: node.Texts(item, "hosts"),
		portName: node.Text(item, "port", "name"), bind: node.Text(item, "bind"), redirects: node.IsTrue(item, "tls", "httpsRedirect"),
	}
	s.port, _ = node.Number(item, "port", "number")
	// A server's TLS mode is PASSTHROUGH unless it says otherwise.
	mode := node.Text(item, "tls", "mode")
	s.readProtocol(node.Text(item, "port", "protocol"), mode == "" || strings.HasSuffix(mode, "PASSTHROUGH"))
	return s
}

func readListener(g *manifest.Resource, item *node.Node) server {
	parts := []string{g.Name(), "istio-autogenerated-k8s-gateway", node.Text(item, "name")}
	s := server{
		gateway: g, listener: item, portName: "default", hosts: []string{cmp.Or(node.Text(item, "hostname"), "*")},
		gatewayNames: map[istio.Set]string{
			^istio.TildeInGatewayNames.Set: strings.Join(parts, "-"), istio.TildeInGatewayNames.Set: strings.Join(parts, "~"),
		},
	}
	if cmp.Or(node.Text(item, "allowedRoutes", "namespaces", "from"), "Same") == "Same" {
		s.hosts[0] = "./" + s.hosts[0]
	}
	s.port, _ = node.Number(item, "port")
	s.readProtocol(node.Text(item, "protocol"), node.Text(item, "tls", "mode") == "Passthrough")
	return s
}

func (s *server) readProtocol(protocol string, passthrough bool) {
	https := strings.EqualFold(protocol, "HTTPS")
	s.protocol = strings.ToLower(protocol)
	s.tls = https || strings.EqualFold(protocol, "TLS")
	s.passthrough = s.tls && passthrough
	s.http = isHTTP(protocol) || https && !passthrough
}

// hostsFor lists the hosts that the server offers to the routes of a namespace, or for "" of any.
func (s server) hostsFor(namespace string) []string {
	var hosts []string
	for _, text := range s.hosts {
		if from, host := splitNamespace(text, s.gateway.Namespace()); from == "*" || namespace == "" || from == namespace {
			hosts = append(hosts, strings.ToLower(host))
		}
	}
	return hosts
}

// serves reports whether one of the server's hosts takes in a host.
func (s server) serves(host string) bool {
	return slices.ContainsFunc(s.hostsFor(""), func(own string) bool { return within(host, own) })
}

// hostsOf lists the hosts that a route gets on the server.
func (s server) hostsOf(b binding) []string {
	port, _ := node.Number(b.parent, "port")
	if section := node.Text(b.parent, "sectionName"); section != "" && section != node.Text(s.listener, "name") || port != 0 && port != s.port {
		return nil
	}
	wanted := b.hosts
	if b.parent != nil && len(wanted) == 0 {
		wanted = []string{"*"}
	}
	var hosts []string
	for _, offered := range s.hostsFor(b.resource.Namespace()) {
		for _, host := range wanted {
			if both := narrower(offered, host); both != "" {
				hosts = append(hosts, both)
			}
		}
	}
	return hosts
}
