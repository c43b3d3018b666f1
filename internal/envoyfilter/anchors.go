package envoyfilter

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/node"
)

// otherIstioFilters lists the filters, besides istio.HTTPFilters, that Istio has put in a chain.
var otherIstioFilters = []string{
	envoy.ConnectionManager, envoy.TCPProxy, envoy.TLSInspector, envoy.ProxyProtocol,
	"envoy.filters.http.wasm", "envoy.filters.http.ext_proc", "envoy.filters.http.set_filter_state", "envoy.filters.http.dynamic_forward_proxy",
	"envoy.filters.listener.http_inspector", "envoy.filters.listener.original_dst", "envoy.filters.listener.original_src",
	"envoy.filters.network.rbac", "envoy.filters.network.ext_authz", "envoy.filters.network.sni_cluster", "envoy.filters.network.wasm",
	"envoy.filters.network.mongo_proxy", "envoy.filters.network.mysql_proxy", "envoy.filters.network.redis_proxy",
	"connect_authority", "waypoint_downstream_peer_metadata", "waypoint_upstream_peer_metadata",
}

// Anchors finds where the filter that a patch is relative to comes from. It needs no workload in the input.
type Anchors struct {
	plugins     map[string]bool
	inserted    Indexes[*Patch]
	routerMoved Index[*Patch]
}

// Anchors reads the patches as they are now.
func (s *Set) Anchors() *Anchors {
	a := &Anchors{plugins: map[string]bool{}, inserted: Indexes[*Patch]{}}
	for _, r := range s.Mesh.List(mesh.WasmPlugin) {
		a.plugins[r.Name()] = true
	}
	for _, p := range s.Patches() {
		if p.CanonicalAnchor() == envoy.Router && (p.Operation() == "REMOVE" || p.Operation() == "REPLACE") {
			a.routerMoved.Add(p.Scope, p)
		}
		p.Walk(func(o *envoy.Object) {
			if slices.Contains(envoy.FilterTypes, o.Message) {
				a.inserted.Add(node.Text(o.Node, "name"), p.Scope, p)
			}
		})
	}
	return a
}

// FromIstio reports whether Istio may put the patch's anchor in a chain on all of the patch's minors,
// for itself or as NAMESPACE.NAME for a WasmPlugin.
func (a *Anchors) FromIstio(p *Patch) bool {
	switch name := p.CanonicalAnchor(); name {
	case "istio.stackdriver":
		return p.Minors.Within(istio.Stackdriver.Set)
	case envoy.IstioAuthn:
		return p.Minors.Within(istio.AuthnFilter.Set) || p.ApplyTo() != "HTTP_FILTER"
	default:
		_, plugin, _ := strings.Cut(name, ".")
		return IstioMayAdd(name) || slices.Contains(otherIstioFilters, name) || a.plugins[plugin] ||
			strings.HasPrefix(name, "istio.") || strings.HasPrefix(name, "extensions.istio.io/")
	}
}

// InsertedBy lists the patches that may give p's workloads a filter of its anchor's name.
// They are tooLate if istiod applies them all after p, which it never does for a MERGE.
func (a *Anchors) InsertedBy(p *Patch) (inserts []*Patch, tooLate bool) {
	inserts = slices.Concat(a.inserted[node.Text(p.Anchor())].Meeting(p.Scope), a.inserted[p.CanonicalAnchor()].Meeting(p.Scope))
	inTime := func(other *Patch) bool { return p.Merges() || other.ApplyTo() != p.ApplyTo() || !p.Before(other) }
	return inserts, len(inserts) > 0 && !slices.ContainsFunc(inserts, inTime)
}

// AfterRouter reports whether the patch puts an HTTP filter after the router, and no other patch may have moved that.
func (a *Anchors) AfterRouter(p *Patch) bool {
	slot := p.Slot()
	return p.ApplyTo() == "HTTP_FILTER" && p.InConnectionManager() && slot.After && (slot.Anchor == "" || slot.Anchor == envoy.Router) && len(a.routerMoved.Meeting(p.Scope)) == 0
}
