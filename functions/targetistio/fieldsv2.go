package targetistio

import (
	"regexp"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

var fieldV2 = declare(envoy.Always, fn.Rule{
	Code: "field-v2", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "A field that Envoy's v3 API replaced, such as a cluster's `hosts` or `tls_context`, takes its new form.",
	Effect:   "The setting is dropped, or Envoy rejects it.",
	Advice:   "Run `TargetIstio`.",
	Symptoms: []string{`hidden_envoy_deprecated_\w+`},
})

const (
	downstreamTLS     = "envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext"
	upstreamTLS       = "envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext"
	vmConfigType      = "envoy.extensions.wasm.v3.VmConfig"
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
		{"tls_context", "transport_socket", tlsSocket(upstreamTLS)},
		{"drain_connections_on_host_removal", "ignore_health_on_host_removal", same},
	},
	envoy.FilterChain: {{"tls_context", "transport_socket", tlsSocket(downstreamTLS)}},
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
	"envoy.extensions.wasm.v3.PluginConfig":         {{"configuration", "configuration", stringValue}},
	vmConfigType:                                    {{"configuration", "configuration", stringValue}, {"vm", "runtime", wasmRuntime}},
	"envoy.config.core.v3.AsyncDataSource": {
		{"inline_string", "local inline_string", same}, {"inline_bytes", "local inline_bytes", same}, {"filename", "local filename", same},
	},
}

// useV3Fields leaves what it cannot convert to the API check.
func useV3Fields(p *patch, o *envoy.Object) {
	for _, r := range replacements[o.Message] {
		value, path := envoy.Get(o.Node, r.old), strings.Fields(r.new)
		if value == nil || r.old != r.new && envoy.Get(o.Node, path...) != nil {
			continue
		}
		parents, name := path[:len(path)-1], path[len(path)-1]
		converted := r.convert(value, o.Node)
		if converted == nil {
			continue
		}
		parent, err := envoy.Ensure(o.Node, parents...)
		if err != nil {
			continue
		}
		p.report(fieldV2, envoy.Key(o.Node, r.old), "Envoy's v3 API does not take %s in this form", r.old).Changed("wrote it as %s", strings.Join(path, "."))
		switch {
		case r.old == r.new:
			envoy.Put(o.Node, name, converted)
		case parent == o.Node:
			envoy.Replace(o.Node, r.old, name, converted)
		default:
			envoy.Delete(o.Node, r.old)
			envoy.Put(parent, name, converted)
		}
	}
}

func same(value, _ *node.Node) *node.Node { return value }

func either(yes, no *node.Node) conversion {
	return func(value, _ *node.Node) *node.Node {
		if node.IsTrue(value) {
			return node.Clone(yes)
		}
		return node.Clone(no)
	}
}

func under(key string, convert conversion) conversion {
	return func(value, parent *node.Node) *node.Node {
		if value = convert(value, parent); value == nil {
			return nil
		}
		return node.Map(node.Entry(key, value))
	}
}

func each(convert conversion) conversion {
	return func(value, parent *node.Node) *node.Node {
		if !node.IsList(value) {
			return nil
		}
		list := node.List()
		for _, item := range value.Content {
			if item = convert(item, parent); item == nil {
				return nil
			}
			node.Append(list, item)
		}
		return list
	}
}

// literalName refuses a wildcard, which the old and the new field read differently.
func literalName(value, _ *node.Node) *node.Node {
	if strings.Contains(value.Value, "*") {
		return nil
	}
	return node.Map(node.Entry("exact", value))
}

// safeRegex refuses what RE2 lacks of ECMAScript, such as lookahead.
func safeRegex(value, _ *node.Node) *node.Node {
	if _, err := regexp.Compile(value.Value); err != nil || !node.IsString(value) {
		return nil
	}
	return node.Map(node.Entry("google_re2", node.Map()), node.Entry("regex", value))
}

func queryValue(value, parent *node.Node) *node.Node {
	matcher := under("exact", same)(value, parent)
	if node.IsTrue(parent, "regex") {
		matcher = under("safe_regex", safeRegex)(value, parent)
	}
	if matcher == nil || value.Value == "" {
		return nil
	}
	node.Delete(parent, "regex")
	return matcher
}

func loadAssignment(hosts, cluster *node.Node) *node.Node {
	endpoints := each(under("endpoint", under("address", same)))(hosts, cluster)
	if endpoints == nil || node.Text(cluster, "name") == "" {
		return nil
	}
	return node.Map(
		node.Entry("cluster_name", node.String(node.Text(cluster, "name"))),
		node.Entry("endpoints", node.List(node.Map(node.Entry("lb_endpoints", endpoints)))),
	)
}

func tlsSocket(message string) conversion {
	return func(context, _ *node.Node) *node.Node {
		if !node.IsMap(context) {
			return nil
		}
		typed := envoy.Typed(message)
		typed.Content = append(typed.Content, context.Content...)
		return node.Map(node.Entry("name", node.String("envoy.transport_sockets.tls")), node.Entry("typed_config", typed))
	}
}

func stringValue(value, _ *node.Node) *node.Node {
	if !node.IsString(value) {
		return nil
	}
	return envoy.Typed("google.protobuf.StringValue", node.Entry("value", value))
}

func wasmRuntime(value, _ *node.Node) *node.Node {
	return node.String(strings.Replace(value.Value, "envoy.wasm.vm.", "envoy.wasm.runtime.", 1))
}
