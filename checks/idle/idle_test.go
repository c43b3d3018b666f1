package idle_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func doc(apiVersion, kind, id, rest string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\n%s\n", apiVersion, kind, name, namespace, rest)
}

func istio(kind, id, spec string) string {
	return doc("networking.istio.io/v1alpha3", kind, id, "spec: {"+spec+"}")
}

func namespace(name, labels string) string {
	return "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + ", labels: {" + labels + "}}\n"
}

func meshConfig(settings string) string {
	return doc("v1", "ConfigMap", "istio-system/istio", "data: {mesh: '{"+settings+"}'}")
}

var (
	cartPods    = doc("apps/v1", "Deployment", "shop/cart", "spec: {template: {metadata: {labels: {app: cart}}, spec: {containers: [{name: app}]}}}")
	cartService = doc("v1", "Service", "shop/cart", "spec: {selector: {app: cart}, ports: [{name: http, port: 80, targetPort: 9090}, {name: tcp, port: 5000}]}")
	cart        = namespace("shop", "istio-injection: enabled") + cartPods + cartService

	ingressPods = doc("apps/v1", "Deployment", "istio-system/ingress", "spec: {template: {metadata: {labels: {istio: ingressgateway}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}}") +
		doc("v1", "Service", "istio-system/ingress", "spec: {selector: {istio: ingressgateway}, ports: [{name: http2, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}]}")
	servers = ingressPods + istio("Gateway", "istio-system/edge", "selector: {istio: ingressgateway}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*.example.com']}, "+
		"{port: {number: 443, name: https, protocol: HTTPS}, hosts: [shop.example.com], tls: {mode: SIMPLE}}]")
	ingress = servers + istio("VirtualService", "shop/store", "hosts: [shop.example.com, www.example.com], gateways: [istio-system/edge], http: [{name: cart, match: [{name: v2}]}, {name: rest}]")

	gatewayAPI = doc("gateway.networking.k8s.io/v1", "Gateway", "edge/public", "spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}") +
		doc("gateway.networking.k8s.io/v1", "HTTPRoute", "edge/api", "spec: {parentRefs: [{name: public}], hostnames: [api.example.com], rules: [{name: first}]}")
	waypoint = namespace("shop", "istio.io/use-waypoint: way") + cartService +
		doc("gateway.networking.k8s.io/v1", "Gateway", "shop/way", "spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}")
	kserve = doc("serving.kserve.io/v1beta1", "InferenceService", "shop/iris", "spec: {}")
)

func filter(id, attachment string, patches ...string) string {
	return istio("EnvoyFilter", id, "configPatches: ["+strings.Join(patches, ", ")+"], "+attachment)
}

func selector(labels string) string { return "workloadSelector: {labels: {" + labels + "}}" }

func targets(name string) string {
	return "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: " + name + "}]"
}

func onCart(patches ...string) string { return filter("shop/f", selector("app: cart"), patches...) }

func onIngress(patches ...string) string {
	return filter("istio-system/f", selector("istio: ingressgateway"), patches...)
}

const (
	inbound, outbound, gateway = "SIDECAR_INBOUND", "SIDECAR_OUTBOUND", "GATEWAY"
	manager                    = "envoy.filters.network.http_connection_manager"
	httpFilters                = "type.googleapis.com/envoy.extensions.filters.http."
)

func patch(applyTo, context, match, operation, value string) string {
	return fmt.Sprintf("{applyTo: %s, match: {context: %s, %s}, patch: {operation: %s, value: {%s}}}", applyTo, context, match, operation, value)
}

func listener(context, match string) string {
	return patch("FILTER_CHAIN", context, "listener: {"+match+"}", "MERGE", "transport_socket_connect_timeout: 1s")
}

func route(context, match string) string {
	return patch("HTTP_ROUTE", context, "routeConfiguration: {"+match+"}", "MERGE", "request_headers_to_remove: [a]")
}

func cluster(context, match string) string {
	return patch("CLUSTER", context, "cluster: {"+match+"}", "MERGE", "connect_timeout: 1s")
}

func anchored(anchor string) string {
	return "listener: {filterChain: {filter: {name: " + manager + ", subFilter: {name: " + anchor + "}}}}"
}

func typed(message, fields string) string {
	return "typed_config: {'@type': " + httpFilters + message + ", " + fields + "}"
}

func insert(context, anchor, name, config string) string {
	return patch("HTTP_FILTER", context, anchored(anchor), "INSERT_BEFORE", "name: "+name+", "+cmp.Or(config, typed("rbac.v3.RBAC", "")))
}

const router = "envoy.filters.http.router"

func script(body string) string {
	const headers = `{[":method"] = "GET", [":path"] = "/", [":authority"] = "a"}`
	return typed("lua.v3.Lua", "inline_code: 'function envoy_on_request(h) "+strings.Replace(body, "HEADERS", headers, 1)+" end'")
}

func authz(cluster string) string {
	return typed("ext_authz.v3.ExtAuthz", "transport_api_version: V3, grpc_service: {envoy_grpc: {cluster_name: '"+cluster+"'}}")
}

func intoManager(context, fields string) string {
	return patch("NETWORK_FILTER", context, "listener: {filterChain: {filter: {name: "+manager+"}}}", "MERGE",
		"typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager, "+fields+"}")
}

type cases map[string]struct{ version, input, want string }

func (all cases) run(t *testing.T) {
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			expect(t, findings(t, strings.TrimPrefix(cmp.Or(c.version, "1.30"), "unknown"), c.input), c.want)
		})
	}
}

func TestAttachment(t *testing.T) {
	all := listener("ANY", "")
	cases{
		"no workloads at all":  {"", onCart(all), ""},
		"another namespace":    {"", cart + filter("bank/f", selector("app: cart"), all), "workload-unmatched * move it to shop"},
		"another root":         {"", cart + meshConfig("rootNamespace: bank") + filter("bank/f", selector("app: cart"), all), ""},
		"misspelt":             {"", cart + filter("istio-system/f", selector("app: crat"), all), "workload-unmatched * app=cart"},
		"unrelated, from root": {"", cart + filter("istio-system/f", selector("app: ledger"), all), ""},
		"another gateway":      {"", ingress + filter("istio-system/f", selector("istio: egressgateway"), all), ""},
		"unrelated":            {"", cart + filter("shop/f", selector("app: ledger"), all), "workload-unmatched"},
		"generated pods":       {"", cart + kserve + filter("shop/f", selector("app: ledger"), all), ""},
		"a label of Istio's":   {"", cart + filter("shop/f", selector("service.istio.io/canonical-name: x"), listener(inbound, "portNumber: 1")), ""},
		"not injected":         {"", namespace("shop", "") + cartPods + onCart(all), "workload-without-proxy * does not turn injection on"},
		"namespace unseen":     {"", cartPods + onCart(all), ""},
		"misspelt Gateway":     {"", gatewayAPI + filter("edge/f", targets("pubic"), all), `workload-unmatched * "public"`},
		"Istio's Gateway":      {"", ingress + filter("istio-system/f", targets("edge"), all), "workload-unmatched * workloadSelector"},
		"Gateway unseen":       {"", cart + filter("edge/f", targets("public"), all), ""},
		"label too new":        {"1.20-1.22", gatewayAPI + filter("edge/f", selector("gateway.networking.k8s.io/gateway-name: public"), all), "on Istio 1.20, * istio.io/gateway-name"},
		"version unknown":      {"unknown", gatewayAPI + filter("edge/f", selector("gateway.networking.k8s.io/gateway-name: public"), all), ""},
	}.run(t)
}

func TestMatches(t *testing.T) {
	onPublic := func(p string) string { return filter("edge/f", selector("istio.io/gateway-name: public"), p) }
	cases{
		"gateway context on a sidecar": {"", cart + onCart(listener(gateway, "")), "patch-never-applies * has a sidecar"},
		"twins for both kinds":         {"", cart + onCart(listener(gateway, ""), listener(inbound, "")), ""},
		"whole mesh, no gateway seen":  {"", cart + filter("istio-system/f", "", listener(gateway, "portNumber: 1")), ""},
		"whole mesh, another port":     {"", cart + filter("istio-system/f", "", listener(inbound, "portNumber: 1")), ""},
		"whole mesh, Service's port":   {"", cart + filter("istio-system/f", "", listener(inbound, "portNumber: 80")), "9090"},
		"every TCP chain": {"", ingress + filter("istio-system/f", "", patch("NETWORK_FILTER", gateway, "listener: {filterChain: {filter: {name: envoy.filters.network.tcp_proxy}}}", "MERGE",
			"typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, idle_timeout: 1s}")), ""},
		"Service unseen":      {"", cartPods + onCart(listener(inbound, "portNumber: 80")), ""},
		"without a version":   {"unknown", cart + onCart(listener(inbound, "portNumber: 80")), "9090"},
		"a Sidecar's ingress": {"", cart + istio("Sidecar", "shop/s", "ingress: [{port: {number: 81, protocol: HTTP}}]") + onCart(listener(inbound, "portNumber: 81")), ""},
		"HTTP filter on a TCP port": {"", cart + onCart(patch("HTTP_FILTER", inbound, "listener: {portNumber: 5000}", "INSERT_FIRST", "name: a, "+typed("rbac.v3.RBAC", ""))),
			"patch-unmatched * tcp_proxy"},
		"outbound targetPort":    {"", cart + onCart(listener(outbound, "portNumber: 9090")), "clients use its port, 80"},
		"outbound elsewhere":     {"", cart + onCart(listener(outbound, "portNumber: 7"), route(outbound, "vhost: {name: 'db.bank.svc.cluster.local:7'}")), ""},
		"short service name":     {"", cart + onCart(cluster(outbound, "service: cart")), `write "cart.shop.svc.cluster.local"`},
		"subset":                 {"", cart + istio("DestinationRule", "shop/d", "host: cart, subsets: [{name: v1}]") + onCart(cluster(outbound, "service: cart.shop.svc.cluster.local, subset: v2")), `"v1"`},
		"gateway's Service port": {"", ingressPods + onIngress(listener(gateway, "portNumber: 443")), "targetPort, 8443"},
		"servers unseen":         {"", ingressPods + onIngress(listener(gateway, "portNumber: 9000, filterChain: {sni: a}")), ""},
		"SNI":                    {"", ingress + onIngress(listener(gateway, "filterChain: {sni: shop.example.org}")), `"shop.example.com"`},
		"routes unseen":          {"", servers + onIngress(route(gateway, "vhost: {name: 'a.example.com:80', route: {name: a}}")), ""},
		"host not served":        {"", servers + onIngress(route(gateway, "vhost: {name: 'a.example.org:80'}")), "patch-unmatched"},
		"routes generated":       {"", ingress + kserve + onIngress(route(gateway, "vhost: {name: 'iris.example.com:80'}")), ""},
		"collapsed host":         {"1.10-1.12", ingress + onIngress(route(gateway, "vhost: {name: 'www.example.com:80'}")), `on Istio 1.11-1.12, * write "shop.example.com:80"`},
		"table name by minor":    {"1.10-1.12", ingress + onIngress(route(gateway, "name: http.8080")), `on Istio 1.10, * "http.80"`},
		"gateway of plain HTTP":  {"", ingress + onIngress(route(gateway, "portNumber: 80, gateway: istio-system/edge")), "only for an HTTPS server"},
		"named match":            {"", ingress + onIngress(route(gateway, "vhost: {route: {name: cart}}")), `write "cart.v2"`},
		"a patch's own host": {"", ingress + onIngress(route(gateway, "vhost: {name: mine}"),
			patch("ROUTE_CONFIGURATION", gateway, "", "MERGE", "virtual_hosts: [{name: mine, domains: [a]}]")), ""},
		"rule names":         {"1.22-1.23", gatewayAPI + onPublic(route(gateway, "vhost: {route: {name: first}}")), `"edge.api.0"`},
		"waypoint's routes":  {"", waypoint + istio("VirtualService", "shop/v", "hosts: [cart], http: [{}]") + filter("shop/f", targets("way"), route(inbound, "")), "waypoint-unpatched * VirtualService shop/v"},
		"waypoint's default": {"", waypoint + filter("shop/f", targets("way"), route(inbound, "")), ""},
	}.run(t)
}

func TestAnchors(t *testing.T) {
	const jwt = "envoy.filters.http.jwt_authn"
	first, second := insert(inbound, router, "a", ""), insert(inbound, "a", "b", "")
	other := func(spec, p string) string { return filter("shop/g", selector("app: cart")+spec, p) }
	authn := doc("security.istio.io/v1beta1", "RequestAuthentication", "shop/r", "spec: {jwtRules: [{issuer: a}]}")
	cases{
		"no policy":        {"", cart + onCart(insert(inbound, jwt, "a", "")), "patch-unmatched * RequestAuthentication"},
		"policy":           {"", cart + authn + onCart(insert(inbound, jwt, "a", "")), ""},
		"workload unseen":  {"", onCart(insert(inbound, jwt, "a", "")), ""},
		"one EnvoyFilter":  {"", onCart(first, second), ""},
		"same priority":    {"", other(", priority: 0", first) + onCart(second), "anchor-order-unsettled * priority: 1"},
		"settled":          {"", other(", priority: -1", first) + onCart(second), ""},
		"root comes first": {"", filter("istio-system/g", "", first) + onCart(second), ""},
		"no priority yet":  {"1.10", other("", first) + onCart(second), "no priority can settle"},
		"a MERGE waits":    {"", other("", first) + onCart(patch("HTTP_FILTER", inbound, anchored("a"), "MERGE", typed("rbac.v3.RBAC", "rules: {}"))), ""},
		"inserted elsewhere": {"", cart + filter("shop/g", selector("tier: db")+", priority: -1", first) + kserve + onCart(second),
			"patch-unmatched * shop/g inserts it, but only elsewhere"},
		"a route": {"", other("", patch("HTTP_ROUTE", inbound, "", "INSERT_FIRST", "name: a, match: {prefix: /}, direct_response: {status: 200}")) +
			onCart(patch("HTTP_ROUTE", inbound, "routeConfiguration: {vhost: {route: {name: a}}}", "INSERT_AFTER", "match: {prefix: /}, direct_response: {status: 200}")), "anchor-order-unsettled"},
	}.run(t)
}

func TestClusters(t *testing.T) {
	calls := func(cluster string) string { return onCart(insert(inbound, router, "a", authz(cluster))) }
	own := patch("CLUSTER", outbound, "", "ADD", "name: login, connect_timeout: 1s")
	login := doc("v1", "Service", "auth/login", "spec: {ports: [{name: grpc, port: 81, targetPort: 9000}]}")
	const known = "outbound|81||login.auth.svc.cluster.local"
	cases{
		"a Service's":         {"", cart + login + calls(known), ""},
		"Service unseen":      {"", cart + calls(known), ""},
		"targetPort":          {"", cart + login + calls("outbound|9000||login.auth.svc.cluster.local"), "cluster-unknown * " + known},
		"host alone":          {"", cart + login + calls("login.auth.svc.cluster.local"), "cluster-unknown * " + known},
		"hidden by a Sidecar": {"", cart + login + istio("Sidecar", "shop/s", "egress: [{hosts: [./*]}]") + calls(known), "cluster-unknown * add auth/login.auth.svc.cluster.local"},
		"the other side's":    {"", cart + calls("login") + filter("shop/g", "", own), ""},
		"another workload's":  {"", calls("login") + filter("bank/g", "", own), "cluster-unknown * bank/g"},
		"misspelt":            {"", calls("logni") + filter("shop/g", "", own), `cluster-unknown * "login"`},
		"in a variable":       {"", onCart(insert(inbound, router, "a", script(`local c = "gone" h:httpCall(c, HEADERS, "", 1)`))), `cluster-unknown * "gone"`},
		"computed":            {"", onCart(insert(inbound, router, "a", script(`local c = "gone" c = c .. "x" h:httpCall(c, HEADERS, "", 1)`))), ""},
	}.run(t)
}

func TestRateLimits(t *testing.T) {
	const bucket, on = "stat_prefix: a, token_bucket: {max_tokens: 1, fill_interval: 1s}, ", ": {runtime_key: a, default_value: {numerator: 100}}, "
	const name = "envoy.filters.http.local_ratelimit"
	local := func(fields string) string {
		return insert(inbound, router, name, typed("local_ratelimit.v3.LocalRateLimit", fields))
	}
	perRoute := func(fields string) string {
		return patch("HTTP_ROUTE", inbound, "", "MERGE", "typed_per_filter_config: {"+name+": {'@type': "+httpFilters+"local_ratelimit.v3.LocalRateLimit, "+fields+"}}")
	}
	global := insert(inbound, router, "limit", typed("ratelimit.v3.RateLimit",
		"domain: a, rate_limit_service: {transport_api_version: V3, grpc_service: {envoy_grpc: {cluster_name: 'outbound|80||a.b.svc.cluster.local'}}}"))
	actions := func(context string) string {
		return patch("VIRTUAL_HOST", context, "", "MERGE", "rate_limits: [{actions: [{remote_address: {}}]}]")
	}
	cases{
		"not enforced":        {"", onCart(local(bucket + "filter_enabled" + on)), "without filter_enforced"},
		"per route":           {"", cart + onCart(local("stat_prefix: a"), perRoute(bucket+"filter_enabled"+on+"filter_enforced"+on)), ""},
		"per route, off":      {"", onCart(local(bucket+"filter_enabled"+on+"filter_enforced"+on), perRoute(bucket)), "without filter_enabled and"},
		"no bucket":           {"", cart + onCart(local("stat_prefix: a")), "no token_bucket"},
		"no action":           {"", cart + onCart(global), "never calls the rate limit service"},
		"actions in a file":   {"", onCart(global), ""},
		"with actions":        {"", cart + onCart(global, actions(inbound)), ""},
		"actions, no filter ": {"", cart + onCart(actions(inbound)), "nothing reads these actions"},
	}.run(t)
}

func TestMerges(t *testing.T) {
	logger := func(path string) string {
		return onCart(intoManager("ANY", "access_log: [{name: a, typed_config: {'@type': type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog, path: "+path+"}}]"))
	}
	logging := doc("telemetry.istio.io/v1", "Telemetry", "istio-system/t", "spec: {accessLogging: [{providers: [{name: envoy}]}]}")
	proxyProtocol := patch("LISTENER_FILTER", gateway, "", "INSERT_FIRST",
		"name: pp, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}")
	cases{
		"a wrapped false":      {"", onCart(intoManager("ANY", "normalize_path: false")), "merge-zero-ignored * pathNormalization"},
		"one that Istio lacks": {"", onCart(intoManager("ANY", "generate_request_id: false")), ""},
		"on another side":      {"", onCart(intoManager(inbound, "use_remote_address: false")), ""},
		"a harmless zero":      {"", onCart(intoManager("ANY", "merge_slashes: false, via: a")), ""},
		"nothing but a zero":   {"", onCart(intoManager("ANY", "merge_slashes: false")), "changes nothing"},
		"the mesh's value":     {"", meshConfig("pathNormalization: {normalization: MERGE_SLASHES}") + onCart(intoManager("ANY", "merge_slashes: false, via: a")), "pathNormalization stays"},
		"another patch's":      {"", filter("istio-system/g", "", intoManager("ANY", "xff_num_trusted_hops: 2")) + onCart(intoManager("ANY", "xff_num_trusted_hops: 0, via: a")), "istio-system/g stays"},
		"an enum's first":      {"", onCart(patch("CLUSTER", outbound, "", "MERGE", "lb_policy: ROUND_ROBIN")), "merge-zero-ignored * DestinationRule"},
		"a Telemetry's log":    {"", logging + logger("/dev/stdout"), "merge-list-appended * Telemetry istio-system/t"},
		"another log":          {"", logging + logger("/var/log/a"), ""},
		"websocket again":      {"", onCart(intoManager("ANY", "upgrade_configs: [{upgrade_type: websocket}]")), "merge-list-appended * lists it twice"},
		"another upgrade":      {"", onCart(intoManager("ANY", "upgrade_configs: [{upgrade_type: CONNECT}]")), ""},
		"circuit breakers":     {"", onCart(patch("CLUSTER", outbound, "", "MERGE", "circuit_breakers: {thresholds: [{max_retries: 1}]}")), "only the first entry"},
		"another type":         {"", onCart(patch("HTTP_FILTER", inbound, anchored(router), "MERGE", script("h:logInfo(1)"))), "merge-type-mismatch * Router"},
		"every filter":         {"", onCart(patch("HTTP_FILTER", inbound, "", "MERGE", typed("router.v3.Router", "suppress_envoy_headers: true"))), "merge-type-mismatch * subFilter"},
		"CORS again":           {"", onCart(insert(inbound, router, "envoy.filters.http.cors", typed("cors.v3.Cors", ""))), "filter-installed-twice"},
		"PROXY once":           {"", ingress + onIngress(proxyProtocol), ""},
		"PROXY from the mesh":  {"", ingress + meshConfig("defaultConfig: {gatewayTopology: {proxyProtocol: {}}}") + onIngress(proxyProtocol), "filter-installed-twice * defaultConfig"},
		"PROXY from two":       {"", ingress + filter("istio-system/g", "", proxyProtocol) + onIngress(proxyProtocol), "filter-installed-twice * istio-system/g"},
	}.run(t)
}

func TestAnchorsThatArePatchedAway(t *testing.T) {
	const cors = "envoy.filters.http.cors"
	remove := func(name string) string { return patch("HTTP_FILTER", inbound, anchored(name), "REMOVE", "") }
	replace := func(name, by string) string {
		return patch("HTTP_FILTER", inbound, anchored(name), "REPLACE", "name: "+by+", "+typed("rbac.v3.RBAC", ""))
	}
	onPort := func(p string) string { return strings.Replace(p, "listener: {", "listener: {portNumber: 9090, ", 1) }
	other := func(spec string, patches ...string) string {
		return filter("shop/g", selector("app: cart")+spec, patches...)
	}
	login := insert(inbound, cors, "login", "")
	cases{
		"removed":              {"1.28", cart + onCart(remove(cors), login), "anchor-unmatched * REMOVE"},
		"pods unseen":          {"1.28", onCart(remove(cors), login), "anchor-unmatched * REMOVE"},
		"removed later":        {"1.28", cart + onCart(login, remove(cors)), ""},
		"a REMOVE waits":       {"1.18", cart + onCart(remove(cors), login), ""},
		"a REMOVE goes first":  {"1.13", cart + onCart(login, remove(cors)), "anchor-unmatched * REMOVE"},
		"replaced":             {"1.28", cart + onCart(replace(cors, "mine"), login), "anchor-unmatched * REPLACE"},
		"replaced by its name": {"1.28", cart + onCart(replace(cors, cors), login), ""},
		"put back":             {"1.28", cart + onCart(remove(cors), insert(inbound, router, cors, ""), login), ""},
		"put back too late":    {"1.28", cart + onCart(remove(cors), login, insert(inbound, router, cors, "")), "anchor-unmatched * REMOVE"},
		"a patch's own":        {"1.28", onCart(insert(inbound, router, "a", ""), remove("a"), insert(inbound, "a", "b", "")), "anchor-unmatched * REMOVE"},
		"on one port":          {"1.28", cart + onCart(onPort(remove(cors)), login), "anchor-unmatched * where * shop/f applies"},
		"both on that port":    {"1.28", cart + onCart(onPort(remove(cors)), onPort(login)), "anchor-unmatched * REMOVE"},
		"on some workloads":    {"1.28", cart + filter("istio-system/g", "priority: 1", login) + onCart(remove(cors)), "anchor-unmatched * where * shop/f"},
		"on some unseen pods":  {"1.28", filter("istio-system/g", "priority: 1", login) + onCart(remove(cors)), "anchor-unmatched * where"},
		"on some, afterwards":  {"1.28", cart + filter("istio-system/g", "", login) + onCart(remove(cors)), ""},
		"under its own name":   {"1.28", cart + onCart(replace("mine", "mine")), "anchor-unmatched * neither Istio nor"},
		"from the root":        {"1.28", cart + filter("istio-system/g", "", remove(cors)) + onCart(login), "anchor-unmatched * REMOVE"},
		"by age":               {"1.28", cart + other("", remove(cors)) + onCart(login), "anchor-order-unsettled * priority: -1"},
		"by priority":          {"1.28", cart + other(", priority: 1", remove(cors)) + onCart(login), ""},
		"on some of its pods":  {"1.28", cart + other(", priority: -1", remove(cors)) + filter("shop/f", "", login), "anchor-unmatched * where * shop/g"},
	}.run(t)
}
