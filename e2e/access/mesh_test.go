package access

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// The first gateway is in the root namespace, and in every other mesh its selector picks the second too.
const public, internal = "istio-system", "internal"

const (
	issuer     = "https://id.example.com"
	authServer = "sso.auth.svc.cluster.local"
)

func resource(apiVersion, kind, namespace, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\nspec: {%s}\n", apiVersion, kind, name, namespace, spec)
}

func gateway(namespace, selector, ports string) string {
	return resource("apps/v1", "Deployment", namespace, "gateway", "selector: {matchLabels: {istio: ingressgateway}}, template: {"+
		"metadata: {labels: {istio: ingressgateway, zone: "+namespace+"}, annotations: {inject.istio.io/templates: gateway}}, "+
		"spec: {containers: [{name: istio-proxy, image: auto}]}}") +
		resource("v1", "Service", namespace, "gateway", "type: NodePort, selector: {"+selector+"}, ports: [{name: status-port, port: 15021}, "+ports+"]")
}

// seededMesh gives each gateway some of: a JWT check, a DENY policy, a login with or without an exempt route, scripts and the PROXY protocol.
func seededMesh(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 23))
	const shared = "istio: ingressgateway"
	const route = "route: [{destination: {host: web.shop.svc.cluster.local, port: {number: 80}}}]"
	mesh := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata:\n  mesh: |\n    extensionProviders:\n" +
		"    - {name: sso, envoyExtAuthzHttp: {service: " + authServer + ", port: 4180, headersToUpstreamOnAllow: [x-user]}}\n" +
		gateway(public, []string{shared, shared + ", zone: " + public}[seed%2], "{name: http2, port: 80, targetPort: 8080}") +
		gateway(internal, shared, "{name: http2, port: 80, targetPort: 8081}") +
		resource("v1", "Service", "auth", "sso", "selector: {app: sso}, ports: [{name: http, port: 4180}]") +
		resource("networking.istio.io/v1", "Gateway", public, "public",
			"selector: {istio: ingressgateway}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: [shop.example.com]}]") +
		resource("networking.istio.io/v1", "VirtualService", "shop", "shop", "hosts: [shop.example.com], gateways: [istio-system/public], "+
			"http: [{name: static, match: [{uri: {prefix: /static/}}], "+route+"}, {"+route+"}]")
	return mesh + seededAuth(random, public) + seededAuth(random, internal)
}

var scripts = []string{
	`local rest = h:headers():get(":path"):match("^/static/v1(/.*)") if rest then h:headers():replace(":path", rest) end`,
	`if h:headers():get(":path") == "/moved" then h:respond({[":status"] = "307", location = "/new"}, "") end`,
	`if h:virtualHost():metadata():get("staff") and h:headers():get(":path") == "/staff" then h:respond({[":status"] = "403"}, "") end`,
	`h:headers():replace("x-trace", (h:headers():get("x-trace") or "") .. (h:headers():get("x-user") or "-"))`,
}

func seededAuth(random *rand.Rand, namespace string) string {
	const types = `"@type": type.googleapis.com/envoy.extensions.filters.`
	var policies string
	var patches []string
	policy := func(kind, name, spec string) {
		policies += resource("security.istio.io/v1", kind, namespace, name, "selector: {matchLabels: {zone: "+namespace+"}}, "+spec)
	}
	patch := func(applyTo, match, operation, value string) {
		patches = append(patches, fmt.Sprintf("{applyTo: %s, match: {context: GATEWAY, %s}, patch: {operation: %s, value: {%s}}}", applyTo, match, operation, value))
	}
	insert := func(name, config string) {
		operation := []string{"INSERT_FIRST", "INSERT_BEFORE", "INSERT_BEFORE"}[random.IntN(3)]
		patch("HTTP_FILTER", "listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}",
			operation, "name: "+name+", typed_config: {"+types+config+"}")
	}
	if random.IntN(3) == 0 {
		policy("RequestAuthentication", "jwt", "jwtRules: [{issuer: '"+issuer+"', jwksUri: '"+issuer+"/keys', outputClaimToHeaders: [{header: x-user, claim: sub}]}]")
	}
	if random.IntN(3) == 0 {
		policy("AuthorizationPolicy", "deny", "action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]")
	}
	for _, i := range random.Perm(len(scripts))[:1+random.IntN(3)] {
		insert(fmt.Sprint("script-", i), "http.lua.v3.Lua, inline_code: 'function envoy_on_request(h) "+scripts[i]+" end'")
		if strings.Contains(scripts[i], "metadata") {
			patch("VIRTUAL_HOST", "", "MERGE", fmt.Sprintf("metadata: {filter_metadata: {script-%d: {staff: true}}}", i))
		}
	}
	switch login := random.IntN(4); login {
	case 0:
		policy("AuthorizationPolicy", "login", "action: CUSTOM, provider: {name: sso}, rules: [{}]")
	default:
		insert("login", "http.ext_authz.v3.ExtAuthz, http_service: {server_uri: {uri: a, cluster: 'outbound|4180||"+authServer+"', timeout: 5s}, "+
			"authorization_response: {allowed_upstream_headers: {patterns: [{exact: x-user}]}}}")
		if login > 1 {
			patch("HTTP_ROUTE", "routeConfiguration: {vhost: {route: {name: static}}}", "MERGE",
				"typed_per_filter_config: {login: {"+types+"http.ext_authz.v3.ExtAuthzPerRoute, disabled: true}}")
		}
	}
	if random.IntN(2) == 0 {
		patch("LISTENER_FILTER", "", "INSERT_FIRST",
			"name: proxy_protocol, typed_config: {"+types+"listener.proxy_protocol.v3.ProxyProtocol, allow_requests_without_proxy_protocol: true}")
	}
	return policies + resource("networking.istio.io/v1alpha3", "EnvoyFilter", namespace, "own",
		"workloadSelector: {labels: {zone: "+namespace+"}}, configPatches: [\n  "+strings.Join(patches, ",\n  ")+"]")
}
