package edge

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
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

// ReportUnfiltered reports the requests that reach a backend of the scopes, and that a filter for the scopes does not edit.
func (p *Pods) ReportUnfiltered(pass *fn.Pass, scopes []route.Scope) {
	if p.isWaypoint() {
		if !(route.Scope{Host: route.AnyHost}).Within(scopes...) {
			pass.Report(otherHost, fn.At(p.Workload.Resource, nil), "a waypoint routes by address, so a caller keeps a forged header by sending any other Host; leave hosts out")
		}
		return
	}
	table := route.NewTable(pass.Mesh)
	servers := table.SureServers(p.Workload)
	for _, s := range servers {
		if s.Passthrough && slices.ContainsFunc(scopes, func(scope route.Scope) bool { return s.Meets(scope.Host) }) {
			pass.Report(passedThrough, fn.At(s.Gateway, nil), "port %d passes TLS through for %s, so %s cannot edit those requests", s.Port, strings.Join(s.Hosts, ", "), p.Title)
		}
	}
	warnOfOtherHosts(pass, lists.FlatMap(servers, table.On), scopes)
}

// Routers returns the resources that give the pods a route for a host of the scopes.
func (p *Pods) Routers(pass *fn.Pass, scopes []route.Scope) []*manifest.Resource {
	table := route.NewTable(pass.Mesh)
	servers, _ := table.Servers(p.Workload)
	routes := lists.FlatMap(servers, table.On)
	hosts := lists.Map(scopes, func(s route.Scope) route.Scope { return route.Scope{Host: s.Host} })
	return routesOf(routes, hosts)
}

func warnOfOtherHosts(pass *fn.Pass, routes []route.Binding, scopes []route.Scope) {
	guarded := lists.Set(lists.FlatMap(routesOf(routes, scopes), func(r *manifest.Resource) []string { return route.Read(r).Backends() }))
	reported := map[*manifest.Resource]bool{}
	for _, r := range routes {
		host := slices.IndexFunc(r.Hosts, func(host string) bool { return !(route.Scope{Host: host}).Within(scopes...) })
		if host < 0 || reported[r.Resource] {
			continue
		}
		backends := route.Read(r.Resource).Backends()
		if i := slices.IndexFunc(backends, func(backend string) bool { return guarded[backend] }); i >= 0 {
			reported[r.Resource] = true
			pass.Report(otherHost, fn.At(r.Resource, nil), "a request for %q keeps a forged header, and also reaches %s; add that host to hosts, or set gateways alone", r.Hosts[host], backends[i])
		}
	}
}

// routesOf returns the resources that route the scopes. A wildcard counts for a host that nothing names.
func routesOf(routes []route.Binding, scopes []route.Scope) []*manifest.Resource {
	var found []*manifest.Resource
	named := map[string]bool{}
	for _, r := range routes {
		for _, host := range r.Hosts {
			if named[host] = true; (route.Scope{Host: host}).Within(scopes...) {
				found = append(found, r.Resource)
			}
		}
	}
	unnamed := slices.DeleteFunc(slices.Clone(scopes), func(s route.Scope) bool { return named[s.Host] })
	for _, r := range routes {
		for _, host := range r.Hosts {
			if strings.HasPrefix(host, "*") && slices.ContainsFunc(unnamed, func(s route.Scope) bool { return s.Within(route.Scope{Host: host}) }) {
				found = append(found, r.Resource)
			}
		}
	}
	return found
}
