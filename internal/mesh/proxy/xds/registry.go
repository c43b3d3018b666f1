package xds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Service is a Service, or one host of a ServiceEntry.
type Service struct {
	Resource *manifest.Resource
	Host     string
	Ports    []Port
	// isDestination is true if a VirtualService routes to it, which can bring it into a Sidecar's scope.
	isDestination bool
	// isRouted is true if any route leads to it.
	isRouted bool
}

// Port is a port of a Service.
type Port struct {
	// Target is 0 if it names a container port that is not in the input.
	Number, Target int
	// Protocol is in lower case, as declared.
	Protocol string
	// A port whose protocol is detected is both.
	HTTP, TCP bool
}

// newPort takes a protocol, an appProtocol or a port's name.
func newPort(number, target int, declared string) Port {
	declared = strings.ToLower(declared)
	protocol, _, _ := strings.Cut(declared, "-")
	switch {
	case declared == "kubernetes.io/h2c":
		protocol = "http2"
	case strings.HasPrefix(declared, "grpc-web"):
		protocol = "grpc-web"
	}
	opaque := slices.Contains([]string{"https", "tls", "tcp", "mongo", "redis", "mysql"}, protocol)
	return Port{Number: number, Target: target, Protocol: protocol, HTTP: !opaque, TCP: !route.IsHTTP(protocol)}
}

// Services returns those of a host.
func (x *Model) Services(host string) []*Service { return x.registry().byHost[host] }

// neverDetected is the ports of SMTP, DNS, MySQL and MongoDB, which ConvertProtocol in istiod takes for TCP unless they are declared.
var neverDetected = []int{25, 53, 3306, 27017}

// PortsOf returns the TCP ports of a Kubernetes Service, with named target ports resolved on the pods, which may be nil.
func PortsOf(service *manifest.Resource, pods *mesh.Workload) []Port {
	appProtocols := map[int]string{}
	for _, item := range node.Items(service.Root(), "spec", "ports") {
		number, _ := node.Number(item, "port")
		appProtocols[number] = cmp.Or(appProtocols[number], node.Text(item, "appProtocol"))
	}
	return lists.Map(gateway.PortsOf(service.Root(), pods), func(p gateway.Port) Port {
		port := newPort(p.Number, p.PodPort, cmp.Or(appProtocols[p.Number], p.Name))
		if port.HTTP && port.TCP && slices.Contains(neverDetected, p.Number) {
			return newPort(p.Number, p.PodPort, "tcp")
		}
		return port
	})
}

// InboundPorts returns the ports that Services or a Sidecar give a workload.
func (x *Model) InboundPorts(w *mesh.Workload) []Port {
	services, _ := x.servicesOf(w)
	return lists.FlatMap(services, func(s *Service) []Port { return s.Ports })
}

// registry is the services that the input shows.
type registry struct {
	domain              string
	services            []*Service
	byHost, byNamespace map[string][]*Service
	// entries holds the ServiceEntries that select pods.
	entries match.Namespaced[*Service]
	// whole is true for the namespaces whose Services in the input are taken to be all that they have.
	whole map[string]bool
	// unplaced holds the names of the Services whose namespace is unknown, and those of waypoints.
	unplaced   map[string]bool
	shortNames map[string]bool
	// allServices and allEntries are true if the cluster snapshot lists the kind.
	allServices, allEntries bool
	subsets                 map[string][]string
	wildcardSubsets         bool
}

func (x *Model) readRegistry() *registry {
	r := &registry{
		domain: x.mesh.ClusterDomain(), byHost: map[string][]*Service{}, byNamespace: map[string][]*Service{},
		whole: map[string]bool{}, unplaced: map[string]bool{}, shortNames: map[string]bool{}, subsets: map[string][]string{},
		allServices: x.mesh.SnapshotLists(mesh.ServiceKind), allEntries: x.mesh.SnapshotLists(mesh.ServiceEntry),
	}
	for _, resource := range x.mesh.Select(mesh.ServiceKind) {
		if resource.Namespace() == "" {
			r.unplaced[resource.Name()] = true
			continue
		}
		r.add(r.readService(resource, nil))
		r.whole[resource.Namespace()] = !x.mesh.IsPartial() && !x.mesh.RoutesAreGenerated() && !x.mesh.PodsAreGenerated(resource.Namespace())
	}
	if x.mesh.IsWhole() {
		for _, w := range x.mesh.Workloads() {
			r.whole[w.Namespace] = r.whole[w.Namespace] || x.mesh.Owns(w.Namespace)
		}
	}
	for _, resource := range x.mesh.Select(mesh.ServiceEntry) {
		r.readEntry(resource)
	}
	// istiod and istioctl create Services that no manifest holds.
	for _, g := range x.mesh.Gateways() {
		switch {
		case g.Shape == gateway.GatewayAPI && g.Namespace != "":
			ports := lists.Map(g.Ports, func(p gateway.Port) Port { return newPort(p.Number, p.PodPort, "") })
			r.add(&Service{Resource: g.Resource, Host: route.Qualify(g.Name, g.Namespace, r.domain), Ports: ports})
		case g.Shape != gateway.Service:
			r.whole[g.Namespace] = false
		}
	}
	for _, g := range x.mesh.List(mesh.KubernetesGateway) {
		if gateway.ClassOf(g) == gateway.WaypointClass {
			r.unplaced[g.Name()] = true
		}
	}
	for _, resource := range x.mesh.Select(mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute) {
		routed := route.Read(resource)
		inMesh := routed.IsDelegate() || len(routed.Gateways()) < len(routed.Parents)
		for _, to := range routed.Destinations(r.domain) {
			for _, s := range r.byHost[to.Host] {
				s.isRouted, s.isDestination = true, s.isDestination || inMesh
			}
		}
	}
	for _, resource := range x.mesh.Select(mesh.DestinationRule) {
		rule := route.ReadDestinationRule(resource, r.domain)
		r.subsets[rule.Host] = append(r.subsets[rule.Host], rule.Subsets...)
		r.wildcardSubsets = r.wildcardSubsets || len(rule.Subsets) > 0 && (strings.HasPrefix(rule.Host, "*") || resource.Namespace() == "")
	}
	return r
}

func (r *registry) add(s *Service) {
	r.services, r.byHost[s.Host] = append(r.services, s), append(r.byHost[s.Host], s)
	r.byNamespace[s.Resource.Namespace()] = append(r.byNamespace[s.Resource.Namespace()], s)
	for _, name := range s.shortNames() {
		r.shortNames[name] = true
	}
}

// readService resolves named target ports on the pods, which may be nil.
func (r *registry) readService(resource *manifest.Resource, pods *mesh.Workload) *Service {
	return &Service{Resource: resource, Host: resource.Name() + "." + resource.Namespace() + ".svc." + r.domain, Ports: PortsOf(resource, pods)}
}

func (r *registry) readEntry(resource *manifest.Resource) {
	spec := node.Get(resource.Root(), "spec")
	var ports []Port
	for _, item := range node.Items(spec, "ports") {
		number, _ := node.Number(item, "number")
		target, _ := node.Number(item, "targetPort")
		ports = append(ports, newPort(number, cmp.Or(target, number), node.Text(item, "protocol")))
	}
	for _, host := range node.Texts(spec, "hosts") {
		s := &Service{Resource: resource, Host: host, Ports: ports}
		r.add(s)
		if selector := node.Get(spec, "workloadSelector"); selector != nil {
			r.entries.Add(resource.Namespace(), node.TextMap(selector, "labels"), s)
		}
	}
}

// mayLack reports whether the mesh may have a service of this host that the input does not show.
func (r *registry) mayLack(host string) bool {
	if r.byHost[host] != nil || r.shortNames[host] || strings.ContainsAny(host, ":/") {
		return false
	}
	local, inCluster := strings.CutSuffix(host, ".svc."+r.domain)
	if !inCluster {
		return !r.allEntries || strings.Contains(host, ".svc.")
	}
	name, namespace, _ := strings.Cut(local, ".")
	return r.unplaced[name] || !r.allServices && !r.whole[namespace]
}

// shortNames are what people write for a Service in place of its host.
func (s *Service) shortNames() []string {
	if s.Resource == nil || mesh.KindOf(s.Resource) != mesh.ServiceKind {
		return nil
	}
	name := s.Resource.Name()
	return []string{name, name + "." + s.Resource.Namespace(), name + "." + s.Resource.Namespace() + ".svc"}
}

// viewer is all that decides which services istiod tells a proxy of.
type viewer struct {
	mesh      *mesh.Mesh
	namespace string
	sidecar   *manifest.Resource
}

func (x *Model) viewerOf(w *mesh.Workload) viewer {
	if w.Proxy == workload.Gateway || w.Proxy == workload.Waypoint {
		return viewer{mesh: x.mesh, namespace: w.Namespace}
	}
	return viewer{x.mesh, w.Namespace, policy.SidecarOf(x.mesh, w)}
}

// hides says why the proxy does not get the service, or gives "".
func (v viewer) hides(s *Service) string {
	home := s.Resource.Namespace()
	if v.namespace == "" || home == "" {
		return ""
	}
	if !v.mesh.IsExported(s.Resource, v.namespace) {
		return fmt.Sprintf("%s is not exported to the namespace %s; add that to its exportTo", s.Resource, v.namespace)
	}
	if v.sidecar == nil {
		return ""
	}
	egress := node.Items(v.sidecar.Root(), "spec", "egress")
	for _, listener := range egress {
		for _, text := range node.Texts(listener, "hosts") {
			if namespace, host := route.SplitNamespace(text, v.namespace); (namespace == "*" || namespace == home) && route.Narrower(host, s.Host) != "" {
				return ""
			}
		}
	}
	if len(egress) == 0 || s.isDestination {
		return ""
	}
	return fmt.Sprintf("%s keeps that service from the proxy; add %s/%s to its egress hosts", v.sidecar, home, s.Host)
}

func hasEgressPort(sidecar *manifest.Resource) bool {
	return slices.ContainsFunc(node.Items(sidecar.Root(), "spec", "egress"), func(item *node.Node) bool { return node.Get(item, "port") != nil })
}
