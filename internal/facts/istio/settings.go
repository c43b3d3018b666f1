package istio

// Sides is the parts of proxies on which istiod does something.
type Sides int

// A waypoint counts as a sidecar.
const (
	OnGateway Sides = 1 << iota
	OnInbound
	OnOutbound
	OnAnySide = OnGateway | OnInbound | OnOutbound
)

// Setting is a field to which istiod gives a value that a MERGE cannot take away.
type Setting struct {
	// Message is the last part of the name of the message that a patch merges into, and Path leads from there to the field.
	Message, Path string
	Sides         Sides
	// Zero is the value that protobuf cannot tell from no value. It is "" for a list, to which a MERGE appends.
	Zero string
	// Instead says what does work. For a list it says the harm first.
	Instead string
	Fact
}

const (
	connectionManager = "HttpConnectionManager"
	clientCertificate = "set forward_client_cert_details to another mode, such as FORWARD_ONLY"
)

var (
	inListenerBuilder = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/listener_builder.go")}
	inGatewayBuilder  = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/gateway.go")}
	inInboundBuilder  = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/listener_inbound.go")}
	inRouteBuilder    = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/httproute.go")}
	inRetryPolicy     = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/route/retry/retry.go")}
	inTrafficPolicy   = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/cluster_traffic_policy.go")}
)

// Settings lists those that istiod sets by default, or for a common setting of the mesh.
var Settings = []Setting{
	{connectionManager, "normalize_path", OnAnySide, "false", "set meshConfig.pathNormalization.normalization to NONE", inListenerBuilder},
	{connectionManager, "use_remote_address", OnGateway, "false", "set gatewayTopology.numTrustedProxies, or REPLACE the whole filter", inGatewayBuilder},
	{connectionManager, "forward_client_cert_details", OnGateway | OnInbound, "SANITIZE", "set forwardClientCertDetails in the proxy's config", inGatewayBuilder},
	{connectionManager, "server_name", OnGateway | OnInbound, `""`, "set server_header_transformation to PASS_THROUGH", inGatewayBuilder},
	{connectionManager, "set_current_client_cert_details.cert", OnGateway, "false", clientCertificate, inGatewayBuilder},
	{connectionManager, "set_current_client_cert_details.dns", OnGateway | OnInbound, "false", clientCertificate, inGatewayBuilder},
	{connectionManager, "set_current_client_cert_details.subject", OnGateway | OnInbound, "false", clientCertificate, inGatewayBuilder},
	{connectionManager, "set_current_client_cert_details.uri", OnGateway | OnInbound, "false", clientCertificate, inGatewayBuilder},
	{connectionManager, "proxy_100_continue", OnAnySide, "false", "set istiod's ENABLE_100_CONTINUE_HEADERS to false",
		Fact{From(23), istioSource("1.23.0", "pilot/pkg/features/experimental.go")}},
	{connectionManager, "tracing.random_sampling.value", OnAnySide, "0", "set randomSamplingPercentage in a Telemetry", inListenerBuilder},
	{connectionManager, "tracing.client_sampling.value", OnAnySide, "0", "set disableSpanReporting in a Telemetry", inListenerBuilder},
	{connectionManager, "tracing.overall_sampling.value", OnAnySide, "0", "set disableSpanReporting in a Telemetry", inListenerBuilder},
	{"Listener", "continue_on_listener_filters_timeout", OnInbound, "false", "leave it out", inInboundBuilder},
	{"RouteConfiguration", "ignore_port_in_host_matching", OnGateway, "false", "match the port in a VirtualService",
		Fact{From(15), istioSource("1.15.0", "pilot/pkg/networking/core/v1alpha3/gateway.go")}},
	{"VirtualHost", "include_request_attempt_count", OnGateway | OnOutbound, "false", "set proxyHeaders.attemptCount.disabled in the proxy's config", inRouteBuilder},
	{"Route", "route.retry_policy.num_retries", OnGateway | OnOutbound, "0", "set retries.attempts to 0 in a VirtualService", inRetryPolicy},
	{"Cluster", "lb_policy", OnGateway | OnOutbound, "ROUND_ROBIN", "set loadBalancer.simple in a DestinationRule",
		Fact{From(14), istioSource("1.14.0", "pilot/pkg/networking/core/v1alpha3/cluster.go")}},
	{"Cluster", "respect_dns_ttl", OnGateway | OnOutbound, "false", "add a cluster of your own", inTrafficPolicy},

	{connectionManager, "upgrade_configs", OnAnySide, "", "istiod has already listed websocket, and Envoy rejects a listener that lists it twice; set upgrade_configs on the routes", inListenerBuilder},
	{connectionManager, "http_filters", OnAnySide, "", "these filters land after the router, and Envoy rejects the listener; insert each with an HTTP_FILTER patch", inListenerBuilder},
	{"FilterChain", "filters", OnAnySide, "", "these filters land after the terminal one, and Envoy rejects the listener; insert each with a NETWORK_FILTER patch", inListenerBuilder},
	{"VirtualHost", "routes", OnInbound, "", "these routes land after Istio's, which takes every request; use HTTP_ROUTE with INSERT_FIRST", inRouteBuilder},
	{"Cluster", "circuit_breakers.thresholds", OnAnySide, "", "Envoy reads only the first entry for a priority, which is Istio's; set connectionPool in a DestinationRule", inTrafficPolicy},
	{"DownstreamTlsContext", "common_tls_context.alpn_protocols", OnGateway | OnInbound, "", "h2 and http/1.1 stay in the list and come first; set the server's protocol in the Gateway", inGatewayBuilder},
}
