package istio

// The minors on which Istio's own APIs can stand in for an EnvoyFilter.
var (
	// TrafficExtensions is where a Lua script or a Wasm module can be a TrafficExtension.
	TrafficExtensions = Fact{From(30), istioSource("1.30.0", "pilot/pkg/networking/core/extension/extensionfilter.go")}
	// PluginMatch is where a WasmPlugin can be limited to one direction of traffic, or to some ports.
	PluginMatch = Fact{From(16), istioSource("1.16.0", "pilot/pkg/model/extensions.go")}
	// PluginMatchesGatewayPorts is where a WasmPlugin's ports find a gateway's listeners. Before, they match none.
	PluginMatchesGatewayPorts = Fact{From(20), istioSource("1.20.0", "pilot/pkg/networking/core/v1alpha3/gateway.go")}
	// PluginFailStrategy is where a WasmPlugin can fail open.
	PluginFailStrategy = Fact{From(19), istioSource("1.19.0", "pilot/pkg/model/extensions.go")}
	// PluginReloads is where a WasmPlugin can be loaded again after a failure.
	PluginReloads = Fact{From(27), istioSource("1.27.0", "pilot/pkg/model/extensions.go")}
	// AuthzProviderHeaders is where an ext_authz provider has all of its header lists, and matches them in any case.
	AuthzProviderHeaders = Fact{From(14), istioSource("1.14.0", "pilot/pkg/security/authz/builder/extauthz.go")}
	// TopologyTrustedProxies is where gatewayTopology sets xff_num_trusted_hops.
	TopologyTrustedProxies = Fact{Always, istioSource("1.9.0", "pilot/pkg/networking/core/v1alpha3/gateway.go")}
	// TopologyProxyProtocol is where gatewayTopology adds the PROXY protocol filter to each TCP listener.
	TopologyProxyProtocol = Fact{From(20), istioSource("1.20.0", "pilot/pkg/networking/core/v1alpha3/gateway.go")}
	// TelemetryLogsByMode is where a Telemetry's access logs can have a format, and merge by match.mode as they do today.
	TelemetryLogsByMode = Fact{From(18), istioSource("1.18.0", "pilot/pkg/model/telemetry.go")}
	// LogOmitsEmptyValues is where a file log provider has omitEmptyValues.
	LogOmitsEmptyValues = Fact{From(26), istioSource("1.26.0", "pilot/pkg/model/telemetry_logging.go")}
)

// MaxExtensionScript is the most bytes of Lua in a TrafficExtension. istiod discards one with more:
// convertToTrafficExtensionWrapper in pilot/pkg/model/extensions.go.
const MaxExtensionScript = 65536

// NewestServed gives the newest apiVersion of a kind that all the minors serve, or "".
func NewestServed(group, kind string, minors Set) string {
	for _, served := range ServedVersions[group+"/"+kind] {
		if minors.Within(served.Set) {
			return group + "/" + served.Version
		}
	}
	return ""
}
