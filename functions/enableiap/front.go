package enableiap

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	ingressClassKey = "kubernetes.io/ingress.class"
	regionalClass   = "gce-regional-external"
)

var frontDoubtful = rules.Add(fn.Rule{
	Code: "iap-load-balancer-unknown", Severity: fn.Warning,
	Summary: "EnableIAP set the gateway up for an Ingress, but there are signs of a GKE Gateway that is not in the input.",
	Effect:  "A GKE Gateway ignores BackendConfigs, so behind one the backend has no IAP.",
	Advice:  "Say which it is, with `loadBalancer: ingress` or `loadBalancer: gateway`.",
})

// front is the Google load balancers that send traffic to a gateway. One made from an Ingress reads
// the Service's BackendConfig annotation; one made from a GKE Gateway reads policies instead.
type front struct {
	viaIngress, viaGateway bool
	ingresses, routes      []backend
}

// backend is an Ingress's or HTTPRoute's reference to a port of the gateway's Service.
type backend struct {
	resource *manifest.Resource
	port     *node.Node
}

func (b backend) place() fn.Place { return fn.At(b.resource, b.port) }

func frontOf(g *gateway.Gateway, stock *inventory, stated string) front {
	f := front{ingresses: ingressBackends(g, stock), routes: routeBackends(g, stock, stated == viaGateway)}
	f.viaGateway = stated == viaGateway || stated == "" && len(f.routes) > 0
	f.viaIngress = stated == viaIngress || stated == "" && (len(f.ingresses) > 0 || !f.viaGateway)
	return f
}

// doubtFront warns when a run took an Ingress for granted against the signs.
func (j *job) doubtFront() {
	if j.front.viaGateway {
		return
	}
	if j.config.OAuthClientID != "" {
		j.Report(frontDoubtful, fn.Place{}, "oauthClientID is for a GKE Gateway, and none is in front of %s; set loadBalancer: gateway, or remove it", j.gateway)
	}
	if j.config.LoadBalancer != "" || len(j.front.ingresses) > 0 {
		return
	}
	for _, route := range routeBackends(j.gateway, j.stock, true) {
		j.Report(frontDoubtful, route.place(), "if this route belongs to a GKE Gateway, IAP is still off; set loadBalancer to gateway or ingress")
	}
}

// portsOf returns the ports that the backends name, each once.
func portsOf(g *gateway.Gateway, backends []backend) []gateway.Port {
	var ports []gateway.Port
	for _, b := range backends {
		if port, ok := g.Port(node.Text(b.port)); ok && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

func ingressBackends(g *gateway.Gateway, stock *inventory) []backend {
	var backends []backend
	for _, r := range slices.Concat(stock.in(g.Namespace, ingressKind, g.Name), stock.in(g.Namespace, oldIngressKind, g.Name)) {
		if !isForGKE(r) {
			continue
		}
		spec := node.Get(r.Root(), "spec")
		refs := []*node.Node{node.Get(spec, "defaultBackend"), node.Get(spec, "backend")}
		for _, rule := range node.Items(spec, "rules") {
			for _, path := range node.Items(rule, "http", "paths") {
				refs = append(refs, node.Get(path, "backend"))
			}
		}
		seen := map[string]bool{}
		for _, ref := range refs {
			name := cmp.Or(node.Text(ref, "service", "name"), node.Text(ref, "serviceName"))
			port := cmp.Or(node.Get(ref, "service", "port", "number"), node.Get(ref, "service", "port", "name"), node.Get(ref, "servicePort"))
			if name == g.Name && port != nil && !seen[port.Value] {
				seen[port.Value] = true
				backends = append(backends, backend{r, port})
			}
		}
	}
	return backends
}

// isForGKE follows GKE's controller, which goes by the annotation and skips any spec.ingressClassName.
func isForGKE(ingress *manifest.Resource) bool {
	class := ingress.Annotation(ingressClassKey)
	if class == "" {
		return node.Text(ingress.Root(), "spec", "ingressClassName") == ""
	}
	return slices.Contains([]string{"gce", "gce-internal", regionalClass}, class)
}

// routeBackends finds the HTTPRoutes from a GKE Gateway, or with anyParent from wherever they come.
func routeBackends(g *gateway.Gateway, stock *inventory, anyParent bool) []backend {
	if !anyParent && len(stock.gkeGateways) == 0 {
		return nil
	}
	var backends []backend
	for _, r := range stock.in("", httpRouteKind, g.Name) {
		for _, rule := range node.Items(r.Root(), "spec", "rules") {
			for _, ref := range node.Items(rule, "backendRefs") {
				if refersTo(ref, r, serviceKind, g.Name, g.Namespace) && (anyParent || hasGKEParent(r, stock)) {
					backends = append(backends, backend{r, node.Get(ref, "port")})
				}
			}
		}
	}
	return backends
}

// refersTo reads a Gateway API reference in the resource from. One without a kind is of the usual kind k.
func refersTo(ref *node.Node, from *manifest.Resource, k kind, name, namespace string) bool {
	return node.Text(ref, "name") == name && cmp.Or(node.Text(ref, "kind"), k.name) == k.name &&
		cmp.Or(node.Text(ref, "group"), k.group) == k.group &&
		gateway.SameNamespace(cmp.Or(node.Text(ref, "namespace"), from.Namespace()), namespace)
}

func hasGKEParent(route *manifest.Resource, stock *inventory) bool {
	for _, ref := range node.Items(route.Root(), "spec", "parentRefs") {
		for _, parent := range stock.gkeGateways {
			if refersTo(ref, route, gatewayKind, parent.Name(), parent.Namespace()) {
				return true
			}
		}
	}
	return false
}

func gkeGatewaysIn(stock *inventory) []*manifest.Resource {
	const classPrefix = "gke-l7-"
	return slices.DeleteFunc(stock.in("", gatewayKind, classPrefix), func(r *manifest.Resource) bool {
		return !strings.HasPrefix(node.Text(r.Root(), "spec", "gatewayClassName"), classPrefix)
	})
}
