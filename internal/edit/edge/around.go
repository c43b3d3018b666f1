package edge

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/edit/routing"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var passedThrough = fn.SharedRules.Add(fn.Rule{
	Code: "filter-tls-passthrough", Severity: fn.Warning,
	Summary: "A forged header reaches the backends of a TLS passthrough server.",
	Effect:  "The gateway does not decrypt those requests, so it cannot edit them.",
	Advice:  "End TLS on the gateway, or make those backends ignore the header.",
})

var otherHost = fn.SharedRules.Add(fn.Rule{
	Code: "filter-other-host", Severity: fn.Warning,
	Summary: "A forged header reaches the same backend under another host.",
	Effect:  "The filter goes by the `Host` header, which the client chooses.",
	Advice:  "Add that host to `hosts`, or set `gateways` alone.",
})

// WarnOfWaysAround reports the requests that reach a backend of the scopes, and that a filter for the scopes does not edit.
func (p *Pods) WarnOfWaysAround(pass *fn.Pass, scopes []routing.Scope) {
	if p.isWaypoint() {
		if !(routing.Scope{Host: routing.AnyHost}).Within(scopes...) {
			pass.Report(otherHost, fn.At(p.Workload.Resource, nil), "a waypoint routes by address, so a caller keeps a forged header by sending any other Host; leave hosts out")
		}
		return
	}
	model := xds.New(p.filters)
	servers, _ := model.Servers(p.Workload)
	var routes []xds.Routed
	for _, s := range servers {
		if mesh.KindOf(s.Gateway) == mesh.IstioGateway && p.Workload.SelectedBy(node.TextMap(s.Gateway.Root(), "spec", "selector")) != match.Yes {
			continue
		}
		if s.Passthrough && slices.ContainsFunc(scopes, func(scope routing.Scope) bool { return s.Meets(scope.Host) }) {
			pass.Report(passedThrough, fn.At(s.Gateway, nil), "port %d passes TLS through for %s, so %s cannot edit those requests", s.Port, strings.Join(s.Hosts, ", "), p.Title)
		}
		routes = append(routes, model.RoutedOn(s)...)
	}
	warnOfOtherHosts(pass, routes, scopes)
}

func warnOfOtherHosts(pass *fn.Pass, routes []xds.Routed, scopes []routing.Scope) {
	guarded := map[string]bool{}
	for _, r := range routesOf(routes, scopes) {
		for _, backend := range routing.Backends(r) {
			guarded[backend] = true
		}
	}
	reported := map[*manifest.Resource]bool{}
	for _, r := range routes {
		host := slices.IndexFunc(r.Hosts, func(host string) bool { return !(routing.Scope{Host: host}).Within(scopes...) })
		if host < 0 || reported[r.Resource] {
			continue
		}
		backends := routing.Backends(r.Resource)
		if i := slices.IndexFunc(backends, func(backend string) bool { return guarded[backend] }); i >= 0 {
			reported[r.Resource] = true
			pass.Report(otherHost, fn.At(r.Resource, nil), "a request for %q keeps a forged header, and also reaches %s; add that host to hosts, or set gateways alone", r.Hosts[host], backends[i])
		}
	}
}

// routesOf returns the resources that route the scopes. A wildcard counts for a host that nothing names.
func routesOf(routes []xds.Routed, scopes []routing.Scope) []*manifest.Resource {
	var found []*manifest.Resource
	named := map[string]bool{}
	for _, r := range routes {
		for _, host := range r.Hosts {
			if named[host] = true; (routing.Scope{Host: host}).Within(scopes...) {
				found = append(found, r.Resource)
			}
		}
	}
	unnamed := slices.DeleteFunc(slices.Clone(scopes), func(s routing.Scope) bool { return named[s.Host] })
	for _, r := range routes {
		for _, host := range r.Hosts {
			if strings.HasPrefix(host, "*") && slices.ContainsFunc(unnamed, func(s routing.Scope) bool { return s.Within(routing.Scope{Host: host}) }) {
				found = append(found, r.Resource)
			}
		}
	}
	return found
}
