package ambient

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// checkRoutes is for routes inside the mesh. A sidecar applies them as the caller, and in ambient mode the callee's waypoint does.
func (c checker) checkRoutes() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.VirtualService)) {
		if !route.Read(r).ForSidecars() || len(node.Items(r.Root(), "spec", "http")) == 0 {
			continue
		}
		hosts := node.Items(r.Root(), "spec", "hosts")
		if i := slices.IndexFunc(hosts, func(host *node.Node) bool { return c.hostNeedsWaypoint(r, host.Value) }); i >= 0 {
			c.reportRoutes(r, hosts[i], hosts[i].Value)
		}
	}
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.HTTPRoute, mesh.GRPCRoute)) {
		for _, parent := range route.Read(r).Parents {
			if parent.Kind == mesh.ServiceKind && c.serviceNeedsWaypoint(parent.Namespace, parent.Name) {
				c.reportRoutes(r, parent.Node, parent.Name)
			}
		}
	}
}

func (c checker) reportRoutes(r *manifest.Resource, at *node.Node, host string) {
	c.Report(configLost, fn.At(r, at), "callers without a sidecar skip these HTTP routes, because the input shows no waypoint for %s", host)
}

func (c checker) hostNeedsWaypoint(r *manifest.Resource, host string) bool {
	switch labels := strings.Split(host, "."); {
	case len(labels) == 1 && host != "*":
		return c.serviceNeedsWaypoint(r.Namespace(), host)
	case len(labels) > 2 && labels[2] == "svc":
		return c.serviceNeedsWaypoint(labels[1], labels[0])
	}
	for _, entry := range c.Mesh.Mentioning(host, mesh.ServiceEntry) {
		if slices.Contains(node.Texts(entry.Root(), "spec", "hosts"), host) {
			return c.whyNoWaypoint(entry) != ""
		}
	}
	return c.isAmbient(r.Namespace())
}

func (c checker) serviceNeedsWaypoint(namespace, name string) bool {
	if found := c.Mesh.Named(mesh.ServiceKind, namespace, name); len(found) > 0 {
		return c.whyNoWaypoint(found[0]) != ""
	}
	return c.isAmbient(namespace) && c.Mesh.WaypointUseOf(namespace, nil).Name == ""
}

var routesByHost = &mesh.Index{Kinds: []mesh.Kind{mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute}, Keys: hostsBehindGateways}

func hostsBehindGateways(m *mesh.Mesh, r *manifest.Resource) []string {
	routed := route.Read(r)
	if len(routed.Gateways()) == 0 {
		return nil
	}
	return lists.Map(routed.Destinations(m.ClusterDomain()), func(to route.Destination) string { return to.Host })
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
	hasCopy := func(g *gateway.Gateway) bool {
		return slices.ContainsFunc(policy.Reaching(c.Mesh, mesh.KindOf(r), g.Pods()), func(other policy.Attached) bool {
			return policy.SaySame(r, other.Resource)
		})
	}
	return lists.All(routed.Gateways(), func(parent route.Parent) bool {
		return slices.ContainsFunc(lists.FlatMap(parent.In(c.Mesh), c.Mesh.GatewaysOf), hasCopy)
	})
}
