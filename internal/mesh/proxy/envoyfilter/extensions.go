package envoyfilter

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Extensions reads the input's WasmPlugins and TrafficExtensions as Filters, so that the rules about a selector or a script serve them too.
// They are no part of the set, and must not be reread. One with a script has the patches that would insert it, one for each of its ports.
// Those differ in nothing else, and of their nodes only the script is in the resource.
func (s *Set) Extensions() []*Filter {
	return lists.Map(s.Mesh.Editable(s.Mesh.Select(mesh.WasmPlugin, mesh.TrafficExtension)), func(r *manifest.Resource) *Filter {
		f := &Filter{Set: s, Resource: r, Spec: node.Get(r.Root(), "spec"), Attachment: policy.AttachmentOf(s.Mesh, r)}
		f.Workloads = s.ScopeOf(f.Attachment)
		if script := ExtensionScript(r); script != nil {
			f.Patches = f.insertionsOf(script)
		}
		return f
	})
}

// ExtensionScript returns the string that holds a TrafficExtension's script, or nil.
func ExtensionScript(r *manifest.Resource) *node.Node {
	if script := node.Get(r.Root(), "spec", "lua", "inlineCode"); mesh.KindOf(r) == mesh.TrafficExtension && node.IsString(script) {
		return script
	}
	return nil
}

func (f *Filter) insertionsOf(script *node.Node) []*Patch {
	// No one context stands for the clients, which are gateways and the outbound side of sidecars.
	context, asClient := Context("ANY"), ExtensionPorts(f.Spec, Gateway)
	if len(asClient) == 0 {
		context = SidecarInbound
	}
	ports := lists.Distinct(append(asClient, ExtensionPorts(f.Spec, SidecarInbound)...))
	if len(ports) == 0 || ports[0] == 0 {
		ports = []int{0}
	}
	config := envoy.Typed(envoy.LuaType, node.Entry("default_source_code", node.Map(node.Entry("inline_string", script))))
	var patches []*Patch
	for i, port := range ports {
		item := NewPatch("HTTP_FILTER", "INSERT_FIRST", ManagerMatch(context, port, ""), node.Map(node.Entry("typed_config", config)))
		p := &Patch{Filter: f, Node: item, Index: i, ProxyVersion: f.Set.proxyVersion("")}
		p.Scope = p.readScope()
		p.Minors &= istio.TrafficExtensions.Set
		patches = append(patches, p)
	}
	return patches
}

// ExtensionPorts gives the ports on which an extension runs in a context, or 0 alone for all. istiod counts a gateway as a client.
func ExtensionPorts(spec *node.Node, context Context) []int {
	otherMode := map[bool]string{true: "CLIENT", false: "SERVER"}[context == SidecarInbound]
	var ports []int
	for _, selector := range node.Items(spec, "match") {
		if node.Text(selector, "mode") == otherMode {
			continue
		}
		if len(node.Items(selector, "ports")) == 0 {
			return []int{0}
		}
		for _, port := range node.Items(selector, "ports") {
			if number, _ := node.Number(port, "number"); number != 0 {
				ports = append(ports, number)
			}
		}
	}
	if len(node.Items(spec, "match")) == 0 {
		return []int{0}
	}
	return lists.Distinct(ports)
}

// extensionFilters gives the HTTP filters of the WasmPlugins and TrafficExtensions that may reach a proxy, by phase.
// Within a phase the highest priority comes first.
func (s *Set) extensionFilters(proxy Proxy) map[Phase][]*HTTPFilter {
	policies := slices.Concat(policy.Reaching(s.Mesh, mesh.WasmPlugin, proxy.Workload), policy.Reaching(s.Mesh, mesh.TrafficExtension, proxy.Workload))
	slices.SortStableFunc(policies, func(a, b policy.Attached) int { return RankOf(a.Resource).Compare(RankOf(b.Resource)) })
	byPhase := map[Phase][]*HTTPFilter{}
	for _, p := range policies {
		spec := node.Get(p.Root(), "spec")
		ports := ExtensionPorts(spec, proxy.Context)
		f := &HTTPFilter{
			Name:   istio.PluginFilterName(p.Kind(), cmp.Or(p.Namespace(), proxy.Workload.Namespace), p.Name(), proxy.Minor),
			Family: WasmFilter, Policy: p.Resource, Present: min(p.Reaches, match.Is(len(ports) > 0)),
		}
		if !slices.Contains(ports, 0) {
			f.Present = min(f.Present, match.Unknown)
		}
		if node.Get(spec, "lua") != nil {
			f.Family = envoy.LuaFilter
		}
		if f.Name == "" || !f.Present.Possible() || cmp.Or(node.Text(spec, "type"), node.Text(spec, "wasm", "type")) == "NETWORK" {
			continue
		}
		phase := RankOf(p.Resource).Phase
		byPhase[phase] = append(byPhase[phase], f)
	}
	return byPhase
}

// phasesBefore gives the phases of extensions that istiod puts right before one of its own filters.
func phasesBefore(own istio.HTTPFilter) []Phase {
	switch {
	case own.Need == istio.NeedsRequestAuthentication:
		return []Phase{BeforeJWT}
	case own.Need == istio.NeedsAuthorizationPolicy:
		return []Phase{BeforeRBAC}
	case own.Name == "envoy.filters.http.grpc_web":
		return []Phase{AfterRBAC, LastPhase}
	}
	return nil
}
