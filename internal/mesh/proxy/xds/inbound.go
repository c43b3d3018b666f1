package xds

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The ports of a sidecar's virtual listeners, and of the tunnel that it listens on in a mesh that also has ztunnel.
const (
	virtualOutboundPort = "15001"
	virtualInboundPort  = "15006"
	tunnelPort          = 15008
)

var passthroughClusters = []string{"InboundPassthroughCluster", "InboundPassthroughClusterIpv4", "InboundPassthroughClusterIpv6"}

// buildInbound follows buildInboundListeners and buildInboundClusters in istiod.
func (x *Model) buildInbound(w *mesh.Workload) *config {
	c, base := &config{}, newObject(w)
	listener := base.with(listenerName, "virtualInbound").also(listenerName, "main_internal").with(listenerPort, virtualInboundPort).
		unknown(anyPort, listenerFilter, applicationProtocol).with(transportProtocol, "tls", "raw_buffer")
	either := listener.with(networkFilter, envoy.ConnectionManager, envoy.TCPProxy)
	passthrough := either.with(chainName, "virtualInbound", "virtualInbound-catchall-http")
	c.add(listeners, passthrough,
		listener.also(chainName, "virtualInbound-blackhole").also(chainPort, virtualInboundPort).also(destinationPort, virtualInboundPort).also(networkFilter, envoy.TCPProxy),
		base.also(listenerName, "connect_terminate").also(listenerPort, strconv.Itoa(tunnelPort)).also(chainPort, strconv.Itoa(tunnelPort)).
			also(chainName, "default").also(networkFilter, envoy.ConnectionManager))
	c.add(routes, inboundRoute(base.also(tableName, passthroughClusters...)).also(hostName, "inbound|http|0"))
	c.add(clusters, base.also(clusterName, passthroughClusters...))
	for _, peer := range policy.Reaching(x.mesh, mesh.PeerAuthentication, w) {
		for _, port := range slices.Sorted(maps.Keys(policy.ReadPeer(peer.Resource).Ports)) {
			number := strconv.Itoa(port)
			c.add(listeners, passthrough.with(chainPort, number).with(destinationPort, number))
		}
	}
	services, complete := x.servicesOf(w)
	for _, s := range services {
		for _, p := range s.Ports {
			if complete = complete && p.Target != 0; p.Target != 0 {
				addInboundPort(c, listener, s, p)
			}
		}
	}
	if !complete {
		c.add(listeners, either.unknown(chainPort, destinationPort, chainName))
		c.add(routes, inboundRoute(base).unknown(tablePort).admitting(tableName, isInbound).admitting(hostName, isInbound))
		c.add(clusters, base.unknown(clusterService, clusterPort).admitting(clusterName, isInbound))
	}
	if x.bindsPorts(w) {
		c.add(listeners, either.unknown(listenerName, listenerPort, chainPort, destinationPort, chainName))
	}
	return c
}

func isInbound(name string) bool { return strings.HasPrefix(name, "inbound|") }

// inboundRoute completes an inbound route table. istiod reads no portName or gateway for a sidecar.
func inboundRoute(table object) object {
	return table.unknown(tablePortName, tableGateway).with(hostDomain, "*").with(routeName, "default").with(routeAction, "ROUTE")
}

func addInboundPort(c *config, listener object, s *Service, p Port) {
	base, number, target := newObject(listener.workload), strconv.Itoa(p.Number), strconv.Itoa(p.Target)
	name, byService := "inbound|"+target+"||", "inbound|"+number+"||"
	chain := listener.with(chainPort, target).with(destinationPort, target).with(chainName, "0.0.0.0_"+target).
		admitting(chainName, func(name string) bool { return strings.HasSuffix(name, "_"+target) }).
		mistakenFor(listenerPort, "a sidecar has one inbound listener, virtualInbound on port "+virtualInboundPort+"; match that, or patch the FILTER_CHAIN", number, target).
		mistakenFor(listenerName, "a sidecar has one inbound listener, virtualInbound; match by portNumber", "0.0.0.0_"+number, "0.0.0.0_"+target)
	host := "inbound|http|" + number
	table := inboundRoute(base).with(tableName, name).with(tablePort, target).with(hostName, host).
		mistakenFor(hostName, fmt.Sprintf("an inbound virtual host is named for the Service's port; write %q", host), "inbound|http|"+target, withPort(s.Host, p.Number))
	cluster := base.with(clusterName, name).with(clusterPort, target).with(clusterService, s.Host).
		mistakenFor(clusterService, fmt.Sprintf("istiod compares the full name; write %q", s.Host), s.shortNames()...)
	if p.Number != p.Target {
		why := fmt.Sprintf("port %s is the Service's, and the inbound side uses its targetPort, %s", number, target)
		chain = chain.mistakenFor(chainPort, why, number).mistakenFor(destinationPort, why, number)
		c.add(routes, table.also(tableName, byService).also(tablePort, number).on(^istio.InboundNamedByTargetPort.Set))
		c.add(clusters, cluster.also(clusterName, byService).also(clusterPort, number).on(^istio.InboundNamedByTargetPort.Set))
		table = table.mistakenFor(tablePort, why, number).mistakenFor(tableName, why, byService)
		cluster = cluster.mistakenFor(clusterPort, why, number).mistakenFor(clusterName, why, byService)
	}
	if p.TCP {
		chain = chain.with(networkFilter, envoy.TCPProxy)
	}
	if p.HTTP {
		chain = chain.with(networkFilter, envoy.ConnectionManager)
		c.add(routes, table)
	}
	c.add(listeners, chain)
	c.add(clusters, cluster)
}

// servicesOf returns the services that give a sidecar its inbound ports, and whether those are known to be all.
func (x *Model) servicesOf(w *mesh.Workload) (services []*Service, complete bool) {
	for _, s := range x.mesh.ServicesOf(w) {
		services = append(services, x.registry().readService(s, w))
	}
	services = append(services, x.registry().entries.Selecting(w.Namespace, w.Labels)...)
	if sidecar := policy.SidecarOf(x.mesh, w); sidecar != nil && len(node.Items(sidecar.Root(), "spec", "ingress")) > 0 {
		return x.ingressOf(sidecar.Root(), services), true
	}
	return services, len(services) > 0 || x.registry().allServices
}

// ingressOf gives the ports of a Sidecar's ingress, which take the place of the Services' unless istiod is told to merge them.
func (x *Model) ingressOf(sidecar *node.Node, services []*Service) []*Service {
	var ports []Port
	for _, item := range node.Items(sidecar, "spec", "ingress") {
		number, _ := node.Number(item, "port", "number")
		p := newPort(number, number, node.Text(item, "port", "protocol"))
		p.HTTP = p.HTTP || node.Get(item, "tls") != nil
		ports = append(ports, p)
	}
	listed := []*Service{{Ports: ports}}
	for _, s := range services {
		listed = append(listed, &Service{Resource: s.Resource, Host: s.Host, Ports: ports})
	}
	if x.mesh.IstiodFlag("PILOT_ALLOW_SIDECAR_SERVICE_INBOUND_LISTENER_MERGE") == "true" {
		return append(listed, services...)
	}
	return listed
}

// bindsPorts reports whether the sidecar may have inbound listeners of its own, because no iptables rule captures its traffic.
func (x *Model) bindsPorts(w *mesh.Workload) bool {
	uncaptured := func(item *node.Node) bool { return node.Text(item, "captureMode") == "NONE" }
	sidecar := policy.SidecarOf(x.mesh, w)
	mode, _ := x.mesh.ProxySetting(w, "interceptionMode")
	return node.Text(w.Pod, "metadata", "annotations", "sidecar.istio.io/interceptionMode") == "NONE" || node.Text(mode) == "NONE" ||
		sidecar != nil && slices.ContainsFunc(node.Items(sidecar.Root(), "spec", "ingress"), uncaptured)
}
