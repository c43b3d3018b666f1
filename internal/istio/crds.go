package istio

// PathTemplates is where an AuthorizationPolicy's paths can hold {*} and {**}.
var PathTemplates = Fact{From(22), istioSource("1.22.0", "pilot/pkg/security/authz/model/generator.go")}

// ServedVersion is a version of a kind, with the minors that serve it. None has been withdrawn, and those older than 1.5 count from there.
type ServedVersion struct {
	Version string
	Fact
}

var routingVersions = []ServedVersion{{"v1", inCRDs(22)}, {"v1beta1", inCRDs(5)}, {"v1alpha3", inCRDs(5)}}

// ServedVersions lists the versions of each kind, newest first.
var ServedVersions = map[string][]ServedVersion{
	"networking.istio.io/EnvoyFilter":         {{"v1alpha3", inCRDs(5)}},
	"networking.istio.io/VirtualService":      routingVersions,
	"networking.istio.io/DestinationRule":     routingVersions,
	"networking.istio.io/Gateway":             routingVersions,
	"networking.istio.io/ServiceEntry":        routingVersions,
	"networking.istio.io/Sidecar":             routingVersions,
	"networking.istio.io/WorkloadEntry":       {{"v1", inCRDs(22)}, {"v1beta1", inCRDs(6)}, {"v1alpha3", inCRDs(6)}},
	"networking.istio.io/WorkloadGroup":       {{"v1", inCRDs(22)}, {"v1beta1", inCRDs(13)}, {"v1alpha3", inCRDs(8)}},
	"networking.istio.io/ProxyConfig":         {{"v1beta1", inCRDs(13)}},
	"security.istio.io/AuthorizationPolicy":   {{"v1", inCRDs(17)}, {"v1beta1", inCRDs(5)}},
	"security.istio.io/RequestAuthentication": {{"v1", inCRDs(17)}, {"v1beta1", inCRDs(5)}},
	"security.istio.io/PeerAuthentication":    {{"v1", inCRDs(22)}, {"v1beta1", inCRDs(5)}},
	"telemetry.istio.io/Telemetry":            {{"v1", inCRDs(22)}, {"v1alpha1", inCRDs(10)}},
	"extensions.istio.io/WasmPlugin":          {{"v1alpha1", inCRDs(12)}},
	"extensions.istio.io/TrafficExtension":    {{"v1alpha1", inCRDs(30)}},
}

// AddedFields gives, by kind, the minors whose CRD has a field or value that the kind did not have from Istio 1.9.
// A key is the end of the field's path below spec.
var AddedFields = map[string]map[string]Fact{
	"AuthorizationPolicy": {
		"targetRef": inCRDs(20), "targetRefs": inCRDs(22), "source.notServiceAccounts": inCRDs(25), "source.serviceAccounts": inCRDs(25), "source.notTrustDomains": inCRDs(30),
		"source.trustDomains": inCRDs(30),
	},
	"DestinationRule": {
		"outlierDetection.consecutiveLocalOriginFailures": inCRDs(11), "outlierDetection.splitExternalLocalOriginErrors": inCRDs(11),
		"localityLbSetting.failoverPriority": inCRDs(12), "tls.insecureSkipVerify": inCRDs(12), "loadBalancer.simple=LEAST_REQUEST": inCRDs(14),
		"loadBalancer.warmupDurationSecs": inCRDs(14), "trafficPolicy.tunnel": inCRDs(14), "workloadSelector": inCRDs(14), "tcp.maxConnectionDuration": inCRDs(15),
		"consistentHash.maglev": inCRDs(16), "consistentHash.ringHash": inCRDs(16), "http.maxConcurrentStreams": inCRDs(21), "tcp.idleTimeout": inCRDs(21),
		"trafficPolicy.proxyProtocol": inCRDs(21), "tls.caCrl": inCRDs(22), "loadBalancer.warmup": inCRDs(24), "trafficPolicy.retryBudget": inCRDs(27),
		"httpCookie.attributes": inCRDs(28), "http.http2KeepAlive": inCRDs(31), "loadBalancer.zoneAwareLbSetting": inCRDs(31),
		"outlierDetection.outlierDetectionHttpErrorCodes": inCRDs(31), "retryBudget.budgetInterval": inCRDs(31),
	},
	"Gateway": {
		"tls.mode=OPTIONAL_MUTUAL": inCRDs(19), "tls.caCrl": inCRDs(22), "tls.credentialNames": inCRDs(26), "tls.tlsCertificates": inCRDs(26),
		"tls.caCertCredentialName": inCRDs(28), "tls.insecureSkipVerify": inCRDs(31),
	},
	"RequestAuthentication": {
		"jwtRules.outputClaimToHeaders": inCRDs(17), "targetRef": inCRDs(20), "jwtRules.fromCookies": inCRDs(21), "jwtRules.timeout": inCRDs(22), "targetRefs": inCRDs(22),
		"jwtRules.spaceDelimitedClaims": inCRDs(28),
	},
	"ServiceEntry": {
		"resolution=DNS_ROUND_ROBIN": inCRDs(12), "resolution=DYNAMIC_DNS": inCRDs(28),
	},
	"Sidecar": {
		"ingress.tls": inCRDs(13), "tls.mode=OPTIONAL_MUTUAL": inCRDs(19), "inboundConnectionPool": inCRDs(20), "ingress.connectionPool": inCRDs(20),
		"http.maxConcurrentStreams": inCRDs(21), "tcp.idleTimeout": inCRDs(21), "tls.caCrl": inCRDs(22), "tls.credentialNames": inCRDs(26), "tls.tlsCertificates": inCRDs(26),
		"tls.caCertCredentialName": inCRDs(28), "http.http2KeepAlive": inCRDs(31), "tls.insecureSkipVerify": inCRDs(31),
	},
	"Telemetry": {
		"accessLogging": inCRDs(11), "metrics": inCRDs(11), "accessLogging.filter": inCRDs(13), "tracing.useRequestIdForTraceSampling": inCRDs(13),
		"accessLogging.match": inCRDs(14), "tracing.match": inCRDs(14), "metrics.reportingInterval": inCRDs(17), "targetRef": inCRDs(20), "targetRefs": inCRDs(22),
		"tracing.enableIstioTags": inCRDs(25), "customTags.*.formatter": inCRDs(29), "tracing.disableContextPropagation": inCRDs(30),
	},
	"VirtualService": {
		"redirect.derivePort": inCRDs(12), "redirect.port": inCRDs(12), "redirect.scheme": inCRDs(12), "http.directResponse": inCRDs(15), "match.statPrefix": inCRDs(15),
		"http.mirrors": inCRDs(19), "rewrite.uriRegexRewrite": inCRDs(19), "corsPolicy.unmatchedPreflights": inCRDs(23), "retries.backoff": inCRDs(26),
		"retries.retryIgnorePreviousHosts": inCRDs(26), "redirect.prefixRewrite": inCRDs(31),
	},
	"WasmPlugin": {
		"vmConfig": inCRDs(14), "match": inCRDs(16), "failStrategy": inCRDs(19), "targetRef": inCRDs(20), "type": inCRDs(20), "targetRefs": inCRDs(22), "failStrategy=FAIL_RELOAD": inCRDs(27),
	},
	"WorkloadGroup": {
		"probe.grpc": inCRDs(25),
	},
}

// inCRDs is the fact that Istio's CRDs have something from a minor on. It links that minor's CRDs.
func inCRDs(since Minor) Fact {
	tag, path := since.String()+".0", "manifests/charts/base/files/crd-all.gen.yaml"
	switch {
	case since == 5:
		path = "manifests/base/files/crd-all.gen.yaml"
	case since < 24:
		path = "manifests/charts/base/crds/crd-all.gen.yaml"
	case since == 31:
		tag += "-rc.0"
	}
	return Fact{From(since), istioSource(tag, path)}
}
