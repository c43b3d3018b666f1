package envoyfilter

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// WasmFilter is the canonical name of the HTTP filter that runs a Wasm module.
const WasmFilter = "envoy.filters.http.wasm"

// ProxiesOf returns each side of a workload's proxy on each of the minors. istiod patches a waypoint as it does a sidecar's inbound side.
func ProxiesOf(w *mesh.Workload, minors istio.Set) []Proxy {
	sides := map[workload.Proxy][]Context{
		workload.Gateway: {Gateway}, workload.Sidecar: {SidecarInbound, SidecarOutbound}, workload.Waypoint: {SidecarInbound},
	}
	var proxies []Proxy
	for _, side := range sides[w.Proxy] {
		for _, minor := range minors.List() {
			proxies = append(proxies, Proxy{w, side, minor})
		}
	}
	return proxies
}

// OnlyObserves reports whether the filter is one of Istio's own that decides nothing about a request, so that its place does not matter.
func (f *HTTPFilter) OnlyObserves() bool {
	return f.Patch == nil && slices.Contains([]string{
		"istio.metadata_exchange", "envoy.filters.http.grpc_stats", "istio.alpn", "istio.stats", "envoy.filters.http.stateful_session",
	}, f.Name)
}

// LuaScript returns the default script of a Lua filter, whether a patch or a TrafficExtension holds it. It is nil if there is none that parses.
func (f *HTTPFilter) LuaScript() *lua.Script {
	source := DefaultScript(f.Config)
	if f.Patch == nil && f.Policy != nil {
		source.Text = node.Text(ExtensionScript(f.Policy))
	}
	script, err := lua.Parse(source.Text)
	if err != nil || source.Text == "" {
		return nil
	}
	return script
}

var authFamilies = []string{
	envoy.ExtAuthzFilter, envoy.JWTFilter, envoy.RBACFilter, envoy.IstioAuthn,
	"envoy.filters.http.oauth2", "envoy.filters.http.basic_auth", "envoy.filters.http.api_key_auth",
}

var authWords = lazy.NewRegexp(`(?i)auth|oidc|jwt|rbac|login|sso|waf|coraza|(^|[^a-z])opa([^a-z]|$)`)

// Authorizes reports whether one of the HTTP filters that the EnvoyFilter adds or changes does.
func (f *Filter) Authorizes() bool {
	return slices.ContainsFunc(f.Patches, func(p *Patch) bool { return slices.ContainsFunc(p.HTTPFilters(), (*HTTPFilter).Authorizes) })
}

// Authorizes reports whether the filter is known to decide who gets through: by its type, by a script that answers requests itself
// on any route, or, for code that cannot be read, by its name or its phase.
func (f *HTTPFilter) Authorizes() bool {
	if slices.Contains(authFamilies, f.Family) || slices.Contains(authFamilies, f.Name) {
		return true
	}
	if (f.Patch == nil || f.Family == envoy.LuaFilter) && slices.ContainsFunc(f.Scripts(), responds) {
		return true
	}
	if script := f.LuaScript(); script != nil && !script.HandsOnRequest() {
		return script.Calls("respond")
	}
	if f.Patch == nil && f.Policy != nil {
		return authWords().MatchString(node.Text(f.Policy.Root(), "spec", "phase") + " " + f.Policy.Name())
	}
	return f.Patch != nil && authWords().MatchString(f.Name+" "+f.Patch.Resource.Name())
}

func responds(source Script) bool {
	if !strings.Contains(source.Text, "respond") {
		return false // This spares parsing the script of every route.
	}
	script, err := lua.Parse(source.Text)
	return err == nil && script.Calls("respond")
}

var networkAuthFilters = []string{"envoy.filters.network.rbac", "envoy.filters.network.ext_authz"}

// AddsAuth reports whether the patch adds an HTTP or a network filter that decides who gets through.
func (p *Patch) AddsAuth() bool {
	message := p.Config().Name
	onNetwork := message != "" && slices.Contains(lists.Map(networkAuthFilters, envoy.ConfigOf), message)
	return onNetwork || !p.Merges() && slices.ContainsFunc(p.HTTPFilters(), (*HTTPFilter).Authorizes)
}
