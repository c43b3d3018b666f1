package istio

var (
	inWaypoints = "pilot/pkg/networking/core/listener_waypoint.go"
	// Up to 1.17 it is the charts' EnvoyFilters that add the stats filter.
	telemetryFilters = Fact{Always, istioSource("1.30.0", "pilot/pkg/model/telemetry.go")}
	ownFilters       = Fact{Always, istioSource("1.30.0", "pilot/pkg/xds/filters/filters.go")}
)

// otherFilters lists the filters, besides HTTPFilters and those of plugins, that Istio may put in a chain.
// The first two columns are lists of words.
var otherFilters = []struct {
	applyTo, names string
	Fact
}{
	{"LISTENER_FILTER", "envoy.filters.listener.tls_inspector envoy.filters.listener.http_inspector " +
		"envoy.filters.listener.original_dst envoy.filters.listener.original_src", ownFilters},
	{"LISTENER_FILTER", "envoy.filters.listener.proxy_protocol", Fact{From(19), istioSource("1.19.0", "pilot/pkg/xds/filters/filters.go")}},
	{"NETWORK_FILTER", "envoy.filters.network.http_connection_manager envoy.filters.network.tcp_proxy envoy.filters.network.rbac " +
		"envoy.filters.network.ext_authz envoy.filters.network.sni_cluster envoy.filters.network.mongo_proxy envoy.filters.network.mysql_proxy " +
		"envoy.filters.network.redis_proxy istio.metadata_exchange", ownFilters},
	{"NETWORK_FILTER", "istio.stats", telemetryFilters},
	{"NETWORK_FILTER", "istio_authn", NetworkAuthnFilter},
	{"NETWORK_FILTER HTTP_FILTER", "istio.stackdriver", Stackdriver},
	{"NETWORK_FILTER HTTP_FILTER", "connect_authority", Fact{From(18), istioSource("1.22.0", inWaypoints)}},
	{"HTTP_FILTER", "waypoint_downstream_peer_metadata waypoint_upstream_peer_metadata", Fact{From(19), istioSource("1.22.0", inWaypoints)}},
	{"HTTP_FILTER", "envoy.filters.http.ext_proc", Fact{From(27), istioSource("1.27.0", "pilot/pkg/xds/filters/filters.go")}},
	{"HTTP_FILTER", "envoy.filters.http.dynamic_forward_proxy", Fact{From(28), istioSource("1.28.0", inWaypoints)}},
}

// AddsFilter gives the minors on which Istio may put a filter of a name in the chains that an applyTo is for.
// It does not know the filters of plugins.
func AddsFilter(applyTo, name string) (minors Set) {
	for _, own := range HTTPFilters {
		if applyTo == "HTTP_FILTER" && own.Name == name {
			minors |= own.Set
		}
	}
	for _, own := range otherFilters {
		if hasWord(own.applyTo, applyTo) && hasWord(own.names, name) {
			minors |= own.Set
		}
	}
	return minors
}
