package values

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var transportVersion = rewrite.Declare(istio.Always, fn.Rule{
	Code: "transport-api-version", Severity: fn.Warning, Unfixed: fn.Error,
	Summary:  "Up to Istio 1.22 Envoy rejects the listener: a gRPC service lacks `transport_api_version: V3`.",
	Effect:   "The proxy keeps its old listener, and a new proxy gets none.",
	Advice:   "Run `target-istio`, which adds it. Make sure that the server speaks the v3 protocol: before Istio 1.9 Envoy called its v2 service.",
	Symptoms: []string{`V2 \(and AUTO\) xDS transport protocol versions are deprecated`, `V2 xDS transport protocol version is deprecated`},
	Source:   istio.TransportV3ByDefault.Source,
})

var extensionGone = rewrite.Declare(istio.Always, fn.Rule{
	Code: "extension-gone", Severity: fn.Error,
	Summary:  "Envoy rejects the listener: Istio's proxy does not have this extension.",
	Effect:   "It is in the API, but Istio builds its proxy without it. That holds for many of Envoy's filters, the v2 gRPC protocols and Istio's old Wasm plugins.",
	Advice:   "Use a successor, such as the compressor filter for gzip or a Telemetry resource for a plugin, or remove the patch.",
	Symptoms: []string{`Using deprecated extension 'envoy\.extensions\.filters\.http\.gzip'`, `Unable to create Wasm (HTTP|network) filter`},
})

const (
	extAuthzType = "envoy.extensions.filters.http.ext_authz.v3.ExtAuthz"
	gzipType     = "envoy.extensions.filters.http.gzip.v3.Gzip"
)

var transportTypes = []string{
	extAuthzType, "envoy.extensions.filters.network.ext_authz.v3.ExtAuthz", "envoy.config.ratelimit.v3.RateLimitServiceConfig",
	"envoy.extensions.access_loggers.grpc.v3.CommonGrpcAccessLogConfig", "envoy.config.metrics.v3.MetricsServiceConfig",
	"envoy.config.core.v3.ApiConfigSource",
}

func requireV3Transport(p rewrite.Patch, o *envoy.Object) {
	const field = "transport_api_version"
	version := envoy.Get(o.Node, field)
	service := cmp.Or(envoy.Key(o.Node, "grpc_service"), envoy.Key(o.Node, "grpc_services"))
	switch {
	case node.Text(version) == "V2":
		p.Report(extensionGone, version, "Envoy no longer speaks the v2 protocol; make the server speak v3, and write V3")
	case service == nil || version != nil && version.Value != "AUTO":
	// A filter that is merged into has the field already.
	case mergesInto(p, o) || o.Parent != nil && mergesInto(p, o.Parent) && o.Parent.Message != envoy.AnyType:
	case !p.Minors.Within(istio.TransportV3ByDefault.Set) || p.HadOldForm():
		if !p.HadOldForm() {
			p = p.Only(^istio.TransportV3ByDefault.Set)
		}
		p.Report(transportVersion, service, "without transport_api_version, Istio before 1.9 called the server's v2 service, and 1.9 to 1.22 reject the config").
			Changed("set it to V3, which the server must speak")
		envoy.Put(o.Node, field, node.String("V3"))
	}
}

func refuseGzip(p rewrite.Patch, o *envoy.Object) {
	p.Report(extensionGone, o.Node, "Envoy rejects the gzip filter; use envoy.filters.http.compressor, with the gzip compressor_library")
}

// metadataFields gives the field by which a message names the filter whose metadata it reads.
var metadataFields = map[string]string{"envoy.type.matcher.v3.MetadataMatcher": "filter", "envoy.type.metadata.v3.MetadataKey": "key"}

func refuseAuthnReferences(p rewrite.Patch, o *envoy.Object) {
	if url := envoy.Unpack(o.Node).URL; o.Message == envoy.AnyType && strings.Contains(node.Text(url), "/istio.envoy.config.filter.http.authn.") {
		p.Report(rewrite.AuthnGone, url, "Istio %s has no filter of this type; use a RequestAuthentication", p.On(rewrite.AuthnGone))
	}
	if field, reads := metadataFields[o.Message]; reads && node.Text(o.Node, field) == envoy.IstioAuthn {
		p.Report(rewrite.AuthnGone, node.Get(o.Node, field), "on Istio %s nothing writes this metadata; read claims under %s instead", p.On(rewrite.AuthnGone), envoy.JWTFilter)
	}
}
