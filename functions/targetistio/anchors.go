package targetistio

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var anchorUnmatched = declare(istio.Always, fn.Rule{
	Code: "anchor-unmatched", Severity: fn.Warning,
	Summary: "A patch matches a filter that neither Istio nor the input gives the workload.",
	Effect:  "Unless the filter comes from elsewhere, the patch is skipped without an error.",
	Advice:  "Correct the name, or add the EnvoyFilter that inserts the filter to the input.",
})

var afterRouter = declare(istio.Always, fn.Rule{
	Code: "filter-after-router", Severity: fn.Error,
	Summary:  "An HTTP filter is put after the router, which has to be last.",
	Effect:   "Envoy rejects the listener.",
	Advice:   "Use `INSERT_BEFORE` with the subFilter `envoy.filters.http.router`.",
	Symptoms: []string{`terminal filter named \S+ of type \S+ must be the last filter`, `non-terminal filter named \S+ of type \S+ is the last filter`},
})

const tcpProxy = "envoy.filters.network.tcp_proxy"

// generatedNames lists the filters, besides istioFilters, that Istio has put in a chain.
var generatedNames = []string{
	envoy.ConnectionManager, tcpProxy, envoy.TLSInspector, envoy.ProxyProtocol,
	"envoy.filters.http.wasm", "envoy.filters.http.ext_proc", "envoy.filters.http.set_filter_state", "envoy.filters.http.dynamic_forward_proxy",
	"envoy.filters.listener.http_inspector", "envoy.filters.listener.original_dst", "envoy.filters.listener.original_src",
	"envoy.filters.network.rbac", "envoy.filters.network.ext_authz", "envoy.filters.network.sni_cluster", "envoy.filters.network.wasm",
	"envoy.filters.network.mongo_proxy", "envoy.filters.network.mysql_proxy", "envoy.filters.network.redis_proxy",
	"connect_authority", "waypoint_downstream_peer_metadata", "waypoint_upstream_peer_metadata",
}

// anchor gives the name of the filter that a patch of filters is relative to, or nil.
func (p *patch) anchor() *node.Node {
	switch p.applyTo() {
	case "HTTP_FILTER":
		return p.match("listener", "filter_chain", "filter", "sub_filter", "name")
	case "NETWORK_FILTER":
		return p.match("listener", "filter_chain", "filter", "name")
	case "LISTENER_FILTER":
		return p.match("listener", "listener_filter")
	}
	return nil
}

// ignoresAnchor reports whether name is the patch's anchor, and its operation does the same without one.
func (p *patch) ignoresAnchor(name *node.Node) bool {
	return name == p.anchor() && p.applyTo() == "HTTP_FILTER" && (p.operation() == "ADD" || p.operation() == "INSERT_FIRST")
}

func (p *patch) canonicalAnchor() string {
	return envoy.Canonical(envoy.ValueTypes[p.applyTo()], node.Text(p.anchor()))
}

func checkAnchors(j *job) {
	plugins := map[string]bool{}
	for _, r := range j.All() {
		if r.Is("extensions.istio.io", "WasmPlugin") {
			plugins[r.Name()] = true
		}
	}
	inserted, routerMoved := indexes[*patch]{}, &index[*patch]{}
	for _, p := range j.patches() {
		if p.canonicalAnchor() == envoy.Router && (p.operation() == "REMOVE" || p.operation() == "REPLACE") {
			routerMoved.add(p.scope, p)
		}
		p.walk(func(o *envoy.Object) {
			if slices.Contains(filterTypes, o.Message) {
				inserted.add(node.Text(o.Node, "name"), p.scope, p)
			}
		})
	}
	for _, p := range j.patches() {
		anchor := p.anchor()
		last := p.operation() == "ADD" || p.operation() == "INSERT_AFTER" && (anchor == nil || p.canonicalAnchor() == envoy.Router)
		switch {
		case p.applyTo() == "HTTP_FILTER" && last && len(routerMoved.meeting(p.scope)) == 0:
			if !j.refused[envoy.Get(p.node, "patch", "filter_class")] {
				p.report(afterRouter, node.Get(p.node, "patch", "operation"), "%s puts this filter after the router, and Envoy rejects that; "+
					"use INSERT_BEFORE with the subFilter %s", p.operation(), envoy.Router)
			}
		case anchor == nil && strings.HasSuffix(p.applyTo(), "_FILTER") && (p.operation() == "REPLACE" || p.operation() == "REMOVE"):
			p.report(anchorUnmatched, p.node, "%s does nothing without a match on the filter's name; add one", p.operation())
		case node.Text(anchor) == "" || p.operation() == "ADD" || p.operation() == "INSERT_FIRST" || p.operation() == "REMOVE":
		case !generates(p, plugins):
			p.checkAnchor(slices.Concat(inserted[anchor.Value].meeting(p.scope), inserted[p.canonicalAnchor()].meeting(p.scope)))
		}
	}
}

// checkAnchor is given the patches that insert a filter of the anchor's name. istiod merges after all inserts.
func (p *patch) checkAnchor(inserts []*patch) {
	anchor := p.anchor()
	switch {
	case len(inserts) == 0 && anchor.Value == authnFilter:
		p.report(authnGone, anchor, "Istio %s has no filter %s, so this patch would be skipped; anchor on %s, or insert before the router",
			p.on(authnGone), authnFilter, envoy.JWTFilter)
	case len(inserts) == 0:
		p.report(anchorUnmatched, anchor, "neither Istio nor the input gives the workload a filter named %s, so this patch would be skipped%s",
			anchor.Value, spell.Hint(anchor.Value, []string{envoy.Router, envoy.ConnectionManager, tcpProxy}))
	case !p.merges() && !slices.ContainsFunc(inserts, func(other *patch) bool {
		return other.applyTo() != p.applyTo() || !p.position().before(other.position())
	}):
		p.report(anchorUnmatched, anchor, "%s is inserted only later, at %s, so this patch would be skipped; put it after that one",
			anchor.Value, inserts[0].where(inserts[0].node))
	}
}

// generates reports whether Istio may put the patch's anchor in a chain, for itself or as NAMESPACE.NAME for a WasmPlugin.
func generates(p *patch, plugins map[string]bool) bool {
	name := p.canonicalAnchor()
	if name == "istio.stackdriver" {
		return p.minors.Within(istio.Stackdriver.Set)
	}
	_, plugin, _ := strings.Cut(name, ".")
	return istioMayAdd(name) || slices.Contains(generatedNames, name) || plugins[plugin] ||
		strings.HasPrefix(name, "istio.") || strings.HasPrefix(name, "extensions.istio.io/") || name == authnFilter && (p.on(authnGone) == 0 || p.applyTo() != "HTTP_FILTER")
}
