package xds

import (
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// buildWaypoint gives what istiod patches of a waypoint: its listeners, and the default route of a service that has no routes of its own.
func (x *Model) buildWaypoint(w *mesh.Workload) *config {
	c, base := &config{}, newObject(w)
	internal := base.with(listenerName, "main_internal").also(listenerName, "connect_originate", "inner_connect_originate", "outer_connect_originate")
	for _, listener := range []object{internal, onPort(base, tunnelPort, "").with(listenerName, "connect_terminate")} {
		c.add(listeners, listener.unknown(listenerFilter, chainName, sni, transportProtocol, applicationProtocol, destinationPort).
			with(networkFilter, envoy.ConnectionManager, envoy.TCPProxy))
	}
	// Of its clusters, only the outbound ones are patched. The route table encap is for requests to a pod's own address.
	c.add(routes, inboundRoute(base).with(tableName, "encap").also(hostName, "inbound|http|0"),
		inboundRoute(base).unknown(tablePort, hostDomain).admitting(tableName, func(name string) bool { return strings.HasPrefix(name, "inbound-vip|") }).
			admitting(hostName, func(name string) bool {
				_, err := strconv.Atoi(strings.TrimPrefix(name, "inbound|http|"))
				return err == nil
			}))
	return c
}

// RoutedBy returns a VirtualService or an HTTPRoute whose routes a waypoint serves, or nil. istiod applies no patch to those.
func (x *Model) RoutedBy(waypoint *mesh.Workload) *manifest.Resource {
	return lazy.Entry(x.routedBy, waypoint, func() *manifest.Resource {
		for _, s := range x.registry().services {
			if bound := x.Routes.InMesh()[s.Host]; len(bound) > 0 && x.mesh.UsesWaypoint(s.Resource, waypoint) == match.Yes {
				return bound[0].Resource
			}
		}
		return nil
	})
}
