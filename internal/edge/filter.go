package edge

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// Everything here is spelled the one way that Istio 1.9 and all later versions accept.
const (
	istioGroup        = "networking.istio.io"
	connectionManager = "envoy.filters.network.http_connection_manager"
	router            = "envoy.filters.http.router"
	luaType           = "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua"
	managerType       = "type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager"
	filterPrefix      = "meshpatch."
)

// FilterName names an HTTP filter, and its dynamic metadata, so that no two configs share one.
func FilterName(pass *fn.Pass, job string) string {
	return filterPrefix + job + "." + pass.ConfigName()
}

// LuaFirst is a patch that puts a script at the front of the chain, where it sees every request and response.
// INSERT_BEFORE without an anchor does what INSERT_FIRST does, and works on Istio 1.9 too.
func LuaFirst(name, script string) *node.Node { return luaPatch(name, script, nil) }

// LuaLast is a patch that puts a script before the router, where only admitted requests arrive.
func LuaLast(name, script string) *node.Node {
	return luaPatch(name, script, node.Map(node.Entry("name", node.String(router))))
}

func luaPatch(name, script string, anchor *node.Node) *node.Node {
	return patch("HTTP_FILTER", "INSERT_BEFORE", anchor, node.Map(
		node.Entry("name", node.String(name)),
		node.Entry("typed_config", node.Map(node.Entry("@type", node.String(luaType)), node.Entry("inline_code", node.String(script)))),
	))
}

// PassServerHeader is a patch that stops Envoy from overwriting the server header of every response.
func PassServerHeader() *node.Node {
	return patch("NETWORK_FILTER", "MERGE", nil, node.Map(node.Entry("typed_config", node.Map(
		node.Entry("@type", node.String(managerType)),
		node.Entry("server_header_transformation", node.String("PASS_THROUGH")),
	))))
}

func patch(applyTo, operation string, anchor, value *node.Node) *node.Node {
	filter := node.Map(node.Entry("name", node.String(connectionManager)), node.Entry("subFilter", anchor))
	return node.Map(
		node.Entry("applyTo", node.String(applyTo)),
		node.Entry("match", node.Map(
			node.Entry("context", node.String("GATEWAY")),
			node.Entry("listener", node.Map(node.Entry("filterChain", node.Map(node.Entry("filter", filter))))),
		)),
		node.Entry("patch", node.Map(node.Entry("operation", node.String(operation)), node.Entry("value", value))),
	)
}

// Filter is an EnvoyFilter to generate.
type Filter struct {
	// Job goes into the name, as in meshpatch-JOB-CONFIG.
	Job     string
	Patches []*node.Node
	// Gateway is what the config says, and Via what the targets say, about where the filter belongs.
	Gateway *Gateway
	Via     []Binding
}

// Generate puts the filter on its gateway. After an error finding it returns nil.
func (f Filter) Generate(pass *fn.Pass) *manifest.Resource {
	site, ok := locate(pass, f.Gateway, f.Via)
	if !ok {
		return nil
	}
	metadata := node.Map(node.Entry("name", node.String("meshpatch-"+f.Job+"-"+pass.ConfigName())))
	if site.namespace != "" {
		node.Set(metadata, "namespace", node.String(site.namespace))
	}
	var priority *node.Node
	if value := f.priority(pass, site); value != 0 {
		priority = node.Int(value)
	}
	return pass.Generate(node.Map(
		node.Entry("apiVersion", node.String(istioGroup+"/v1alpha3")),
		node.Entry("kind", node.String("EnvoyFilter")),
		node.Entry("metadata", metadata),
		node.Entry("spec", node.Map(
			node.Entry("workloadSelector", node.Map(node.Entry("labels", node.StringMap(site.selector)))),
			node.Entry("priority", priority),
			node.Entry("configPatches", node.List(f.Patches...)),
		)),
	), site.near)
}
