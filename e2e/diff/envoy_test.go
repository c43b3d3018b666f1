package diff

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

const (
	networking  = "networking.istio.io/v1"
	filterTypes = "'@type': type.googleapis.com/envoy.extensions.filters."
	authCluster = "outbound|80||" + authServer
)

func patched(patches string) string {
	return resource("networking.istio.io/v1alpha3", "EnvoyFilter", "istio-system", "own", "configPatches: ["+patches+"]")
}

func httpFilter(name, config string) string {
	return "{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: " + name + ", typed_config: {" + filterTypes + "http." + config + "}}}}, "
}

func authFilter(cluster string) string {
	return httpFilter("login", "ext_authz.v3.ExtAuthz, failure_mode_allow: true, "+
		"http_service: {server_uri: {uri: 'http://sso', timeout: 5s, cluster: '"+cluster+"'}}")
}

func routed(routes string) string {
	return resource(networking, "VirtualService", "shop", "shop", "hosts: ['*'], gateways: [web/public], "+routes)
}

var smallShop = lab.Gateway + service("shop", "web") + service("shop", "cart") + routed("http: [{route: [{"+to("web")+"}]}]")

func TestAChangeInWhatAFilterOrARouteReliesOnIsNotSilent(t *testing.T) {
	mutation := func(change string) string {
		return "header_mutation.v3.HeaderMutation, mutations: {request_mutations: [" + change + "]}"
	}
	strip, grant := httpFilter("a", mutation("{remove: x-admin}")), httpFilter("b", mutation("{append: {header: {key: x-admin, value: all}}}"))
	login := smallShop + service("auth", "sso") + patched(authFilter(authCluster))
	roles := smallShop + patched("{applyTo: VIRTUAL_HOST, patch: {operation: MERGE, value: {request_headers_to_add: ["+
		"{header: {key: x-role, value: user}}, {header: {key: x-team, value: admin}}]}}}")
	proxied := smallShop + patched("{applyTo: LISTENER_FILTER, patch: {operation: INSERT_FIRST, value: {name: a, "+
		"typed_config: {"+filterTypes+"listener.proxy_protocol.v3.ProxyProtocol}}}}")
	const options = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions"
	upstream := smallShop + patched("{applyTo: CLUSTER, match: {cluster: {service: "+web+"}}, patch: {operation: MERGE, value: {"+
		"typed_extension_protocol_options: {"+options+": {'@type': type.googleapis.com/"+options+", explicit_http_config: {http_protocol_options: {}}, "+
		"http_filters: [{name: a, typed_config: {"+filterTypes+"http."+mutation("{remove: x-user}")+"}}, "+
		"{name: b, typed_config: {"+filterTypes+"http.upstream_codec.v3.UpstreamCodec}}]}}}}}")
	tcp := edited(t, lab.Gateway, "protocol: HTTP", "protocol: TCP") + routed("tcp: [{route: [{"+to("web")+", weight: 90}, {"+to("cart")+", weight: 10}]}]")
	subsets := smallShop + resource(networking, "DestinationRule", "shop", "web", "host: web, subsets: [{name: a, labels: {v: one}}, {name: b, labels: {v: two}}]")
	machine := smallShop + resource(networking, "WorkloadEntry", "shop", "vm", "address: 10.0.0.1, labels: {app: web}")
	rewritten := edited(t, smallShop, "http: [{", "http: [{rewrite: {uriRegexRewrite: {match: '^/api/v1/(.*)$', rewrite: '/public/\\1'}}, ")
	flags := smallShop + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: istio, namespace: istio-system}, data: {mesh: 'defaultConfig: {}'}}\n"
	custom := edited(t, flags, "defaultConfig: {}", "extensionProviders: [{name: sso, envoyExtAuthzHttp: {service: "+authServer+", port: 80}}]") +
		resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", "login",
			"action: CUSTOM, provider: {name: sso}, rules: [{to: [{operation: {paths: [/private/*]}}]}]")
	exempt := func(where string) string {
		return custom + patched("{applyTo: "+where+", patch: {operation: MERGE, value: {typed_per_filter_config: {envoy.filters.http.ext_authz: "+
			"{'@type': type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true}}}}}")
	}
	for name, c := range map[string]struct{ before, after, want string }{
		"a route skips the login for some paths": {custom, exempt("HTTP_ROUTE"), "newly allowed ... /private/ ... sso.auth denies"},
		"a host skips the login for some paths":  {custom, exempt("VIRTUAL_HOST"), "newly allowed ... /private/ ... sso.auth denies"},
		"the auth server's Service is hidden": {login, edited(t, login, "namespace: auth", "namespace: auth, annotations: {networking.istio.io/exportTo: .}"),
			"newly allowed ... sso.auth denies ... exportTo"},
		"two filters of a kind change places": {smallShop + patched(strip+grant), smallShop + patched(grant+strip), "changed headers ... x-admin"},
		"two headers trade values": {roles, edited(t, roles, "value: admin", "value: user", "value: user", "value: admin"),
			`changed headers ... "user" to ... "admin"`},
		"a listener filter is switched off": {proxied, edited(t, proxied, "name: a, ", "name: a, filter_disabled: {any_match: true}, "),
			"newly denied ... PROXY header"},
		"an expression rewrites otherwise": {rewritten, edited(t, rewritten, "/public/", "/internal/"), "rerouted ... /api/v1/ ... /internal/"},
		"an upstream filter changes":       {upstream, edited(t, upstream, "x-user", "x-other"), "not reached ... upstream HTTP filters of web.shop"},
		"TCP weights are traded":           {tcp, edited(t, tcp, "weight: 10", "weight: 90", "weight: 90", "weight: 10"), "not reached ... weighted_clusters"},
		"two subsets trade names":          {subsets, edited(t, subsets, "name: b,", "name: a,", "name: a,", "name: b,"), "not reached ... other pods"},
		"a Service leads to another port": {smallShop, edited(t, smallShop, "name: http, port: 80, targetPort: 8080", "name: http, port: 80, targetPort: 9901"),
			"not reached ... other pods or ports ... 9901"},
		"a machine has another address": {machine, edited(t, machine, "10.0.0.1", "10.0.0.2"), "not reached ... other pods"},
		"a runtime flag is set":         {flags, edited(t, flags, "defaultConfig: {}", "defaultConfig: {runtimeValues: {a: b}}"), "not reached ... runtime flags"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantRow(t, rowsOf(t, lab.Diff(t, c.before, c.after)), c.want)
		})
	}
}

func TestATimeoutIsFlaggedWhereItDecidesAccess(t *testing.T) {
	login := smallShop + service("auth", "sso") + patched(authFilter(authCluster))
	wantRows(t, login, edited(t, login, "timeout: 5s", "timeout: 0.001s"), "not reached ... ext_authz ... server_uri.timeout ... 0.001s")
	wantRows(t, login, login+resource(networking, "DestinationRule", "auth", "sso",
		"host: sso, trafficPolicy: {connectionPool: {tcp: {connectTimeout: 3s}}}"), "not reached ... connect timeout for sso.auth")
	wantRows(t, login, edited(t, login, "http: [{", "http: [{timeout: 3s, ")+resource(networking, "DestinationRule", "shop", "web",
		"host: web, trafficPolicy: {connectionPool: {tcp: {connectTimeout: 3s}}}"))

	provided := smallShop + edited(t, service("auth", "sso"), "name: http", "name: grpc") +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: istio, namespace: istio-system}, " +
		"data: {mesh: 'extensionProviders: [{name: sso, envoyExtAuthzGrpc: {service: " + authServer + ", port: 80, failOpen: true, timeout: 5s}}]'}}\n" +
		resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", "login", "action: CUSTOM, provider: {name: sso}, rules: [{}]")
	wantRows(t, provided, edited(t, provided, "timeout: 5s", "timeout: 1s"), "not reached ... grpc_service.timeout ... timeout: 1s")
	wantRows(t, login, edited(t, edited(t, login, "timeout: 5s", "timeout: 1s"), "allow: true", "allow: false"),
		"newly denied ... sso.auth is down", "not reached ... server_uri.timeout")
	wantRows(t, login, login+resource(networking, "DestinationRule", "auth", "sso",
		"host: sso, trafficPolicy: {connectionPool: {http: {http1MaxPendingRequests: 1}}}"), "not reached ... limits ... for sso.auth")

	byGRPC := func(timeout string) string {
		return provided + patched(httpFilter("own", "ext_authz.v3.ExtAuthz, grpc_service: {envoy_grpc: {cluster_name: '"+authCluster+"'}"+timeout+"}"))
	}
	wantRows(t, byGRPC(""), byGRPC(", timeout: 0.2s"))
	wantRows(t, byGRPC(""), byGRPC(", timeout: 2s"), "not reached ... grpc_service.timeout")
}

func TestASubsetIsKnownByItsLabels(t *testing.T) {
	subset := func(name string) string {
		return "destination: {host: " + web + ", port: {number: 80}, subset: " + name + "}"
	}
	rule := func(subsets string) string {
		return resource(networking, "DestinationRule", "shop", "web", "host: web, subsets: ["+subsets+", {name: m, labels: {v: two}}]")
	}
	routes := func(name string) string {
		return "http: [{route: [{" + subset(name) + ", weight: 90}, {" + subset("m") + ", weight: 10}]}]"
	}
	shop := func(name, subsets string) string {
		return lab.Gateway + service("shop", "web") + routed(routes(name)) + rule(subsets)
	}
	waypoint := func(name, subsets string) string {
		ambient, _, _ := strings.Cut(proxies[3].manifests, "---\napiVersion: networking.istio.io")
		return ambient + service("shop", "web") + resource(networking, "VirtualService", "shop", "shop", "hosts: ["+web+"], "+routes(name)) + rule(subsets)
	}
	const a, z = "{name: a, labels: {v: one}}", "{name: z, labels: {v: one}}"
	for name, c := range map[string]struct{ before, after, want string }{
		"renamed":               {shop("a", a), shop("z", z), ""},
		"renamed at a waypoint": {waypoint("a", a), waypoint("z", z), ""},
		"a twin takes over":     {shop("a", a+", "+z), shop("z", a+", "+z), ""},
		"other labels":          {shop("a", a), shop("z", "{name: z, labels: {v: three}}"), "rerouted ... web.shop (a) to"},
		"the route is left":     {shop("a", a), shop("a", z), "newly denied ... 503"},
		"renamed, without TLS":  {shop("a", a), shop("z", "{name: z, labels: {v: one}, trafficPolicy: {tls: {mode: DISABLE}}}"), "not reached ... TLS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.want == "" {
				wantRows(t, c.before, c.after)
			} else {
				wantRow(t, rowsOf(t, lab.Diff(t, c.before, c.after)), c.want)
			}
		})
	}
}

func TestAServerIsTheSameThroughAnyCluster(t *testing.T) {
	through := func(name, host string) string {
		return smallShop + patched(authFilter(name)+"{applyTo: CLUSTER, patch: {operation: ADD, value: {name: "+name+", type: STRICT_DNS, "+
			"load_assignment: {cluster_name: "+name+", endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: "+host+", port_value: 80}}}}]}]}}}}")
	}
	own := through("own", authServer)
	wantRows(t, own, through("renamed", "sso.auth"))
	wantRows(t, own, smallShop+patched(authFilter(authCluster)), "not reached ... the TLS settings for sso.auth")
	wantRow(t, rowsOf(t, lab.Diff(t, own, through("other", "other.auth"))), "newly allowed ... own denies")
}

func TestAServiceAccountIsTriedInTheTrustDomainOfTheMesh(t *testing.T) {
	sidecar := resource("apps/v1", "Deployment", "shop", "web",
		"template: {metadata: {labels: {app: web, sidecar.istio.io/inject: 'true'}}, spec: {containers: [{name: app, image: app}]}}") + service("shop", "web") +
		resource("security.istio.io/v1", "AuthorizationPolicy", "shop", "callers", "rules: [{from: [{source: {serviceAccounts: [shop/cart]}}]}]")
	wantRows(t, sidecar, edited(t, sidecar, "shop/cart", "shop/cart, dev/shell"), "newly allowed ... as cluster.local/ns/dev/sa/shell")
}

func TestATypedStructIsReadAsEnvoyReadsIt(t *testing.T) {
	login := func(failsOpen string) string {
		return smallShop + patched("{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: login, typed_config: {"+
			"'@type': type.googleapis.com/udpa.type.v1.TypedStruct, type_url: type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz, "+
			"value: {failure_mode_allow: "+failsOpen+", http_service: {server_uri: {uri: 'http://sso', timeout: 5s, cluster: '"+authCluster+"'}}}}}}}") +
			service("auth", "sso")
	}
	wantRow(t, rowsOf(t, lab.Diff(t, login("false"), login("'true'"))), "newly allowed ... sso.auth is down")
	wantRow(t, lab.Errors(lab.Diff(t, login("false"), login("maybe"))), "config-rejected ... maybe")
}

func TestALoginForAHostWhoseRoutesAreOutOfSightIsFlagged(t *testing.T) {
	mesh := edited(t, smallShop, "hosts: ['*']", "hosts: [shop.example.com]") + service("auth", "sso") +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: istio, namespace: istio-system}, " +
		"data: {mesh: 'extensionProviders: [{name: sso, envoyExtAuthzHttp: {service: " + authServer + ", port: 80}}]'}}\n"
	login := func(name string) string {
		return resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", name,
			"action: CUSTOM, provider: {name: sso}, rules: [{to: [{operation: {hosts: ["+name+".example.com]}}]}]")
	}
	wantRows(t, mesh+login("shop")+login("model"), mesh+login("shop"))
	mesh += resource("serving.knative.dev/v1", "Service", "shop", "model", "")
	wantRows(t, mesh+login("shop")+login("model"), mesh+login("shop"), "not reached ... istio-system/model ... only where a route")
	wantRows(t, mesh+login("model"), edited(t, mesh, "port: 80}}]'", "port: 80, failOpen: true}}]'")+login("model"), "not reached ... ext_authz ... only where a route")
}

func TestARouteThatReachesNoListenerIsFlaggedBesideTheRowOfTheOneItReplaces(t *testing.T) {
	old := resource(networking, "VirtualService", "shop", "z",
		"hosts: [z.example.com], gateways: [web/public], http: [{route: [{destination: {host: zig, port: {number: 8080}}}]}]")
	moved := resource(gatewayAPI, "HTTPRoute", "shop", "z", "parentRefs: [{name: none}], hostnames: [z.example.com], "+
		"rules: [{matches: [{path: {type: PathPrefix, value: /}}], backendRefs: [{name: zig, port: 8080}]}]")
	wantRows(t, lab.Gateway+old, lab.Gateway+moved, "newly denied ... 404", "not reached ... this HTTPRoute")
}

func TestAGuardThatChangesPlacesIsNotSilent(t *testing.T) {
	strip := httpFilter("strip", "header_mutation.v3.HeaderMutation, mutations: {request_mutations: [{remove: x-role}]}")
	onRoute := func(config string) string {
		return "{applyTo: HTTP_ROUTE, match: {routeConfiguration: {vhost: {route: {name: staff}}}}, " +
			"patch: {operation: MERGE, value: {typed_per_filter_config: {guard: {" + filterTypes + "http." + config + "}}}}}"
	}
	shop := edited(t, smallShop, "http: [{", "http: [{name: staff, match: [{uri: {prefix: /staff}}], route: [{"+to("cart")+"}]}, {")
	module := httpFilter("guard", "wasm.v3.Wasm, config: {vm_config: {code: {local: {filename: /m.wasm}}}}")
	for name, c := range map[string]struct{ guard, route, want string }{
		"a route's script": {httpFilter("guard", "lua.v3.Lua"), onRoute(`lua.v3.LuaPerRoute, source_code: {inline_string: "function envoy_on_request(h) ` +
			`if h:headers():get('x-role') ~= 'admin' then h:respond({[':status'] = '403'}, '') end end"}`), "newly allowed ... /staff ... x-role: admin"},
		"a route's rules": {httpFilter("guard", "rbac.v3.RBAC"), onRoute("rbac.v3.RBACPerRoute, rbac: {rules: {policies: {a: {permissions: [{any: true}], " +
			"principals: [{header: {name: x-role, string_match: {exact: admin}}}]}}}}"), "not reached ... order of the filters ... RBAC"},
		"a module": {module, "", "not reached ... order of the filters ... Wasm"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantRow(t, rowsOf(t, lab.Diff(t, shop+patched(c.guard+strip+c.route), shop+patched(strip+c.guard+c.route))), c.want)
		})
	}
	stamp := httpFilter("stamp", "header_mutation.v3.HeaderMutation, mutations: {request_mutations: [{remove: x-team}]}")
	wantRows(t, shop+patched(module+strip+stamp), shop+patched(module+stamp+strip))
}

func TestAnAbsentCookieIsNotHidden(t *testing.T) {
	withCookie := edited(t, smallShop, "http: [{", "http: [{headers: {response: {add: {set-cookie: id=s3cr3t}}}, ")
	wantRow(t, rowsOf(t, lab.Diff(t, smallShop, withCookie)), `set-cookie: none to set-cookie: "(hidden)"`)
}
