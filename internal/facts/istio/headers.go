package istio

// The ways that Istio's proxy has to edit headers without a script.
var (
	// HeaderMutationFilter is where the proxy has the HTTP filter envoy.filters.http.header_mutation.
	HeaderMutationFilter = Fact{From(19), proxyExtensions("1.19.0")}
	// EarlyHeaderMutation is where a connection manager can edit a request before it picks a route or runs any filter.
	EarlyHeaderMutation = Fact{From(22), proxyExtensions("1.22.0")}
)

// proxyExtensions links the list of Envoy's extensions that Istio's proxy is built with at a release tag.
func proxyExtensions(tag string) string {
	return "https://github.com/istio/proxy/blob/" + tag + "/bazel/extension_config/extensions_build_config.bzl"
}
