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

// readTransformations finds the patches that set server_header_transformation, with its value.
func readTransformations(m *mesh.Mesh) map[*envoyfilter.Patch]string {
	found := map[*envoyfilter.Patch]string{}
	minors, _ := m.Minors()
	for _, p := range envoyfilter.Shared(m, minors).Patches() {
		p.Walk(func(o *envoy.Object) {
			if value := node.Text(envoy.Get(o.Node, "server_header_transformation")); value != "" {
				found[p] = value
			}
		})
	}
	return found
}

// serverFault says that Envoy undoes a route's change of server, or returns "" if a proxy that serves the route may not.
func (c operations) serverFault(routed *manifest.Resource, change header.Change) string {
	var proxies []envoyfilter.Proxy
	bindings := route.Read(routed).Gateways()
	for _, b := range bindings {
		for _, g := range lists.FlatMap(b.In(c.Mesh), c.Mesh.GatewaysOf) {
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
	if slices.ContainsFunc(proxies, func(proxy envoyfilter.Proxy) bool { return c.mayKeep(proxy, change) }) {
		return ""
	}
	return "this has no effect, since Envoy writes server again after all routes and filters, and nothing in the input tells it not to; " + advice
}

func (c operations) mayKeep(proxy envoyfilter.Proxy, change header.Change) bool {
	if disabled, _ := c.Mesh.ProxySetting(proxy.Workload, "proxyHeaders", "server", "disabled"); node.IsTrue(disabled) {
		return true
	}
	name, _ := c.Mesh.ProxySetting(proxy.Workload, "proxyHeaders", "server", "value")
	if change.Action == header.Set && node.Text(name) == change.Value {
		return true
	}
	for p, value := range c.transformations() {
		proxy.Minor = p.Minors.Last()
		keeps := strings.EqualFold(value, "PASS_THROUGH") || strings.EqualFold(value, "APPEND_IF_ABSENT") && change.Action != header.Remove
		if keeps && p.Reaches(proxy).Possible() {
			return true
		}
	}
	return false
}
