package targetistio

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var anchorUnmatched = declare(envoy.Always, fn.Rule{
	Code: "anchor-unmatched", Severity: fn.Warning,
	Summary: "A patch matches a filter that neither Istio nor the input gives the workload.",
	Effect:  "Unless the filter comes from elsewhere, the patch is skipped without an error.",
	Advice:  "Correct the name, or add the EnvoyFilter that inserts the filter to the input.",
})

var afterRouter = declare(envoy.Always, fn.Rule{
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
		case node.Text(anchor) == "" || p.operation() == "ADD" || p.operation() == "INSERT_FIRST" || p.operation() == "REMOVE":
		case len(inserted[anchor.Value].meeting(p.scope))+len(inserted[p.canonicalAnchor()].meeting(p.scope)) == 0 && !generates(p, plugins):
			p.report(anchorUnmatched, anchor, "neither Istio nor the input gives the workload a filter named %s, so this patch would be skipped%s",
				anchor.Value, spell.Hint(anchor.Value, append([]string{envoy.Router}, generatedNames[:2]...)))
		}
	}
}

// authnFilter holds the minors whose proxy has the filter istio_authn.
var authnFilter = envoy.UpTo(20)

// generates reports whether Istio may put the patch's anchor in a chain, for itself or as NAMESPACE.NAME for a WasmPlugin.
func generates(p *patch, plugins map[string]bool) bool {
	name := p.canonicalAnchor()
	_, plugin, _ := strings.Cut(name, ".")
	return istioMayAdd(name) || slices.Contains(generatedNames, name) || plugins[plugin] ||
		strings.HasPrefix(name, "istio.") || strings.HasPrefix(name, "extensions.istio.io/") || name == "istio_authn" && p.minors.Within(authnFilter)
}
