package targetistio

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestTrafficExtensionsOnOlderVersions(t *testing.T) {
	doc := func(apiVersion, kind, name, spec string) string {
		return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: shop}\nspec: {%s}\n", apiVersion, kind, name, spec)
	}
	extension := func(name, spec string) string {
		return doc("extensions.istio.io/v1alpha1", "TrafficExtension", name, spec)
	}
	const (
		onWeb   = "selector: {matchLabels: {app: web}}, "
		inbound = "match: [{mode: SERVER}], "
		script  = "lua: {inlineCode: 'function envoy_on_request(h) end'}"
		module  = "wasm: {url: 'oci://a/b', pluginName: c}"
	)
	web := doc("apps/v1", "Deployment", "web", "template: {metadata: {labels: {app: web}}, spec: {containers: [{args: [proxy, sidecar]}]}}")
	tokens := doc("security.istio.io/v1", "RequestAuthentication", "tokens", onWeb+"jwtRules: [{issuer: a}]")
	allow := doc("security.istio.io/v1", "AuthorizationPolicy", "allow", onWeb+"rules: [{}]")
	custom := doc("security.istio.io/v1", "AuthorizationPolicy", "custom", onWeb+"action: CUSTOM, provider: {name: a}, rules: [{}]")
	for name, c := range map[string]struct {
		version, input string
		refused        bool
		want           []string
	}{
		"kept where it is served": {"1.30", extension("e", script), false, []string{"kind: TrafficExtension"}},
		"Wasm":                    {"1.29", extension("e", "phase: UNSPECIFIED, "+module), false, []string{"kind: WasmPlugin", "spec: {url: 'oci://a/b', pluginName: c}"}},
		"first":                   {"1.29", extension("e", onWeb+inbound+"phase: AUTHN, "+script) + tokens, false, []string{"INSERT_FIRST", "SIDECAR_INBOUND"}},
		"after a CUSTOM policy":   {"1.29", extension("e", onWeb+inbound+"phase: AUTHN, "+script) + custom + tokens, false, []string{"INSERT_AFTER", "http.ext_authz"}},
		"between JWT and RBAC":    {"1.24-1.31", extension("e", onWeb+inbound+"phase: AUTHZ, "+script) + tokens + allow, false, []string{"INSERT_AFTER", "http.jwt_authn"}},
		"last, on one port":       {"1.14", extension("e", onWeb+"match: [{ports: [{number: 81}]}], "+script), false, []string{"INSERT_BEFORE", "http.fault", "portNumber: 81", "SIDECAR_OUTBOUND", "inline_code"}},
		"before a module":         {"1.29", extension("e", onWeb+inbound+"priority: 2, "+script) + extension("m", onWeb+"priority: 1, "+module) + allow, false, []string{"extensions.istio.io/wasmplugin/shop.m"}},
		"a name that is taken":    {"1.29", extension("e", onWeb+script) + doc("networking.istio.io/v1alpha3", "EnvoyFilter", "e", ""), false, []string{"name: e-extension"}},

		"workloads whose policies differ": {"1.29", extension("e", inbound+"phase: AUTHZ, "+script) + tokens + allow, true, []string{"whose policies differ"}},
		"a module on a gateway's port":    {"1.19", extension("e", "match: [{ports: [{number: 81}]}], "+module), true, []string{"never runs on a gateway"}},
		"a waypoint": {"1.29", extension("e", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: w}], "+script) +
			doc("gateway.networking.k8s.io/v1", "Gateway", "w", "gatewayClassName: istio-waypoint"), true, []string{"waypoint"}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := fmt.Sprintf("{version: '%s'}", c.version)
			result := fntest.Run(t, Definition, spec, c.input+web)
			for _, want := range c.want {
				if result.Failed() != c.refused || !strings.Contains(result.Output+result.Text(), want) {
					t.Fatalf("want %q, got\n%s%s", want, result.Text(), result.Output)
				}
			}
			if !c.refused {
				fntest.DecodesStrictly(t, c.input+web, result.Output)
				if again := fntest.Run(t, Definition, spec, result.Output); again.Output != result.Output {
					t.Errorf("a second run changed the output:\n%s", again.Text())
				}
			}
		})
	}
}
