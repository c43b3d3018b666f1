package istio

// Istio's own filters and built-in Wasm plugins.
var (
	// StatsPlugin is where the proxy has the Wasm plugin envoy.wasm.stats.
	StatsPlugin = Fact{UpTo(17), proxyBuild("1.17.0")}
	// NativeStats is where the proxy has the native filter that took its place.
	NativeStats = Fact{From(17), istioSource("1.17.0", "manifests/charts/istio-control/istio-discovery/templates/telemetryv2_1.17.yaml")}
	// AttributeGenPlugin is where the proxy has the Wasm plugin envoy.wasm.attributegen.
	AttributeGenPlugin = Fact{UpTo(17), proxyBuild("1.17.0")}
	// MetadataExchangePlugin is where the proxy has the Wasm plugin envoy.wasm.metadata_exchange.
	MetadataExchangePlugin = Fact{UpTo(19), proxyBuild("1.19.0")}
	// IstiodAddsMetadataExchange is where istiod adds the exchange itself, whatever the proxies' versions.
	IstiodAddsMetadataExchange = Fact{From(14), istioSource("1.14.0", "pilot/pkg/networking/core/v1alpha3/listener.go")}
	// Stackdriver is where the proxy has the Stackdriver and access log policy plugins.
	Stackdriver = Fact{UpTo(22), proxyBuild("1.22.0")}
	// AuthnFilter is where istiod adds the HTTP filter istio_authn, which writes the metadata of that name.
	AuthnFilter = Fact{UpTo(20), istioSource("1.21.0", "releasenotes/notes/extended-jwt.yaml")}
	// NetworkAuthnFilter is where istiod adds a network filter of that name too.
	NetworkAuthnFilter = Fact{Range{17, 19}.Set(), istioSource("1.17.0", "pilot/pkg/xds/filters/filters.go")}
	// ClaimsUnderPayload is where the JWT filter of a RequestAuthentication keeps a token's claims under ClaimsKey in its metadata.
	// Before, the key is the token's issuer.
	ClaimsUnderPayload = Fact{From(21), istioSource("1.21.0", "pilot/pkg/xds/filters/filters.go")}
)

// ClaimsKey is the key of ClaimsUnderPayload.
const ClaimsKey = "payload"

// ListClaims are the claims that Envoy splits at spaces where ClaimsUnderPayload holds.
var ListClaims = []string{"scope", "permission"}

// proxyBuild links the list of what Istio's proxy is built with at a release tag.
func proxyBuild(tag string) string { return "https://github.com/istio/proxy/blob/" + tag + "/BUILD" }
