package replaceenvoyfilters

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file tells what kinds of traffic a proxy gets, which decides whether a difference can show.

// routesUse reports whether a route of the proxy may switch on one of Istio's filters, which otherwise does nothing.
// fields names the setting in a VirtualService, and then in an HTTPRoute's filters.
func (p *plan) routesUse(proxy envoyfilter.Proxy, filter string, fields ...string) bool {
	for _, applied := range p.filters.PatchesOf(proxy) {
		merges := applied.Merges() && applied.CanonicalAnchor() == filter
		if merges || applied.PatchesRoutes() && strings.Contains(node.JSON(applied.Value()), strings.TrimPrefix(filter, "envoy.filters.http.")+`"`) {
			return true
		}
	}
	atWaypoint := proxy.Workload.Proxy == workload.Waypoint || len(p.placements[0].waypointOf) > 0
	if proxy.Context == envoyfilter.SidecarInbound && !atWaypoint {
		return false
	}
	sets := func(field string) func(*node.Node) bool {
		return func(n *node.Node) bool { return node.Get(n, field) != nil }
	}
	return slices.ContainsFunc(p.view.Mentioning(fields[0], mesh.VirtualService), func(r *manifest.Resource) bool {
		return route.Read(r).Reaches(p.view, proxy.Workload).Possible() && slices.ContainsFunc(node.Items(r.Root(), "spec", "http"), sets(fields[0]))
	}) || len(fields) > 1 && slices.ContainsFunc(p.view.Mentioning(fields[1], mesh.HTTPRoute), func(r *manifest.Resource) bool {
		return slices.ContainsFunc(node.Items(r.Root(), "spec", "rules"), func(rule *node.Node) bool {
			return slices.ContainsFunc(node.Items(rule, "filters"), sets(fields[1]))
		})
	})
}

// serversOf is empty if the input does not show a gateway's servers.
func (j *job) serversOf(w *mesh.Workload) []route.Server {
	servers, _ := j.served.Routes.Servers(w)
	return servers
}

func (p *plan) speaksGRPCWeb(proxy envoyfilter.Proxy) bool {
	switch proxy.Context {
	case envoyfilter.Gateway:
		return slices.ContainsFunc(p.serversOf(proxy.Workload), func(s route.Server) bool { return s.Protocol == "grpc-web" })
	case envoyfilter.SidecarInbound:
		return slices.ContainsFunc(p.served.InboundPorts(proxy.Workload), func(port xds.Port) bool { return port.Protocol == "grpc-web" })
	}
	return route.UsesGRPCWeb(p.view)
}

// onlyHTTP reports whether all that the plan's port, or with 0 the workload, takes in is known to be HTTP.
// A sidecar passes connections to ports without a Service through as TCP.
func (p *plan) onlyHTTP(w *mesh.Workload) bool {
	if w.Proxy == workload.Gateway {
		servers := p.serversOf(w)
		return len(servers) > 0 && !slices.ContainsFunc(servers, func(s route.Server) bool { return !s.HTTP })
	}
	ports := slices.DeleteFunc(p.served.InboundPorts(w), func(port xds.Port) bool { return port.Target != p.port })
	return len(ports) > 0 && !slices.ContainsFunc(ports, func(port xds.Port) bool { return port.TCP })
}

// checkListener refuses a patch for a port on which the proxies take no HTTP.
func (p *plan) checkListener() {
	if p.port == 0 {
		return
	}
	for _, reach := range p.served.Reaches(p.patch.Filter) {
		contexts := reach.ContextsFor(p.patch)
		if len(contexts) == 0 {
			continue
		}
		if miss := reach.Miss(p.patch, contexts); miss != nil {
			p.refuse(miss.Clause, "it does nothing today: %s", cmp.Or(miss.Mistake, "no "+miss.Lacks))
		}
	}
}

func (j *job) gatewayOf(w *mesh.Workload) *gateway.Gateway {
	return lists.First(j.view.Gateways(), func(g *gateway.Gateway) bool {
		return g.Pods() == w || g.Namespace == w.Namespace && len(g.Selector) > 0 && w.Labels.Includes(g.Selector)
	})
}

// refuseRewrittenPorts is for a policy that tests the port. After a PROXY header it sees the load balancer's port, and not the listener's.
func (p *plan) refuseRewrittenPorts(w *mesh.Workload) {
	if p.filters.TakesProxyProtocol(w) || w.Resource == nil || w.Pod == nil && mesh.KindOf(w.Resource) != mesh.KubernetesGateway {
		p.refuse(nil, "the policy would have to test the port, and %s may use the PROXY protocol, which changes the port that a policy sees", describe(w))
	}
}
