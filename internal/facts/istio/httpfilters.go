package istio

// FilterNeed is what makes istiod add one of its own HTTP filters.
type FilterNeed int

// NeedsSetting stands for what the manifests rarely show: a port's protocol, telemetry, or one of istiod's flags.
const (
	NeedsNothing FilterNeed = iota
	NeedsSetting
	NeedsCustomPolicy
	NeedsAuthorizationPolicy
	NeedsRequestAuthentication
)

// HTTPFilter is a filter that istiod itself puts in an HTTP connection manager.
type HTTPFilter struct {
	Name string
	Need FilterNeed
	Fact
}

var (
	alwaysBuilt     = Fact{Always, istioSource("1.30.0", "pilot/pkg/networking/core/listener_builder.go")}
	corsBeforeFault = Fact{UpTo(12), istioSource("1.12.0", "pilot/pkg/networking/core/v1alpha3/listener.go")}
	corsAfterFault  = Fact{From(13), istioSource("1.13.0", "pilot/pkg/networking/core/v1alpha3/listener.go")}
)

// HTTPFilters is in the order that a request passes them.
var HTTPFilters = []HTTPFilter{
	{"istio.metadata_exchange", NeedsSetting, alwaysBuilt},
	{"envoy.filters.http.rbac", NeedsCustomPolicy, alwaysBuilt},
	{"envoy.filters.http.ext_authz", NeedsCustomPolicy, alwaysBuilt},
	{"envoy.filters.http.jwt_authn", NeedsRequestAuthentication, alwaysBuilt},
	{"istio_authn", NeedsSetting, AuthnFilter},
	{"envoy.filters.http.rbac", NeedsAuthorizationPolicy, alwaysBuilt},
	{"envoy.filters.http.grpc_web", NeedsSetting, alwaysBuilt},
	{"envoy.filters.http.grpc_stats", NeedsSetting, alwaysBuilt},
	{"istio.alpn", NeedsSetting, alwaysBuilt},
	{"envoy.filters.http.cors", NeedsNothing, corsBeforeFault},
	{"envoy.filters.http.fault", NeedsNothing, alwaysBuilt},
	{"envoy.filters.http.cors", NeedsNothing, corsAfterFault},
	{"istio.stats", NeedsSetting, alwaysBuilt},
	{"envoy.filters.http.stateful_session", NeedsSetting, alwaysBuilt},
	{"envoy.filters.http.router", NeedsNothing, alwaysBuilt},
}
