package headers

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// serverHeader tells which proxies leave a response's server header as the route made it.
type serverHeader struct {
	mesh *mesh.Mesh
	// transformations holds the patches that set server_header_transformation, with its value.
	transformations map[*envoyfilter.Patch]string
}

func readServerHeader(m *mesh.Mesh) *serverHeader {
	s := &serverHeader{m, map[*envoyfilter.Patch]string{}}
	minors, _ := m.Minors()
	for _, p := range envoyfilter.Shared(m, minors).Patches() {
		p.Walk(func(o *envoy.Object) {
			if value := node.Text(envoy.Get(o.Node, "server_header_transformation")); value != "" {
				s.transformations[p] = value
			}
		})
	}
	return s
}

// fault says that Envoy undoes a route's change of server, or returns "" if a proxy that serves the route may not.
func (s *serverHeader) fault(routed *manifest.Resource, change header.Change) string {
	var proxies []envoyfilter.Proxy
	bindings := route.Read(routed).Gateways()
	for _, b := range bindings {
		for _, g := range lists.FlatMap(b.In(s.mesh), s.mesh.GatewaysOf) {
			proxies = append(proxies, envoyfilter.Proxy{Workload: g.Pods(), Context: envoyfilter.Gateway})
		}
	}
	advice := "use: meshpatch run set-response-headers gateways=all remove=server"
	if change.Action != header.Remove {
		advice = "use: meshpatch run set-response-headers gateways=all set.server=VALUE"
	}
	switch anyPods := (&mesh.Workload{Proxy: workload.UnknownProxy}); {
	case len(bindings) == 0:
		advice = "set defaultConfig.proxyHeaders.server.disabled in the mesh config"
		proxies = []envoyfilter.Proxy{{Workload: anyPods, Context: envoyfilter.SidecarOutbound}}
	case len(proxies) == 0:
		proxies = []envoyfilter.Proxy{{Workload: anyPods, Context: envoyfilter.Gateway}}
	}
	if slices.ContainsFunc(proxies, func(proxy envoyfilter.Proxy) bool { return s.mayKeep(proxy, change) }) {
		return ""
	}
	return "this has no effect, since Envoy writes server again after all routes and filters, and nothing in the input tells it not to; " + advice
}

func (s *serverHeader) mayKeep(proxy envoyfilter.Proxy, change header.Change) bool {
	if disabled, _ := s.mesh.ProxySetting(proxy.Workload, "proxyHeaders", "server", "disabled"); node.IsTrue(disabled) {
		return true
	}
	name, _ := s.mesh.ProxySetting(proxy.Workload, "proxyHeaders", "server", "value")
	if change.Action == header.Set && node.Text(name) == change.Value {
		return true
	}
	for p, value := range s.transformations {
		proxy.Minor = p.Minors.Last()
		keeps := strings.EqualFold(value, "PASS_THROUGH") || strings.EqualFold(value, "APPEND_IF_ABSENT") && change.Action != header.Remove
		if keeps && p.Reaches(proxy).Possible() {
			return true
		}
	}
	return false
}
