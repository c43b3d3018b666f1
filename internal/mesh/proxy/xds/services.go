package xds

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// ServicesIn returns the services whose hosts a pattern takes in.
func (x *Model) ServicesIn(pattern string) []*Service {
	if !strings.HasPrefix(pattern, "*") {
		return x.Services(pattern)
	}
	services := x.registry().services
	if _, namespace := x.SplitHost(pattern); namespace != "" {
		services = x.registry().byNamespace[namespace]
	}
	return lists.Filter(services, func(s *Service) bool { return route.HostWithin(s.Host, pattern) })
}

// SplitHost gives the name and the namespace in the full host of a Kubernetes Service, or neither.
func (x *Model) SplitHost(host string) (name, namespace string) {
	local, inCluster := strings.CutSuffix(host, ".svc."+x.registry().domain)
	if name, namespace, found := strings.Cut(local, "."); inCluster && found {
		return name, namespace
	}
	return "", ""
}

// MissingHost reports whether the input shows that the mesh has no service of a host. meant is the host that comes nearest, or "".
func (x *Model) MissingHost(host string) (missing bool, meant string) {
	r := x.registry()
	if r.byHost[host] != nil {
		return false, ""
	}
	name, rest, _ := strings.Cut(host, ".")
	namespace, _, _ := strings.Cut(rest, ".")
	// A Service's name and namespace with another ending is a mistake, whatever else the cluster has.
	if full := route.Qualify(name, namespace, r.domain); r.byHost[full] != nil && (r.shortNames[host] || strings.Contains(host, ":")) {
		return true, full
	}
	if _, own := x.SplitHost(host); own == "" || r.unplaced[name] {
		return !r.mayLack(host), ""
	}
	var names []string
	for _, s := range r.byNamespace[namespace][:min(len(r.byNamespace[namespace]), mostTried)] {
		if other, _ := x.SplitHost(s.Host); other != "" {
			names = append(names, other)
		}
	}
	if near := spell.Nearest(name, names); near != "" {
		meant = route.Qualify(near, namespace, r.domain)
	} else if namesakes := x.mesh.Named(mesh.ServiceKind, "", name); len(namesakes) > 0 {
		other := namesakes[0].Namespace()
		// Another namespace's Service of that name shows nothing unless its own is misspelt, or the cluster is whole.
		if x.mesh.IsWhole() || r.byNamespace[namespace] == nil && spell.Nearest(namespace, []string{other}) != "" {
			return !x.mesh.RoutesAreGenerated() && !x.mesh.PodsAreGenerated(namespace), route.Qualify(name, other, r.domain)
		}
	}
	return !r.mayLack(host), meant
}

// Subsets returns the names that DestinationRules give the subsets of a host, and whether the input is known to hold its rule.
func (x *Model) Subsets(host string) (names []string, known bool) {
	names, known = x.registry().subsets[host]
	return names, known && !x.registry().wildcardSubsets
}

// Hides says why istiod does not tell a workload's proxy of a service, or gives "".
func (x *Model) Hides(w *mesh.Workload, s *Service) string { return x.viewerOf(w).hides(s) }

const referencedServices = "envoyfilter.istio.io/referenced-services"

// leavesOut says why a waypoint, or a gateway whose clusters are filtered, has no outbound cluster for a service, or gives "".
// It follows filterWaypointOutboundServices and extraServicesForProxy in istiod.
func (x *Model) leavesOut(w *mesh.Workload, s *Service, minor istio.Minor) string {
	why := "a waypoint has the clusters of extension providers and of its own routes alone"
	switch {
	case w.Proxy == workload.Waypoint && !s.isDestination:
		if mesh.KindOf(s.Resource) == mesh.ServiceEntry && x.mesh.UsesWaypoint(s.Resource, w) != match.No {
			return ""
		}
	case w.Proxy == workload.Gateway && !s.isRouted && x.mesh.IstiodFlag("PILOT_FILTER_GATEWAY_CLUSTER_CONFIG") == "true":
		why = "with PILOT_FILTER_GATEWAY_CLUSTER_CONFIG a gateway has the clusters of extension providers and of its own routes alone"
	default:
		return ""
	}
	for _, config := range x.mesh.Configs() {
		if slices.ContainsFunc(config.ExtensionProviders(), func(item *node.Node) bool { return policy.ReadProvider(item).Host == s.Host }) {
			return ""
		}
	}
	if !istio.ReferencedServices.Has(minor) {
		return why + "; list the Service as an extension provider"
	}
	if slices.ContainsFunc(x.filters.Filters, func(f *envoyfilter.Filter) bool {
		return slices.ContainsFunc(strings.Split(f.Resource.Annotation(referencedServices), ","), func(ref string) bool {
			return ref == s.Host || ref == s.Resource.Namespace()+"/"+s.Host
		}) && f.Attachment.ReachesOn(w, minor).Possible()
	}) {
		return ""
	}
	return fmt.Sprintf("%s; annotate the EnvoyFilter with %s: %s", why, referencedServices, s.Host)
}

// filteredCluster says why one of the proxies lacks the outbound cluster of a name, although the mesh has its service, or gives "".
func (r *Reach) filteredCluster(name string) string {
	parts := strings.Split(name, "|")
	if len(parts) != 4 || !r.Selected {
		return ""
	}
	for _, s := range r.model.Services(parts[3]) {
		for _, w := range r.Workloads {
			if why := r.model.leavesOut(w, s, r.Minors.Last()); why != "" {
				return why
			}
		}
	}
	return ""
}

// Unseen returns the reach of an EnvoyFilter on pods that only an Istio Gateway's selector shows, or nil.
// They are taken to be in the Gateway's namespace, or in that of an EnvoyFilter that repeats the selector.
func (x *Model) Unseen(f *envoyfilter.Filter) *Reach {
	a := f.Attachment
	r := &Reach{Minors: x.filters.Minors, Selected: true, model: x, own: map[envoyfilter.Context]*config{}}
	for _, g := range x.unseen() {
		near := a.InRoot.Possible() || a.Namespace == g.Resource.Namespace() || len(a.Selector) > 0
		if near && len(a.Targets) == 0 && g.SelectedBy(a.Selector) {
			r.Workloads = append(r.Workloads, g.Pods())
		}
	}
	if len(r.Workloads) == 0 {
		return nil
	}
	r.byContext = map[envoyfilter.Context][]*mesh.Workload{envoyfilter.Gateway: r.Workloads}
	return r
}
