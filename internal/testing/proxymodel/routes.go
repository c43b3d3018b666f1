package proxymodel

import (
	"slices"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
)

func (b *builder) patchRoutes(table *route.RouteConfiguration) {
	for _, p := range b.applyingTo(networking.EnvoyFilter_ROUTE_CONFIGURATION) {
		if isMerge(p) {
			proto.Merge(table, valueOf(b, p, &route.RouteConfiguration{}))
		}
	}
	for _, host := range table.GetVirtualHosts() {
		for _, p := range b.applyingTo(networking.EnvoyFilter_VIRTUAL_HOST) {
			if isMerge(p) && matchesHost(p, host) {
				proto.Merge(host, valueOf(b, p, &route.VirtualHost{}))
			}
		}
		b.patchHost(host)
	}
}

// patchHost merges before it inserts, as istiod does, so no merge reaches an inserted route.
func (b *builder) patchHost(host *route.VirtualHost) {
	patches := slices.DeleteFunc(b.applyingTo(networking.EnvoyFilter_HTTP_ROUTE), func(p *patch) bool { return !matchesHost(p, host) })
	for _, p := range patches {
		for _, each := range host.GetRoutes() {
			if isMerge(p) && matchesRoute(p, each) {
				proto.Merge(each, valueOf(b, p, &route.Route{}))
			}
		}
	}
	for _, p := range patches {
		at := slices.IndexFunc(host.GetRoutes(), func(each *route.Route) bool { return matchesRoute(p, each) })
		anchored := p.GetMatch().GetRouteConfiguration().GetVhost().GetRoute() != nil
		// istiod has no REPLACE for routes, and inserts first only where the match finds a route.
		if operation := p.GetPatch().GetOperation(); operation == networking.EnvoyFilter_Patch_REPLACE ||
			operation == networking.EnvoyFilter_Patch_INSERT_FIRST && anchored && at < 0 {
			continue
		}
		host.Routes = place(host.GetRoutes(), valueOf(b, p, &route.Route{}), p, anchored, at)
	}
}

func matchesHost(p *patch, host *route.VirtualHost) bool {
	name := p.GetMatch().GetRouteConfiguration().GetVhost().GetName()
	return name == "" || name == host.GetName()
}

func matchesRoute(p *patch, candidate *route.Route) bool {
	match := p.GetMatch().GetRouteConfiguration().GetVhost().GetRoute()
	action := networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_ROUTE
	switch {
	case candidate.GetRedirect() != nil:
		action = networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_REDIRECT
	case candidate.GetDirectResponse() != nil:
		action = networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_DIRECT_RESPONSE
	}
	return (match.GetName() == "" || match.GetName() == candidate.GetName()) &&
		(match.GetAction() == networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_ANY || match.GetAction() == action)
}

// Host makes a virtual host whose routes forward, except those named in redirects.
func Host(name string, routes, redirects []string) *route.VirtualHost {
	host := &route.VirtualHost{Name: name}
	for _, name := range redirects {
		host.Routes = append(host.Routes, &route.Route{Name: name, Action: &route.Route_Redirect{Redirect: &route.RedirectAction{}}})
	}
	for _, name := range routes {
		host.Routes = append(host.Routes, &route.Route{Name: name, Action: &route.Route_Route{Route: &route.RouteAction{}}})
	}
	return host
}
