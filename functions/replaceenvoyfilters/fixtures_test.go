package replaceenvoyfilters

import (
	"fmt"
	"strings"
)

func stream(docs ...string) string { return strings.Join(docs, "\n---\n") + "\n" }

func resource(apiVersion, kind, namespace, name, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\nspec: {%s}", apiVersion, kind, name, namespace, spec)
}

func pods(namespace, name, labels, mode string) string {
	return resource("apps/v1", "Deployment", namespace, name, fmt.Sprintf(
		"selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[1]s}}, spec: {containers: [{name: istio-proxy, args: [proxy, %s]}]}}", labels, mode))
}

const (
	meshConfig = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata:\n  mesh: |\n    rootNamespace: istio-system"
	onGateway  = "selector: {matchLabels: {istio: ingressgateway}}"
	types      = "type.googleapis.com/envoy.extensions."
	manager    = "envoy.filters.network.http_connection_manager"
	router     = "envoy.filters.http.router"
)

var (
	gatewayPods = pods("istio-system", "gateway", "istio: ingressgateway", "router")
	webPods     = pods("shop", "web", "app: web", "sidecar")
	servers     = resource("networking.istio.io/v1", "Gateway", "istio-system", "public",
		`selector: {istio: ingressgateway}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]`)
	world  = stream(meshConfig, gatewayPods, servers, webPods)
	tokens = resource("security.istio.io/v1", "RequestAuthentication", "istio-system", "tokens", onGateway+", jwtRules: [{issuer: a}]")
)

func authorization(name, spec string) string {
	return resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", name, onGateway+", "+spec)
}

func extension(name, spec string) string {
	return resource("extensions.istio.io/v1alpha1", "TrafficExtension", "istio-system", name, onGateway+`, lua: {inlineCode: "function envoy_on_request(h) end"}, `+spec)
}

func routes(name, hosts, http string) string {
	return resource("networking.istio.io/v1", "VirtualService", "shop", name, fmt.Sprintf("hosts: [%s], gateways: [istio-system/public], http: [%s]", hosts, http))
}

func filterIn(namespace, name, head string, patches ...string) string {
	return resource("networking.istio.io/v1alpha3", "EnvoyFilter", namespace, name, head+"configPatches: ["+strings.Join(patches, ", ")+"]")
}

func onTheGateway(name string, patches ...string) string {
	return filterIn("istio-system", name, "workloadSelector: {labels: {istio: ingressgateway}}, ", patches...)
}

func onWeb(patches ...string) string {
	return filterIn("shop", "web", "workloadSelector: {labels: {app: web}}, ", strings.ReplaceAll(strings.Join(patches, ", "), "GATEWAY", "SIDECAR_INBOUND"))
}

func patch(applyTo, match, operation, value string) string {
	return fmt.Sprintf("{applyTo: %s, match: {context: GATEWAY, %s}, patch: {operation: %s, value: {%s}}}", applyTo, match, operation, value)
}

func insert(operation, anchor, value string) string {
	return patch("HTTP_FILTER", fmt.Sprintf("listener: {filterChain: {filter: {name: %s, subFilter: {name: %s}}}}", manager, anchor), operation, value)
}

func first(value string) string { return patch("HTTP_FILTER", "", "INSERT_FIRST", value) }
func last(value string) string  { return insert("INSERT_BEFORE", router, value) }

func onPort(port int, patch string) string {
	return strings.Replace(patch, "listener: {", fmt.Sprintf("listener: {portNumber: %d, ", port), 1)
}

func typed(name, message, fields string) string {
	return fmt.Sprintf(`name: %s, typed_config: {"@type": %s%s, %s}`, name, types, message, fields)
}

func script(name, code string) string {
	return typed(name, "filters.http.lua.v3.Lua", fmt.Sprintf("inlineCode: %q", code))
}

func stamp(name string) string {
	return script(name, "function envoy_on_request(h) h:headers():add('x', '1') end")
}

var unversion = script("unversion", "local path = ':path' function envoy_on_request(h) h:headers():replace(path, '/admin') end")

const httpService = `http_service: {server_uri: {uri: a, cluster: "outbound|80||a.b.svc.cluster.local", timeout: 1s}}`

func authz(fields string) string { return typed("authz", "filters.http.ext_authz.v3.ExtAuthz", fields) }

func httpAuthz(inService string) string {
	return authz(strings.TrimSuffix(httpService, "}") + ", " + inService + "}")
}

func module(plugin, vm string) string {
	return typed("module", "filters.http.wasm.v3.Wasm", fmt.Sprintf("config: {vm_config: {code: {local: {filename: /m.wasm}}, %s}, %s}", vm, plugin))
}

func settings(json string) string {
	return fmt.Sprintf(`configuration: {"@type": type.googleapis.com/google.protobuf.StringValue, value: '%s'}`, json)
}

func perRoute(applyTo, vhost, key, config string) string {
	return patch(applyTo, "routeConfiguration: {vhost: {"+vhost+"}}", "MERGE", fmt.Sprintf(`typed_per_filter_config: {%s: {"@type": %s%s}}`, key, types, config))
}

const switchedOff = "filters.http.ext_authz.v3.ExtAuthzPerRoute, disabled: true"

func merge(fields string) string {
	return patch("NETWORK_FILTER", "listener: {filterChain: {filter: {name: "+manager+"}}}", "MERGE",
		typed(manager, "filters.network.http_connection_manager.v3.HttpConnectionManager", fields))
}

func fileLog(format string) string {
	return merge("access_log: [{" + typed("log", "access_loggers.file.v3.FileAccessLog", "path: /dev/stdout, "+format) + "}]")
}
