package xds

import (
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Server is a server of an Istio Gateway, or a listener of a Gateway API Gateway.
type Server struct {
	Gateway *manifest.Resource
	Port    int
	// PodPorts is empty if the input does not show on which ports the pods listen for it.
	PodPorts []int
	// Protocol and Hosts are in lower case. The hosts have no namespaces.
	Protocol string
	Hosts    []string
	// HTTP is true if the proxy reads the requests, and Passthrough if it routes TLS without ending it.
	HTTP, Passthrough bool

	source server
}

// Servers returns a gateway's servers, and whether the input shows that it may have others.
func (x *Model) Servers(w *mesh.Workload) (servers []Server, incomplete bool) {
	found, incomplete := x.serversOf(w)
	for _, s := range found {
		servers = append(servers, Server{
			Gateway: s.gateway, Port: s.port, PodPorts: s.podPorts, Protocol: s.protocol, Hosts: s.hostsFor(""),
			HTTP: s.http, Passthrough: s.passthrough, source: s,
		})
	}
	return servers, incomplete
}

// Meets reports whether the server takes some of the requests for a host, which may be a wildcard.
func (s Server) Meets(host string) bool {
	for _, own := range s.Hosts {
		if narrower(own, host) != "" {
			return true
		}
	}
	return false
}

// Routed is a VirtualService, an HTTPRoute or a GRPCRoute, with the hosts that it gets on one server.
type Routed struct {
	Resource *manifest.Resource
	Hosts    []string
}

// RoutedOn returns the resources that give a server HTTP routes.
func (x *Model) RoutedOn(s Server) []Routed {
	var all []Routed
	for _, b := range x.routing().boundTo(s.Gateway) {
		if hosts := s.source.hostsOf(b); s.HTTP && len(hosts) > 0 {
			all = append(all, Routed{b.resource, hosts})
		}
	}
	return all
}
