package ambient

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var routesByHost = &mesh.Index{Kinds: []mesh.Kind{mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute}, Keys: hostsBehindGateways}

func hostsBehindGateways(m *mesh.Mesh, r *manifest.Resource) []string {
	var hosts []string
	if routed := route.Read(r); len(routed.Gateways()) > 0 {
		for _, to := range routed.Destinations(m.ClusterDomain()) {
			hosts = append(hosts, to.Host)
		}
	}
	return hosts
}

// routesPastWaypoint lists the routes by which a gateway goes straight to the pods of a Service that is judged as ambient.
func (c checker) routesPastWaypoint(service *manifest.Resource) []*manifest.Resource {
	if c.minors.Within(c.Mesh.IngressUsesWaypoint(service)) || mesh.KindOf(service) != mesh.ServiceKind || !c.isAmbientService(service) {
		return nil
	}
	return slices.Collect(c.Mesh.Lookup(routesByHost, "", route.Qualify(service.Name(), service.Namespace(), c.Mesh.ClusterDomain())))
}

// checkIngress reports a gateway that goes straight to a Service's pods. A policy that only tells callers of the mesh apart is not for it.
func (c checker) checkIngress(rule *fn.Rule, a *policy.Attachment, service *manifest.Resource) (reported bool) {
	if onlyTestsCallers(a.Resource) {
		return false
	}
	skipped := c.minors &^ c.Mesh.IngressUsesWaypoint(service)
	for _, routed := range c.routesPastWaypoint(service) {
		if c.gatewaysHaveCopy(a.Resource, route.Read(routed)) {
			continue
		}
		fix := fmt.Sprintf("label %s with %s=true", service, mesh.IngressLabel)
		if !skipped.Within(istio.IngressWaypointLabel.Set) {
			fix = "attach it to the gateway too"
		}
		c.Report(rule, fn.At(a.Resource, a.Field()), "on Istio %s the requests of %s skip this, since a gateway goes past the waypoint; %s", skipped, routed, fix)
		return true
	}
	return false
}

func onlyTestsCallers(r *manifest.Resource) bool {
	if mesh.KindOf(r) != mesh.AuthorizationPolicy || policy.ActionOf(r) != policy.Allow {
		return false
	}
	ofUser := func(c policy.Condition) bool { return c.Attribute.OfToken() || c.Attribute.Header() != "" }
	return !slices.ContainsFunc(policy.ReadAuthorization(r).Rules, func(rule policy.Rule) bool {
		conditions := rule.Conditions()
		return !slices.ContainsFunc(conditions, func(c policy.Condition) bool { return c.Attribute.OfPeer() }) ||
			slices.ContainsFunc(conditions, ofUser)
	})
}

// gatewaysHaveCopy reports whether each gateway of a route has a resource that says the same.
func (c checker) gatewaysHaveCopy(r *manifest.Resource, routed *route.Route) bool {
	for _, parent := range routed.Gateways() {
		copied := false
		for _, g := range parent.In(c.Mesh) {
			for _, pods := range c.Mesh.GatewaysOf(g) {
				copied = copied || slices.ContainsFunc(policy.Reaching(c.Mesh, mesh.KindOf(r), pods.Pods()), func(other policy.Attached) bool {
					return policy.SaySame(r, other.Resource)
				})
			}
		}
		if !copied {
			return false
		}
	}
	return true
}
