package sandbox

import (
	"slices"
	"strings"
)

// istioTypes starts the names of types that only Istio's build of Envoy has. They carry telemetry and the choice of ALPN for mTLS.
var istioTypes = []string{
	"istio.", "io.istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange.", "envoy.extensions.network_filters.peer_metadata.",
	"envoy.extensions.filters.http.peer_metadata.", "envoy.extensions.filters.network.peer_metadata.", "envoy.extensions.filters.network.metadata_exchange.",
}

// confined lists the packages below envoy.extensions that open no socket and no file, except through the messages that redirect handles.
// An empty list stands for all of a group.
var confined = map[string][]string{
	"access_loggers": {"file", "filters", "fluentd", "grpc", "open_telemetry", "stats", "stream"},
	"clusters":       {"aggregate", "composite"},
	"common":         {"matching", "ratelimit"},
	"filters.common": nil,
	"filters.http": {
		"adaptive_concurrency", "admission_control", "api_key_auth", "bandwidth_limit", "basic_auth", "buffer", "cache", "cdn_loop", "composite",
		"compressor", "connect_grpc_bridge", "cors", "credential_injector", "csrf", "custom_response", "decompressor", "ext_authz", "ext_proc", "fault",
		"gcp_authn", "grpc_field_extraction", "grpc_http1_bridge", "grpc_http1_reverse_bridge", "grpc_json_transcoder", "grpc_stats", "grpc_web", "gzip",
		"header_mutation", "header_to_metadata", "health_check", "ip_tagging", "json_to_metadata", "jwt_authn", "local_ratelimit", "lua", "oauth2",
		"rate_limit_quota", "ratelimit", "rbac", "router", "set_filter_state", "set_metadata", "stateful_session", "transform", "upstream_codec", "wasm",
	},
	"filters.listener": {"http_inspector", "local_ratelimit", "original_dst", "proxy_protocol", "set_filter_state", "tls_inspector"},
	"filters.network": {
		"connection_limit", "direct_response", "dubbo_proxy", "echo", "ext_authz", "ext_proc", "http_connection_manager", "local_ratelimit", "mongo_proxy",
		"ratelimit", "rbac", "set_filter_state", "sni_cluster", "tcp_proxy", "thrift_proxy", "wasm", "zookeeper_proxy",
	},
	"http": {
		"cache.simple_http_cache", "custom_response", "early_header_mutation.header_mutation", "header_formatters", "header_validators",
		"injected_credentials", "original_ip_detection", "stateful_session",
	},
	"load_balancing_policies": {"cluster_provided", "least_request", "maglev", "override_host", "pick_first", "random", "ring_hash", "round_robin", "subset", "wrr_locality"},
	"matching":                {"common_inputs", "input_matchers.consistent_hashing", "input_matchers.ip", "input_matchers.metadata", "input_matchers.runtime_fraction"},
	"formatter":               {"cel", "metadata", "req_without_query"},
	"transport_sockets":       {"internal_upstream", "proxy_protocol", "raw_buffer", "tls"},
	"upstreams":               {"http.generic", "http.http", "http.tcp", "http.v3", "tcp"},
	"router":                  {"cluster_specifiers.lua", "cluster_specifiers.matcher"},
	"tracers":                 {"opentelemetry.samplers", "opentelemetry.resource_detectors"},
	"compression":             nil, "internal_redirect": nil, "path": nil, "rate_limit_descriptors": nil, "rbac": {"matchers", "principals"}, "request_id": nil, "retry": nil,
	"string_matcher": {"lua"},
}

// confinedElsewhere is the same for the rest of Envoy's API. Envoy rejects the v2 types of envoy.config.filter unread.
var confinedElsewhere = []string{
	"envoy.type.", "envoy.api.v2.", "envoy.config.filter.", "envoy.config.accesslog.v2.", "envoy.config.route.", "envoy.config.core.",
	"envoy.config.trace.v3.ZipkinConfig", "envoy.config.trace.v3.OpenTelemetryConfig", "envoy.config.trace.v3.DatadogConfig", "envoy.config.trace.v3.SkyWalkingConfig",
}

// Without these filters, a request gets the same answer from its stub.
var (
	errForwardProxy   = &UnsafeError{reason: "The dynamic forward proxy looks up no names: its filter is left out, and its cluster is a stub."}
	errOriginalSource = &UnsafeError{reason: "Connections to the stubs come from loopback, and not from the client's address as under TPROXY."}
)

func checkType(name string) error {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case slices.ContainsFunc(istioTypes, starts):
		return &UnsafeError{reason: "only Istio's build of Envoy has " + name, istios: true}
	case starts("envoy.extensions.filters.") && strings.Contains(name, "dynamic_forward_proxy."):
		return errForwardProxy
	case starts("envoy.extensions.filters.") && strings.Contains(name, ".original_src."):
		return errOriginalSource
	case strings.HasSuffix(name, ".TypedStruct"):
		return unsafef("its config is a TypedStruct inside a TypedStruct")
	case !starts("envoy.") || slices.ContainsFunc(confinedElsewhere, starts):
		return nil
	}
	for group, packages := range confined {
		prefix := "envoy.extensions." + group + "."
		if starts(prefix) && (packages == nil || slices.ContainsFunc(packages, func(p string) bool { return starts(prefix + p + ".") })) {
			return nil
		}
	}
	return unsafef("it cannot tell that %s stays on this machine", name)
}
