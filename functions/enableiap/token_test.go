package enableiap_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestAudienceGuards(t *testing.T) {
	const (
		anyToken = "action: DENY, rules: [{from: [{source: {notRequestPrincipals: ['*']}}]}]"
		competes = "error iap-token-competes"
		widens   = competes + ", error iap-token-widens-policy"
	)
	base, dex := service(withNEG)+probing("15021"), authentication("https://dex.example")
	patched := service(withNEG, onHTTP2) + probing("15021")
	server := func(server string) string {
		return resource("networking.istio.io/v1", "Gateway", "servers", "selector: {istio: ingressgateway}, servers: [{"+server+"}]")
	}
	patch := func(patch string) string {
		return resource("networking.istio.io/v1alpha3", "EnvoyFilter", "theirs", "configPatches: [{"+patch+"}]")
	}
	onFilter := func(anchor, operation string) string {
		return patch("applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, " +
			"subFilter: {name: envoy.filters.http." + anchor + "}}}}}, patch: {operation: " + operation + ", value: {name: own}}")
	}
	proxyProtocol := patch("applyTo: LISTENER_FILTER, patch: {operation: INSERT_FIRST, value: {name: envoy.filters.listener.proxy_protocol}}")
	for name, c := range map[string]struct{ ports, input, want string }{
		"PROXY headers, one port of two": {"http2", base + proxyProtocol, "error iap-token-unplaceable"},
		"PROXY headers, every port":      {"http2, https", base + ingress("number: 80") + proxyProtocol, ""},
		"PROXY headers, a server without a Service port": {"http2, https", base + ingress("number: 80") + proxyProtocol + server("port: {number: 81, protocol: HTTP}"),
			"error iap-token-unplaceable"},
		"PROXY headers by the mesh config": {"http2", base + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\n" +
			"data: {mesh: 'defaultConfig: {gatewayTopology: {proxyProtocol: {}}}'}\n", "error iap-token-unplaceable"},
		"a patch that would wake":   {"http2", base + onFilter("jwt_authn", "INSERT_AFTER"), "error iap-token-unplaceable"},
		"a patch that runs today":   {"http2", base + authorization("rules: [{}]") + onFilter("rbac", "INSERT_AFTER"), ""},
		"a patch that removes RBAC": {"http2", base + authorization("rules: [{}]") + onFilter("rbac", "REMOVE"), "error iap-token-unplaceable"},
		"a route without RBAC": {"http2", base + patch("applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {typed_per_filter_config: "+
			"{envoy.filters.http.rbac: {'@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute}}}}"), "error iap-token-unplaceable"},
		"headers from IAP's claims": {"http2", base + with(authentication("https://cloud.google.com/iap"), "iap'", "iap', outputPayloadToHeader: x-claims"), competes},
		"ports unknown":             {"", base, "error iap-token-unplaceable"},
		"only the status port":      {"status-port", base, "error iap-token-unplaceable"},
		"named targetPort":          {"http2", with(base, "8080", "web"), "error iap-token-unplaceable"},
		"Istio 1.4":                 {"http2", operator("tag: 1.4.7"), "error iap-token-unplaceable"},
		"TLS passthrough":           {"https", base + server("port: {number: 443, protocol: HTTPS}, tls: {mode: PASSTHROUGH}"), "error iap-token-locks-out"},
		"TCP":                       {"http2", base + server("port: {number: 8080, protocol: TCP}"), "error iap-token-locks-out"},
		"TLS terminated":            {"https", base + server("port: {number: 443, protocol: HTTPS}, tls: {mode: SIMPLE}"), ""},
		"TCP on another port":       {"http2", base + server("port: {number: 443, protocol: TCP}"), ""},
		"Service on same port":      {"http2", base + sibling("8080"), "error iap-token-shared-port"},
		"Service on it by name": {"http2", base + sibling("web") + resource("apps/v1", "Deployment", "door",
			"template: {metadata: {labels: {istio: ingressgateway}}, spec: {containers: [{args: [proxy, router], ports: [{name: web, containerPort: 8080}]}]}}"),
			"error iap-token-shared-port"},
		"Service on an unknown port": {"http2", base + sibling("web"), "warning iap-token-shared-port"},
		"own port on the same one":   {"http2", with(base, "8443", "8080"), "error iap-token-shared-port"},
		"IAP Service on same port":   {"http2", base + sibling("8080", currentKey+`: '{"default": "iap-backendconfig"}'`), "warning iap-audience-missing"},
		"two ports, one audience":    {"http2, https", base + ingress("number: 80") + ingress("number: 443"), "error iap-audience-missing"},
		"IAP on a port left out":     {"https", patched + ingress("number: 80") + ingress("number: 443"), "error iap-audience-missing"},
		"its tokens are accepted":    {"https", patched + ingress("number: 80") + ingress("number: 443") + authentication("https://cloud.google.com/iap"), ""},
		"operator's other gateway": {"http2", operator("k8s: {service: {type: NodePort}}") + "      - {name: internal-ingress}\n" + probing("15021"),
			"error iap-token-locks-out"},
		"ALLOW by a prefix": {"http2", base + dex + authorization("rules: [{from: [{source: {requestPrincipals: ['https://*']}}]}]"), widens},
		"ALLOW by a claim, one source open": {"http2", base + dex + authorization("rules: [{from: [{source: {requestPrincipals: [a/b]}}, "+
			"{source: {ipBlocks: [10.0.0.0/8]}}], when: [{key: 'request.auth.claims[email]', values: [a]}]}]"), widens},
		"policy in another root namespace": {"http2", base + istiod("mesh", "1.22.8") + with(dex+authorization(anyToken), "istio-system", "mesh"), widens},
		"istio-system is not the root":     {"http2", base + istiod("mesh", "1.22.8") + with(service(), "istio-system", "team"), ""},
		"Service on other port":            {"http2", base + sibling("8081"), ""},
		"same labels elsewhere":            {"http2", base + with(service(), "istio-system", "team"), "error iap-token-locks-out"},
		"same labels, other ports":         {"http2", base + with(service(), "istio-system", "team", "8080", "9080"), "error iap-token-locks-out"},
		"same labels next door": {"http2", base + with(service(), "name: istio-ingressgateway", "name: internal", "{istio: ", "{app: internal, istio: "),
			"error iap-token-locks-out"},
		"probe without a token": {"http2", service(withNEG) + iapOn, "warning iap-health-check-fails"},
		"another issuer":        {"http2", base + dex, competes},
		"DENY without a token":  {"http2", base + dex + authorization(anyToken), widens},
		"ALLOW with any token":  {"http2", base + dex + authorization("rules: [{from: [{source: {requestPrincipals: ['*']}}]}]"), widens},
		"ALLOW by a claim":      {"http2", base + dex + authorization("rules: [{when: [{key: 'request.auth.claims[email]', values: [a]}]}]"), widens},
		"ALLOW by claim and issuer": {"http2", base + dex + authorization(
			"rules: [{when: [{key: 'request.auth.claims[email]', values: [a]}, {key: 'request.auth.claims[iss]', values: [b]}]}]"), competes},
		"issuer named":          {"http2", base + dex + authorization(with(anyToken, "*", "https://dex.example/*")), competes},
		"policy for other pods": {"http2", base + with(dex+authorization(anyToken), "ingressgateway", "other"), ""},
		"no issuer in sight":    {"http2", base + authorization(anyToken), "error iap-token-widens-policy"},
		"IAP already accepted":  {"http2", base + acceptsIAP("") + authorization(anyToken), ""},
		"address partly open":   {"http2", with(base, "NodePort", "LoadBalancer"), "warning iap-bypassed"},
		"address closed":        {"http2, https", with(base, "NodePort", "LoadBalancer") + ingress("number: 80"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			wantFaults(t, run(t, audience+", service: {name: istio-ingressgateway, namespace: istio-system}, ports: ["+c.ports+"]", c.input), c.want)
		})
	}
}

func TestAudienceTakesItsPortsFromTheIngress(t *testing.T) {
	output := run(t, audience, service(withNEG)+probing("15021")+ingress("name: https")).Output
	if !strings.Contains(output, `"8443"`) || strings.Contains(output, `"8080"`) {
		t.Errorf("got:\n%s", output)
	}
}

func TestDroppingAudienceRemovesThePolicies(t *testing.T) {
	input := with(service(withNEG), "NodePort", "LoadBalancer") + probing("15021")
	result := run(t, "ports: [http2, https]", run(t, "ports: [http2, https], "+audience, input).Output)
	wantFaults(t, result, "warning iap-bypassed, warning iap-removed")
	if strings.Contains(result.Output, "security.istio.io") {
		t.Errorf("got:\n%s", result.Output)
	}
}

func TestAudienceSeesTheClustersPolicies(t *testing.T) {
	base := service(withNEG) + probing("15021")
	open := authorization("rules: [{from: [{source: {requestPrincipals: ['*']}}]}]")
	live := fntest.Live(authentication("https://dex.example") + open)
	wantFaults(t, run(t, "ports: http2, "+audience, base, live), "error iap-token-competes, error iap-token-widens-policy")
	wantFaults(t, run(t, "ports: http2, "+audience, base+with(open, "*", "https://dex.example/*"), live), "error iap-token-competes")
}

func TestTwoConfigsDoNotDenyEachOthersUsers(t *testing.T) {
	first := run(t, "ports: http2, "+audience, service(withNEG)+probing("15021")).Output
	second := func(port string) fntest.Result {
		return fntest.Run(t, enableiap.Definition, "{ports: "+port+", "+audience+"0}", first, fntest.Named("second"))
	}
	wantFaults(t, second("http2"), "error iap-audience-missing")
	wantFaults(t, second("https"), "")
}

func TestAudienceOnAGatewayNeedsTargetRefs(t *testing.T) {
	const spec = "ports: http2, generate: true, neg: true, " + audience
	wantFaults(t, run(t, spec, apiGateway("")+istiod("istio-system", "1.21.6")), "error iap-token-unplaceable")
	wantFaults(t, run(t, spec, apiGateway("")+istiod("istio-system", "1.22.0")), "")
}

func acceptsIAP(more string) string {
	return with(authentication("https://cloud.google.com/iap"), "iap'", "iap', fromHeaders: [{name: X-Goog-IAP-JWT-Assertion}], "+more)
}

func TestAudienceLetsNobodyPastWhatRefusedThem(t *testing.T) {
	const (
		iap      = "'https://cloud.google.com/iap/*'"
		email    = "{key: 'request.auth.claims[email]', values: [a]}"
		notEmail = "{key: 'request.auth.claims[email]', notValues: [a]}"
	)
	from := func(source string) string { return "from: [{source: {" + source + "}}]" }
	allow := func(rule string) string { return authorization("rules: [{" + rule + "}]") }
	deny := func(rule string) string { return authorization("action: DENY, rules: [{" + rule + "}]") }
	anyToken := allow(from("requestPrincipals: ['*']"))
	routed := func(headers string) string {
		return resource("networking.istio.io/v1", "Gateway", "servers", "selector: {istio: ingressgateway}, servers: [{port: {number: 80, protocol: HTTP}, hosts: ['*']}]") +
			resource("networking.istio.io/v1", "VirtualService", "admin", "hosts: [a], gateways: [servers], http: [{match: [{headers: {"+headers+"}}]}]")
	}
	script := func(test string) string {
		return resource("networking.istio.io/v1alpha3", "EnvoyFilter", "theirs", "configPatches: [{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, "+
			"value: {name: own, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, inline_code: 'function envoy_on_request(h) "+
			`local jwt = h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn") if `+test+` then h:respond({[":status"] = "403"}) end end'}}}}]`)
	}
	for input, refused := range map[string]bool{
		anyToken: true,
		allow(from("requestPrincipals: ['*@example.com']")):                                      true,
		allow("when: [" + email + "]"):                                                           true,
		allow("when: [{key: request.auth.audiences, values: ['/projects/*']}]"):                  true,
		allow("when: [{key: 'request.auth.claims[iss]', values: ['https://*']}]"):                true,
		deny(from("notRequestPrincipals: ['*']")):                                                true,
		deny("when: [" + notEmail + "]"):                                                         true,
		deny(from("notRequestPrincipals: [a/b]") + ", when: [" + notEmail + "]"):                 true,
		with(deny(from("notRequestPrincipals: ['*']")), "DENY", "CUSTOM, provider: {name: sso}"): true,
		with(anyToken, "istio: ingressgateway", "app: unseen"):                                   true,
		anyToken + acceptsIAP("audiences: [other]"):                                              true,
		anyToken + authentication("https://cloud.google.com/iap"):                                true,
		routed("'@request.auth.claims.email': {exact: a}"):                                       true,
		script("not jwt"): true,

		allow(from("requestPrincipals: [a/*]") + ", when: [" + email + "]"):                        false,
		allow(from("requestPrincipals: ["+iap+"]") + ", when: [" + email + "]"):                    false,
		allow(from("requestPrincipals: ['*'], notRequestPrincipals: [" + iap + "]")):               false,
		allow("when: [" + notEmail + "]"):                                                          false,
		allow("when: [{key: request.auth.audiences, values: [other]}]"):                            false,
		deny(from("notRequestPrincipals: [a/*]")):                                                  false,
		deny(from("requestPrincipals: ['*']") + ", when: [" + notEmail + "]"):                      false,
		deny(from("notRequestPrincipals: ["+iap+"]") + "}, {when: [" + notEmail + "]"):             false,
		with(anyToken, "rules:", "action: AUDIT, rules:"):                                          false,
		anyToken + acceptsIAP(""):                                                                  false,
		routed("'@request.auth.claims.email': {exact: a}, '@request.auth.claims.iss': {exact: b}"): false,
		script(`not jwt or jwt.payload.iss ~= "https://cloud.google.com/iap"`):                     false,
	} {
		want := ""
		if refused {
			want = "error iap-token-widens-policy"
		}
		t.Run("", func(t *testing.T) {
			t.Log(input)
			wantFaults(t, run(t, "ports: http2, "+audience, service(withNEG)+probing("15021")+input), want)
		})
	}
}

func TestARerunFailsOnlyIfItWouldAcceptMoreTokens(t *testing.T) {
	stored := run(t, "ports: http2, "+audience, service(withNEG)+probing("15021")).Output + authorization("rules: [{from: [{source: {requestPrincipals: ['*']}}]}]")
	again := run(t, "ports: http2, "+audience, stored)
	wantFaults(t, again, "warning iap-token-widens-policy")
	if again.Output != stored {
		t.Errorf("got:\n%s", again.Output)
	}
	wantFaults(t, run(t, "ports: http2, "+audience+"0", stored), "error iap-token-widens-policy")
}
