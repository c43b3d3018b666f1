package replaceenvoyfilters

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func run(t *testing.T, spec, input string, options ...fntest.Option) fntest.Result {
	t.Helper()
	result := fntest.Run(t, Definition, spec, input, options...)
	if result.Failed() {
		t.Fatal(result.Text())
	}
	fntest.DecodesStrictly(t, input, result.Output)
	return result
}

var acceptingEverything = "{version: '1.31', accept: " + strings.ReplaceAll(fmt.Sprint(differences), " ", ", ") + "}"

var (
	login         = last(authz(httpService))
	exemptPublic  = perRoute("HTTP_ROUTE", "route: {name: public}", "authz", switchedOff)
	exemptHost    = perRoute("VIRTUAL_HOST", `name: "a.example:80"`, "authz", switchedOff)
	publicRoute   = "{name: public, match: [{uri: {prefix: /public}}]}"
	proxyHeader   = patch("LISTENER_FILTER", "", "INSERT_FIRST", typed("proxy", "filters.listener.proxy_protocol.v3.ProxyProtocol", ""))
	textLog       = fileLog(`log_format: {text_format: "%PROTOCOL%\n"}`)
	addedBackend  = patch("CLUSTER", "", "ADD", "name: backend, type: STRICT_DNS, load_assignment: {endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: a.b, port_value: 80}}}}]}]}")
	backend       = resource("v1", "Service", "b", "a", "ports: [{name: http, port: 80}]")
	viaBackend    = `http_service: {server_uri: {uri: a, cluster: backend, timeout: 1s}}`
	grpcService   = `transport_api_version: V3, grpc_service: {envoy_grpc: {cluster_name: "outbound|81||a.b.svc.cluster.local"}}`
	compressor    = typed("gzip", "filters.http.buffer.v3.Buffer", "max_request_bytes: 1")
	withoutFilter = "filters.http.lua.v3.LuaPerRoute, disabled: true"
)

func TestWhatNoAcceptCanReplace(t *testing.T) {
	for name, c := range map[string]struct{ input, reason string }{
		"an anchor that is missing":    {onTheGateway("a", insert("INSERT_BEFORE", "envoy.filters.http.jwt_authn", authz(httpService))), "would start to run"},
		"a filter after the router":    {onTheGateway("a", insert("INSERT_AFTER", router, stamp("a"))), "before the router"},
		"a pin to another version":     {onTheGateway("a", patch("HTTP_FILTER", `proxy: {proxyVersion: '^1\.20.*'}`, "INSERT_FIRST", stamp("a"))), "proxyVersion"},
		"a match on metadata":          {onTheGateway("a", patch("HTTP_FILTER", `proxy: {metadata: {a: b}}`, "INSERT_FIRST", stamp("a"))), "metadata"},
		"a match on a server name":     {onTheGateway("a", patch("HTTP_FILTER", `listener: {filterChain: {sni: a}}`, "INSERT_FIRST", stamp("a"))), "no equivalent of sni"},
		"a misspelt selector":          {filterIn("shop", "a", "workloadSelectors: {labels: {a: b}}, ", first(stamp("a"))), "workloadSelectors"},
		"a filter that is off":         {onTheGateway("a", first(stamp("a")+", disabled: true")), "until a route"},
		"a script that does not parse": {onTheGateway("a", first(script("a", "function"))), "LuaJIT"},
		"a script over 64 KiB":         {onTheGateway("a", first(script("a", "--"+strings.Repeat("x", 65535)))), "65537 bytes"},
		"named scripts":                {onTheGateway("a", first(typed("a", "filters.http.lua.v3.Lua", "inlineCode: 'x = 1', source_codes: {b: {inline_string: 'x = 2'}}"))), "source_codes"},
		"a script with a route config": {onTheGateway("a", first(stamp("a")), perRoute("VIRTUAL_HOST", "", "a", withoutFilter)), "for some routes"},
		"a script with route metadata": {onTheGateway("a", first(stamp("a")), patch("HTTP_ROUTE", "", "MERGE", "metadata: {filter_metadata: {a: {b: c}}}")), "for some routes"},
		"an anchor of a staying patch": {onTheGateway("a", first(stamp("a")), insert("INSERT_AFTER", "a", compressor)), "is anchored on it"},
		"a staying anchor":             {onTheGateway("a", first(compressor), insert("INSERT_AFTER", "gzip", stamp("a"))), "anchored on the filter gzip"},
		"a merge into the filter":      {onTheGateway("a", first(stamp("a")), insert("MERGE", "a", stamp("a"))), "merges more settings"},
		"a generated filter":           {strings.Replace(onTheGateway("a", first(stamp("a"))), "name: a,", "name: a, annotations: {meshpatch.dev/generated-by: X/y},", 1), "generated again"},
		"outbound on every sidecar":    {filterIn("istio-system", "a", "", strings.Replace(first(stamp("a")), "GATEWAY", "SIDECAR_OUTBOUND", 1)), "would also run on the requests of istio-system/gateway"},

		"ext_authz on both sides":       {strings.Replace(onWeb(login), "SIDECAR_INBOUND", "ANY", 1), "would not run on the outbound requests"},
		"ext_authz on every sidecar":    {filterIn("istio-system", "a", "", strings.Replace(login, "GATEWAY", "SIDECAR_INBOUND", 1)), "would also run"},
		"a second provider":             {stream(onTheGateway("a", login), authorization("other", "action: CUSTOM, provider: {name: x}, rules: [{}]")), "two providers"},
		"a second provider, dry run":    {stream(onTheGateway("a", login), strings.Replace(authorization("other", "action: CUSTOM, provider: {name: x}"), "name: other,", "name: other, annotations: {istio.io/dry-run: 'true'},", 1)), "two providers"},
		"clearing the route cache":      {onTheGateway("a", last(authz(httpService+", clear_route_cache: true"))), "clear_route_cache"},
		"metadata for the server":       {onTheGateway("a", last(authz(grpcService+", metadata_context_namespaces: [a]"))), "metadata_context_namespaces"},
		"a header list over gRPC":       {onTheGateway("a", last(authz(grpcService+", allowed_headers: {patterns: [{exact: a}]}"))), "allowed_headers"},
		"a header regex":                {onTheGateway("a", last(httpAuthz("authorization_request: {allowed_headers: {patterns: [{safe_regex: {regex: a}}]}}"))), "safe_regex"},
		"a header with a star":          {onTheGateway("a", last(httpAuthz("authorization_response: {allowed_upstream_headers: {patterns: [{exact: 'x-*'}]}}"))), "cannot match"},
		"appended headers":              {onTheGateway("a", last(httpAuthz("authorization_response: {allowed_upstream_headers_to_append: {patterns: [{exact: a}]}}"))), "to_append"},
		"a subset":                      {onTheGateway("a", strings.Replace(login, "80||", "80|v1|", 1)), "cannot name the cluster"},
		"an unknown cluster":            {onTheGateway("a", last(authz(viaBackend))), "server is unknown"},
		"a cluster with no Service":     {onTheGateway("a", last(authz(viaBackend)), addedBackend), "no Service with that port"},
		"a cluster with TLS":            {stream(onTheGateway("a", last(authz(viaBackend)), strings.Replace(addedBackend, "type:", "transport_socket: {name: tls}, type:", 1)), backend), "transport_socket"},
		"another cluster, failing open": {stream(onTheGateway("a", last(authz(viaBackend+", failure_mode_allow: true")), addedBackend), backend), "fails open"},
		"a cluster that another uses":   {stream(onTheGateway("a", last(authz(viaBackend)), addedBackend, patch("HTTP_ROUTE", "", "MERGE", "route: {cluster: backend}")), backend), "shares a patch"},
		"a port behind a PROXY header":  {onTheGateway("a", onPort(8080, login), strings.Replace(proxyHeader, "GATEWAY,", "GATEWAY, listener: {portNumber: 8080}", 1)), "PROXY protocol"},
		"a port without a Service":      {onWeb(onPort(8080, login)), "may do nothing today"},
		"a patch that removes RBAC":     {onTheGateway("a", login, insert("REMOVE", "envoy.filters.http.rbac", "")), "would then apply to that one"},
		"a route that switches RBAC":    {onTheGateway("a", login, perRoute("VIRTUAL_HOST", "", "envoy.filters.http.rbac", "filters.http.rbac.v3.RBACPerRoute")), "could switch the check off"},
		"an idle canonical key":         {onTheGateway("a", login, perRoute("VIRTUAL_HOST", "", "envoy.filters.http.ext_authz", switchedOff)), "could switch the check off"},

		"route settings":              {onTheGateway("a", login, perRoute("VIRTUAL_HOST", "", "authz", "filters.http.ext_authz.v3.ExtAuthzPerRoute, check_settings: {}")), "other settings"},
		"an exempt route not defined": {onTheGateway("a", login, exemptPublic), "hosts and paths are unknown"},
		"a wider exemption":           {stream(onTheGateway("a", login), filterIn("istio-system", "b", "", exemptPublic), routes("a", "a.example", publicRoute)), "other workloads too"},
		"a shadowed exempt route":     {stream(onTheGateway("a", login, exemptPublic), routes("a", "a.example", "{match: [{uri: {prefix: /public/admin}}]}, "+publicRoute)), "an earlier route"},
		"an exempt catch-all":         {stream(onTheGateway("a", login, exemptPublic), routes("a", "a.example", "{match: [{uri: {prefix: /admin}}]}, {name: public}")), "an earlier route"},
		"an exempt route by method":   {stream(onTheGateway("a", login, exemptPublic), routes("a", "a.example", "{name: public, match: [{uri: {prefix: /a}, method: {exact: GET}}]}")), "by more than"},
		"a second VirtualService":     {stream(onTheGateway("a", login, exemptPublic), routes("a", "a.example", publicRoute), routes("b", "a.example", "{}")), "also routes"},
		"a wildcard beside":           {stream(onTheGateway("a", login, exemptHost), routes("a", "a.example", "{}"), routes("b", "'*'", "{}")), "wildcard"},
		"hosts that istiod joins":     {stream(onTheGateway("a", login, exemptHost), routes("a", "0.example, a.example", "{}")), "several hosts"},
		"routes that a patch adds":    {stream(onTheGateway("a", login, exemptPublic, patch("HTTP_ROUTE", "", "INSERT_FIRST", "match: {prefix: /}")), routes("a", "a.example", publicRoute)), "changes the routes"},

		"settings that are not JSON": {onTheGateway("a", first(module(settings("a=b"), ""))), "another form"},
		"a number that would round":  {onTheGateway("a", first(module(settings(`{"id": 9007199254740993}`), ""))), "9007199254740993"},
		"a null that kubectl drops":  {onTheGateway("a", first(module(settings(`{"id": null}`), ""))), "null"},
		"another runtime":            {onTheGateway("a", first(module("", "runtime: envoy.wasm.runtime.wasmtime"))), "always runs on"},
		"a sandbox":                  {onTheGateway("a", first(module("capability_restriction_config: {}", ""))), "capability_restriction_config"},

		"hops on one port":          {onTheGateway("a", onPort(80, merge("xff_num_trusted_hops: 1"))), "one port"},
		"hops and more":             {onTheGateway("a", merge("xff_num_trusted_hops: 1, skip_xff_append: true")), "skip_xff_append"},
		"hops twice":                {onTheGateway("a", merge("xff_num_trusted_hops: 1"), merge("xff_num_trusted_hops: 2")), "same setting"},
		"hops on sidecars too":      {filterIn("istio-system", "a", "", strings.Replace(merge("xff_num_trusted_hops: 1"), "GATEWAY", "ANY", 1)), "for gateways only"},
		"an optional PROXY header":  {onTheGateway("a", strings.Replace(proxyHeader, "ProxyProtocol,", "ProxyProtocol, allow_requests_without_proxy_protocol: true", 1)), "allow_requests"},
		"a log in Envoy's format":   {onTheGateway("a", fileLog("")), "default format"},
		"a log beside a Telemetry":  {stream(onTheGateway("a", textLog), resource("telemetry.istio.io/v1", "Telemetry", "istio-system", "t", "accessLogging: [{}]")), "override"},
		"a log in other namespaces": {filterIn("istio-system", "a", "workloadSelector: {labels: {app: web}}, ", strings.Replace(textLog, "GATEWAY", "ANY", 1)), "only its own namespace"},
	} {
		t.Run(name, func(t *testing.T) {
			input := stream(c.input, world)
			result := run(t, acceptingEverything, input)
			if result.Output != input || !slices.Contains(result.Codes(), replacementRefused.Code) || !strings.Contains(result.Text(), c.reason) {
				t.Errorf("want it kept for %q, got\n%s", c.reason, result.Text())
			}
		})
	}
}

func TestEachDifferenceKeepsTheFilterUntilItIsAccepted(t *testing.T) {
	guard := script("guard", "function envoy_on_request(h) h:respond({[':status'] = '403'}, '') end")
	remote := strings.Replace(module("", ""), "local: {filename: /m.wasm}", "remote: {http_uri: {uri: 'https://a/m.wasm', cluster: a, timeout: 1s}}", 1)
	ambientShop := "apiVersion: v1\nkind: Namespace\nmetadata: {name: cart, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: w}}"
	cases := []struct {
		name  difference
		input string
	}{
		{authOrder, stream(onTheGateway("a", login), tokens)},
		{authOrder, stream(onTheGateway("a", login), authorization("deny", "action: DENY, rules: [{}]"))},
		{authOrder, stream(onTheGateway("a", login), extension("e", "phase: AUTHN"))},
		{authOrder, stream(onTheGateway("a", first(stamp("a"))), authorization("custom", "action: CUSTOM, provider: {name: x}, rules: [{}]"))},
		{authOrder, onTheGateway("a", last(compressor), last(guard))},
		{authOrder, stream(onTheGateway("a", insert("INSERT_AFTER", "envoy.filters.http.rbac", stamp("a"))), authorization("deny", "action: DENY, rules: [{}]"), authorization("allow", "rules: [{}]"))},
		{authRewrite, stream(onTheGateway("a", first(unversion)), authorization("custom", "action: CUSTOM, provider: {name: x}, rules: [{}]"))},
		{filterOrder, onTheGateway("a", last(compressor), last(stamp("a")))},
		{filterOrder, stream(onTheGateway("a", last(stamp("a"))), onTheGateway("b", last(stamp("b"))))},
		{filterOrder, stream(onTheGateway("a", last(stamp("a"))), extension("without-priority", ""))},
		{filterOrder, stream(onTheGateway("a", last(stamp("a"))), routes("a", "a.example", "{fault: {abort: {httpStatus: 500}}}"))},
		{corsOrder, stream(onTheGateway("a", login), routes("a", "a.example", "{corsPolicy: {}}"))},
		{anchorPresence, onTheGateway("a", insert("INSERT_BEFORE", "istio.stats", stamp("a")))},
		{unseenWorkloads, filterIn("edge", "a", "workloadSelector: {labels: {app: edge}}, ", last(stamp("a")))},
		{unseenServer, onTheGateway("a", last(authz(httpService+", failure_mode_allow: true")))},
		{unseenRevision, stream(filterIn("edge", "a", "workloadSelector: {labels: {app: edge}}, ", login), pods("edge", "edge", "app: edge, istio.io/rev: canary", "router"))},
		{inputGatewaysOnly, filterIn("istio-system", "a", "", login)},
		{atWaypoint, stream(strings.Replace(onWeb(login), "namespace: shop", "namespace: cart", 1), ambientShop,
			resource("apps/v1", "Deployment", "cart", "web", "template: {metadata: {labels: {app: web}}}"), resource("v1", "Service", "cart", "web", "selector: {app: web}"),
			resource("gateway.networking.k8s.io/v1", "Gateway", "cart", "w", "gatewayClassName: istio-waypoint"))},
		{clusterStays, onTheGateway("a", last(script("a", "function envoy_on_request(h) h:httpCall('backend', {}, '', 1) end")), addedBackend)},
		{meshCluster, stream(onTheGateway("a", last(authz(viaBackend)), addedBackend), backend)},
		{headerCase, onTheGateway("a", last(httpAuthz("authorization_response: {allowed_upstream_headers: {patterns: [{exact: X-User}]}}")))},
		{tcpChecked, onWeb(last(authz(grpcService)))},
		{tcpLogged, onWeb(textLog)},
		{logNewline, onTheGateway("a", fileLog(`log_format: {text_format: a}`))},
		{statNames, onTheGateway("a", last(authz(httpService+", stat_prefix: a")))},
		{wasmVM, onTheGateway("a", last(module("", "vm_id: a")), last(strings.Replace(module("", "vm_id: b"), "name: module", "name: other", 1)))},
		{wasmFetch, onTheGateway("a", last(remote))},
	}
	page, err := os.ReadFile(filepath.Join(fntest.Root(t), "docs", "reference", "replace.md"))
	if err != nil {
		t.Fatal(err)
	}
	tested := map[difference]bool{}
	for _, c := range cases {
		tested[c.name] = true
		t.Run(string(c.name), func(t *testing.T) {
			input := stream(c.input, world)
			if kept := run(t, "{version: '1.31'}", input); kept.Output != input || !strings.Contains(kept.Text(), "add accept="+string(c.name)+"\n") {
				t.Errorf("want it kept for this difference alone, got\n%s", kept.Text())
			}
			if result := run(t, fmt.Sprintf("{version: '1.31', accept: [%s]}", c.name), input); !strings.Contains(result.Text(), "you accepted that") {
				t.Errorf("want it replaced, got\n%s", result.Text())
			}
		})
	}
	for _, name := range differences {
		if !tested[name] || !strings.Contains(string(page), "| `"+string(name)+"` |") {
			t.Errorf("%s lacks a case, or a row on the page", name)
		}
	}
}

func TestADifferenceThatCannotShowKeepsNothing(t *testing.T) {
	onResponse := script("b", "function envoy_on_response(h) h:headers():add('y', '1') end")
	for name, input := range map[string]string{
		"a JWT policy of another workload":  stream(onWeb(login), tokens),
		"CORS on a sidecar's inbound side":  stream(onWeb(login), routes("a", "a.example", "{corsPolicy: {}}")),
		"a script that stays ahead of CORS": stream(onTheGateway("a", first(stamp("a"))), routes("a", "a.example", "{corsPolicy: {}}")),
		"scripts on different ports":        stream(onTheGateway("a", onPort(80, last(stamp("a")))), onTheGateway("b", onPort(81, last(stamp("b"))))),
		"a request and a response script":   stream(onTheGateway("a", last(stamp("a"))), onTheGateway("b", last(onResponse))),
		"scripts anchored on each other":    onTheGateway("a", last(stamp("a")), insert("INSERT_BEFORE", "a", stamp("b"))),
		"between two extensions":            stream(onTheGateway("a", first(stamp("a")), last(stamp("b"))), extension("e", "phase: AUTHN, priority: 5"), extension("f", "priority: -5")),
		"gRPC on a gateway with only HTTP":  onTheGateway("a", last(authz(grpcService))),
		"a switch that is spelt out as off": onTheGateway("a", last(authz(httpService+", clear_route_cache: false"))),
	} {
		t.Run(name, func(t *testing.T) {
			if result := run(t, "{version: '1.31'}", stream(input, world)); strings.Contains(result.Output, "kind: EnvoyFilter") {
				t.Error(result.Text())
			}
		})
	}
}

func TestAMergeMayGiveAResponseScriptARequestHook(t *testing.T) {
	merged := onTheGateway("b", last(script("b", "function envoy_on_response(h) end")), insert("MERGE", "b", stamp("b")))
	result := run(t, "{version: '1.31'}", stream(merged, onTheGateway("c", last(stamp("c"))), world))
	if strings.Contains(result.Output, "kind: TrafficExtension") || !strings.Contains(result.Text(), string(filterOrder)) {
		t.Error(result.Text())
	}
}

func TestOnlyOneOfTwoAuthFiltersBecomesAPolicy(t *testing.T) {
	second := strings.Replace(login, "name: authz", "name: second", 1)
	result := run(t, acceptingEverything, stream(onTheGateway("a", login, second), world))
	if strings.Count(result.Output, "action: CUSTOM") != 1 || !strings.Contains(result.Output, "name: second") {
		t.Errorf("%s%s", result.Text(), result.Output)
	}
}
