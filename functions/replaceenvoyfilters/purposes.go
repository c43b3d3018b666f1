package replaceenvoyfilters

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// purpose is something that people use an EnvoyFilter for, and that Istio has an API for.
type purpose struct {
	// what is the patch's job, and api what does that job, each as a message names it.
	what, api string
	// short is the API's name in the upgrade table.
	short string
	// on is where the API exists. It is 0 for a purpose that is left to the user, whose API every minor has.
	on istio.Set
}

// The purposes that the function converts.
var (
	luaFilter     = &purpose{"Lua filter", "a TrafficExtension", "TrafficExtension", istio.TrafficExtensions.Set}
	wasmFilter    = &purpose{"Wasm filter", "a TrafficExtension", "TrafficExtension", istio.TrafficExtensions.Set}
	olderWasm     = &purpose{"Wasm filter", "a WasmPlugin", "WasmPlugin", istio.PluginMatch.Set}
	extAuthz      = &purpose{"ext_authz filter", "a CUSTOM AuthorizationPolicy", "AuthorizationPolicy", istio.AuthzProviderHeaders.Set}
	trustedHops   = &purpose{"number of trusted hops", "gatewayTopology", "gatewayTopology", istio.TopologyTrustedProxies.Set}
	proxyProtocol = &purpose{"PROXY protocol filter", "gatewayTopology", "gatewayTopology", istio.TopologyProxyProtocol.Set}
	accessLog     = &purpose{"access log", "a Telemetry", "Telemetry", istio.TelemetryLogsByMode.Set}
)

// converts is false for nil too.
func (job *purpose) converts() bool { return job != nil && job.on != 0 }

var converters = map[*purpose]func(*plan){
	luaFilter: (*plan).convertLua, wasmFilter: (*plan).convertWasm, olderWasm: (*plan).convertWasm, extAuthz: (*plan).convertExtAuthz,
	trustedHops: (*plan).convertTrustedHops, proxyProtocol: (*plan).convertProxyProtocol, accessLog: (*plan).convertAccessLog,
}

func byHand(what, field, kind string) *purpose {
	return &purpose{what: what, api: strings.TrimPrefix(field+" in ", " in ") + kind, short: kind[strings.LastIndex(kind, " ")+1:]}
}

const (
	virtualService  = "a VirtualService"
	destinationRule = "a DestinationRule"
)

// familyPurposes is for HTTP filters that the function does not convert.
var familyPurposes = map[string]*purpose{
	envoy.JWTFilter:               byHand("JWT filter", "", "a RequestAuthentication"),
	envoy.RBACFilter:              byHand("RBAC filter", "", "an AuthorizationPolicy"),
	"envoy.filters.http.cors":     byHand("CORS filter", "corsPolicy", virtualService),
	"envoy.filters.http.fault":    byHand("fault filter", "fault", virtualService),
	"envoy.filters.http.grpc_web": byHand("gRPC-Web filter", "the port protocol grpc-web", "a Service"),
}

// fieldPurposes is for settings, by the short name of their message and their field.
var fieldPurposes = func() map[string]*purpose {
	headers := byHand("change of headers", "headers", virtualService)
	pool := byHand("connection setting", "connectionPool", destinationRule)
	paths := byHand("path normalization", "pathNormalization", "the MeshConfig")
	proxyHeaders := byHand("setting of Envoy's own headers", "proxyHeaders", "the pods' ProxyConfig")
	table := map[string]*purpose{
		"HttpConnectionManager.xff_num_trusted_hops": trustedHops, "HttpConnectionManager.access_log": accessLog,
		"HttpConnectionManager.merge_slashes": paths, "HttpConnectionManager.normalize_path": paths, "HttpConnectionManager.path_with_escaped_slashes_action": paths,
		"HttpConnectionManager.server_name": proxyHeaders, "HttpConnectionManager.server_header_transformation": proxyHeaders,
		"HttpConnectionManager.generate_request_id": proxyHeaders, "HttpConnectionManager.forward_client_cert_details": proxyHeaders,
		"HttpConnectionManager.tracing": byHand("tracing setting", "tracing", "a Telemetry"),
		"Route.direct_response":         byHand("direct response", "directResponse", virtualService),
		"Route.redirect":                byHand("redirect", "redirect", virtualService),
		"RouteAction.timeout":           byHand("timeout", "timeout", virtualService),
		"RouteAction.retry_policy":      byHand("retry policy", "retries", virtualService),
		"VirtualHost.retry_policy":      byHand("retry policy", "retries", virtualService),
		"RouteAction.cors":              familyPurposes["envoy.filters.http.cors"],
		"VirtualHost.cors":              familyPurposes["envoy.filters.http.cors"],
		"Cluster.circuit_breakers":      pool, "Cluster.upstream_connection_options": pool,
		"Cluster.outlier_detection": byHand("outlier detection", "outlierDetection", destinationRule),
	}
	for _, message := range []string{"RouteConfiguration", "VirtualHost", "Route"} {
		for _, field := range []string{"request_headers_to_add", "request_headers_to_remove", "response_headers_to_add", "response_headers_to_remove"} {
			table[message+"."+field] = headers
		}
	}
	return table
}()

var addedCluster = byHand("added cluster", "", "a ServiceEntry")

// purposeOf returns nil for a patch whose job none of Istio's APIs does.
func purposeOf(p *envoyfilter.Patch, minors istio.Set) *purpose {
	switch p.ApplyTo() {
	case "HTTP_FILTER":
		if !p.Adds() {
			return nil
		}
		return purposeOfFilter(p, minors)
	case "LISTENER", "LISTENER_FILTER":
		if p.ProxyProtocolFilters() != nil && mayReachGateway(p) {
			return proxyProtocol
		}
	case "CLUSTER":
		if p.Operation() == "ADD" && envoy.Get(p.Value(), "load_assignment") != nil {
			return addedCluster
		}
	}
	var found *purpose
	p.Walk(func(o *envoy.Object) {
		for key := range node.Fields(o.Node) {
			some := fieldPurposes[o.Message[strings.LastIndex(o.Message, ".")+1:]+"."+envoy.Snake(key)]
			if some != nil && (found == nil || some.converts()) && (some != trustedHops || mayReachGateway(p)) {
				found = some
			}
		}
	})
	return found
}

func purposeOfFilter(p *envoyfilter.Patch, minors istio.Set) *purpose {
	filter := p.ReadHTTPFilter(p.Value())
	family := filter.Family
	// A plugin that is built into the proxy, as those of Istio's own EnvoyFilters are, has no module to load.
	if node.Text(envoy.Get(filter.Config, "config", "vm_config", "runtime")) == "envoy.wasm.runtime.null" {
		return nil
	}
	for _, url := range node.Texts(envoy.Get(p.Value(), "config_discovery", "type_urls")) {
		if family == "" {
			family = envoy.Family(envoy.TypeName(url))
		}
	}
	switch {
	case family == envoy.LuaFilter:
		return luaFilter
	case family == envoyfilter.WasmFilter && minors.Within(istio.TrafficExtensions.Set):
		return wasmFilter
	case family == envoyfilter.WasmFilter:
		return olderWasm
	case family == envoy.ExtAuthzFilter:
		return extAuthz
	}
	return familyPurposes[family]
}

func mayReachGateway(p *envoyfilter.Patch) bool {
	return !strings.HasPrefix(node.Text(p.Match("context")), "SIDECAR")
}
