// Package route reads routes and the servers of gateways: what each route is attached to, where it leads,
// and the addresses under which a gateway serves it. That includes the routes which KServe and Knative generate.
package route

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Route is a VirtualService, or a route of the Gateway API.
type Route struct {
	*manifest.Resource
	// Hosts is as written. A VirtualService without any is a delegate.
	Hosts   []string
	Parents []Parent
}

// Parent is what a route is attached to: a Gateway of either API, a Service, a ServiceEntry, or Sidecars.
type Parent struct {
	Kind mesh.Kind
	// Namespace is "" if it is unknown.
	Namespace, Name string
	// Section and Port, where they are set, pick some of the parent's listeners or ports.
	Section string
	Port    int
	// Node names the parent. It is nil where no route spells it out.
	Node *node.Node
}

// Sidecars is the kind of the parent "mesh", which stands for sidecars and waypoints.
var Sidecars = mesh.Kind{Name: "mesh"}

// Read reads the resource as it is now. istiod attaches a VirtualService by spec.gateways alone: those of a match only pick among them.
func Read(r *manifest.Resource) *Route {
	spec := node.Get(r.Root(), "spec")
	if mesh.KindOf(r) == mesh.VirtualService {
		parents := istioParents(spec, r.Namespace())
		if len(parents) == 0 {
			parents = []Parent{{Kind: Sidecars}}
		}
		return &Route{r, node.Texts(spec, "hosts"), parents}
	}
	route := &Route{Resource: r, Hosts: node.Texts(spec, "hostnames")}
	for _, ref := range node.Items(spec, "parentRefs") {
		p := Parent{
			Kind:      mesh.Kind{Group: gatewayAPIGroup, Name: cmp.Or(node.Text(ref, "kind"), "Gateway")},
			Namespace: cmp.Or(node.Text(ref, "namespace"), r.Namespace()), Name: node.Text(ref, "name"),
			Section: node.Text(ref, "sectionName"), Node: ref,
		}
		p.Port, _ = node.Number(ref, "port")
		for _, kind := range []mesh.Kind{mesh.ServiceKind, mesh.ServiceEntry} {
			if p.Kind.Name == kind.Name {
				p.Kind = kind
			}
		}
		route.Parents = append(route.Parents, p)
	}
	return route
}

// istioParents reads the gateways of a VirtualService's spec, or of one of its matches.
func istioParents(holder *node.Node, namespace string) []Parent {
	return lists.Map(node.Items(holder, "gateways"), func(item *node.Node) Parent {
		p := parseGateway(node.Text(item), namespace)
		p.Node = item
		return p
	})
}

// parseGateway follows resolveGatewayName in istiod: NAME, NAMESPACE/NAME, or the older NAME.NAMESPACE.svc.cluster.local.
func parseGateway(text, own string) Parent {
	if text == Sidecars.Name {
		return Parent{Kind: Sidecars}
	}
	p := Parent{Kind: mesh.IstioGateway, Namespace: own, Name: text}
	if namespace, name, found := strings.Cut(text, "/"); found {
		p.Name = name
		if namespace != "." {
			p.Namespace = namespace
		}
	} else if labels := strings.Split(text, "."); len(labels) > 1 {
		p.Name, p.Namespace = labels[0], labels[1]
	}
	return p
}

// IsGateway reports whether the parent is a Gateway of either API.
func (p Parent) IsGateway() bool {
	return p.Kind == mesh.IstioGateway || p.Kind == mesh.KubernetesGateway
}

// Names reports whether the resource may be the parent.
func (p Parent) Names(r *manifest.Resource) bool {
	return mesh.KindOf(r) == p.Kind && r.Name() == p.Name && match.SameNamespace(r.Namespace(), p.Namespace).Possible()
}

func (p Parent) sameGateway(other Parent) bool {
	return p.Kind == other.Kind && p.Name == other.Name && match.SameNamespace(p.Namespace, other.Namespace).Possible()
}

// In returns the parent's copies in the mesh.
func (p Parent) In(m *mesh.Mesh) []*manifest.Resource { return m.Named(p.Kind, p.Namespace, p.Name) }

// String gives "namespace/name", or the name alone.
func (p Parent) String() string { return strings.TrimPrefix(p.Namespace+"/"+p.Name, "/") }

// Gateways returns the parents that are Gateways.
func (r *Route) Gateways() []Parent { return lists.Filter(r.Parents, Parent.IsGateway) }

// IsDelegate reports whether the route is a VirtualService that takes its hosts and gateways from those that delegate to it.
func (r *Route) IsDelegate() bool { return r.Kind() == VirtualService && len(r.Hosts) == 0 }

// ForSidecars reports whether a VirtualService routes the requests of sidecars and waypoints. A delegate does not by itself.
func (r *Route) ForSidecars() bool {
	return !r.IsDelegate() && slices.ContainsFunc(r.Parents, func(p Parent) bool { return p.Kind == Sidecars })
}

// Reaches tells whether a VirtualService gives routes to a workload's proxy. For a delegate it is Unknown.
func (r *Route) Reaches(m *mesh.Mesh, w *mesh.Workload) match.Answer {
	switch {
	case r.IsDelegate():
		return match.Unknown
	case w.Proxy != workload.Gateway:
		return match.Is(r.ForSidecars())
	}
	answer := match.No
	for _, p := range r.Gateways() {
		found := p.In(m)
		if len(found) == 0 {
			answer = max(answer, match.Unknown)
		}
		for _, g := range found {
			answer = max(answer, w.SelectedBy(SelectorOf(g)))
		}
	}
	return answer
}

// Matches returns the conditions of one of the Rules. A rule without any has the one condition nil, which takes every request.
func (r *Route) Matches(rule *node.Node) []*node.Node {
	field := "matches"
	if r.Kind() == VirtualService {
		field = "match"
	}
	if matches := node.Items(rule, field); len(matches) > 0 {
		return matches
	}
	return []*node.Node{nil}
}

// Backends names what the HTTP routes lead to: a Service or a delegate as NAME.NAMESPACE, or else a host.
func (r *Route) Backends() []string {
	var backends []string
	add := func(name, namespace string) {
		if name != "" && !strings.Contains(name, ".") {
			name = strings.TrimSuffix(name+"."+cmp.Or(namespace, r.Namespace()), ".")
		}
		if name, _, _ = strings.Cut(name, ".svc."); name != "" {
			backends = append(backends, name)
		}
	}
	for _, rule := range Rules(r.Resource) {
		for _, to := range node.Items(rule, "route") {
			add(node.Text(to, "destination", "host"), "")
		}
		for _, to := range slices.Concat(node.Items(rule, "backendRefs"), []*node.Node{node.Get(rule, "delegate")}) {
			add(node.Text(to, "name"), node.Text(to, "namespace"))
		}
	}
	return backends
}

// Destination is a service that a route sends or mirrors requests to.
type Destination struct {
	// Host is in full. Port is 0 if the route names none.
	Host, Subset string
	Port         int
	Node         *node.Node
	// OfFilter is true where a Gateway API filter sends copies, which the requests themselves do not depend on.
	OfFilter bool
}

// Destinations lists those of the routes of every protocol. The domain is the cluster's.
func (r *Route) Destinations(domain string) []Destination {
	var all []Destination
	add := func(n *node.Node, ofFilter bool) {
		to := Destination{Subset: node.Text(n, "subset"), Node: n, OfFilter: ofFilter}
		to.Port, _ = node.Number(cmp.Or(node.Get(n, "port", "number"), node.Get(n, "port")))
		name := cmp.Or(node.Text(n, "host"), node.Text(n, "name"))
		to.Host = Qualify(name, cmp.Or(node.Text(n, "namespace"), r.Namespace()), domain)
		if kind := node.Text(n, "kind"); name != "" && (kind == "" || kind == "Service" || kind == "Hostname") {
			all = append(all, to)
		}
	}
	spec := node.Get(r.Root(), "spec")
	for _, rule := range slices.Concat(Rules(r.Resource), node.Items(spec, "tls"), node.Items(spec, "tcp")) {
		for _, to := range slices.Concat(node.Items(rule, "route"), node.Items(rule, "mirrors")) {
			add(node.Get(to, "destination"), false)
		}
		for _, to := range node.Items(rule, "backendRefs") {
			add(to, false)
		}
		add(node.Get(rule, "mirror"), false)
		for _, filter := range node.Items(rule, "filters") {
			add(node.Get(filter, "requestMirror", "backendRef"), true)
		}
	}
	return all
}

// Path is what a match takes: one path, or all that start with it. Text is "" for a regex.
type Path struct {
	Text, regex string
	Exact       bool
}

// pathOf reads a match of either API.
func pathOf(match *node.Node) Path {
	uri, kind, value := node.Get(match, "uri"), node.Text(match, "path", "type"), node.Text(match, "path", "value")
	if node.Text(uri, "regex") != "" || kind == "RegularExpression" {
		return Path{regex: cmp.Or(node.Text(uri, "regex"), value)}
	}
	exact := node.Text(uri, "exact")
	return Path{Text: cmp.Or(exact, node.Text(uri, "prefix"), value, "/"), Exact: exact != "" || kind != "" && kind != "PathPrefix"}
}

// CORSPaths lists the paths for which the proxy answers preflights.
func (r *Route) CORSPaths() []Path {
	var paths []Path
	for _, rule := range Rules(r.Resource) {
		isCORS := func(filter *node.Node) bool { return node.Get(filter, "cors") != nil }
		if node.Get(rule, "corsPolicy") != nil || slices.ContainsFunc(node.Items(rule, "filters"), isCORS) {
			paths = append(paths, lists.Map(r.Matches(rule), pathOf)...)
		}
	}
	return paths
}
