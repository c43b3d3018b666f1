package route

import (
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Table finds, without a scan, the servers of a gateway's pods and the HTTP routes on each.
type Table struct {
	mesh          *mesh.Mesh
	bindings      func() bindings
	bySelector    func() *match.Index[*manifest.Resource]
	deployedPorts func() map[*mesh.Workload][]gateway.Port
	generated     func() bool
}

// NewTable reads nothing.
func NewTable(m *mesh.Mesh) *Table {
	t := &Table{mesh: m}
	t.bindings, t.bySelector = sync.OnceValue(t.readBindings), sync.OnceValue(t.readSelectors)
	t.deployedPorts, t.generated = sync.OnceValue(t.readDeployedPorts), sync.OnceValue(t.serversAreGenerated)
	return t
}

// Binding is a route at one of its parents.
type Binding struct {
	Resource *manifest.Resource
	Parent   Parent
	// Hosts is in full and in lower case.
	Hosts []string
}

type bindings struct {
	byGateway map[mesh.Kind]*match.Namespaced[Binding]
	inMesh    map[string][]Binding
}

// Bindings returns the route at each of its parents. The domain is the cluster's.
func (r *Route) Bindings(domain string) []Binding {
	hosts := r.Hosts
	if r.Kind() == VirtualService {
		hosts = lists.Map(hosts, func(host string) string { return Qualify(strings.ToLower(host), r.Namespace(), domain) })
	} else if len(hosts) == 0 {
		hosts = []string{AnyHost}
	}
	return lists.Map(r.Parents, func(p Parent) Binding { return Binding{r.Resource, p, hosts} })
}

func (t *Table) readBindings() bindings {
	all := bindings{map[mesh.Kind]*match.Namespaced[Binding]{mesh.IstioGateway: {}, mesh.KubernetesGateway: {}}, map[string][]Binding{}}
	domain := t.mesh.ClusterDomain()
	for _, r := range t.mesh.Select(mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute) {
		if r.Kind() == VirtualService && len(Rules(r)) == 0 {
			continue
		}
		for _, b := range Read(r).Bindings(domain) {
			var hosts []string
			switch p := b.Parent; p.Kind {
			case mesh.IstioGateway, mesh.KubernetesGateway:
				all.byGateway[p.Kind].Add(p.Namespace, match.Labels{"name": p.Name}, b)
			case Sidecars:
				hosts = b.Hosts
			case mesh.ServiceKind:
				hosts = []string{Qualify(p.Name, p.Namespace, domain)}
			case mesh.ServiceEntry:
				for _, entry := range p.In(t.mesh) {
					hosts = append(hosts, node.Texts(entry.Root(), "spec", "hosts")...)
				}
			}
			for _, host := range hosts {
				all.inMesh[host] = append(all.inMesh[host], b)
			}
		}
	}
	return all
}

// InMesh returns the HTTP routes of sidecars and waypoints, by host. The map is for reading only.
func (t *Table) InMesh() map[string][]Binding { return t.bindings().inMesh }

// On returns the HTTP routes of a server, each with the hosts that it gets there.
func (t *Table) On(s Server) []Binding {
	var routed []Binding
	for _, b := range t.bindings().byGateway[mesh.KindOf(s.Gateway)].SelectedBy(s.Gateway.Namespace(), match.Labels{"name": s.Gateway.Name()}) {
		if b.Hosts = s.HostsOf(b); s.HTTP && len(b.Hosts) > 0 {
			routed = append(routed, b)
		}
	}
	return routed
}

// Servers returns the servers that a gateway's pods may have, and whether the input shows that they may have others.
func (t *Table) Servers(w *mesh.Workload) (servers []Server, incomplete bool) {
	ports := t.ServicePorts(w)
	gateways := slices.DeleteFunc(t.bySelector().Compatible(w.Labels), func(g *manifest.Resource) bool {
		return !w.SelectedBy(SelectorOf(g)).Possible()
	})
	for _, g := range append(gateways, t.apiGatewaysOf(w)...) {
		incomplete = incomplete || node.Get(g.Root(), "spec", "allowedListeners") != nil
		for _, s := range ServersIn(g) {
			s.PodPorts = podPorts(ports, s.Port)
			servers = append(servers, s)
		}
	}
	return servers, incomplete || len(servers) == 0 || t.generated() && !w.ByIstiod
}

// SureServers leaves out those of Servers whose Gateway asks for a label that the pods are not known to have.
func (t *Table) SureServers(w *mesh.Workload) []Server {
	servers, _ := t.Servers(w)
	return slices.DeleteFunc(servers, func(s Server) bool { return w.SelectedBy(SelectorOf(s.Gateway)) != match.Yes })
}

func (t *Table) readSelectors() *match.Index[*manifest.Resource] {
	index := &match.Index[*manifest.Resource]{}
	for _, g := range t.mesh.Select(mesh.IstioGateway) {
		index.Add(SelectorOf(g), g)
	}
	return index
}

// serversAreGenerated looks for an Ingress, which istiod turns into a Gateway, and for Knative's operator, which writes its own.
func (t *Table) serversAreGenerated() bool {
	return len(t.mesh.List(operatorKind)) > 0 || len(Ingresses(t.mesh)) > 0
}

// byAddress finds the Gateways that name an existing Service, by that Service's name.
var byAddress = &mesh.Index{Kinds: []mesh.Kind{mesh.KubernetesGateway}, Word: "addresses", Keys: addressedNames}

func addressedNames(_ *mesh.Mesh, g *manifest.Resource) []string {
	return lists.Map(gateway.AddressedServices(g), func(id manifest.Identity) string { return id.Name })
}

func (t *Table) apiGatewaysOf(w *mesh.Workload) []*manifest.Resource {
	var found []*manifest.Resource
	if name := w.GatewayName(); name != "" {
		found = t.mesh.Named(mesh.KubernetesGateway, w.Namespace, name)
	}
	for _, s := range t.mesh.ServicesOf(w) {
		isIt := func(id manifest.Identity) bool {
			return id.Name == s.Name() && match.SameNamespace(id.Namespace, s.Namespace()).Possible()
		}
		for g := range t.mesh.Lookup(byAddress, "", s.Name()) {
			if slices.ContainsFunc(gateway.AddressedServices(g), isIt) {
				found = append(found, g)
			}
		}
	}
	return found
}

// ServicePorts returns the ports of a gateway's Services, those that istiod or istioctl creates included.
func (t *Table) ServicePorts(w *mesh.Workload) []gateway.Port {
	ports := lists.FlatMap(t.mesh.ServicesOf(w), func(s *manifest.Resource) []gateway.Port { return gateway.PortsOf(s.Root(), w) })
	return append(ports, t.deployedPorts()[w]...)
}

func (t *Table) readDeployedPorts() map[*mesh.Workload][]gateway.Port {
	ports := map[*mesh.Workload][]gateway.Port{}
	for _, g := range t.mesh.Gateways() {
		if g.Shape == gateway.Service || g.Shape == gateway.Workload {
			continue
		}
		for _, w := range t.mesh.WorkloadsSelectedBy(g.Namespace, g.Selector) {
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
	return lists.Distinct(found)
}

// UnseenGateways returns the pods that Istio Gateways with an HTTP server select, and that the mesh does not define.
func UnseenGateways(m *mesh.Mesh) []*gateway.Gateway {
	var unseen []*gateway.Gateway
	var known match.Index[*gateway.Gateway]
	for _, g := range m.Gateways() {
		known.Add(g.PodLabels, g)
	}
	for _, r := range m.Select(mesh.IstioGateway) {
		if g := gateway.FromSelector(r); len(g.Selector) > 0 && len(known.SelectedBy(g.Selector)) == 0 && len(HTTPHosts(r)) > 0 {
			unseen = append(unseen, g)
		}
	}
	return unseen
}
