package envoy

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Canonical names of filters that several rules speak of.
const (
	ConnectionManager = "envoy.filters.network.http_connection_manager"
	TCPProxy          = "envoy.filters.network.tcp_proxy"
	IstioAuthn        = "istio_authn"
	Router            = "envoy.filters.http.router"
	LuaFilter         = "envoy.filters.http.lua"
	ExtAuthzFilter    = "envoy.filters.http.ext_authz"
	JWTFilter         = "envoy.filters.http.jwt_authn"
	RBACFilter        = "envoy.filters.http.rbac"
	ProxyProtocol     = "envoy.filters.listener.proxy_protocol"
	TLSInspector      = "envoy.filters.listener.tls_inspector"
)

// Messages that several rules speak of.
const (
	LuaType         = "envoy.extensions.filters.http.lua.v3.Lua"
	LuaPerRouteType = LuaType + "PerRoute"
)

// FilterTypes lists the messages of the three kinds of filter.
var FilterTypes = []string{HTTPFilter, NetworkFilter, ListenerFilter}

// oldNames gives, for each kind of filter, the names from before Envoy 1.14 that differ from
// the canonical ones only in their prefix.
var oldNames = map[string]struct{ old, canonical, suffixes string }{
	HTTPFilter: {"envoy.", "envoy.filters.http.", "buffer cors csrf ext_authz fault grpc_http1_bridge " +
		"grpc_json_transcoder grpc_web gzip health_check ip_tagging lua router squash"},
	NetworkFilter: {"envoy.", "envoy.filters.network.", "client_ssl_auth echo ext_authz " +
		"http_connection_manager mongo_proxy ratelimit redis_proxy tcp_proxy"},
	ListenerFilter: {"envoy.listener.", "envoy.filters.listener.", "http_inspector original_dst " +
		"original_src proxy_protocol tls_inspector"},
}

var renamedHTTPFilters = map[string]string{
	"envoy.rate_limit":         "envoy.filters.http.ratelimit",
	"envoy.http_dynamo_filter": "envoy.filters.http.dynamo",
}

// Canonical gives the canonical name for an old one, and any other name as it is.
// The kind is HTTPFilter, NetworkFilter or ListenerFilter.
func Canonical(kind, name string) string {
	if renamed, ok := renamedHTTPFilters[name]; ok && kind == HTTPFilter {
		return renamed
	}
	names := oldNames[kind]
	if suffix, ok := strings.CutPrefix(name, names.old); ok && slices.Contains(strings.Fields(names.suffixes), suffix) {
		return names.canonical + suffix
	}
	return name
}

var httpFilterPackage = lazy.NewRegexp(`^envoy\.extensions\.filters\.http\.(\w+)\.v3`)

// Family gives the canonical name of the HTTP filter that a message configures, or "".
func Family(message string) string {
	if parts := httpFilterPackage().FindStringSubmatch(message); parts != nil {
		return "envoy.filters.http." + parts[1]
	}
	return ""
}

// configs gives the messages of the filters that Envoy could look up by name: the name after
// "envoy.filters.", then the filter's own config and, if it takes one, its per-route config.
var configs = map[string][2]string{
	"http.adaptive_concurrency":       {"AdaptiveConcurrency"},
	"http.buffer":                     {"Buffer", "BufferPerRoute"},
	"http.compressor":                 {"Compressor", "CompressorPerRoute"},
	"http.cors":                       {"Cors", "CorsPolicy"},
	"http.csrf":                       {"CsrfPolicy", "CsrfPolicy"},
	"http.dynamic_forward_proxy":      {"FilterConfig", "PerRouteConfig"},
	"http.dynamo":                     {"Dynamo"},
	"http.ext_authz":                  {"ExtAuthz", "ExtAuthzPerRoute"},
	"http.ext_proc":                   {"ExternalProcessor", "ExtProcPerRoute"},
	"http.fault":                      {"HTTPFault", "HTTPFault"},
	"http.grpc_http1_bridge":          {"Config"},
	"http.grpc_http1_reverse_bridge":  {"FilterConfig", "FilterConfigPerRoute"},
	"http.grpc_json_transcoder":       {"GrpcJsonTranscoder", "GrpcJsonTranscoder"},
	"http.grpc_stats":                 {"FilterConfig"},
	"http.grpc_web":                   {"GrpcWeb"},
	"http.gzip":                       {"Gzip"},
	"http.header_to_metadata":         {"Config", "Config"},
	"http.health_check":               {"HealthCheck"},
	"http.ip_tagging":                 {"IPTagging"},
	"http.jwt_authn":                  {"JwtAuthentication", "PerRouteConfig"},
	"http.local_ratelimit":            {"LocalRateLimit", "LocalRateLimit"},
	"http.lua":                        {"Lua", "LuaPerRoute"},
	"http.on_demand":                  {"OnDemand"},
	"http.original_src":               {"OriginalSrc"},
	"http.ratelimit":                  {"RateLimit", "RateLimitPerRoute"},
	"http.rbac":                       {"RBAC", "RBACPerRoute"},
	"http.router":                     {"Router"},
	"http.squash":                     {"Squash"},
	"http.tap":                        {"Tap"},
	"http.wasm":                       {"Wasm"},
	"listener.http_inspector":         {"HttpInspector"},
	"listener.original_dst":           {"OriginalDst"},
	"listener.original_src":           {"OriginalSrc"},
	"listener.proxy_protocol":         {"ProxyProtocol"},
	"listener.tls_inspector":          {"TlsInspector"},
	"network.client_ssl_auth":         {"ClientSSLAuth"},
	"network.direct_response":         {"Config"},
	"network.dubbo_proxy":             {"DubboProxy"},
	"network.echo":                    {"Echo"},
	"network.ext_authz":               {"ExtAuthz"},
	"network.http_connection_manager": {"HttpConnectionManager"},
	"network.kafka_broker":            {"KafkaBroker"},
	"network.local_ratelimit":         {"LocalRateLimit"},
	"network.mongo_proxy":             {"MongoProxy"},
	"network.mysql_proxy":             {"MySQLProxy"},
	"network.ratelimit":               {"RateLimit"},
	"network.rbac":                    {"RBAC"},
	"network.redis_proxy":             {"RedisProxy"},
	"network.sni_cluster":             {"SniCluster"},
	"network.tcp_proxy":               {"TcpProxy"},
	"network.thrift_proxy":            {"ThriftProxy"},
	"network.wasm":                    {"Wasm"},
	"network.zookeeper_proxy":         {"ZooKeeperProxy"},
}

// otherConfigs gives the same for extensions that are not Envoy's filters.
var otherConfigs = map[string]string{
	"envoy.file_access_log":                      "envoy.extensions.access_loggers.file.v3.FileAccessLog",
	"envoy.access_loggers.file":                  "envoy.extensions.access_loggers.file.v3.FileAccessLog",
	"envoy.access_loggers.stdout":                "envoy.extensions.access_loggers.stream.v3.StdoutAccessLog",
	"envoy.access_loggers.stderr":                "envoy.extensions.access_loggers.stream.v3.StderrAccessLog",
	"envoy.http_grpc_access_log":                 "envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig",
	"envoy.access_loggers.http_grpc":             "envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig",
	"envoy.tcp_grpc_access_log":                  "envoy.extensions.access_loggers.grpc.v3.TcpGrpcAccessLogConfig",
	"envoy.access_loggers.tcp_grpc":              "envoy.extensions.access_loggers.grpc.v3.TcpGrpcAccessLogConfig",
	"envoy.transport_sockets.raw_buffer":         "envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer",
	"envoy.retry_host_predicates.previous_hosts": "envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate",
	"envoy.filters.network.metadata_exchange":    "envoy.tcp.metadataexchange.config.MetadataExchange",
	"envoy.wasm": "envoy.extensions.filters.http.wasm.v3.Wasm",
}

// ConfigOf gives the message that configures the extension of a canonical name, or "".
func ConfigOf(name string) string { return cmp.Or(otherConfigs[name], filterMessage(name, 0)) }

// FilterOf gives the canonical name of the filter that a message configures, if ConfigOf knows it, or "".
func FilterOf(message string) string {
	path, _, _ := strings.Cut(strings.TrimPrefix(message, "envoy.extensions."), ".v3.")
	if name := "envoy." + path; message != "" && ConfigOf(name) == message {
		return name
	}
	return ""
}

// terminalFilters lists those of configs that end a chain.
var terminalFilters = []string{
	Router, ConnectionManager, TCPProxy, "envoy.filters.network.direct_response", "envoy.filters.network.echo",
	"envoy.filters.network.redis_proxy", "envoy.filters.network.thrift_proxy", "envoy.filters.network.dubbo_proxy",
}

// IsTerminal reports whether the filter of a canonical name has to be the last of its chain.
func IsTerminal(name string) bool { return slices.Contains(terminalFilters, name) }

// RouteConfigOf gives the message of an HTTP filter's per-route entries, or "".
func RouteConfigOf(name string) string { return filterMessage(name, 1) }

func filterMessage(name string, which int) string {
	path, isFilter := strings.CutPrefix(name, "envoy.filters.")
	if !isFilter || configs[path][which] == "" {
		return ""
	}
	return "envoy.extensions.filters." + path + ".v3." + configs[path][which]
}

// forkTypes are from Istio's fork of Envoy, where Wasm began.
var forkTypes = map[string]string{
	"envoy.config.filter.http.wasm.v2.Wasm":    "envoy.extensions.filters.http.wasm.v3.Wasm",
	"envoy.config.filter.network.wasm.v2.Wasm": "envoy.extensions.filters.network.wasm.v3.Wasm",
	"envoy.config.filter.network.wasm.v3.Wasm": "envoy.extensions.filters.network.wasm.v3.Wasm",
}

// Successor gives the v3 message for one of the v2 API, or "".
func Successor(message string) string {
	if t := Lookup(message); t != nil {
		return t.Successor
	}
	return forkTypes[message]
}

// IsOwn reports whether a full name is that of a type of Istio's own filters.
func IsOwn(name string) bool {
	return slices.ContainsFunc([]string{"istio.envoy.", "io.istio.", "stats.", "stackdriver.", "envoy.tcp."},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
