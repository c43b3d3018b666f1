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

var pinnedAway = declare(envoy.Always, fn.Rule{
	Code: "proxy-version-excludes", Severity: fn.Warning,
	Summary: "`proxyVersion` keeps a patch off the target, and no other patch takes its place there. Or, for want of a `^`, it matches a later release by accident.",
	Effect:  "The workload runs without the patch, or gets one that was written for another version.",
	Advice:  "Widen `proxyVersion` and run `TargetIstio` again, or delete the patch.",
})

const tcpProxy = "envoy.filters.network.tcp_proxy"

// generatedNames lists the filters, besides istioFilters, that Istio has put in a chain.
var generatedNames = []string{
	envoy.ConnectionManager, tcpProxy, envoy.TLSInspector, envoy.ProxyProtocol, "istio_authn",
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
		case anchor == nil || p.operation() == "ADD" || p.operation() == "INSERT_FIRST" || p.operation() == "REMOVE":
		case len(inserted[anchor.Value].meeting(p.scope))+len(inserted[p.canonicalAnchor()].meeting(p.scope)) == 0 && !j.generates(p.canonicalAnchor()):
			p.report(anchorUnmatched, anchor, "neither Istio nor the input gives the workload a filter named %s, so this patch would be skipped%s",
				anchor.Value, spell.Hint(anchor.Value, append([]string{envoy.Router}, generatedNames[:2]...)))
		}
	}
}

// generates reports whether Istio may put a filter of this name in a chain.
func (j *job) generates(name string) bool {
	if istioMayAdd(name) || slices.Contains(generatedNames, name) || strings.HasPrefix(name, "istio.") || strings.HasPrefix(name, "extensions.istio.io/") {
		return true
	}
	for _, plugin := range j.Select("extensions.istio.io", "WasmPlugin") {
		if strings.HasSuffix(name, "."+plugin.Name()) {
			return true
		}
	}
	return false
}

// checkPins warns once for each EnvoyFilter. Istio's own, which come in a set for several versions, are left out.
func checkPins(j *job) {
	purpose := func(p *patch) string { return p.applyTo() + " " + node.Text(p.value(), "name") }
	active := indexes[*patch]{}
	for _, p := range j.patches() {
		active.add(purpose(p), p.scope, p)
	}
	for _, f := range j.filters {
		for _, p := range f.patches {
			at := p.match("proxy", "proxy_version")
			if p.pin.stray != "" {
				p.report(pinnedAway, at, `this also matches Istio %s, for which the patch was not checked; start it with "^"`, p.pin.stray)
				break
			}
			uncovered := p.scope
			uncovered.minors = j.target.Minors &^ p.minors
			if uncovered.minors == 0 || p.pin.minors == 0 || f.fromIstioChart() {
				continue
			}
			for _, other := range active[purpose(p)].meeting(uncovered) {
				uncovered.minors &^= other.minors
			}
			if later := uncovered.minors & envoy.From(p.pin.minors.Last()); later != 0 && !p.coversRedirects() {
				p.report(pinnedAway, at, "this keeps the patch off Istio %s, and no other takes its place; widen it, or delete the patch", later)
				break
			}
		}
	}
}

func (f *filter) fromIstioChart() bool {
	name := strings.TrimPrefix(f.resource.Name(), "tcp-")
	return strings.HasPrefix(name, "stats-filter-1.") || strings.HasPrefix(name, "metadata-exchange-1.") || strings.HasPrefix(name, "stackdriver-")
}
