package replaceenvoyfilters

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// A policy exempts hosts and paths, and a patch exempts routes. This file finds the requests for which the two would differ.

// refuseOtherRoutes is for routes that could take a request which the policy takes for exempt.
func (p *plan) refuseOtherRoutes(w *mesh.Workload, owner *route.Route, host string, byRoute bool, routers []*route.Route) {
	if owner.Reaches(p.view, w) != match.Yes {
		p.refuse(nil, "the input does not show for certain which routes of %s come from %s", w, owner)
	}
	for _, r := range routers {
		isOnlyHost := host == "*" && len(r.Hosts) == 1 && len(routers) == 1 && !slices.ContainsFunc(p.serversOf(w), func(s route.Server) bool {
			return !slices.Equal(s.Hosts, []string{"*"})
		})
		switch {
		case !isOnlyHost && slices.ContainsFunc(r.Hosts, func(other string) bool { return strings.HasPrefix(other, "*") }):
			p.refuse(nil, "%s has a wildcard host, whose routes a request could reach unchecked under the name of an exempt host", r)
		case r == owner && host != "*" && (host != strings.ToLower(host) || !strings.Contains(host, ".")):
			p.refuse(nil, "the exempt host %s of %s is not a full name in lower case", host, r)
		case byRoute && r != owner && slices.ContainsFunc(r.Hosts, func(other string) bool { return strings.EqualFold(other, host) }):
			p.refuse(nil, "%s also routes %s, and could take requests for an exempt path", r, host)
		}
	}
}

// refuseEarlierRewrites is for a filter that runs first, after which the route need not be that of the path which a policy sees.
func (p *plan) refuseEarlierRewrites() {
	for _, proxy := range p.reached {
		chain := p.chainOf(proxy).Filters
		for _, f := range chain[:max(p.indexIn(chain), 0)] {
			if f.RewritesTarget().Possible() {
				p.refuse(nil, "%s runs before it and may rewrite the host or path, so a policy could exempt a request whose route is not exempt", describeFilter(f))
			}
		}
	}
}

// refuseUnseenRoutes is for a gateway that gets routes from more than the input's VirtualServices.
func (p *plan) refuseUnseenRoutes(w *mesh.Workload) {
	servers, incomplete := p.served.Routes.Servers(w)
	switch {
	case w.GatewayName() != "" || slices.ContainsFunc(servers, func(s route.Server) bool { return mesh.KindOf(s.Gateway) == mesh.KubernetesGateway }):
		p.refuse(nil, "%s serves a Gateway API Gateway, and only the exempt routes of VirtualServices can be turned into hosts and paths", w)
	case incomplete && len(servers) > 0:
		p.refuse(nil, "an Ingress or Knative's operator gives %s routes that are not in the input, and a policy could exempt those too", w)
	case p.view.RoutesAreGenerated() && !p.view.SnapshotLists(mesh.VirtualService):
		p.refuse(nil, "a controller writes VirtualServices that are not in the input, and a policy could exempt their routes too; give them with --live")
	}
}

// refuseUnseenPorts is for an exemption on one port. The policy tests no port unless the input shows the host on another.
func (p *plan) refuseUnseenPorts(virtualService *route.Route, virtualHost string) {
	for _, b := range virtualService.Gateways() {
		if len(b.In(p.view)) == 0 {
			p.refuse(nil, "only %s is exempt, and a policy would also exempt that host on the ports of the Gateway %s/%s; add that Gateway to the input or to --live",
				virtualHost, b.Namespace, b.Name)
		}
	}
}

// refuseDelegated is for an exempt route that a delegate may define. istiod joins the names of both routes with a hyphen.
func (p *plan) refuseDelegated(virtualService *manifest.Resource, name string) {
	for _, rule := range route.Rules(virtualService) {
		parent := node.Text(rule, "name")
		delegate, delegates := route.DelegateOf(virtualService, rule)
		if name == "" || !delegates || !strings.HasPrefix(name, parent) {
			continue
		}
		found := p.view.Named(mesh.VirtualService, delegate.Namespace, delegate.Name)
		if len(found) == 0 || slices.ContainsFunc(route.Rules(found[0]), func(child *node.Node) bool {
			return strings.HasPrefix(name+".", strings.Trim(parent+"-"+node.Text(child, "name"), "-")+".")
		}) {
			p.refuse(nil, "the exempt route %s may be in the delegate %s of %s, which a policy would not exempt", name, delegate.Name, virtualService)
		}
	}
}
