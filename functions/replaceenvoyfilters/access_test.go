package replaceenvoyfilters

import (
	"strings"
	"testing"
)

// Each case is a pair of inputs. The first is replaced. In the second, the same replacement would change who gets through.
func TestAReplacementThatWouldChangeWhoGetsThroughIsRefused(t *testing.T) {
	const canonical = "envoy.filters.http.ext_authz"
	var (
		shop    = routes("a", "a.example", publicRoute+", {}")
		byRoute = stream(onTheGateway("a", login, exemptPublic), shop)
		byHost  = stream(onTheGateway("a", login, exemptHost), shop)
		service = resource("v1", "Service", "istio-system", "gateway", "selector: {istio: ingressgateway}, ports: [{name: http, port: 80, targetPort: 8080}]")
		keyed   = func(key string, more ...string) string {
			return stream(onTheGateway("a", append([]string{login, perRoute("HTTP_ROUTE", "route: {name: public}", key, switchedOff)}, more...)...), shop)
		}
		behind = func(filter string) string {
			return stream(byRoute, strings.Replace(onTheGateway("b", first(filter)), "name: b,", "name: b, ownerReferences: [{kind: Operator}],", 1))
		}
		behindRouteScript = func(key, source string) string {
			entry := "{'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute, source_code: {" + source + "}}"
			return stream(behind(stamp("s")), onTheGateway("c", patch("HTTP_ROUTE", "", "MERGE", "typed_per_filter_config: {"+key+": "+entry+"}")))
		}
		wrappedModule = func(failsOpen string) string {
			return "name: module, typed_config: {'@type': type.googleapis.com/udpa.type.v1.TypedStruct, type_url: type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm, " +
				"value: {config: {vm_config: {code: {local: {filename: /m.wasm}}}, fail_open: " + failsOpen + "}}}"
		}
		rewriting = `inline_string: "function envoy_on_request(h) h:headers():replace(':path', '/admin') end"`
		reading   = func(name, object string) string {
			return onTheGateway("a", last(script(name, "function envoy_on_request(h) h:logInfo("+object+":metadata():get('k')) end")))
		}
		delegating = func(parent, child string) string {
			return stream(byRoute, routes("b", "b.example", "{name: '"+parent+"', delegate: {name: c}}"),
				resource("networking.istio.io/v1", "VirtualService", "shop", "c", "http: [{name: "+child+"}]"))
		}
		merging = func(value string) string {
			return stream(byHost, onTheGateway("b", patch("ROUTE_CONFIGURATION", "", "MERGE", value)))
		}
		entry = func(namespace string) string {
			return resource("networking.istio.io/v1", "ServiceEntry", namespace, "a", "hosts: [a.b.svc.cluster.local], exportTo: ['.']")
		}
		istiod = func(selectors string) string {
			return stream(resource("apps/v1", "Deployment", "istio-system", "istiod", "template: {metadata: {labels: {app: istiod}}, spec: {containers: "+
				"[{name: discovery, image: 'istio/pilot:1.24.0', env: [{name: ENABLE_SELECTOR_BASED_K8S_GATEWAY_POLICY, value: '"+selectors+"'}]}]}}"),
				resource("gateway.networking.k8s.io/v1", "Gateway", "edge", "api", "gatewayClassName: istio"),
				filterIn("edge", "a", "workloadSelector: {labels: {gateway.networking.k8s.io/gateway-name: api}}, ", login))
		}
		inner = func(volumes string) string {
			return stream(filterIn("edge", "a", "workloadSelector: {labels: {app: inner}}, ", merge("xff_num_trusted_hops: 1")),
				strings.Replace(pods("edge", "inner", "app: inner", "router"), "containers: [{", "volumes: ["+volumes+"], containers: [{image: 'istio/proxyv2:1.31.0', ", 1))
		}
		webService = resource("v1", "Service", "shop", "web", "selector: {app: web}, ports: [{name: http, port: 80}, {name: http-admin, port: 81}]")
		ingressOn  = func(port string) string {
			return stream(onWeb(onPort(80, login)), webService, resource("networking.istio.io/v1", "Sidecar", "shop", "web",
				"workloadSelector: {labels: {app: web}}, ingress: [{port: {number: "+port+", protocol: HTTP, name: http}}]"))
		}
	)
	for name, c := range map[string]struct{ version, safe, unsafe, reason string }{
		"an exemption behind a rewrite":             {"", behind(stamp("s")), behind(unversion), "may rewrite the host or path"},
		"an exemption behind a module":              {"", behind(stamp("s")), behind(module("fail_open: true", "")), "may rewrite the host or path"},
		"a route's rewrite under the canonical key": {"1.20", behindRouteScript("other", rewriting), behindRouteScript("envoy.filters.http.lua", rewriting), "may rewrite the host or path"},
		"a route's script that calls a module":      {"", behindRouteScript("s", `inline_string: "function envoy_on_request(h) require('m').run() end"`), behindRouteScript("s", `inline_string: "function envoy_on_request(h) require('m').run(h) end"`), "may rewrite the host or path"},
		"an exemption behind another auth server":   {"", behind(stamp("s")), behind(strings.Replace(authz(httpService), "name: authz", "name: tenant", 1)), "may rewrite the host or path"},
		"an exemption behind a dynamic module":      {"", behind(stamp("s")), behind(typed("m", "filters.http.dynamic_modules.v3.DynamicModuleFilter", "filter_name: a")), "may rewrite the host or path"},
		"a module that fails open in quotes":        {"", onTheGateway("a", first(wrappedModule("true"))), onTheGateway("a", first(wrappedModule("'true'"))), "neither true nor false"},
		"a route's script in a file":                {"", behindRouteScript("other", "filename: /a.lua"), behindRouteScript("s", "filename: /a.lua"), "may rewrite the host or path"},
		"a script that reads its host's metadata":   {"", reading("envoy.filters.http.lua", "h"), reading("envoy.filters.http.lua", "h:virtualHost()"), "under the filter's name"},
		"a script that reads its route's metadata":  {"", reading("envoy.filters.http.lua", "h"), reading("envoy.filters.http.lua", "h:route()"), "under the filter's name"},
		"metadata under a name of its own":          {"", reading("envoy.filters.http.lua", "h"), reading("staff", "h"), "under the filter's name"},
		"a key that Envoy no longer reads":          {"1.18", keyed(canonical), keyed("envoy.ext_authz"), "does not read"},
		"a key that only older versions read":       {"1.20-1.21", keyed("authz"), keyed(canonical), "Istio 1.21"},
		"a key that only newer versions read":       {"1.14-1.15", keyed(canonical), keyed("authz"), "1.14"},
		"an exemption that two filters share":       {"1.18", keyed(canonical), keyed(canonical, last(strings.Replace(authz(httpService+", clear_route_cache: true"), "name: authz", "name: second", 1))), "shares a patch"},
		"an exemption for some of the pods":         {"", byRoute, stream(filterIn("istio-system", "a", "workloadSelector: {labels: {tier: edge}}, ", login), filterIn("istio-system", "b", "workloadSelector: {labels: {tier: edge, app: public}}, ", exemptPublic), pods("istio-system", "edge", "tier: edge, app: public", "router"), strings.NewReplacer("istio: ingressgateway", "app: public", "name: public,", "name: edge,").Replace(servers), strings.Replace(shop, "/public]", "/edge]", 1)), "only some of its pods"},
		"a Gateway that is not in the input":        {"", byHost, strings.Replace(byHost, "istio-system/public]", "istio-system/public, istio-system/tls]", 1), "istio-system/tls"},
		"an Ingress beside the exempt route":        {"", byRoute, stream(byRoute, resource("networking.k8s.io/v1", "Ingress", "shop", "admin", "ingressClassName: istio")), "are not in the input"},
		"routes that a controller writes":           {"", byRoute, stream(byRoute, resource("serving.knative.dev/v1", "Service", "shop", "model", "")), "are not in the input"},
		"a Gateway API Gateway on the pods":         {"", stream(byRoute, service), stream(byRoute, service, resource("gateway.networking.k8s.io/v1", "Gateway", "istio-system", "api", "gatewayClassName: istio, addresses: [{type: Hostname, value: gateway.istio-system.svc.cluster.local}], listeners: [{name: a, port: 80, protocol: HTTP}]")), "Gateway API"},
		"an exempt route in a delegate":             {"", delegating("", "private"), delegating("", "public"), "delegate"},
		"a delegate under another name":             {"", delegating("other", "public"), delegating("", "public"), "delegate"},
		"virtual hosts picked by a header":          {"", merging("validate_clusters: false"), merging("vhost_header: x-host"), "changes the routes"},
		"routes that ignore path parameters":        {"", merging("validate_clusters: false"), merging("ignore_path_parameters_in_path_matching: true"), "changes the routes"},
		"the Service's port, not the pods'":         {"", stream(onTheGateway("a", onPort(8080, login)), service), stream(onTheGateway("a", onPort(80, login)), service), "targetPort"},
		"the same for a script":                     {"", stream(onTheGateway("a", onPort(8080, last(stamp("a")))), service), stream(onTheGateway("a", onPort(80, last(stamp("a")))), service), "targetPort"},
		"a port that a Sidecar leaves out":          {"", ingressOn("80"), ingressOn("81"), "does nothing today"},
		"a gateway that only a Gateway shows":       {"", filterIn("istio-system", "a", "", login), stream(filterIn("istio-system", "a", "", login), strings.NewReplacer("ingressgateway", "inner", "public", "inner").Replace(servers)), "istio-system/inner"},
		"a server's host in two namespaces":         {"", stream(onTheGateway("a", login), entry("x")), stream(onTheGateway("a", login), entry("x"), entry("y")), "x and y"},
		"an istiod that ignores selectors":          {"1.24", istiod("true"), istiod("false"), "would not run"},
		"pods that cannot read the annotation":      {"", inner("{name: a, downwardAPI: {items: [{path: annotations, fieldRef: {fieldPath: metadata.annotations}}]}}"), inner(""), "downwardAPI"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := acceptingEverything
			if c.version != "" {
				spec = strings.Replace(spec, "1.31", c.version, 1)
			}
			if result := run(t, spec, stream(c.safe, world)); !strings.Contains(result.Text(), replaced.Code) {
				t.Errorf("want the first replaced, got\n%s", result.Text())
			}
			input := stream(c.unsafe, world)
			if result := run(t, spec, input); result.Output != input || !strings.Contains(result.Text(), c.reason) {
				t.Errorf("want the second kept for %q, got\n%s", c.reason, result.Text())
			}
		})
	}
}

func TestPassingAGuardIsNoMereFilterOrder(t *testing.T) {
	const refusing = "function envoy_on_request(h) h:respond({[':status'] = '403'}, '') end"
	onRoutes := func(fields string) string {
		return perRoute("HTTP_ROUTE", "", "guard", "filters.http.lua.v3.LuaPerRoute, "+fields)
	}
	for name, c := range map[string]struct {
		other    []string
		isPassed bool
	}{
		"a script that refuses nothing": {[]string{last(stamp("guard"))}, true},
		"a route's own script":          {[]string{last(stamp("guard")), onRoutes(`source_code: {inline_string: "` + refusing + `"}`)}, false},
		"a script that a route names": {
			[]string{last(typed("guard", "filters.http.lua.v3.Lua", `source_codes: {a: {inline_string: "`+refusing+`"}}`)), onRoutes("name: a")}, false,
		},
		"respond under pcall":            {[]string{last(script("guard", "function envoy_on_request(h) pcall(h.respond, h, {[':status'] = '403'}, '') end"))}, false},
		"a module, by its filter's name": {[]string{last(script("sso", "function envoy_on_request(h) require('m').check(h) end"))}, false},
	} {
		input := stream(onTheGateway("a", c.other...), filterIn("istio-system", "b", "priority: 1, workloadSelector: {labels: {istio: ingressgateway}}, ", last(stamp("s"))), world)
		result := run(t, "{version: '1.31', accept: [filter-order], targets: [{name: b}]}", input)
		if (result.Output != input) != c.isPassed || !c.isPassed && !strings.Contains(result.Text(), "auth-order") {
			t.Errorf("%s: got\n%s", name, result.Text())
		}
	}
}

func TestAFindingNamesAllThatItsAcceptWouldCover(t *testing.T) {
	input := stream(onTheGateway("a", login), tokens, authorization("deny", "action: DENY, rules: [{}]"), world)
	text := run(t, "{version: '1.31'}", input).Text()
	if !strings.Contains(text, "istio-system/tokens") || !strings.Contains(text, "istio-system/deny") {
		t.Errorf("want both checks that the filter would overtake, got\n%s", text)
	}
}
