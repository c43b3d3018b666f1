package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func (c *checker) checkRoutes() {
	domain := c.Mesh.ClusterDomain()
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute)) {
		routed := route.Read(r)
		if !routed.IsDelegate() && !c.checkParents(routed.Bindings(domain)) {
			continue
		}
		for _, to := range routed.Destinations(domain) {
			if to.OfFilter {
				continue
			}
			c.checkDestination(r, to)
			// A route for a Service needs no grant.
			namespace := node.Text(to.Node, "namespace")
			if namespace != "" && len(routed.Gateways()) > 0 && c.model.Services(to.Host) != nil {
				c.checkGrant("requests on this route get 500", r, to.Node, "Service", namespace, node.Text(to.Node, "name"))
			}
		}
	}
}

// checkParents returns false for a route that only other controllers than Istio's serve.
// Charts list several Gateways for hosts of which each offers some, so a host is missed only if none offers one.
func (c *checker) checkParents(bindings []route.Binding) (forIstio bool) {
	var refused []route.Binding
	var reasons []string
	for _, b := range bindings {
		p := b.Parent
		found := p.In(c.Mesh)
		if p.IsGateway() && len(found) > 0 && !slices.ContainsFunc(found, c.isIstios) {
			continue
		}
		forIstio = true
		switch {
		case !p.IsGateway() && p.Kind != mesh.ServiceKind:
		case len(found) == 0:
			c.reportAbsent(b)
		case p.IsGateway():
			why := c.whyRefused(found[0], b)
			if why != "" && !slices.ContainsFunc(found[1:], func(g *manifest.Resource) bool { return c.whyRefused(g, b) == "" }) {
				refused, reasons = append(refused, b), append(reasons, why)
			}
		}
	}
	for i, b := range refused {
		if len(refused) == len(bindings) || b.Parent.Kind == mesh.KubernetesGateway && b.Parent.Section != "" {
			proven := len(refused) == len(bindings) && !c.Mesh.IsPartial()
			c.reportUnresolved(proven, b.Resource, b.Parent.Node, "these routes are not served at %s: %s", b.Parent, reasons[i])
		}
	}
	return forIstio
}

func (c *checker) isIstios(g *manifest.Resource) bool {
	return gateway.ClassOf(g) == "" || c.Mesh.IsIstios(g)
}

func (c *checker) reportAbsent(b route.Binding) {
	p := b.Parent
	missing := fmt.Sprintf("these routes are not served at %s: the input has no such %s", p, p.Kind.Name)
	absent := c.Mesh.Absent(p.Kind, p.Namespace, p.Name)
	// Knative's operator writes Gateways of its own.
	proven := absent.Proven && !c.Mesh.RoutesAreGenerated()
	other := map[mesh.Kind]mesh.Kind{mesh.IstioGateway: mesh.KubernetesGateway, mesh.KubernetesGateway: mesh.IstioGateway}[p.Kind]
	switch ofOtherAPI := c.Mesh.Named(other, p.Namespace, p.Name); {
	case len(ofOtherAPI) > 0 && c.isIstios(ofOtherAPI[0]):
		c.reportUnresolved(c.Mesh.IsWhole(), b.Resource, p.Node, "%s in the group %s; %s is of the group %s, which a %s cannot attach to",
			missing, p.Kind.Group, ofOtherAPI[0], other.Group, b.Resource.Kind())
	case absent.Near != nil:
		c.reportUnresolved(proven, b.Resource, p.Node, "%s; did you mean %q?", missing, absent.Near.Name())
	case absent.Namesake != nil:
		c.reportUnresolved(proven, b.Resource, p.Node, "%s, but has %s; give that namespace", missing, absent.Namesake)
	case absent.Other != nil && p.IsGateway() && c.Mesh.IsWhole() && !c.Mesh.RoutesAreGenerated():
		c.reportUnresolved(proven, b.Resource, p.Node, "%s, but has %s", missing, absent.Other)
	case proven && p.IsGateway():
		c.reportUnresolved(true, b.Resource, p.Node, "%s", missing)
	}
}

// serversIn gives none for a Gateway whose servers the input does not show in full.
func (c *checker) serversIn(g *manifest.Resource) []route.Server {
	return lazy.Entry(c.servers, g, func() []route.Server {
		servers := route.ServersIn(g)
		unfilled := slices.ContainsFunc(servers, func(s route.Server) bool { return hasPlaceholder(s.Hosts) })
		if unfilled || node.Get(g.Root(), "spec", "allowedListeners") != nil {
			return nil
		}
		return servers
	})
}

// hasPlaceholder reports whether one of the hosts is no host name, as where a variable or a plugin is yet to fill it in.
func hasPlaceholder(hosts []string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool {
		_, err := route.NewScope(host, "")
		return err != nil
	})
}

// whyRefused says why no server of a Gateway takes a route, or gives "".
func (c *checker) whyRefused(g *manifest.Resource, b route.Binding) string {
	servers, namespace := c.serversIn(g), b.Resource.Namespace()
	if len(servers) == 0 || hasPlaceholder(b.Hosts) {
		return ""
	}
	if why := c.whyNotExported(g, b.Resource); why != "" {
		return why
	}
	var names, hosts []string
	picked, admitted := false, false
	for _, s := range servers {
		names = append(names, s.Name)
		if !s.IsPickedBy(b.Parent) {
			continue
		}
		picked, hosts = true, append(hosts, s.Hosts...)
		if !slices.ContainsFunc(b.Hosts, s.Meets) {
			continue
		}
		if len(s.HostsOf(b)) > 0 && (b.Parent.Kind == mesh.IstioGateway || c.Mesh.ListenerAllows(g, s.Node, namespace).Possible()) {
			return ""
		}
		admitted = true
	}
	switch {
	case !picked:
		return fmt.Sprintf("no listener of %s has that sectionName and port; it has %s", g, strings.Join(names, ", "))
	case admitted:
		return fmt.Sprintf("%s does not offer their host to routes of the namespace %s; widen its allowedRoutes or its hosts", g, namespace)
	}
	hosts = lists.Distinct(hosts)
	return fmt.Sprintf("%s offers none of their hosts, such as %s%s", g, b.Hosts[0],
		cmp.Or(spell.Hint(b.Hosts[0], hosts), "; it has "+strings.Join(hosts[:min(len(hosts), 4)], ", ")))
}

// whyNotExported is for a VirtualService that the gateway's pods cannot see.
func (c *checker) whyNotExported(g, r *manifest.Resource) string {
	if c.Mesh.ExportedTo(r) == nil {
		return ""
	}
	pods := c.Mesh.WorkloadsSelectedBy("", route.SelectorOf(g))
	if len(pods) == 0 || slices.ContainsFunc(pods, func(w *mesh.Workload) bool { return c.Mesh.IsExported(r, w.Namespace) }) {
		return ""
	}
	return fmt.Sprintf("exportTo keeps them from the namespace %s, where the gateway's pods run; add it", pods[0].Namespace)
}

func (c *checker) checkDestination(r *manifest.Resource, to route.Destination) {
	const harm = "requests on this route get 503"
	if missing, meant := c.model.MissingHost(to.Host); missing && meant != "" {
		c.reportUnresolved(c.Mesh.IsWhole(), r, to.Node, "%s: the input has no service %s; did you mean %q?", harm, to.Host, meant)
		return
	} else if name, namespace := c.model.SplitHost(to.Host); missing && c.Mesh.Owns(namespace) && name != "kubernetes" {
		c.reportUnresolved(true, r, to.Node, "%s: the input has no service %s", harm, to.Host)
		return
	}
	if subsets, known := c.model.Subsets(to.Host); to.Subset != "" && !slices.Contains(subsets, to.Subset) {
		if known || c.Mesh.IsWhole() && c.model.Services(to.Host) != nil && !c.Mesh.RoutesAreGenerated() {
			c.reportUnresolved(known && c.Mesh.IsWhole(), r, to.Node, "%s: no DestinationRule in the input gives %s the subset %s%s",
				harm, to.Host, to.Subset, having(subsets))
		}
	}
	var ports []string
	for _, s := range c.model.Services(to.Host) {
		// A chart or an operator may give a gateway's Service further ports.
		if mesh.KindOf(s.Resource) != mesh.ServiceKind || slices.ContainsFunc(s.Ports, func(p xds.Port) bool { return p.Number == to.Port }) {
			return
		}
		for _, p := range s.Ports {
			ports = append(ports, strconv.Itoa(p.Number))
		}
	}
	if to.Port != 0 && len(ports) > 0 && !slices.Contains(ports, "0") {
		c.reportUnresolved(false, r, to.Node, "%s: the Service %s has no port %d%s", harm, to.Host, to.Port, having(ports))
	}
}

func having(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; it has " + strings.Join(names, ", ")
}

// grant is one pair of a ReferenceGrant's from and to. The name is "" for every one.
type grant struct{ fromKind, fromNamespace, kind, namespace, name string }

func (c *checker) readGrants() map[grant]bool {
	all := map[grant]bool{}
	for _, r := range c.Mesh.Select(mesh.Kind{Group: gateway.APIGroup, Name: "ReferenceGrant"}) {
		for _, from := range node.Items(r.Root(), "spec", "from") {
			for _, to := range node.Items(r.Root(), "spec", "to") {
				all[grant{node.Text(from, "kind"), node.Text(from, "namespace"), node.Text(to, "kind"), r.Namespace(), node.Text(to, "name")}] = true
			}
		}
	}
	return all
}

// checkGrant is for a reference of the Gateway API to something that the input holds.
func (c *checker) checkGrant(harm string, r *manifest.Resource, at *node.Node, kind, namespace, name string) {
	if namespace == "" || r.Namespace() == "" || namespace == r.Namespace() || c.Mesh.IsPartial() {
		return
	}
	// A grant whose own namespace is unknown may be the one.
	for _, in := range []string{namespace, ""} {
		if c.grants()[grant{r.Kind(), r.Namespace(), kind, in, name}] || c.grants()[grant{r.Kind(), r.Namespace(), kind, in, ""}] {
			return
		}
	}
	c.reportUnresolved(c.Mesh.IsWhole() && !c.Mesh.PodsAreGenerated(namespace), r, at,
		"%s: no ReferenceGrant in %s lets a %s of %s name the %s %s; add one there", harm, namespace, r.Kind(), r.Namespace(), kind, name)
}
