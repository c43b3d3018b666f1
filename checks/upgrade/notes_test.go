package upgrade_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/fn"
)

func doc(apiVersion, kind, id, rest string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: '%s'}\n%s\n", apiVersion, kind, name, namespace, rest)
}

func networking(kind, id, spec string) string {
	return doc("networking.istio.io/v1alpha3", kind, id, "spec: {"+spec+"}")
}

func authorization(id, spec string) string {
	return doc("security.istio.io/v1beta1", "AuthorizationPolicy", id, "spec: {"+spec+"}")
}

func gatewayAPI(version, kind, id, spec string) string {
	return doc("gateway.networking.k8s.io/"+version, kind, id, "spec: {"+spec+"}")
}

// release is a Flux release of one of Istio's charts.
func release(name, chart, version, values string) string {
	return doc("source.toolkit.fluxcd.io/v1", "HelmRepository", "istio-system/istio-"+name, "spec: {url: 'https://blob.istio.io/istio-release/charts'}") +
		doc("helm.toolkit.fluxcd.io/v2", "HelmRelease", "istio-system/"+name, fmt.Sprintf(
			"spec: {chart: {spec: {chart: %s, version: %s, sourceRef: {kind: HelmRepository, name: istio-%s}}}, values: {%s}}", chart, version, name, values))
}

func istiod(version, values string) string { return release("istiod", "istiod", version, values) }

func operator(version, spec string) string {
	return doc("install.istio.io/v1alpha1", "IstioOperator", "istio-system/mesh", "spec: {tag: "+version+", "+spec+"}")
}

func pods(id, annotations, container string) string {
	return doc("apps/v1", "Deployment", id, "spec: {template: {metadata: {annotations: {"+annotations+"}}, spec: {containers: [{"+container+"}]}}}")
}

func renderedIstiod(version, env string) string {
	return pods("istio-system/istiod", "", "name: discovery, image: 'docker.io/istio/pilot:"+version+"', env: ["+env+"]")
}

func httpFilter(anchor, value string) string {
	return networking("EnvoyFilter", "web/f", "configPatches: [{applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: "+
		"{name: envoy.filters.network.http_connection_manager, subFilter: {name: "+anchor+"}}}}}, patch: {operation: INSERT_BEFORE, value: {"+value+"}}}]")
}

func routeTo(host string) string {
	return networking("VirtualService", "edge/v", "hosts: [www], http: [{route: [{destination: {host: "+host+"}}]}]")
}

const (
	ambient = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}\n"
	onlyWeb = "meshConfig: {discoverySelectors: [{matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [web]}]}]}"
	grpcWeb = "name: envoy.filters.http.grpc_web, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.grpc_web.v3.GrpcWeb}"
)

var (
	managedGateway = gatewayAPI("v1beta1", "Gateway", "edge/public", "gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]")
	tlsRule        = networking("DestinationRule", "shop/db", "host: db, trafficPolicy: {tls: {mode: SIMPLE}}")
	twoEntries     = networking("ServiceEntry", "a/api", "hosts: [api.example.com], resolution: DNS") +
		networking("ServiceEntry", "b/api", "hosts: [api.example.com], resolution: DNS, location: MESH_EXTERNAL")
	externalName = doc("v1", "Service", "edge/db", "spec: {type: ExternalName, externalName: db.example.com}")
	ingress      = doc("networking.k8s.io/v1", "Ingress", "edge/i", "spec: {ingressClassName: istio, defaultBackend: {service: {name: db}}}")
	dryRun       = istiod("1.29.0", "env: {AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY: 'true'}") +
		strings.Replace(authorization("shop/a", "action: DENY"), "name: a,", "name: a, annotations: {istio.io/dry-run: 'true'},", 1)
	alphaPool = doc("inference.networking.x-k8s.io/v1alpha2", "InferencePool", "edge/chat", "")
	poolRoute = gatewayAPI("v1", "HTTPRoute", "edge/chat",
		"parentRefs: [{name: public}], rules: [{backendRefs: [{group: inference.networking.x-k8s.io, kind: InferencePool, name: chat}]}]")
	cartService = doc("v1", "Service", "shop/cart", "spec: {}")
)

// twin is an input that a change affects, and the replacement in it after which the change does not.
type twin struct {
	change, version string
	severity        fn.Severity
	input, old, new string
}

var twins = []twin{
	{"gateway-renamed", "1.16-1.17", fn.Warning, managedGateway, "namespace: 'edge'", "annotations: {gateway.istio.io/name-override: public}"},
	{"gateway-concurrency", "1.18", fn.Warning, release("edge", "gateway", "1.17.8", "a: b"), "a: b", "podAnnotations: {proxy.istio.io/config: 'concurrency: 0'}"},
	{"gateway-concurrency", "1.18", fn.Warning, operator("1.17.8", "profile: default"), "profile: default", "meshConfig: {defaultConfig: {concurrency: 4}}"},
	{"gateway-concurrency", "1.17-1.18", fn.Warning, pods("edge/gw", "", "name: istio-proxy, args: [proxy, router], resources: {limits: {cpu: 2}}"), "limits", "requests"},
	{"managed-gateway-restarts", "1.18", fn.Error, istiod("1.17.2", "") + managedGateway, "1.17.2", "1.17.3"},
	{"gateway-chart-replicas", "1.19", fn.Warning, release("edge", "gateway", "1.18.7", "autoscaling: {enabled: false}"), "autoscaling", "replicaCount: 2, autoscaling"},
	{"in-cluster-operator", "1.24", fn.Warning, operator("1.23.6", "profile: default"), "name: mesh, ", ""},
	{"envoy-filter-names", "1.18-1.19", fn.Error, httpFilter("envoy.router", grpcWeb), "envoy.router", "envoy.filters.http.router"},
	{"extension-type-url", "1.18-1.19", fn.Error, httpFilter("envoy.filters.http.router", "name: envoy.filters.http.grpc_web"), "name: envoy.filters.http.grpc_web", grpcWeb},
	{"extension-type-url", "1.18-1.19", fn.Error, networking("EnvoyFilter", "web/f",
		"configPatches: [{applyTo: CLUSTER, patch: {operation: MERGE, value: {filters: [{name: istio.metadata_exchange}]}}}]"),
		"name: istio.metadata_exchange", "name: a, typed_config: {'@type': type.googleapis.com/envoy.tcp.metadataexchange.config.MetadataExchange}"},
	{"extension-type-url", "1.18-1.19", fn.Error, networking("EnvoyFilter", "web/f",
		"configPatches: [{applyTo: CLUSTER, patch: {operation: MERGE, value: {health_checks: [{timeout: 1s, interval: 1s, "+
			"unhealthy_threshold: 1, healthy_threshold: 1, custom_health_check: {name: envoy.health_checkers.redis}}]}}}]"),
		"custom_health_check: {name: envoy.health_checkers.redis}", "tcp_health_check: {}"},
	{"base-chart-rbac", "1.18-1.19", fn.Error, doc("rbac.authorization.k8s.io/v1", "RoleBinding", "edge/secrets",
		"subjects: [{kind: ServiceAccount, name: istiod-service-account}]"), "istiod-service-account", "istiod"},
	{"base-chart-rbac", "1.18-1.19", fn.Error, doc("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "/kiali",
		"roleRef: {name: istio-reader-istio-system}"), "istio-reader", "istio-reader-clusterrole"},
	{"tcp-filter-order", "1.19-1.20", fn.Warning, networking("EnvoyFilter", "web/f", "configPatches: [{applyTo: NETWORK_FILTER, "+
		"match: {listener: {filterChain: {filter: {name: istio.stats}}}}, patch: {operation: INSERT_BEFORE, value: {name: a}}}]"), "istio.stats", "envoy.filters.network.tcp_proxy"},
	{"tcp-filter-order", "1.19-1.20", fn.Warning, authorization("edge/a", "selector: {matchLabels: {istio: edge}}, action: CUSTOM") +
		networking("Gateway", "edge/g", "selector: {istio: edge}, servers: [{port: {number: 5432, protocol: TCP}, hosts: ['*']}]"), "TCP", "HTTP"},
	{"sidecar-startup-probe", "1.20", fn.Info, istiod("1.19.9", "a: b"), "a: b",
		"global: {proxy: {startupProbe: {enabled: false}, readinessInitialDelaySeconds: 1, readinessPeriodSeconds: 2, readinessFailureThreshold: 30}}"},
	{"auto-sni", "1.20-1.21", fn.Warning, tlsRule, "SIMPLE", "SIMPLE, sni: db"},
	{"verify-certificate", "1.21", fn.Error, istiod("1.20.8", "a: b") + tlsRule, "a: b", "compatibilityVersion: '1.20'"},
	{"verify-certificate", "1.21", fn.Error, renderedIstiod("1.20.8", "{name: A, value: 'false'}") + tlsRule, "name: A", "name: VERIFY_CERTIFICATE_AT_CLIENT"},
	{"verify-certificate", "1.21", fn.Error, istiod("1.20.8", "global: {compatibilityVersion: '1.20'}") + tlsRule,
		"global: {compatibilityVersion: '1.20'}", "compatibilityVersion: '1.20'"},
	{"verify-certificate", "1.24", fn.Error, operator("1.23.6", "compatibilityVersion: '1.20'") + tlsRule, "compatibilityVersion: '1.20'", ""},
	{"verify-certificate", "1.20-1.21", fn.Warning, networking("DestinationRule", "shop/a", "host: api.example.com, "+
		"subsets: [{trafficPolicy: {portLevelSettings: [{tls: {mode: MUTUAL}}]}}]"), "MUTUAL", "ISTIO_MUTUAL"},
	{"external-name-alias", "1.20-1.21", fn.Error, doc("v1", "Service", "shop/cdn", "spec: {type: ExternalName, externalName: a.example.com}") +
		gatewayAPI("v1beta1", "HTTPRoute", "shop/r", "rules: [{backendRefs: [{name: cdn}]}]") + twoEntries, "a.example.com", "api.example.com"},
	{"gateway-name-label", "1.20-1.21", fn.Warning, doc("policy/v1", "PodDisruptionBudget", "edge/p", "spec: {selector: {matchLabels: {istio.io/gateway-name: a}}}"),
		"istio.io/gateway", "gateway.networking.k8s.io/gateway"},
	{"wildcard-host-order", "1.20-1.21", fn.Warning, networking("VirtualService", "a/all", "hosts: ['*.example.com']") +
		networking("VirtualService", "a/eu", "hosts: ['*.eu.example.com']"), "*.eu.example.com", "*.example.org"},
	{"delta-xds", "1.22", fn.Info, operator("1.21.6", "a: b"), "a: b", "meshConfig: {defaultConfig: {proxyMetadata: {ISTIO_DELTA_XDS: 'false'}}}"},
	{"default-zipkin", "1.22", fn.Warning, istiod("1.21.6", "a: b") + doc("v1", "Service", "istio-system/zipkin", "spec: {}"), "a: b",
		"meshConfig: {defaultProviders: {tracing: [zipkin]}}"},
	{"resource-scoping", "1.22", fn.Error, istiod("1.21.6", "meshConfig: {discoverySelectors: [{matchExpressions: "+
		"[{key: kubernetes.io/metadata.name, operator: In, values: [web]}]}]}") + tlsRule, "[web]", "[web, shop]"},
	{"passthrough-target-port", "1.21-1.22", fn.Error, networking("ServiceEntry", "a/b", "hosts: [b.example.com], ports: [{number: 80, targetPort: 443}]"), "ports", "resolution: DNS, ports"},
	{"defaults-1-24", "1.24", fn.Info, istiod("1.23.6", "a: b"), "a: b", "compatibilityVersion: '1.23'"},
	{"base-chart-crds", "1.24", fn.Warning, release("base", "base", "1.23.6", "a: b"), "a: b", "base: {enableCRDTemplates: false}"},
	{"duplicate-host-order", "1.23-1.24", fn.Warning, twoEntries, "location: MESH_EXTERNAL", "exportTo: [.]"},
	{"duplicate-host-order", "1.23-1.24", fn.Warning, cartService + networking("ServiceEntry", "shop/c", "hosts: [cart.shop.svc.cluster.local]"), "cart.shop", "cart.web"},
	{"duplicate-host-order", "1.23-1.24", fn.Warning, gatewayAPI("v1", "HTTPRoute", "shop/a", "parentRefs: [{group: '', kind: Service, name: cart}]") +
		gatewayAPI("v1", "HTTPRoute", "web/b", "parentRefs: [{group: '', kind: Service, name: cart, namespace: shop}]"), ", namespace: shop", ""},
	{"telemetry-cel", "1.26", fn.Error, doc("telemetry.istio.io/v1", "Telemetry", "a/t", `spec: {accessLogging: [{filter: {expression: 'node.id != "node"'}}]}`), "node.id", "xds.node.id"},
	{"dns-obeys-exclusions", "1.25", fn.Warning, istiod("1.24.6", "meshConfig: {defaultConfig: {proxyMetadata: {ISTIO_META_DNS_CAPTURE: 'true'}}}") +
		pods("shop/a", "traffic.sidecar.istio.io/excludeOutboundPorts: '25, 53'", "name: a"), "25, 53", "25, 5353"},
	{"ambient-dns-capture", "1.25", fn.Info, operator("1.24.6", "profile: ambient, a: b"), "a: b", "values: {cni: {ambient: {dnsCapture: false}}}"},
	{"opencensus-removed", "1.25", fn.Error, istiod("1.24.6", "global: {proxy: {tracer: openCensusAgent}}"), "openCensusAgent", "zipkin"},
	{"ztunnel-fixed-name", "1.26", fn.Warning, release("zt", "ztunnel", "1.25.5", "a: b"), "a: b", "resourceName: zt"},
	{"ztunnel-fixed-name", "1.26", fn.Error, release("zt", "ztunnel", "1.25.5", "a: b") + istiod("1.25.5", "trustedZtunnelName: zt"), "a: b", "resourceName: zt"},
	{"lightstep-removed", "1.26-1.27", fn.Error, doc("v1", "ConfigMap", "istio-system/istio", "data: {mesh: 'extensionProviders: [{name: a, lightstep: {}}]'}"), "lightstep", "opentelemetry"},
	{"native-sidecars", "1.27", fn.Info, istiod("1.26.8", "a: b"), "a: b", "env: {ENABLE_NATIVE_SIDECARS: 'false'}"},
	{"native-sidecar-template", "1.26-1.27", fn.Error, doc("v1", "ConfigMap", "istio-system/istio-sidecar-injector",
		`data: {config: 'templates: {own: "spec:\n  containers:\n  - name: istio-proxy"}'}`), "containers", "initContainers"},
	{"inference-pool-v1", "1.27-1.28", fn.Error, "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: chat}\n" +
		"spec: {rules: [{backendRefs: [{group: inference.networking.x-k8s.io, kind: InferencePool, name: chat}]}]}\n", "x-k8s", "k8s"},
	{"inference-pool-v1", "1.27-1.28", fn.Error, doc("inference.networking.x-k8s.io/v1alpha2", "InferencePool", "a/p", ""), "x-k8s.io/v1alpha2", "k8s.io/v1"},
	{"ztunnel-passthrough", "1.27-1.28", fn.Warning, ambient + networking("ServiceEntry", "shop/a", "hosts: [a.example.com], resolution: NONE"), "NONE", "DNS"},
	{"metric-rotation", "1.27-1.28", fn.Warning, pods("a/b", "proxy.istio.io/config: 'proxyMetadata: {METRIC_ROTATION_INTERVAL: 10m}'", "name: a"), "METRIC_ROTATION_INTERVAL", "A"},
	{"stats-compression", "1.28-1.29", fn.Warning, pods("a/b", "sidecar.istio.io/statsCompression: gzip", "name: a"), "sidecar.istio.io/statsCompression", "a"},
	{"ztunnel-dry-run", "1.28-1.29", fn.Error, istiod("1.29.0", "env: {AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY: 'true'}") + release("ztunnel", "ztunnel", "1.28.3", "") +
		strings.Replace(authorization("shop/a", "action: DENY"), "name: a,", "name: a, annotations: {istio.io/dry-run: 'true'},", 1), "1.28.3", "1.29.0"},
	{"debug-endpoint-auth", "1.28-1.29", fn.Warning, pods("tools/kiali", "", "name: kiali, image: 'quay.io/kiali/kiali:v2'"), "tools", "istio-system"},
	{"circuit-breaker-gauges", "1.28-1.29", fn.Warning, doc("monitoring.coreos.com/v1", "PrometheusRule", "a/r",
		"spec: {groups: [{rules: [{expr: envoy_cluster_circuit_breakers_default_remaining_cx < 5}]}]}"), "remaining_cx", "cx_open"},
	{"iptables-repair", "1.29", fn.Info, release("cni", "cni", "1.28.3", "profile: ambient"), "profile: ambient", "profile: ambient, compatibilityVersion: '1.28'"},
	{"cni-config-mode", "1.30", fn.Info, operator("1.29.1", "components: {cni: {enabled: true}}"), "true", "false"},
	{"cni-excluded-namespaces", "1.30", fn.Error, operator("1.29.1", "profile: ambient, values: {cni: {excludeNamespaces: [shop]}}") + ambient, "[shop]", "[web]"},
	{"cni-excluded-namespaces", "1.30", fn.Error, doc("v1", "ConfigMap", "istio-system/istio-cni-config", "data: {EXCLUDE_NAMESPACES: 'a,shop'}") + ambient, "a,shop", "a"},
	{"untaint-flag", "1.30", fn.Warning, istiod("1.29.1", "taint: {enabled: true}, env: {PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS: 'true'}"), "PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS", "A"},
	{"service-namespace-order", "1.30", fn.Warning, istiod("1.29.1", "a: b") + twoEntries + networking("VirtualService", "c/v", "http: [{route: [{destination: {host: api.example.com}}]}]"),
		"a: b", "pilot: {env: {PILOT_SIDECAR_PICK_BEST_SERVICE_NAMESPACE: false}}"},
	{"unhealthy-endpoints", "1.31", fn.Info, operator("1.30.3", "components: {pilot: {k8s: {env: [{name: A, value: 'false'}]}}}"), "name: A", "name: PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS"},
	{"gateway-span-flag", "1.31", fn.Warning, renderedIstiod("1.30.3", "{name: PILOT_SPAWN_UPSTREAM_SPAN_FOR_GATEWAY, value: 'false'}"), "'false'", "'true'"},
	{"ztunnel-reconnect-size", "1.30-1.31", fn.Info, ambient, "ambient", "none"},
	{"unready-entry-endpoints", "1.31-1.32", fn.Warning, networking("ServiceEntry", "a/b", "hosts: [b], workloadSelector: {labels: {app: b}}"), "workloadSelector", "a"},

	{"request-principal-split", "1.24", fn.Error, doc("security.istio.io/v1", "RequestAuthentication", "a/j", "spec: {jwtRules: [{issuer: 'https://id.example.com/a'}]}") +
		authorization("a/p", "rules: [{when: [{key: request.auth.principal, notValues: ['https://id.example.com/*']}]}]"), "com/*", "com/a/*"},
	{"header-match-names", "1.24.3", fn.Error, networking("VirtualService", "a/v", "http: [{match: [{withoutHeaders: {x.y: {}}}]}]"), "x.y", "'@request.auth.claims.y'"},
	{"header-match-names", "", fn.Error, renderedIstiod("1.24.3", "") + networking("VirtualService", "a/v", "http: [{match: [{headers: {':path': {}}}]}]"), "1.24.3", "1.24.4"},
	{"setting-removed", "1.19", fn.Warning, istiod("1.18.7", "pilot: {env: {PILOT_ENABLE_ISTIO_TAGS: 'false'}}"), "PILOT_ENABLE_ISTIO_TAGS", "PILOT_TRACE_SAMPLING"},
	{"setting-removed", "1.22", fn.Warning, istiod("1.21.6", "global: {jwtPolicy: a, oneNamespace: true}"), "jwtPolicy: a, oneNamespace", "logAsJson"},
	{"setting-removed", "1.24-1.25", fn.Warning, pods("a/b", "sidecar.istio.io/enableCoreDump: 'true'", "name: a"), "enableCoreDump", "inject"},
	{"setting-removed", "1.22", fn.Warning, operator("1.21.6", "values: {global: {oneNamespace: true}}"), "oneNamespace", "logAsJson"},
	{"setting-removed", "1.24", fn.Warning, istiod("1.23.6", "global: {autoscalingv2API: true}"), "global: {autoscalingv2API: true}", "enabled: true"},
	{"setting-removed", "1.21", fn.Warning, release("ztunnel", "ztunnel", "1.20.8", "redirectMode: ebpf"), "redirectMode: ebpf", "global: {hub: a}"},
	{"istio-cni-value", "1.24", fn.Error, istiod("1.23.6", "istio_cni: {enabled: true}"), "istio_cni: {enabled: true}", "istio_cni: {enabled: true}, pilot: {cni: {enabled: true}}"},
	{"profile-removed", "1.24", fn.Error, release("cni", "cni", "1.23.6", "profile: openshift"), "openshift", "ambient"},
	{"profile-removed", "1.24", fn.Error, istiod("1.23.6", "profile: openshift"), "profile: openshift", "global: {profile: openshift}"},
	{"profile-removed", "1.25", fn.Error, istiod("1.24.6", "global: {profile: minimal}"), "minimal", "demo"},
	{"profile-removed", "1.25", fn.Error, istiod("1.24.6", "platform: eks"), "eks", "'${PLATFORM}'"},
	{"profile-removed", "1.24", fn.Error, istiod("1.23.6", "global: {platform: gcp}"), "global: {platform: gcp}", "platform: gcp"},
	{"profile-removed", "1.24", fn.Error, operator("1.23.6", "values: {global: {platform: gcp}}"), "gcp", "openshift"},
	{"profile-removed", "1.21", fn.Error, istiod("1.20.8", "profile: default"), "default", "demo"},
	{"default-changed", "1.25", fn.Warning, istiod("1.24.6", "global: {profile: demo}"), "global: {profile: demo}", "profile: demo"},
	{"compatibility-expired", "1.28", fn.Error, operator("1.27.9", "values: {compatibilityVersion: '1.24'}"), "'1.24'", "'1.25'"},
	{"default-changed", "1.21", fn.Warning, release("cni", "cni", "1.20.8", "cni: {repair: {enabled: true}}"), "enabled: true", "labelPods: true, deletePods: true"},
	{"default-changed", "1.28", fn.Info, istiod("1.27.9", "a: b"), "a: b", "compatibilityVersion: '1.27'"},
	{"kubernetes-version", "1.29-1.30", fn.Warning, doc("v1", "Node", "/a", "status: {nodeInfo: {kubeletVersion: v1.31.4-gke.1}}"), "1.31", "1.32"},
	{"gateway-api-version", "1.29-1.30", fn.Error, managedGateway + gatewayAPI("v1alpha2", "TLSRoute", "edge/r", "parentRefs: [{name: public}]") +
		doc("argoproj.io/v1alpha1", "Application", "argocd/crds", "spec: {source: {repoURL: 'https://github.com/kubernetes-sigs/gateway-api.git', "+
			"targetRevision: v1.4.1, path: config/crd/experimental}}"), "v1.4.1", "v1.5.1"},
	{"gateway-api-version", "", fn.Error, istiod("1.28.3", "a: b") + managedGateway + gatewayAPI("v1alpha2", "TCPRoute", "edge/r", "parentRefs: [{name: public}]"),
		"a: b", "env: {PILOT_ENABLE_ALPHA_GATEWAY_API: 'true'}"},
	{"gateway-api-version", "", fn.Error, istiod("1.29.1", "") + strings.Replace(managedGateway, "HTTP", "TLS", 1), "1.29.1", "1.30.0"},
	{"retired-locations", "", fn.Error, pods("a/b", "", "name: a, image: 'registry.istio.io/release/proxyv2:1.30.0'"), "registry.istio.io", "mirror.example.com/registry.istio.io"},
	{"retired-locations", "", fn.Error, operator("1.22.8", "hub: gcr.io/istio-release"), "gcr.io/istio-release", "gcr.io/istio-release-mirror"},
	{"retired-locations", "", fn.Error, doc("v1", "ConfigMap", "istio-system/istio-sidecar-injector", `data: {values: '{"global": {"hub": "gcr.io/istio-release"}}'}`), "gcr.io/istio-release", "docker.io/istio"},
	{"retired-locations", "", fn.Error, pods("a/b", "sidecar.istio.io/proxyImage: 'gcr.io/istio-release/proxyv2:1.30.0'", "name: a"), "gcr.io/istio-release", "docker.io/istio"},
	{"retired-locations", "", fn.Error, doc("argoproj.io/v1alpha1", "AppProject", "argocd/p", "spec: {sourceRepos: ['gcr.io/istio-release/*']}"), "gcr.io/istio-release", "ghcr.io/istio/release"},
	{"gateway-name-label", "1.23-1.24", fn.Error, doc("networking.k8s.io/v1", "NetworkPolicy", "edge/n",
		"spec: {podSelector: {matchExpressions: [{key: istio.io/gateway-name, operator: In, values: [public]}]}}"), "istio.io/", "gateway.networking.k8s.io/"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + networking("DestinationRule", "edge/db",
		"host: db, trafficPolicy: {portLevelSettings: [{tls: {mode: SIMPLE}}]}"), "tls: {mode: SIMPLE}", "loadBalancer: {}"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + managedGateway +
		gatewayAPI("v1beta1", "HTTPRoute", "edge/r", "parentRefs: [{name: public}], rules: [{backendRefs: [{name: db}]}]"), "ClassName: istio", "ClassName: nginx"},
	{"waypoint-attachment", "1.21-1.22", fn.Error, ambient + gatewayAPI("v1", "Gateway", "shop/waypoint", "gatewayClassName: istio-waypoint") +
		"---\napiVersion: v1\nkind: Namespace\nmetadata: {name: other, labels: {istio.io/use-waypoint: waypoint}}\n",
		"use-waypoint: waypoint", "use-waypoint: waypoint, istio.io/use-waypoint-namespace: shop"},
	{"default-zipkin", "1.22", fn.Warning, renderedIstiod("1.21.6", "") + doc("v1", "Service", "istio-system/zipkin", "spec: {}") +
		doc("v1", "ConfigMap", "istio-system/istio", `data: {mesh: 'defaultConfig: {tracing: {zipkin: {address: "zipkin.istio-system:9411"}}}'}`), "1.21.6", "1.22.8"},
	{"dns-obeys-exclusions", "1.23", fn.Warning, istiod("1.22.8",
		"global: {proxy: {excludeOutboundPorts: '25,53'}}, meshConfig: {defaultConfig: {proxyMetadata: {ISTIO_META_DNS_CAPTURE: 'true'}}}"), "25,53", "25,530"},
	{"metric-rotation", "1.27-1.28", fn.Warning, release("edge", "gateway", "1.27.9", "env: {METRIC_ROTATION_INTERVAL: 10m}"), "METRIC_ROTATION_INTERVAL", "A"},
	{"metric-rotation", "1.27-1.28", fn.Warning, release("edge", "gateway", "1.27.9",
		"podAnnotations: {proxy.istio.io/config: 'proxyMetadata: {METRIC_ROTATION_INTERVAL: 10m}'}"), "METRIC_ROTATION_INTERVAL", "A"},
	{"metric-rotation", "1.27-1.28", fn.Warning, networking("ProxyConfig", "a/b", "environmentVariables: {METRIC_ROTATION_INTERVAL: 10m}"), "METRIC_ROTATION_INTERVAL", "A"},
	{"metric-rotation", "1.27-1.28", fn.Warning, pods("a/b", "", "name: istio-proxy, image: auto, env: [{name: METRIC_ROTATION_INTERVAL, value: 10m}]"), "istio-proxy", "app"},
	{"cni-excluded-namespaces", "1.29-1.30", fn.Error, strings.Replace(ambient, "shop", "kube-system", 1) + release("cni", "cni", "1.29.1", "a: b"), "a: b", "excludeNamespaces: []"},
	{"iptables-repair", "1.29", fn.Info, release("cni", "cni", "1.28.4", "profile: ambient") + istiod("1.28.3", ""), "1.28.4", "1.29.0"},
	{"gateway-renamed", "1.16-1.17", fn.Error, managedGateway + routeTo("public"), "host: public", "host: other"},
	{"gateway-concurrency", "1.18", fn.Warning, release("edge", "gateway", "1.17.8", "") + istiod("1.17.8", "") +
		networking("ProxyConfig", "istio-system/p", "image: {}"), "image: {}", "concurrency: 4"},
	{"gateway-chart-replicas", "1.19", fn.Warning, release("edge", "gateway", "1.18.7", "kind: Deployment, autoscaling: {enabled: false}"), "Deployment", "DaemonSet"},
	{"base-chart-rbac", "1.18-1.19", fn.Error, doc("rbac.authorization.k8s.io/v1", "RoleBinding", "edge/b",
		"subjects: [{name: istiod-service-account, namespace: istio-system}]"), "istio-system", "tools"},
	{"base-chart-rbac", "1.18-1.19", fn.Error, "{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: " +
		"{kubernetes.io/service-account.name: istiod-service-account}}}", "istiod-service-account", "istiod"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + ingress, "istio", "nginx"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + strings.Replace(ingress, "istio", "mesh", 1) +
		doc("networking.k8s.io/v1", "IngressClass", "/mesh", "spec: {controller: istio.io/ingress-controller}"), "istio.io", "example.com"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + gatewayAPI("v1alpha2", "TCPRoute", "edge/r", "rules: [{backendRefs: [{name: db}]}]"), "[{name: db", "[{name: a"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + networking("VirtualService", "edge/v", "http: [{mirror: {host: db}}]"), "host: db", "host: a"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + routeTo("a") + cartService +
		doc("v1", "Service", "edge/a", "spec: {type: ExternalName, externalName: db.edge.svc.cluster.local}"), "db.edge", "cart.shop"},
	{"external-name-alias", "1.21", fn.Error, externalName + istiod("1.20.8",
		"meshConfig: {extensionProviders: [{name: a, envoyExtAuthzHttp: {service: db.edge.svc.cluster.local}}]}"), "db.edge", "a.edge"},
	{"gateway-name-label", "1.23-1.24", fn.Error, doc("cilium.io/v2", "CiliumNetworkPolicy", "edge/n",
		"spec: {endpointSelector: {matchLabels: {istio.io/gateway-name: a}}}"), "istio.io/", "gateway.networking.k8s.io/"},
	{"wildcard-host-order", "1.20-1.21", fn.Warning, networking("VirtualService", "a/all", "hosts: ['*.com'], exportTo: [., b]") +
		networking("VirtualService", "b/eu", "hosts: ['*.eu.com'], exportTo: [.]"), "[., b]", "[.]"},
	{"duplicate-host-order", "1.24", fn.Warning, istiod("1.23.6", "a: b") + twoEntries, "a: b", "meshConfig: {defaultServiceExportTo: [.]}"},
	{"service-namespace-order", "1.29-1.30", fn.Warning, twoEntries + routeTo("api.example.com"), "http:", "gateways: [g], http:"},
	{"dns-obeys-exclusions", "1.22-1.23", fn.Warning, networking("ProxyConfig", "shop/p", "environmentVariables: {ISTIO_META_DNS_CAPTURE: 'true'}") +
		pods("shop/a", "traffic.sidecar.istio.io/excludeOutboundPorts: '53'", "name: a"), "annotations: {", "annotations: {sidecar.istio.io/inject: 'false', "},
	{"stats-compression", "1.29", fn.Warning, istiod("1.28.3", "sidecarInjectorWebhook: {injectedAnnotations: {sidecar.istio.io/statsCompression: gzip}}"), "statsCompression", "a"},
	{"stats-compression", "1.28-1.29", fn.Warning, strings.Replace(managedGateway, "listeners",
		"infrastructure: {annotations: {sidecar.istio.io/statsCompression: gzip}}, listeners", 1), "statsCompression", "a"},
	{"debug-endpoint-auth", "1.28-1.29", fn.Warning, release("kiali", "kiali-operator", "2.0.0", "cr: {create: true, namespace: tools}"), "tools", "istio-system"},
	{"gateway-allow-filter", "1.32", fn.Error, istiod("1.31.2", "env: {ENABLE_GATEWAY_API_HTTPROUTE_AUTH: 'true'}") +
		strings.Replace(httpFilter("envoy.filters.http.rbac", grpcWeb), "web", "istio-system", 1), "'true'", "'false'"},
	{"retired-locations", "", fn.Warning, istiod("1.30.3", "a: b"), "a: b", "global: {hub: docker.io/istio}"},
	{"retired-locations", "", fn.Warning, release("a", "exporter", "1.0.0", "registries: [{url: 'https://istio-release.storage.googleapis.com/charts'}]"),
		"istio-release.storage", "other.storage"},
	{"retired-locations", "", fn.Warning, doc("argoproj.io/v1alpha1", "Application", "argocd/a", "spec: {sources: [{repoURL: 'https://a.example', "+
		"chart: exporter, helm: {valuesObject: {url: 'https://istio-release.storage.googleapis.com/charts'}}}]}"), "istio-release.storage", "other.storage"},

	{"external-name-alias", "1.20-1.21", fn.Error, externalName + httpFilter("envoy.filters.http.router",
		"typed_config: {grpc_service: {envoy_grpc: {cluster_name: 'outbound|80||db.edge.svc.cluster.local'}}}"), "|db", "|a"},
	{"external-name-alias", "1.20-1.21", fn.Error, externalName + gatewayAPI("v1", "HTTPRoute", "edge/r",
		"rules: [{filters: [{requestMirror: {backendRef: {name: db}}}]}]"), "Ref: {name: db", "Ref: {name: a"},
	{"external-name-alias", "1.20-1.21", fn.Warning, externalName + gatewayAPI("v1", "HTTPRoute", "edge/r",
		"parentRefs: [{group: '', kind: Service, name: db}]"), "Service, name: db", "Service, name: a"},
	{"external-name-alias", "1.20-1.21", fn.Warning, externalName + routeTo("db") +
		networking("ServiceEntry", "a/db", "hosts: [db.example.com], exportTo: [.]"), "[.]", "[edge]"},
	{"gateway-name-label", "1.23-1.24", fn.Error, doc("cilium.io/v2", "CiliumNetworkPolicy", "edge/n",
		"spec: {endpointSelector: {matchLabels: {'k8s:istio.io/gateway-name': a}}}"), "istio.io/", "gateway.networking.k8s.io/"},
	{"gateway-name-label", "1.23-1.24", fn.Error, doc("projectcalico.org/v3", "NetworkPolicy", "edge/n",
		`spec: {selector: 'istio.io/gateway-name == "a"'}`), "istio.io/", "gateway.networking.k8s.io/"},
	{"gateway-name-label", "1.23-1.24", fn.Error, doc("projectcalico.org/v3", "NetworkPolicy", "edge/n",
		`spec: {selector: 'has(istio.io/gateway-name)'}`), "istio.io/", "team.istio.io/"},
	{"gateway-name-label", "1.23-1.24", fn.Error, networking("VirtualService", "edge/v",
		"http: [{match: [{sourceLabels: {istio.io/gateway-name: a}}]}]"), "istio.io/gateway", "gateway.networking.k8s.io/gateway"},
	{"resource-scoping", "1.22", fn.Error, istiod("1.21.6", "defaults: {"+onlyWeb+"}") + tlsRule, "[web]", "[shop]"},
	{"resource-scoping", "1.22", fn.Error, istiod("1.21.6", onlyWeb) + managedGateway, "ClassName: istio", "ClassName: nginx"},
	{"resource-scoping", "1.22", fn.Warning, istiod("1.21.6", onlyWeb) + gatewayAPI("v1", "HTTPRoute", "edge/r", "parentRefs: [{name: a}]"), "[web]", "[edge]"},
	{"resource-scoping", "1.22", fn.Error, istiod("1.21.6", "revision: a, "+onlyWeb) + release("b", "istiod", "1.21.6", "revision: b") + tlsRule +
		strings.Replace(ambient, "dataplane-mode: ambient", "rev: a", 1), "rev: a", "rev: b"},
	{"dns-obeys-exclusions", "1.25", fn.Warning, istiod("1.24.6", "profile: preview, global: {proxy: {excludeOutboundPorts: '53'}}"), "preview", "stable"},
	{"dns-obeys-exclusions", "1.25", fn.Warning, istiod("1.24.6", "global: {proxy: {excludeOutboundPorts: '53'}}") +
		pods("shop/a", `proxy.istio.io/config: 'proxyMetadata: {ISTIO_META_DNS_CAPTURE: "true"}'`, "name: a"),
		"annotations: {", "annotations: {traffic.sidecar.istio.io/excludeOutboundPorts: '25', "},
	{"opencensus-removed", "1.25", fn.Error, operator("1.24.6", "meshConfig: {defaultConfig: {tracing: {open_census_agent: {}}}}"), "open_census_agent", "zipkin"},
	{"lightstep-removed", "1.27", fn.Error, operator("1.26.8", "components: {egressGateways: [{name: a, enabled: true, "+
		"k8s: {podAnnotations: {proxy.istio.io/config: 'tracing: {lightstep: {}}'}}}]}"), "true", "false"},
	{"metric-rotation", "1.28", fn.Warning, operator("1.27.9",
		"components: {ingressGateways: [{name: a, k8s: {env: [{name: METRIC_ROTATION_INTERVAL, value: 1m}]}}]}"), "METRIC", "A"},
	{"metric-rotation", "1.28", fn.Warning, operator("1.27.9", "values: {gateways: {istio-ingressgateway: {env: {METRIC_ROTATION_INTERVAL: 1m}}}}"), "METRIC", "A"},
	{"metric-rotation", "1.27-1.28", fn.Warning, strings.Replace(managedGateway, "listeners",
		"infrastructure: {annotations: {proxy.istio.io/config: 'proxyMetadata: {METRIC_ROTATION_INTERVAL: 1m}'}}, listeners", 1), "METRIC", "A"},
	{"ztunnel-release-name", "1.25", fn.Error, release("zt", "ztunnel", "1.24.6", "resourceName: ''"), "resourceName: ''", "resourceName: ztunnel"},
	{"ztunnel-dry-run", "", fn.Error, dryRun + release("ztunnel", "ztunnel", "1.29.0", "tag: 1.28.3"), "tag: 1.28.3", ""},
	{"ztunnel-dry-run", "1.28-1.29", fn.Error, dryRun + release("ztunnel", "ztunnel", "1.28.3", ""), "action:", "targetRefs: [{kind: Service, name: a}], action:"},
	{"cni-excluded-namespaces", "1.29-1.30", fn.Warning, release("cni", "cni", "1.29.1", "profile: ambient, excludeNamespaces: [shop]") + tlsRule, "[shop]", "[web]"},
	{"cni-excluded-namespaces", "1.29-1.30", fn.Warning, strings.Replace(ambient, "istio.io/dataplane-mode", "mesh", 1) + release("cni", "cni", "1.29.1",
		"excludeNamespaces: [shop], ambient: {enablementSelectors: [{namespaceSelector: {matchLabels: {mesh: ambient}}}]}"), "mesh: ambient", "a: b"},
	{"gateway-concurrency", "1.18", fn.Warning, release("edge", "gateway", "1.17.8", "") + istiod("1.17.8", "") +
		networking("ProxyConfig", "istio-system/p", "selector: {matchLabels: {istio: other}}, concurrency: 4"), "other", "edge"},
	{"gateway-concurrency", "1.18", fn.Warning, operator("1.17.8", "") +
		networking("ProxyConfig", "istio-system/p", "selector: {matchLabels: {istio: other}}, concurrency: 4"), "other", "ingressgateway"},
	{"base-chart-rbac", "1.18-1.19", fn.Error, doc("rbac.authorization.k8s.io/v1", "RoleBinding", "edge/b",
		"subjects: [{kind: User, name: 'system:serviceaccount:istio-system:istiod-service-account'}]"), "-service-account", ""},
	{"default-zipkin", "1.22", fn.Warning, istiod("1.21.6", "") + doc("v1", "Service", "istio-system/zipkin", "spec: {}") +
		doc("telemetry.istio.io/v1alpha1", "Telemetry", "shop/t", "spec: {tracing: [{providers: [{name: a}]}]}"), "shop", "istio-system"},
	{"setting-removed", "1.24", fn.Error, operator("1.23.6", "values: {gateways: {istio-ingressgateway: {labels: {istio: edge}}}}"),
		"values:", "components: {ingressGateways: [{name: istio-ingressgateway, label: {istio: edge}}]}, values:"},
	{"setting-removed", "1.24", fn.Error, operator("1.23.6", "components: {egressGateways: [{name: out, enabled: true}]}, "+
		"values: {gateways: {istio-egressgateway: {labels: {istio: out}}}}"), "enabled: true", "enabled: true, label: {istio: out}"},
	{"setting-removed", "1.24", fn.Error, operator("1.23.6", "profile: demo, values: {gateways: {istio-egressgateway: {labels: {istio: out}}}}"),
		"istio: out", "istio: egressgateway"},

	{"auto-sni", "1.20-1.21", fn.Warning, networking("ServiceEntry", "a/db", "hosts: [db.example.com], ports: [{number: 80, protocol: HTTP}]") +
		networking("DestinationRule", "a/db", "host: db.example.com, trafficPolicy: {tls: {mode: SIMPLE}}"), "HTTP", "TCP"},
	{"auto-sni", "1.20-1.21", fn.Warning, routeTo("db.example.com") + networking("ServiceEntry", "a/db", "hosts: [db.example.com], ports: [{protocol: TCP}]") +
		networking("DestinationRule", "a/db", "host: db.example.com, trafficPolicy: {tls: {mode: SIMPLE}}"), "host: db.", "host: web."},
	{"wildcard-host-order", "1.20-1.21", fn.Warning, networking("VirtualService", "a/all", "hosts: ['*.com']") +
		networking("VirtualService", "a/eu", "hosts: ['*.eu.com', '*.com']"), "['*.com']", "['*.org']"},
	{"wildcard-host-order", "1.20-1.21", fn.Warning, networking("VirtualService", "a/all", "hosts: ['*.com']") +
		networking("VirtualService", "a/eu", "hosts: ['*.eu.com'], exportTo: [.]") + networking("VirtualService", "b/all", "hosts: ['*.com'], exportTo: [.]"),
		"'*.com'", "'*.org'"},
	{"managed-gateway-restarts", "1.18", fn.Error, istiod("1.17.5", "global: {tag: 1.17.1-distroless}") + managedGateway, "1.17.1", "1.17.3"},
	{"inference-pool-v1", "1.27-1.28", fn.Error, alphaPool + managedGateway + gatewayAPI("v1", "Gateway", "edge/cloud", "gatewayClassName: gke-l7-rilb") +
		poolRoute, "[{name: public}]", "[{name: cloud}]"},
	{"inference-pool-v1", "1.27-1.28", fn.Error, poolRoute + alphaPool + doc("inference.networking.k8s.io/v1", "InferencePool", "edge/chat", ""), "x-k8s", "k8s"},
	{"ztunnel-release-name", "1.25", fn.Error, release("zt", "ztunnel", "1.24.6", "") +
		istiod("1.24.6", "env: {CA_TRUSTED_NODE_ACCOUNTS: istio-system/ztunnel}"), "system/ztunnel", "system/zt"},
	{"ztunnel-fixed-name", "1.26", fn.Error, release("zt", "ztunnel", "1.25.5", "") +
		istiod("1.25.5", "env: {CA_TRUSTED_NODE_ACCOUNTS: 'istio-system/zt'}"), "system/zt'", "system/zt,istio-system/ztunnel'"},
	{"ztunnel-release-name", "1.25", fn.Error, release("zt", "ztunnel", "1.24.6", ""), "values: {}", "valuesFrom: [{kind: Secret, name: a}]"},
	{"circuit-breaker-gauges", "1.28-1.29", fn.Warning, release("alerts", "kube-prometheus-stack", "1.0.0",
		"rule: 'envoy_cluster_circuit_breakers_(default|high)_remaining_(cx|rq)'"), "remaining", "open"},
	{"circuit-breaker-gauges", "1.28-1.29", fn.Warning, doc("autoscaling/v2", "HorizontalPodAutoscaler", "a/h",
		"spec: {metrics: [{pods: {metric: {name: envoy_cluster_circuit_breakers_default_remaining_rq}}}]}"), "remaining_rq", "rq_open"},
	{"service-namespace-order", "1.29-1.30", fn.Warning, twoEntries + gatewayAPI("v1", "HTTPRoute", "c/r", "parentRefs: [{group: '', kind: Service, name: a}], "+
		"rules: [{backendRefs: [{group: networking.istio.io, kind: Hostname, name: api.example.com}]}]"), "group: '', kind: Service, ", ""},
	{"service-namespace-order", "1.29-1.30", fn.Warning, twoEntries + strings.Replace(routeTo("api.example.com"), "http:", "exportTo: [a, c], http:", 1), "[a, c]", "[a, b]"},
}

func TestEachChangeIsToldFromItsTwin(t *testing.T) {
	rank := func(s fn.Severity) int { return slices.Index([]fn.Severity{fn.Info, fn.Warning, fn.Error}, s) }
	for _, c := range twins {
		t.Run(c.change, func(t *testing.T) {
			if got, message := worst(t, c.version, c.input, c.change); got != c.severity {
				t.Errorf("got %q %s, want %s", got, message, c.severity)
			}
			if got, message := worst(t, c.version, strings.Replace(c.input, c.old, c.new, 1), c.change); rank(got) >= rank(c.severity) {
				t.Errorf("the twin has %s %s", got, message)
			}
		})
	}
}

// notesByMinor counts the headings of each minor's upgrade notes, with those in releasenotes/notes that the page leaves out.
var notesByMinor = map[istio.Minor]int{17: 2, 18: 2, 19: 4, 20: 3, 21: 5, 22: 5, 23: 1, 24: 6, 25: 7, 26: 2, 27: 5, 28: 5, 29: 7, 30: 5, 31: 5, 32: 3}

func TestEachMinorHasItsNotes(t *testing.T) {
	for minor := changes.FirstWithNotes; minor <= istio.Newest; minor++ {
		if got := len(changes.NotesOf(istio.Range{First: minor - 1, Last: minor})); got == 0 || got != notesByMinor[minor] {
			t.Errorf("Istio %s has %d notes, want %d; docs/contributing.md says how to add them", minor, got, notesByMinor[minor])
		}
	}
}

// A change that manifests show needs a twin. One of everyone's or the cluster's is answered for any input, and one of nobody's for none.
func TestEveryChangeIsAccountedFor(t *testing.T) {
	var tested []string
	for _, c := range twins {
		tested = append(tested, c.change)
	}
	for _, row := range reports {
		tested = append(tested, strings.Fields(row)[1])
	}
	seen := map[string]bool{}
	for _, rule := range functions.All().Rules() {
		seen[rule.Code] = true
	}
	for _, c := range changes.All() {
		if seen[c.ID] || c.Harm == "" || !strings.HasPrefix(c.Source, "https://") {
			t.Errorf("%s needs an ID of its own, a harm and a source", c.ID)
		}
		seen[c.ID] = true
		for _, o := range c.OptOuts {
			if !o.Minors().Has(c.Minor) {
				t.Errorf("%s: Istio %s does not read %s", c.ID, c.Minor, o)
			}
		}
		got, _ := worst(t, "1.16-1.32", ambient, c.ID)
		switch isAnswered := c.Scope == changes.Everyone || c.Scope == changes.Cluster; {
		case c.Scope == changes.Some && !slices.Contains(tested, c.ID):
			t.Errorf("%s has no twin", c.ID)
		case isAnswered != (got == fn.Info):
			t.Errorf("%s: an input that shows nothing has %q", c.ID, got)
		}
	}
}

func TestOneVersionMeansTheUpgradeFromTheInstalledOne(t *testing.T) {
	input := istiod("1.20.8", "compatibilityVersion: '1.20'") + tlsRule
	table := judge(t, check.Config{Istio: "1.25"}, strings.Replace(input, "1.20.8", "1.21.6", 1)).Upgrades[0]
	got := fmt.Sprint(table.Rows, table.Columns)
	want := "[{HelmRelease istio-system/istiod compatibilityVersion []} {DestinationRule shop/db  []}] " +
		"[{1.21-1.23 [works works]} {1.24-1.25 [needs a person needs a person]}]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if result := judge(t, check.Config{Istio: "1.20"}, input); len(result.Upgrades) > 0 {
		t.Errorf("the installed version has the table %v", result.Upgrades)
	}
}

func TestAChangeCanBeIgnored(t *testing.T) {
	annotated := strings.Replace(tlsRule, "name: db,", "name: db, annotations: {meshpatch.dev/ignore: auto-sni},", 1)
	config := check.Config{Istio: "1.20-1.21", Ignore: []string{"verify-certificate"}}
	if err := config.Validate(functions.All()); err != nil {
		t.Fatal(err)
	}
	result := judge(t, config, annotated)
	if got := fmt.Sprint(result.Findings.Problems(), result.Upgrades[0].Columns); got != "[] [{1.20 [works]} {1.21 [not checked]}]" {
		t.Error(got)
	}
}

func TestASettingThatBreaksIsNotAlsoReportedAsUnread(t *testing.T) {
	input := istiod("1.23.6", "istio_cni: {enabled: true}")
	if got := judge(t, check.Config{Istio: "1.24"}, input).Findings.Problems(); len(got) != 1 || got[0].IstioChange != "istio-cni-value" {
		t.Error(got)
	}
}

func TestEachRenderedRevisionIsJudged(t *testing.T) {
	flagged := renderedIstiod("1.23.6", "{name: VERIFY_CERTIFICATE_AT_CLIENT, value: 'false'}")
	canary := pods("istio-system/istiod-canary", "", "name: discovery, image: 'docker.io/istio/pilot:1.23.6', env: [{name: REVISION, value: canary}]")
	for _, input := range []string{flagged + canary, canary + flagged} {
		if got, _ := worst(t, "1.24", input, "setting-removed"); got != fn.Warning {
			t.Errorf("the removed flag gives %q in\n%s", got, input)
		}
	}
}
