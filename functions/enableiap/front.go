package enableiap

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var frontDoubtful = rules.Add(fn.Rule{
	Code: "iap-load-balancer-unknown", Severity: fn.Error,
	Summary: "IAP may stay off, because the load balancer may not be an Ingress.",
	Effect:  "Only an Ingress reads the Service's BackendConfig, so behind any other load balancer the backend has no IAP.",
	Advice:  "Say which it is, with `loadBalancer: ingress` or `loadBalancer: gateway`.",
})

var frontHinted = frontDoubtful.As(fn.Warning, "if the only sign is a GKE Gateway with no route to the Service, or standalone NEGs")

// front is what sends traffic to a gateway. A load balancer made from an Ingress reads the Service's
// BackendConfig annotation; one made from a GKE Gateway reads policies instead.
type front struct {
	viaIngress, viaGateway bool
	ingresses, routes      []backend
	// unplaced are the routes of Gateways that are not at hand, and foreign all that belongs to other controllers.
	unplaced, foreign []backend
}

func frontOf(g *gateway.Gateway, m *mesh.Mesh, stated string) front {
	var f front
	for ingress := range m.Lookup(ingressesByService, g.Namespace, g.Name) {
		if isForGKE(ingress) {
			f.ingresses = append(f.ingresses, ingressBackends(g, ingress)...)
		} else {
			f.foreign = append(f.foreign, ingressBackends(g, ingress)...)
		}
	}
	for _, route := range routeBackends(g, m, mesh.ServiceKind) {
		switch gke, unseen := parentsOf(route.resource, m); {
		case gke || unseen && stated == viaGateway:
			f.routes = append(f.routes, route)
		case unseen && stated == "":
			f.unplaced = append(f.unplaced, route)
		default:
			f.foreign = append(f.foreign, route)
		}
	}
	f.viaGateway = stated == viaGateway || stated == "" && len(f.routes) > 0
	f.viaIngress = stated == viaIngress || stated == "" && (len(f.ingresses) > 0 || !f.viaGateway)
	return f
}

// doubtFront reports the signs against the load balancer that EnableIAP assumed.
func (j *job) doubtFront() {
	g := j.gateway
	if j.config.OAuthClientID != "" && !j.front.viaGateway {
		j.Report(frontDoubtful, fn.Place{}, "oauthClientID is for a GKE Gateway, and none is in front of %s; set loadBalancer: gateway, or remove it", g)
	}
	if j.config.LoadBalancer != "" {
		return
	}
	j.doubtMultiCluster()
	if j.front.viaGateway {
		return
	}
	for _, route := range j.front.unplaced {
		j.Report(frontDoubtful, route.place(),
			"if this route belongs to a GKE Gateway, IAP stays off there; add its Gateway to the input, or set loadBalancer to gateway or ingress")
	}
	if len(j.front.ingresses) > 0 || j.Failed() {
		return
	}
	gkeGateways := j.Mesh.Editable(j.Mesh.Mentioning(gkeClassPrefix, mesh.KubernetesGateway))
	if i := slices.IndexFunc(gkeGateways, isGKEGateway); i >= 0 {
		j.Report(frontHinted, fn.At(gkeGateways[i], nil),
			"if this Gateway leads to %s, IAP is still off; set loadBalancer to gateway or ingress", g)
	}
	if stated := negOf(g); len(stated.value.ExposedPorts) > 0 && !stated.value.Ingress {
		j.Report(frontHinted, stated.place(),
			"a load balancer built on these standalone NEGs ignores BackendConfigs; turn IAP on in its backend service, or set loadBalancer: ingress")
	}
}

// doubtMultiCluster looks for load balancers that take their IAP settings from another resource than the Service.
func (j *job) doubtMultiCluster() {
	const advice = "EnableIAP does not reach this multi-cluster load balancer; turn IAP on for the %s yourself, and set loadBalancer to go on"
	for _, route := range routeBackends(j.gateway, j.Mesh, serviceImportKind) {
		j.Report(frontDoubtful, route.place(), advice, serviceImportKind.Name)
	}
	for _, r := range j.Mesh.Mentioning("selector", multiClusterKind) {
		selector := node.TextMap(r.Root(), "spec", "template", "spec", "selector")
		if len(selector) > 0 && j.gateway.SelectedBy(selector) && match.SameNamespace(r.Namespace(), j.gateway.Namespace).Possible() {
			j.Report(frontDoubtful, fn.At(r, nil), advice, multiClusterKind.Name)
		}
	}
}
