package changes

import (
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
)

// Notes holds each upgrade note from FirstWithNotes on, oldest first.
var Notes = []*Change{
	{
		ID: "gateway-renamed", Minor: 17,
		Harm:   "a Gateway API Gateway's Deployment and Service are created anew as NAME-CLASS, with a new address",
		Remedy: "keep the name with the annotation gateway.istio.io/name-override",
		Source: releaseNote("gateway-naming"),
	},
	{
		ID: "istioctl-auth-plugins", Minor: 17, Scope: Cluster,
		Harm:   "istioctl no longer has the gcp and azure auth plugins that a kubeconfig may name",
		Remedy: "use the cloud's exec plugin",
		Source: upgradeNotes(17),
	},
	{
		ID: "gateway-concurrency", Minor: 18,
		Harm:   "a gateway with a CPU limit runs as many worker threads as the limit, not one for each core of the node",
		Remedy: "set concurrency in its proxy.istio.io/config annotation, where 0 stands for all cores, or drop the limit",
		Source: releaseNote("fix-concurrency"),
	},
	{
		ID: "managed-gateway-restarts", Minor: 18,
		Harm: "a gateway that istiod deploys restarts as soon as its revision changes, and an istiod older than 1.16.5 or " +
			"1.17.3 fights over it",
		Remedy: "take that patch release first, and expect the restart",
		Source: releaseNote("gateway-api118"),
	},
	{
		ID: "gateway-chart-replicas", Minor: 19, NeedsInstall: true,
		Harm:   "the gateway chart sets no replicas unless replicaCount is given",
		Remedy: "set replicaCount",
		Source: releaseNote("46121"),
	},
	{
		ID: "envoy-filter-names", Minor: 19,
		Harm:   "an EnvoyFilter no longer matches a filter by its old name",
		Remedy: "run target-istio, which renames it",
		Source: releaseNote("deprecated-envoy-filter"),
	},
	{
		ID: "base-chart-rbac", Minor: 19,
		Harm:   "the base chart no longer has istiod-service-account and the roles that went with it",
		Remedy: "use the names of the istiod chart",
		Source: releaseNote("manifest-base-cleanup"),
	},
	{
		ID: "extension-type-url", Minor: 19,
		Harm:   "Envoy no longer finds an extension by its name alone",
		Remedy: "run target-istio, which adds typed_config",
		Source: releaseNote("no_extension_lookup_by_name"),
	},
	{
		ID: "external-name-notice", Minor: 20, Scope: Nobody,
		Harm:   "the note gives notice of external-name-alias, which comes in 1.21",
		Source: releaseNote("external-name"),
	},
	{
		ID: "tcp-filter-order", Minor: 20,
		Harm:   "TCP filters run in the order of HTTP's: metadata exchange, CUSTOM authorization, authentication, authorization, stats",
		Remedy: "make sure that the new order suits it",
		Source: releaseNote("filter-order"),
	},
	{
		ID: "sidecar-startup-probe", Minor: 20, Scope: Everyone,
		Harm: "sidecars get a startup probe, and a pod whose proxy is not ready in 10 minutes is ended",
		OptOuts: []OptOut{
			chartValue(settings.Istiod, "global.proxy.startupProbe.enabled", "false"),
			chartValue(settings.Istiod, "global.proxy.readinessInitialDelaySeconds", "1"),
			chartValue(settings.Istiod, "global.proxy.readinessPeriodSeconds", "2"),
			chartValue(settings.Istiod, "global.proxy.readinessFailureThreshold", "30"),
		},
		Source: releaseNote("startupProbe"),
	},
	{
		// Without the flag, setAutoSniAndAutoSanValidation does not check the certificate's name either.
		ID: "auto-sni", Minor: 21, Hardens: true,
		Harm: "TLS that a DestinationRule originates without sni takes it from the Host header, and the certificate must have " +
			"that name",
		Remedy:  "set sni",
		OptOuts: []OptOut{IstiodFlag("ENABLE_AUTO_SNI", "false")},
		Source:  releaseNote("enable-auto-sni"),
	},
	{
		ID: "verify-certificate", Minor: 21, Hardens: true,
		Harm:    "TLS that a DestinationRule originates without a CA is verified against the system's roots",
		Remedy:  "give caCertificates or credentialName, or set insecureSkipVerify on purpose",
		OptOuts: []OptOut{IstiodFlag("VERIFY_CERTIFICATE_AT_CLIENT", "false")},
		Source:  releaseNote("enable-verify-certificate-at-client"),
	},
	{
		ID: "external-name-alias", Minor: 21,
		Harm: "an ExternalName Service is only an alias, so routes need its target in the mesh, and DestinationRules for it " +
			"are ignored",
		Remedy:  "add a ServiceEntry for the target, and name that host",
		OptOuts: []OptOut{IstiodFlag("ENABLE_EXTERNAL_NAME_ALIAS", "false")},
		Source:  releaseNote("external-name-on"),
	},
	{
		ID: "gateway-name-label", Minor: 21, Lasts: ^istio.IstioGatewayNameLabel.Set,
		Harm:   "the label istio.io/gateway-name gives way to another, and the pods of a new gateway lack it from 1.24",
		Remedy: "select by gateway.networking.k8s.io/gateway-name",
		Source: releaseNote("gateway-infra-gep"),
	},
	{
		ID: "wildcard-host-order", Minor: 21,
		Harm:    "of two VirtualServices with overlapping wildcard hosts, sidecars take the narrower and no longer the older",
		Remedy:  "make sure that the narrower is meant to win",
		OptOuts: []OptOut{IstiodFlag("PERSIST_OLDEST_FIRST_HEURISTIC_FOR_VIRTUAL_SERVICE_HOST_MATCHING", "true")},
		Source:  releaseNote("45415-overlapping-wildcards"),
	},
	{
		ID: "delta-xds", Minor: 22, Scope: Everyone,
		Harm:    "proxies get their config over delta xDS",
		OptOuts: []OptOut{ProxyFlag("ISTIO_DELTA_XDS", "false")},
		Source:  releaseNote("delta-xds-default"),
	},
	{
		ID: "default-zipkin", Minor: 22, OldChartsOptOut: true,
		Harm:    "proxies no longer send traces to zipkin.istio-system by default",
		Remedy:  "add an extension provider for it, and a Telemetry that names the provider",
		OptOuts: []OptOut{chartValue(settings.Istiod, "meshConfig.defaultConfig.tracing.zipkin.address", "zipkin.istio-system:9411")},
		Source:  releaseNote("drop-default-tracing"),
	},
	{
		ID: "resource-scoping", Minor: 22, NeedsInstall: true,
		Harm:    "istiod ignores Istio's resources in a namespace that discoverySelectors leave out",
		Remedy:  "label the namespace, or move the resource",
		OptOuts: []OptOut{IstiodFlag("ENABLE_ENHANCED_RESOURCE_SCOPING", "false")},
		Source:  releaseNote("enable-enhanced-scope"),
	},
	{
		ID: "passthrough-target-port", Minor: 22,
		Harm:    "a ServiceEntry with resolution NONE sends traffic to its targetPort",
		Remedy:  "delete targetPort",
		OptOuts: []OptOut{IstiodFlag("ENABLE_RESOLUTION_NONE_TARGET_PORT", "false")},
		Source:  releaseNote("targetPort-service-entry"),
	},
	{
		ID: "waypoint-attachment", Minor: 22,
		Harm:   "a waypoint serves only what names it in the label istio.io/use-waypoint",
		Remedy: "give the namespace or its Services that label",
		Source: releaseNote("49700"),
	},
	{
		ID: "protobuf-packages", Minor: 23, Scope: Cluster,
		Harm:   "Go and protobuf clients of Istio's API find each type in one package only",
		Remedy: "change their imports",
		Source: upgradeNotes(23),
	},
	{
		ID: "defaults-1-24", Minor: 24, Scope: Everyone,
		Harm: "inbound requests are retried on a reset, a 503 is no longer retried, DestinationRules with different exportTo " +
			"are not merged, their TLS settings win for external services, stats are created late, and the overload manager " +
			"spares static listeners",
		OptOuts: []OptOut{
			IstiodFlag("ENABLE_INBOUND_RETRY_POLICY", "false"),
			IstiodFlag("EXCLUDE_UNSAFE_503_FROM_DEFAULT_RETRY", "false"),
			IstiodFlag("PREFER_DESTINATIONRULE_TLS_FOR_EXTERNAL_SERVICES", "false"),
			IstiodFlag("ENABLE_ENHANCED_DESTINATIONRULE_MERGE", "false"),
			ProxyFlag("ENABLE_DEFERRED_STATS_CREATION", "false"),
			ProxyFlag("BYPASS_OVERLOAD_MANAGER_FOR_STATIC_LISTENERS", "false"),
		},
		Source: upgradeNotes(24),
	},
	{
		ID: "base-chart-crds", Minor: 24, NeedsInstall: true,
		Harm:   "the base chart holds the CRDs as templates, and Helm refuses to take over those that are there",
		Remedy: "first give Istio's CRDs in the cluster Helm's label and release annotations, or set base.enableCRDTemplates to false",
		Source: releaseNote("53318"),
	},
	{
		ID: "istiod-remote-chart", Minor: 24, NeedsInstall: true,
		Harm: "the istiod-remote chart is no longer published",
		Remedy: "install the base chart, and the istiod chart with profile: remote; hand istio-reader-service-account over to base first, " +
			"since the primary cluster's remote secret stops working if Helm deletes that",
		Source: releaseNote("53294"),
	},
	{
		ID: "duplicate-host-order", Minor: 24,
		Harm:    "of two services or mesh routes for one host, a sidecar takes that of its own namespace, and then a Kubernetes Service",
		Remedy:  "remove one of the two",
		OptOuts: []OptOut{IstiodFlag("PILOT_UNIFIED_SIDECAR_SCOPE", "false")},
		Source:  releaseNote("sidecar-scope-unit"),
	},
	{
		ID: "telemetry-cel", Minor: 24, Lasts: istio.From(24),
		Harm:   "an expression in a Telemetry no longer finds the attributes of the Wasm extension",
		Remedy: "use filter_state.downstream_peer, filter_state.upstream_peer and xds.node",
		Source: releaseNote("telemetry-cel"),
	},
	{
		ID: "certificate-expiry-metrics", Minor: 24, Scope: Nobody,
		Harm:   "the note corrects the documentation of two metrics",
		Source: releaseNote("refactor-keycertbundle"),
	},
	{
		ID: "iptables-repair-offered", Minor: 25, Scope: Nobody,
		Harm:   "the CNI agent can repair the iptables rules of ambient pods, if asked",
		Source: releaseNote("53906"),
	},
	{
		ID: "dns-obeys-exclusions", Minor: 25, Began: 23,
		Harm:   "a sidecar no longer captures DNS queries that its pod's exclusions cover, which began in 1.23",
		Remedy: "leave port 53 and the resolver's address out of the exclusion",
		Source: releaseNote("53998"),
	},
	{
		ID: "ambient-dns-capture", Minor: 25, Scope: Everyone,
		Harm:    "ztunnel answers the DNS queries of each ambient pod that starts after the upgrade",
		OptOuts: []OptOut{chartValue(settings.CNI, "ambient.dnsCapture", "false")},
		Source:  releaseNote("ambient-dns-on"),
	},
	{
		ID: "grafana-version", Minor: 25, Scope: Cluster,
		Harm:   "Istio's dashboards need Grafana 7.2 or later",
		Remedy: "upgrade Grafana if it is older",
		Source: releaseNote("grafana-rate-interval"),
	},
	{
		ID: "opencensus-removed", Minor: 25, Lasts: istio.From(25), NeedsInstall: true,
		Harm:   "Envoy has no OpenCensus tracer, so no traces are sent",
		Remedy: "send them with an opentelemetry provider",
		Source: releaseNote("opencensus-removal"),
	},
	{
		ID: "ztunnel-release-name", Minor: 25, Lasts: istio.Only(25).Set(), NeedsInstall: true,
		Harm:   "ztunnel's resources take the name of the Helm release, and istiod trusts only the service account ztunnel",
		Remedy: "set resourceName to ztunnel",
		Source: releaseNote("ztunnel-helm-chart"),
	},
	{
		ID: "internal-addresses", Minor: 25, Scope: Everyone,
		Harm:   "gateways no longer take private addresses for internal, so they drop such callers' x-envoy headers",
		Remedy: "if you rely on those, list your networks in meshNetworks and set ENABLE_HCM_INTERNAL_NETWORKS",
		Source: releaseNote("53402"),
	},
	{
		ID: "tracer-removal-notice", Minor: 26, Scope: Nobody,
		Harm:   "the note gives notice of lightstep-removed, which comes in 1.27",
		Source: releaseNote("warn-deprecated-provider"),
	},
	{
		ID: "ztunnel-fixed-name", Minor: 26, NeedsInstall: true,
		Harm:   "ztunnel's resources are named ztunnel again, so its pods are replaced all at once",
		Remedy: "set resourceName to the name that they have",
		Source: releaseNote("ztunnel-helm-chart-revert"),
	},
	{
		ID: "several-certificates", Minor: 27, Scope: Nobody,
		Harm:   "a Gateway's server can have several certificates",
		Source: releaseNote("36181-gateway-rsa-ecdsa"),
	},
	{
		ID: "dashboard-ids", Minor: 27, Scope: Cluster,
		Harm:   "Istio's Grafana dashboards link to one another by fixed IDs",
		Remedy: "import them again if you use them",
		Source: releaseNote("50124"),
	},
	{
		ID: "lightstep-removed", Minor: 27, Lasts: istio.From(27), NeedsInstall: true,
		Harm:   "Istio no longer supports the Lightstep tracer",
		Remedy: "send traces with an opentelemetry provider",
		Source: releaseNote("54002"),
	},
	{
		ID: "native-sidecars", Minor: 27, Scope: Everyone,
		Harm:    "istio-proxy is an init container, which a webhook or controller that looks among the containers misses",
		OptOuts: []OptOut{IstiodFlag("ENABLE_NATIVE_SIDECARS", "false")},
		Source:  releaseNote("native-sidecar-default"),
	},
	{
		ID: "traffic-distribution", Minor: 27, Scope: Nobody,
		Harm:   "a Service can ask for a traffic distribution",
		Source: releaseNote("pilot-svc-trafficDistribution"),
	},
	{
		ID: "sidecar-seccomp", Minor: 28, Scope: Nobody,
		Harm:   "sidecars can be given a seccomp profile",
		Source: releaseNote("57004"),
	},
	{
		ID: "inference-pool-v1", Minor: 28, Lasts: istio.From(28),
		Harm: "istiod no longer reads the alpha InferencePool",
		Remedy: "install the CRD and an endpoint picker for inference.networking.k8s.io/v1, add the pool in that group, " +
			"and switch its routes over with the upgrade",
		Source: releaseNote("57219"),
	},
	{
		ID: "ztunnel-passthrough", Minor: 28,
		Harm:   "an older ztunnel refuses a ServiceEntry with resolution NONE, so traffic to a new one skips its waypoint",
		Remedy: "upgrade ztunnel right after istiod, and change no such entry in between",
		Source: releaseNote("57656"),
	},
	{
		ID: "backend-tls-policy-v1", Minor: 28, Lasts: istio.From(28),
		Harm:   "istiod reads only v1 of BackendTLSPolicy, and without it sends plain text to the backend",
		Remedy: "install Gateway API 1.4 or later, and change the apiVersion",
		Source: releaseNote("gtw-140"),
	},
	{
		ID: "metric-rotation", Minor: 28, NeedsSuccessor: true, NeedsInstall: true,
		Harm:    "the flags that rotate metrics are gone, so stale series pile up in the proxies",
		Remedy:  "give the pods the annotation sidecar.istio.io/statsEvictionInterval",
		Removes: []string{"METRIC_ROTATION_INTERVAL", "METRIC_GRACEFUL_DELETION_INTERVAL"},
		Source:  releaseNote("remove-metric-rotation"),
	},
	{
		ID: "stats-compression", Minor: 29,
		Harm:   "the annotation sidecar.istio.io/statsCompression is not read, and metrics are compressed as the scraper asks",
		Remedy: "delete it, or set statsCompression in proxy.istio.io/config",
		Source: releaseNote("48051"),
	},
	{
		ID: "ambient-dns-repeated", Minor: 29, Scope: Nobody,
		Harm:   "the note repeats ambient-dns-capture of 1.25",
		Source: upgradeNotes(29),
	},
	{
		ID: "ztunnel-dry-run", Minor: 29, Lasts: istio.From(29), NeedsInstall: true,
		Harm:   "a ztunnel older than 1.29 enforces the dry-run policies that istiod sends it",
		Remedy: "upgrade ztunnel before you set AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY",
		Source: releaseNote("authz-dry-run-ambient"),
	},
	{
		ID: "debug-endpoint-auth", Minor: 29, Hardens: true,
		Harm:    "istiod's debug endpoints show a tool outside its namespace only the proxies of the tool's own",
		Remedy:  "list the namespace in DEBUG_ENDPOINT_AUTH_ALLOWED_NAMESPACES, or move the tool",
		OptOuts: []OptOut{IstiodFlag("ENABLE_DEBUG_ENDPOINT_AUTH", "false")},
		Source:  releaseNote("debug-endpoint-authorization"),
	},
	{
		ID: "circuit-breaker-gauges", Minor: 29,
		Harm:    "proxies no longer report what remains of a circuit breaker's limits",
		Remedy:  "use the gauges that say whether it is open",
		OptOuts: []OptOut{IstiodFlag("DISABLE_TRACK_REMAINING_CB_METRICS", "false")},
		Source:  releaseNote("disable-track-remaining-cb-metrics"),
	},
	{
		ID: "base-chart-repeated", Minor: 29, Scope: Nobody,
		Harm:   "the note repeats base-chart-rbac of 1.19",
		Source: upgradeNotes(29),
	},
	{
		ID: "iptables-repair", Minor: 29, Scope: Everyone,
		Harm:    "the CNI agent rewrites the iptables rules of running ambient pods when it starts",
		OptOuts: []OptOut{chartValue(settings.CNI, "ambient.reconcileIptablesOnStartup", "false")},
		Source:  releaseNote("reconcile-iptables-default-true"),
	},
	{
		ID: "cni-config-mode", Minor: 30, Scope: Everyone, NeedsInstall: true,
		Harm:   "only root can read the CNI config on a node",
		Remedy: "if a tool reads it as a member of the group, set the CNI agent's CNI_CONF_GROUP_READ",
		Source: releaseNote("59075"),
	},
	{
		ID: "cni-excluded-namespaces", Minor: 30, Lasts: istio.From(30), NeedsInstall: true,
		Harm:   "the CNI agent takes the pods of an excluded namespace out of the ambient mesh, so no policy holds for them",
		Remedy: "drop the exclusion or the label",
		Source: releaseNote("59295"),
	},
	{
		ID: "untaint-flag", Minor: 30, NeedsInstall: true,
		Harm:   "the chart sets PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS itself when taint.enabled is on",
		Remedy: "delete the variable",
		Source: releaseNote("helm-fix-untaint-controller"),
	},
	{
		ID: "service-namespace-order", Minor: 30,
		Harm: "for a route to a host that several other namespaces define, a sidecar takes the Kubernetes Service or else the " +
			"oldest, not the first by name",
		Remedy:  "remove one of the two",
		OptOuts: []OptOut{IstiodFlag("PILOT_SIDECAR_PICK_BEST_SERVICE_NAMESPACE", "false")},
		Source:  releaseNote("sidecar-pick-best-service-namespace"),
	},
	{
		ID: "xds-debug-auth", Minor: 30, Scope: Cluster,
		Harm:   "istiod's xDS debug endpoints on the plaintext port 15010 need credentials",
		Remedy: "move scripts that use istioctl --plaintext to the secure port",
		Source: releaseNote("statusgen-xds-auth"),
	},
	{
		ID: "unhealthy-endpoints", Minor: 31, Scope: Everyone,
		Harm:    "proxies are sent unhealthy endpoints too, unless outlier detection sets minHealthPercent",
		OptOuts: []OptOut{IstiodFlag("PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS", "false")},
		Source:  releaseNote("60690"),
	},
	{
		ID: "vm-tunnel-label", Minor: 31, Scope: Cluster,
		Harm:   "VMs that registered themselves earlier are still reached without HBONE",
		Remedy: "let them register again, or label their WorkloadEntries networking.istio.io/tunnel=http",
		Source: releaseNote("60788"),
	},
	{
		ID: "gateway-span-flag", Minor: 31, NeedsInstall: true,
		Harm:    "gateways always start a span for each upstream request",
		Remedy:  "delete the flag, and expect more spans",
		Removes: []string{"PILOT_SPAWN_UPSTREAM_SPAN_FOR_GATEWAY"},
		Source:  releaseNote("remove-spawn-upstream-span-for-gateway"),
	},
	{
		ID: "ztunnel-reconnect-size", Minor: 31, Scope: Cluster,
		Harm:   "a ztunnel's request to reconnect is too large for istiod in a mesh of about 40,000 workloads",
		Remedy: "at that size, raise istiod's ISTIO_GPRC_MAXRECVMSGSIZE",
		Source: releaseNote("wds-reconnect-version-skip"),
	},
	{
		ID: "mcp-reader-auth", Minor: 31, Scope: Cluster,
		Harm:   "istiod refuses clients of its MCP API from other namespaces than its own",
		Remedy: "move any such client there",
		Source: releaseNote("xds-api-generator-auth"),
	},
	{
		ID: "gateway-allow-filter", Minor: 32, Lasts: istio.From(32), NeedsInstall: true,
		Harm:   "with ENABLE_GATEWAY_API_HTTPROUTE_AUTH, a gateway's filter for ALLOW policies is named istio.authorization.allow",
		Remedy: "add a patch that matches that name, or leave the flag off",
		Source: upgradeNotes(32),
	},
	{
		ID: "api-server-timeouts", Minor: 32, Scope: Everyone,
		Harm:   "Istio's calls to the API server time out after 90 seconds without headers, or 15 minutes in all",
		Remedy: "for a slow API server, raise ISTIO_KUBE_HEADER_TIMEOUT and ISTIO_KUBE_REQUEST_TIMEOUT, or set them to 0",
		Source: upgradeNotes(32),
	},
	{
		ID: "unready-entry-endpoints", Minor: 32,
		Harm:    "proxies are sent the unready pods of a ServiceEntry, and unhealthy WorkloadEntries",
		Remedy:  "make sure that outlier detection and panic thresholds suit that",
		OptOuts: []OptOut{IstiodFlag("PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS", "false")},
		Source:  upgradeNotes(32),
	},
}
