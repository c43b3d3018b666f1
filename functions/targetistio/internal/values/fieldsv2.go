package values

import (
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var fieldV2 = rewrite.Declare(istio.Always, fn.Rule{
	Code: "field-v2", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A setting is dropped or rejected: Envoy's v3 API replaced its field.",
	Effect:   "A cluster that loses `hosts` has no endpoints, and one that loses `tls_context` sends plain text.",
	Advice:   "Run `target-istio`, which writes the new field.",
	Symptoms: []string{`hidden_envoy_deprecated_\w+`},
	Source:   istio.V2Types.Source,
})

const (
	vmConfigType      = "envoy.extensions.wasm.v3.VmConfig"
	pluginConfigType  = "envoy.extensions.wasm.v3.PluginConfig"
	headerMatcherType = "envoy.config.route.v3.HeaderMatcher"
)

// conversion gives a field's value in its new form, or nil if the value has none.
type conversion func(value, parent *node.Node) *node.Node

// replacement says what took the place of a field. The new name may be a path.
type replacement struct {
	old, new string
	convert  conversion
}

var wasmFields = []replacement{{"configuration", "config configuration", same}, {"vm_config", "config vm_config", same}}

var replacements = map[string][]replacement{
	envoy.Cluster: {
		{"hosts", "load_assignment", loadAssignment},
		{"tls_context", "transport_socket", tlsSocket(envoy.UpstreamTLS)},
		{"drain_connections_on_host_removal", "ignore_health_on_host_removal", same},
	},
	envoy.FilterChain: {{"tls_context", "transport_socket", tlsSocket(envoy.DownstreamTLS)}},
	"envoy.extensions.transport_sockets.tls.v3.CertificateValidationContext": {
		{"verify_subject_alt_name", "match_subject_alt_names", each(literalName)},
	},
	"envoy.config.core.v3.HealthCheck.HttpHealthCheck": {
		{"service_name", "service_name_matcher prefix", same},
		{"use_http2", "codec_client_type", either(node.String("HTTP2"), node.String("HTTP1"))},
	},
	envoy.ConfigOf(envoy.ConnectionManager):       {{"idle_timeout", "common_http_protocol_options idle_timeout", same}},
	"envoy.config.route.v3.RouteMatch":            {{"regex", "safe_regex", safeRegex}},
	"envoy.type.matcher.v3.StringMatcher":         {{"regex", "safe_regex", safeRegex}},
	headerMatcherType:                             {{"regex_match", "safe_regex_match", safeRegex}},
	"envoy.config.route.v3.QueryParameterMatcher": {{"value", "string_match", queryValue}},
	"envoy.config.route.v3.RouteAction": {
		{"host_rewrite", "host_rewrite_literal", same},
		{"auto_host_rewrite_header", "host_rewrite_header", same},
		{"request_mirror_policy", "request_mirror_policies", func(value, _ *node.Node) *node.Node { return node.List(value) }},
	},
	"envoy.config.route.v3.CorsPolicy": {
		{"allow_origin", "allow_origin_string_match", each(under("exact", same))},
		{"allow_origin_regex", "allow_origin_string_match", each(under("safe_regex", safeRegex))},
		{"enabled", "filter_enabled default_value numerator", either(node.Int(100), node.Int(0))},
	},
	"envoy.extensions.filters.http.dynamic_forward_proxy.v3.PerRouteConfig": {
		{"host_rewrite", "host_rewrite_literal", same},
		{"auto_host_rewrite_header", "host_rewrite_header", same},
	},
	"envoy.extensions.filters.http.fault.v3.FaultAbort":                       {{"percent", "percentage numerator", same}},
	"envoy.extensions.filters.common.fault.v3.FaultDelay":                     {{"percent", "percentage numerator", same}},
	"envoy.extensions.filters.network.redis_proxy.v3.RedisProxy":              {{"cluster", "prefix_routes catch_all_route cluster", same}},
	"envoy.extensions.filters.network.redis_proxy.v3.RedisProxy.PrefixRoutes": {{"catch_all_cluster", "catch_all_route cluster", same}},

	"envoy.extensions.filters.http.wasm.v3.Wasm":    wasmFields,
	"envoy.extensions.filters.network.wasm.v3.Wasm": wasmFields,
	vmConfigType: {{"vm", "runtime", wasmRuntime}},
	"envoy.config.core.v3.AsyncDataSource": {
		{"inline_string", "local inline_string", same}, {"inline_bytes", "local inline_bytes", same}, {"filename", "local filename", same},
	},
}

func useV3Fields(p rewrite.Patch, o *envoy.Object) {
	for _, r := range replacements[o.Message] {
		value, path := envoy.Get(o.Node, r.old), strings.Fields(r.new)
		if value == nil {
			continue
		}
		parents, name := path[:len(path)-1], path[len(path)-1]
		converted := r.convert(value, o.Node)
		parent, err := envoy.Ensure(o.Node, parents...)
		key, successor := envoy.Key(o.Node, r.old), strings.Join(path, ".")
		if converted == nil || err != nil || envoy.Get(parent, name) != nil {
			p.Report(rewrite.ApiLacking, key, "Envoy's v3 API replaced %s with %s, and this value cannot be moved there as it is; write %[2]s instead", r.old, successor)
			continue
		}
		p.RefuseIfDead(key, "the field "+r.old, istio.V2Types.Set)
		// Beside a type of the v2 API the field is not ignored: the whole patch is rejected.
		if !p.HadOldForm() {
			p.RefuseUnlessAsked(key, "the field "+r.old, istio.V2Types.Set)
		}
		p.Report(fieldV2, key, "Envoy's v3 API has no %s here", r.old).Changed("wrote it as %s", successor)
		if parent == o.Node {
			envoy.Replace(o.Node, r.old, name, converted)
		} else {
			envoy.Delete(o.Node, r.old)
			envoy.Put(parent, name, converted)
		}
	}
}

// packWasmConfiguration is for the one field that kept its name and changed its type.
func packWasmConfiguration(p rewrite.Patch, o *envoy.Object) {
	if text := node.Get(o.Node, "configuration"); node.IsString(text) {
		p.Report(fieldV2, text, "Envoy's v3 API takes a typed value here, not a string").Changed("wrapped it in a StringValue")
		node.Set(o.Node, "configuration", envoy.Typed("google.protobuf.StringValue", node.Entry("value", text)))
	}
}
