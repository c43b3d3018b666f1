package enableiap

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	ingressClassKey = "kubernetes.io/ingress.class"
	regionalClass   = "gce-regional-external"
	gkeClassPrefix  = "gke-l7-"
)

// backend is an Ingress's or HTTPRoute's reference to a port of the gateway's Service.
type backend struct {
	resource *manifest.Resource
	port     *node.Node
}

func (b backend) place() fn.Place { return fn.At(b.resource, b.port) }

// portsOf returns the ports that the backends name, each once.
func portsOf(g *gateway.Gateway, backends []backend) []gateway.Port {
	var ports []gateway.Port
	for _, b := range backends {
		if port, ok := g.Port(node.Text(b.port)); ok {
			ports = lists.AppendNew(ports, port)
		}
	}
	return ports
}

var ingressesByService = &mesh.Index{Kinds: []mesh.Kind{ingressKind, oldIngressKind}, Keys: func(_ *mesh.Mesh, r *manifest.Resource) []string {
	return lists.Map(ingressRefs(r), serviceOf)
}}

func ingressRefs(ingress *manifest.Resource) []*node.Node {
	spec := node.Get(ingress.Root(), "spec")
	refs := []*node.Node{node.Get(spec, "defaultBackend"), node.Get(spec, "backend")}
	for _, rule := range node.Items(spec, "rules") {
		for _, path := range node.Items(rule, "http", "paths") {
			refs = append(refs, node.Get(path, "backend"))
		}
	}
	return refs
}

func serviceOf(ref *node.Node) string {
	return cmp.Or(node.Text(ref, "service", "name"), node.Text(ref, "serviceName"))
}

// ingressBackends returns each port of the gateway that an Ingress uses, once for each Ingress.
func ingressBackends(g *gateway.Gateway, ingress *manifest.Resource) []backend {
	var backends []backend
	for _, ref := range ingressRefs(ingress) {
		port := cmp.Or(node.Get(ref, "service", "port", "number"), node.Get(ref, "service", "port", "name"), node.Get(ref, "servicePort"))
		if serviceOf(ref) == g.Name && port != nil {
			backends = append(backends, backend{ingress, port})
		}
	}
	return lists.UniqueBy(backends, func(b backend) string { return b.port.Value })
}

// isForGKE follows GKE's controller, which goes by the annotation and skips any spec.ingressClassName.
func isForGKE(ingress *manifest.Resource) bool {
	class := ingress.Annotation(ingressClassKey)
	if class == "" {
		return node.Text(ingress.Root(), "spec", "ingressClassName") == ""
	}
	return slices.Contains([]string{"gce", "gce-internal", regionalClass}, class)
}

// routesByService holds a route under the name of each backend, alone and with its namespace.
var routesByService = &mesh.Index{Kinds: []mesh.Kind{mesh.HTTPRoute}, Keys: func(_ *mesh.Mesh, r *manifest.Resource) []string {
	var keys []string
	for _, ref := range routeRefs(r) {
		name := node.Text(ref, "name")
		keys = append(keys, name, cmp.Or(node.Text(ref, "namespace"), r.Namespace())+"/"+name)
	}
	return keys
}}

func routeRefs(route *manifest.Resource) []*node.Node {
	return lists.FlatMap(node.Items(route.Root(), "spec", "rules"), func(rule *node.Node) []*node.Node {
		return node.Items(rule, "backendRefs")
	})
}

// routeBackends finds the references to the gateway, as a Service or a ServiceImport, in HTTPRoutes of any namespace.
func routeBackends(g *gateway.Gateway, m *mesh.Mesh, as mesh.Kind) []backend {
	keys := []string{g.Namespace + "/" + g.Name, "/" + g.Name}
	if g.Namespace == "" {
		keys = []string{g.Name}
	}
	var backends []backend
	for r := range m.Lookup(routesByService, "", keys...) {
		for _, ref := range routeRefs(r) {
			// A backendRef without a kind is a Service.
			if refersTo(ref, r, as, g.Name, g.Namespace) && (as == mesh.ServiceKind || node.Text(ref, "kind") != "") {
				backends = append(backends, backend{r, node.Get(ref, "port")})
			}
		}
	}
	return backends
}

// refersTo reads a Gateway API reference in the resource from. One without a kind is of the usual kind k.
func refersTo(ref *node.Node, from *manifest.Resource, k mesh.Kind, name, namespace string) bool {
	return node.Text(ref, "name") == name && cmp.Or(node.Text(ref, "kind"), k.Name) == k.Name &&
		cmp.Or(node.Text(ref, "group"), k.Group) == k.Group &&
		match.SameNamespace(cmp.Or(node.Text(ref, "namespace"), from.Namespace()), namespace).Possible()
}

// parentsOf reports whether a route belongs to a GKE Gateway, and whether to a Gateway that is not at hand.
func parentsOf(r *manifest.Resource, m *mesh.Mesh) (gke, unseen bool) {
	for _, p := range route.Read(r).Gateways() {
		parents := p.In(m)
		gke, unseen = gke || slices.ContainsFunc(parents, isGKEGateway), unseen || len(parents) == 0
	}
	return gke, unseen
}

func isGKEGateway(r *manifest.Resource) bool {
	return strings.HasPrefix(gateway.ClassOf(r), gkeClassPrefix)
}
