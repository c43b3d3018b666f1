package xds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// meshGateway stands for the sidecars and waypoints among a VirtualService's gateways.
const meshGateway = "mesh"

// binding is a VirtualService, an HTTPRoute or a GRPCRoute at one of its gateways or parents.
type binding struct {
	resource *manifest.Resource
	hosts    []string
	// parent is the item of parentRefs, or nil for a VirtualService.
	parent *node.Node
}

type gatewayKey struct {
	kind mesh.Kind
	name string
}

// routing is the resources that hold routes, by what they are bound to.
type routing struct {
	// byGateway leaves the namespace out of the key, as it may be unknown.
	byGateway map[gatewayKey]*match.Namespaced[binding]
	// inMesh holds those for sidecars and waypoints, by host.
	inMesh map[string][]binding
	// servers holds Istio's Gateways by their selectors.
	servers             match.Index[*manifest.Resource]
	serversAreGenerated bool
}

func gatewaysOf(spec *node.Node) []string {
	gateways := node.Texts(spec, "gateways")
	if len(gateways) == 0 {
		gateways = []string{meshGateway}
	}
	for _, route := range node.Items(spec, "http") {
		for _, condition := range node.Items(route, "match") {
			gateways = append(gateways, node.Texts(condition, "gateways")...)
		}
	}
	slices.Sort(gateways)
	return slices.Compact(gateways)
}

func (x *Model) readRouting() *routing {
	r := &routing{byGateway: map[gatewayKey]*match.Namespaced[binding]{}, inMesh: map[string][]binding{}}
	r.serversAreGenerated = x.serversAreGenerated()
	for _, g := range x.mesh.Select(mesh.IstioGateway) {
		r.servers.Add(node.TextMap(g.Root(), "spec", "selector"), g)
	}
	for _, resource := range x.mesh.Select(mesh.VirtualService) {
		spec, b := node.Get(resource.Root(), "spec"), binding{resource: resource}
		for _, host := range node.Texts(spec, "hosts") {
			b.hosts = append(b.hosts, x.registry().qualify(strings.ToLower(host), resource.Namespace()))
		}
		if len(node.Items(spec, "http")) == 0 {
			continue
		}
		for _, gateway := range gatewaysOf(spec) {
			if gateway == meshGateway {
				for _, host := range b.hosts {
					r.inMesh[host] = append(r.inMesh[host], b)
				}
				continue
			}
			namespace, name := splitGateway(gateway, resource.Namespace())
			r.bind(gatewayKey{mesh.IstioGateway, name}, namespace, b)
		}
	}
	for _, resource := range x.mesh.Select(mesh.HTTPRoute, mesh.GRPCRoute) {
		for _, parent := range node.Items(resource.Root(), "spec", "parentRefs") {
			b := binding{resource, node.Texts(resource.Root(), "spec", "hostnames"), parent}
			name, namespace := node.Text(parent, "name"), cmp.Or(node.Text(parent, "namespace"), resource.Namespace())
			switch node.Text(parent, "kind") {
			case "", "Gateway":
				r.bind(gatewayKey{mesh.KubernetesGateway, name}, namespace, b)
			case "Service":
				host := x.registry().qualify(name, namespace)
				r.inMesh[host] = append(r.inMesh[host], b)
			case "ServiceEntry":
				for _, entry := range x.mesh.Named(mesh.ServiceEntry, namespace, name) {
					for _, host := range node.Texts(entry.Root(), "spec", "hosts") {
						r.inMesh[host] = append(r.inMesh[host], b)
					}
				}
			}
		}
	}
	return r
}

// splitGateway reads NAME, NAMESPACE/NAME, or the older NAME.NAMESPACE.svc.cluster.local.
func splitGateway(text, own string) (namespace, name string) {
	if namespace, name, found := strings.Cut(text, "/"); found {
		if namespace == "." {
			return own, name
		}
		return namespace, name
	}
	if parts := strings.Split(text, "."); len(parts) > 1 {
		return parts[1], parts[0]
	}
	return own, text
}

func (r *routing) bind(key gatewayKey, namespace string, b binding) {
	if r.byGateway[key] == nil {
		r.byGateway[key] = &match.Namespaced[binding]{}
	}
	r.byGateway[key].Add(namespace, nil, b)
}

func (r *routing) boundTo(gateway *manifest.Resource) []binding {
	if bound := r.byGateway[gatewayKey{mesh.KindOf(gateway), gateway.Name()}]; bound != nil {
		return bound.SelectedBy(gateway.Namespace(), nil)
	}
	return nil
}

// routes returns an object for each route that the resource gives a virtual host.
func (b binding) routes(host object) []object {
	if b.parent != nil {
		return b.rules(host)
	}
	var objects []object
	name := b.resource.Name()
	host = host.mistakenFor(routeName, fmt.Sprintf("that is the name of %s, and routes take theirs from its http[].name", b.resource), name)
	for _, route := range node.Items(b.resource.Root(), "spec", "http") {
		o, own, conditions := host.with(routeAction, actionOf(route)), node.Text(route, "name"), node.Items(route, "match")
		if node.Get(route, "delegate") != nil {
			objects = append(objects, host.unknown(routeAction).admitting(routeName, func(name string) bool { return strings.HasPrefix(name, own) }))
			continue
		}
		if len(conditions) == 0 {
			// istiod drops the routes after one that takes every request.
			return append(objects, o.with(routeName, own))
		}
		for _, condition := range conditions {
			if suffix := node.Text(condition, "name"); suffix != "" {
				why := fmt.Sprintf("istiod appends the name of the route's match; write %q", own+"."+suffix)
				objects = append(objects, o.with(routeName, own+"."+suffix).mistakenFor(routeName, why, own, suffix))
			} else {
				objects = append(objects, o.with(routeName, own))
			}
		}
	}
	return objects
}

func actionOf(route *node.Node) string {
	switch {
	case node.Get(route, "redirect") != nil:
		return "REDIRECT"
	case node.Get(route, "directResponse") != nil:
		return "DIRECT_RESPONSE"
	}
	return "ROUTE"
}

func (b binding) rules(host object) []object {
	var objects []object
	for i, rule := range node.Items(b.resource.Root(), "spec", "rules") {
		o := host.with(routeAction, "ROUTE").also(routeAction, "DIRECT_RESPONSE")
		if slices.ContainsFunc(node.Items(rule, "filters"), func(f *node.Node) bool { return node.Text(f, "type") == "RequestRedirect" }) {
			o = host.with(routeAction, "REDIRECT")
		}
		suffix := fmt.Sprintf(".%s.%d", b.resource.Name(), i)
		numbered, numberedOn := b.resource.Namespace()+suffix, istio.HTTPRoutesNamed.Set
		named := func(name string, others ...string) object {
			return o.with(routeName, name).mistakenFor(routeName, fmt.Sprintf("istiod names that route of %s %q", b.resource, name), others...)
		}
		own := node.Text(rule, "name")
		if own != "" {
			numberedOn &^= istio.HTTPRouteRuleNames.Set
			objects = append(objects, named(own, b.resource.Name(), numbered).on(istio.HTTPRouteRuleNames.Set))
		}
		byNumber := named(numbered, b.resource.Name(), own)
		if b.resource.Namespace() == "" {
			byNumber = o.admitting(routeName, func(name string) bool { return strings.HasSuffix(name, suffix) })
		}
		objects = append(objects, byNumber.on(numberedOn), o.on(^istio.HTTPRoutesNamed.Set))
	}
	if len(objects) == 0 {
		return []object{host.unknown(routeName, routeAction)}
	}
	return objects
}
