package idle

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var mergeRejected = rules.Add(fn.Rule{
	Code: "merge-rejected", Severity: fn.Error,
	Summary:  "A MERGE also reaches clusters of Istio's own that cannot take it.",
	Effect:   "Envoy rejects the update of its clusters. A running proxy keeps the old ones, and a new one never gets ready.",
	Advice:   "Narrow the patch with `match.cluster.service`.",
	Symptoms: []string{`ALPN configured for cluster \S+ which has a non-ALPN`, `cluster provided LB specified but cluster`, `HTTP3 requires a Quic`},
})

const protocolOptions = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions"

// checkBroadMerge is for a patch of every cluster. Each proxy has BlackHoleCluster, which is static and has no TLS,
// and a sidecar has passthrough clusters, which bring their own load balancer.
func (c *checker) checkBroadMerge(p *envoyfilter.Patch) {
	if p.ApplyTo() != "CLUSTER" || len(node.TextMap(p.Match("cluster"))) > 0 {
		return
	}
	value := p.Value()
	options := envoy.Unpack(node.Get(envoy.Get(value, "typed_extension_protocol_options"), protocolOptions)).Body
	plain := envoy.Get(value, "transport_socket") == nil
	r := c.reachOf(p)
	onSidecars := givesTo(p, false) && (!r.Selected || len(r.In(envoyfilter.SidecarInbound)) > 0)
	report := func(at *node.Node, why string) {
		c.report(mergeRejected, p.Filter, at, "this patch matches every cluster, and Envoy rejects them all, because %s; "+
			"name the service in match.cluster", why)
	}
	switch kind, policy := envoy.Get(value, "type"), envoy.Get(value, "lb_policy"); {
	case plain && envoy.Get(options, "auto_config") != nil:
		report(envoy.Key(options, "auto_config"), "auto_config needs ALPN, which those without TLS lack")
	case plain && envoy.Get(options, "explicit_http_config", "http3_protocol_options") != nil:
		report(envoy.Key(options, "explicit_http_config"), "HTTP/3 needs a QUIC transport socket")
	case node.Text(policy) == "CLUSTER_PROVIDED" && kind == nil && envoy.Get(value, "cluster_type") == nil:
		report(policy, "only Istio's passthrough clusters provide a load balancer")
	case strings.HasSuffix(node.Text(kind), "_DNS") && policy == nil && onSidecars && (r.Selected || !p.HasContext(envoyfilter.Gateway)):
		report(kind, "a sidecar's passthrough clusters have the lb_policy CLUSTER_PROVIDED, which DNS clusters cannot")
	case envoy.Get(value, "http_protocol_options") != nil && envoy.Get(value, "http2_protocol_options") != nil &&
		envoy.Get(value, "protocol_selection") == nil && options == nil:
		report(envoy.Key(value, "http2_protocol_options"), "options for both HTTP/1 and HTTP/2 need a protocol_selection")
	}
}
