package envoyfilter

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/node"
)

// extensionFilters gives the HTTP filters of the WasmPlugins and TrafficExtensions that may reach a proxy, by phase.
// Within a phase the highest priority comes first.
func (s *Set) extensionFilters(proxy Proxy) map[string][]*HTTPFilter {
	policies := slices.Concat(s.Mesh.Policies(mesh.WasmPlugin, proxy.Workload), s.Mesh.Policies(mesh.TrafficExtension, proxy.Workload))
	slices.SortStableFunc(policies, func(a, b mesh.Policy) int { return RankOf(a.Resource).Compare(RankOf(b.Resource)) })
	byPhase := map[string][]*HTTPFilter{}
	for _, p := range policies {
		spec := node.Get(p.Root(), "spec")
		f := &HTTPFilter{
			Name:   istio.PluginFilterName(p.Kind(), cmp.Or(p.Namespace(), proxy.Workload.Namespace), p.Name(), proxy.Minor),
			Family: "envoy.filters.http.wasm", Policy: p.Resource, Present: min(p.Reaches, takesTraffic(node.Items(spec, "match"), proxy.Context)),
		}
		if node.Get(spec, "lua") != nil {
			f.Family = envoy.LuaFilter
		}
		if f.Name == "" || !f.Present.Possible() || cmp.Or(node.Text(spec, "type"), node.Text(spec, "wasm", "type")) == "NETWORK" {
			continue
		}
		phase := RankOf(p.Resource).Phase.String()
		byPhase[phase] = append(byPhase[phase], f)
	}
	return byPhase
}

// takesTraffic reads an extension's traffic selectors. istiod counts a gateway as a client.
func takesTraffic(selectors []*node.Node, context Context) match.Answer {
	otherMode := "SERVER"
	if context == SidecarInbound {
		otherMode = "CLIENT"
	}
	answer := match.Is(len(selectors) == 0)
	for _, selector := range selectors {
		switch {
		case node.Text(selector, "mode") == otherMode:
		case len(node.Items(selector, "ports")) > 0:
			answer = max(answer, match.Unknown)
		default:
			answer = match.Yes
		}
	}
	return answer
}

// phasesBefore gives the phases of extensions that istiod puts right before one of its own filters.
func phasesBefore(own istio.HTTPFilter) []string {
	switch {
	case own.Need == istio.NeedsRequestAuthentication:
		return []string{"AUTHN"}
	case own.Need == istio.NeedsAuthorizationPolicy:
		return []string{"AUTHZ"}
	case own.Name == "envoy.filters.http.grpc_web":
		return []string{"STATS", ""}
	}
	return nil
}
