package replaceenvoyfilters

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// readCluster gives the host and port for which istiod would call the same server as the filter does through a cluster.
func (p *plan) readCluster(cluster *node.Node, grpc bool) (host string, port int) {
	name := node.Text(cluster)
	added := slices.DeleteFunc(p.neighbours(p.proxies), func(other *envoyfilter.Patch) bool { return name == "" || addedClusterName(other) != name })
	if parts := strings.Split(name, "|"); len(parts) == 4 && parts[0] == "outbound" && len(added) == 0 {
		port, err := strconv.Atoi(parts[1])
		if err != nil || port < 1 || port > 65535 || parts[2] != "" || parts[3] == "" {
			p.refuse(cluster, "a provider names a host and a port, and cannot name the cluster %s", name)
		}
		p.checkLookup(cluster, parts[3])
		return parts[3], port
	}
	if len(added) != 1 {
		p.refuse(cluster, "its cluster %q is neither one of Istio's nor added by a single patch, so the server is unknown", name)
		return "", 0
	}
	p.take(added[0])
	value := added[0].Value()
	p.only(value, "name", "type", "connect_timeout", "lb_policy", "dns_lookup_family", "load_assignment", "http2_protocol_options", "typed_extension_protocol_options")
	groups := node.Items(envoy.Get(value, "load_assignment", "endpoints"))
	if len(groups) != 1 || len(node.Items(envoy.Get(groups[0], "lb_endpoints"))) != 1 {
		p.refuse(cluster, "its cluster %s does not have exactly one endpoint", name)
		return "", 0
	}
	address := envoy.Get(node.Items(envoy.Get(groups[0], "lb_endpoints"))[0], "endpoint", "address", "socket_address")
	return p.findService(cluster, node.Text(address, "address"), node.Text(envoy.Get(address, "port_value")), grpc)
}

// checkLookup follows LookupCluster in istiod. Unless that finds the host in exactly one namespace, the policy denies every request.
func (p *plan) checkLookup(at *node.Node, host string) {
	namespaces := lists.Unique(lists.Map(p.served.Services(host), func(s *xds.Service) string { return s.Resource.Namespace() }))
	switch {
	case len(namespaces) > 1:
		p.refuse(at, "%s is defined in the namespaces %s, and a provider with that host would deny every request", host, strings.Join(namespaces, " and "))
	case len(namespaces) == 0 && node.IsTrue(envoy.Get(p.filter.Config, "failure_mode_allow")):
		p.differs(unseenServer, "no Service in the input has the host %s, and without one the filter lets every request through, while a policy would deny them all", host)
	}
}

// readAddress is readCluster for the target of Google's gRPC client.
func (p *plan) readAddress(target *node.Node) (host string, port int) {
	name, number, err := net.SplitHostPort(strings.TrimPrefix(node.Text(target), "dns:///"))
	if err != nil {
		p.refuse(target, "%q is not a host and a port", node.Text(target))
	}
	return p.findService(target, name, number, true)
}

// findService finds the Service behind a DNS name, since a provider can only name a host that istiod knows.
func (p *plan) findService(at *node.Node, address, number string, grpc bool) (host string, port int) {
	port, _ = strconv.Atoi(number)
	host = strings.TrimSuffix(address, ".")
	labels := strings.Split(host, ".")
	if len(labels) == 1 {
		// Each pod looks a bare name up in its own namespace.
		for _, w := range p.workloads() {
			labels = append(labels, w.Namespace)
		}
		labels = append(labels[:1], slices.Compact(labels[1:])...)
	}
	if len(labels) < 2 || labels[1] == "" || len(labels) > 2 && labels[2] != "svc" {
		p.refuse(at, "it calls %s, and a provider can only call a Service of the mesh", address)
		return "", 0
	}
	if len(labels) <= 3 {
		host = labels[0] + "." + labels[1] + ".svc." + p.view.ClusterDomain()
	}
	var served xds.Port
	for _, service := range p.view.Named(mesh.ServiceKind, labels[1], labels[0]) {
		for _, own := range xds.PortsOf(service, nil) {
			if own.Number == port {
				served = own
			}
		}
	}
	switch {
	case served.Number == 0:
		p.refuse(at, "it calls %s:%s, and the input has no Service with that port for a provider to name", address, number)
	case grpc && served.Protocol != "grpc" && served.Protocol != "http2":
		p.refuse(at, "Istio would not speak HTTP/2 to port %d of %s; set its appProtocol to grpc", port, host)
	case node.IsTrue(envoy.Get(p.filter.Config, "failure_mode_allow")):
		p.refuse(at, "it fails open, so every request would pass if Istio's own cluster for %s could not connect; point the filter at outbound|%d||%s first", host, port, host)
	}
	p.checkLookup(at, host)
	p.differs(meshCluster, "it would call %s through Istio's own cluster, with the mesh's mTLS, DestinationRules and connection settings", host)
	return host, port
}
