package envoyfilter

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file tells which filters change what a policy goes by: a request's host, path and method, and a connection's port.

// configs lists the filter's own config, and those that merges and routes give it.
func (f *HTTPFilter) configs() []*node.Node {
	if f.Patch == nil {
		return nil
	}
	configs := []*node.Node{f.Config}
	for _, merge := range f.Merges {
		configs = append(configs, merge.ReadHTTPFilter(merge.Value()).Config)
	}
	for _, c := range f.Patch.Set.routeConfigs() {
		if c.Key == f.Name || c.Patch.Meets(Scope{f.Patch.Workloads.Conditions, KeyReaches(c.Key, f.Name, f.Family)}) {
			configs = append(configs, c.Config)
		}
	}
	return configs
}

// Scripts lists the readable scripts that a Lua filter may run.
func (f *HTTPFilter) Scripts() []Script {
	if f.Patch != nil || f.Policy == nil {
		return lists.FlatMap(f.configs(), Scripts)
	}
	if script := ExtensionScript(f.Policy); script != nil {
		return []Script{{Node: script, Text: script.Value, Readable: true}}
	}
	return nil
}

// opaqueFamilies run code, or call a server, that may rewrite a request. "" is a filter of unknown type.
var opaqueFamilies = []string{
	"", WasmFilter, envoy.ExtAuthzFilter, "envoy.filters.http.ext_proc", "envoy.filters.http.golang", "envoy.filters.http.dynamic_modules",
	"envoy.filters.http.grpc_json_transcoder", "envoy.filters.http.grpc_json_reverse_transcoder",
}

// RewritesTarget tells whether the filter changes the host, path or method of a request.
func (f *HTTPFilter) RewritesTarget() match.Answer {
	if _, isExtension := f.Rank(); f.Patch == nil && !isExtension {
		return match.No
	}
	answer := match.No
	if slices.Contains(opaqueFamilies, f.Family) || slices.ContainsFunc(f.configs(), hasUnreadableScript) {
		answer = match.Unknown
	}
	for _, source := range f.Scripts() {
		script, err := lua.Parse(source.Text)
		if err != nil {
			continue // Envoy does not load it.
		}
		if script.HandsOnRequest() {
			answer = match.Unknown
		}
		for _, edit := range script.RequestEdits() {
			switch edit.Name {
			case ":path", ":authority", ":method", "host":
				return match.Yes
			case "":
				answer = match.Unknown
			}
		}
	}
	return answer
}

// IsListenerFilter reports whether a listener filter is of the canonical name's type.
func IsListenerFilter(filter *node.Node, canonical string) bool {
	if config := envoy.ConfigIn(filter); config.Name != "" {
		return config.Name == envoy.ConfigOf(canonical)
	}
	return envoy.Canonical(envoy.ListenerFilter, node.Text(filter, "name")) == canonical
}

// ProxyProtocolFilters lists the listener filters in the patch's value that read PROXY headers.
func (p *Patch) ProxyProtocolFilters() []*node.Node {
	filters := append([]*node.Node{p.Value()}, node.Items(envoy.Get(p.Value(), "listener_filters"))...)
	return lists.Filter(filters, func(filter *node.Node) bool {
		return p.Operation() != "REMOVE" && IsListenerFilter(filter, envoy.ProxyProtocol)
	})
}

// TakesProxyProtocol reports whether a setting or a patch has a gateway read PROXY headers.
// A policy then sees the port that the header names, and not the listener's.
func (s *Set) TakesProxyProtocol(w *mesh.Workload) bool {
	if setting, _ := s.Mesh.ProxySetting(w, "gatewayTopology", "proxyProtocol"); !node.IsNull(setting) {
		return true
	}
	return slices.ContainsFunc(s.PatchesOnAnyMinor(w, Gateway), func(p *Patch) bool { return p.ProxyProtocolFilters() != nil })
}

// DemandsProxyProtocol reports whether every listener of a gateway refuses a connection that has no PROXY header.
func (s *Set) DemandsProxyProtocol(w *mesh.Workload) bool {
	return s.TakesProxyProtocol(w) && !slices.ContainsFunc(s.PatchesOnAnyMinor(w, Gateway), func(p *Patch) bool {
		text := strings.ToLower(strings.ReplaceAll(node.JSON(p.Value()), "_", ""))
		return strings.Contains(text, "proxyprotocol") && (strings.Contains(text, `withoutproxyprotocol":true`) || p.onListenersOf(&Patch{}) != match.Yes)
	})
}
