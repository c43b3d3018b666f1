package ambient

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func resource(apiVersion, kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: shop}\nspec: {%s}\n", apiVersion, kind, name, spec)
}

func namespace(labels string) string {
	return "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {" + labels + "}}\n"
}

func authorization(spec string) string {
	return resource("security.istio.io/v1", "AuthorizationPolicy", "p", spec)
}

func filter(context, config string) string {
	return resource("networking.istio.io/v1alpha3", "EnvoyFilter", "f", fmt.Sprintf(`workloadSelector: {labels: {app: web}}, configPatches: [{applyTo: HTTP_FILTER,
  match: {context: %s}, patch: {operation: INSERT_FIRST, value: {name: f, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.%s}}}}]`, context, config))
}

const (
	onWeb     = "selector: {matchLabels: {app: web}}, "
	onService = `targetRefs: [{group: "", kind: Service, name: web}], `
	custom    = "action: CUSTOM, provider: {name: a}, rules: [{}]"
	inAmbient = "istio.io/dataplane-mode: ambient"
	extAuthz  = "ext_authz.v3.ExtAuthz"
)

var (
	web       = resource("apps/v1", "Deployment", "web", "template: {metadata: {labels: {app: web}}}") + resource("v1", "Service", "web", "selector: {app: web}")
	waypoint  = resource("gateway.networking.k8s.io/v1", "Gateway", "w", "gatewayClassName: istio-waypoint")
	meshRoute = resource("networking.istio.io/v1", "VirtualService", "v", "hosts: [web], http: [{}]")
)

func codes(t *testing.T, input string, everywhere bool) []string {
	t.Helper()
	result := fntest.Check(t, Check, input, fn.CheckOptions{Istio: "1.31", Ambient: everywhere})
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	return result.Codes()
}

func TestWhatIsLostWithTheSidecar(t *testing.T) {
	for name, c := range map[string]struct{ input, want string }{
		"ext_authz":             {filter("SIDECAR_INBOUND", extAuthz), authLost.Code},
		"a script that denies":  {filter("ANY", `lua.v3.Lua, inlineCode: "function envoy_on_request(h) h:respond({}, '') end"`), authLost.Code},
		"another script":        {filter("SIDECAR_OUTBOUND", `lua.v3.Lua, inlineCode: "x = 1"`), configLost.Code},
		"a gateway's patch":     {filter("GATEWAY", extAuthz), ""},
		"a plugin for auth":     {resource("extensions.istio.io/v1alpha1", "WasmPlugin", "w", onWeb+"phase: AUTHN"), authLost.Code},
		"another extension":     {resource("extensions.istio.io/v1alpha1", "TrafficExtension", "w", onWeb+"lua: {inlineCode: x = 1}"), configLost.Code},
		"tokens":                {resource("security.istio.io/v1", "RequestAuthentication", "r", onWeb+"jwtRules: [{issuer: a}]"), authLost.Code},
		"a CUSTOM policy":       {authorization(custom), authLost.Code},
		"ALLOW by path":         {authorization(onWeb + "rules: [{to: [{operation: {paths: [/a]}}]}]"), trafficDenied.Code},
		"DENY by claim":         {authorization(onWeb + "action: DENY, rules: [{when: [{key: 'request.auth.claims[a]', values: [a]}]}]"), authLost.Code},
		"a policy for ztunnel":  {authorization(onWeb + "rules: [{from: [{source: {principals: [a]}}], to: [{operation: {ports: ['80']}}], when: [{key: source.ip}]}]"), ""},
		"a dry run":             {strings.Replace(authorization(custom), "name: p,", "name: p, annotations: {istio.io/dry-run: 'true'},", 1), ""},
		"a Service as a target": {authorization(onService + custom), authLost.Code},
		"routes in the mesh":    {meshRoute, configLost.Code},
		"a gateway's routes":    {strings.Replace(meshRoute, "hosts:", "gateways: [g], hosts:", 1), ""},
		"an HTTPRoute":          {resource("gateway.networking.k8s.io/v1", "HTTPRoute", "h", `parentRefs: [{group: "", kind: Service, name: web}]`), configLost.Code},
	} {
		t.Run(name, func(t *testing.T) {
			want, injected := strings.Fields(c.want), namespace("istio-injection: enabled")+web+c.input
			if got := codes(t, injected, true); !slices.Equal(got, want) {
				t.Errorf("with the flag: got %v, want %v", got, want)
			}
			if got := codes(t, namespace(inAmbient)+web+c.input, false); !slices.Equal(got, want) {
				t.Errorf("in an ambient namespace: got %v, want %v", got, want)
			}
			if got := codes(t, injected, false); len(got) > 0 {
				t.Errorf("with sidecars: got %v", got)
			}
		})
	}
}

func TestWithAWaypoint(t *testing.T) {
	script := func(spec string) string {
		return resource("extensions.istio.io/v1alpha1", "TrafficExtension", "e", onService+"lua: {inlineCode: x = 1}, "+spec)
	}
	copied := strings.Replace(authorization(onService+custom), "name: p,", "name: q,", 1)
	const (
		denyGuests = "action: DENY, rules: [{from: [{source: {namespaces: [guests]}}]}]"
		allowShop  = "rules: [{when: [{key: source.namespace, values: [shop]}]}]"
	)
	fromIngress := resource("gateway.networking.k8s.io/v1", "HTTPRoute", "h", "parentRefs: [{name: public}], rules: [{backendRefs: [{name: web}]}]")
	labelled := strings.Replace(web, "namespace: shop}\nspec: {selector", "namespace: shop, labels: {"+mesh.IngressLabel+": 'true'}}\nspec: {selector", 1)
	if got := codes(t, namespace(inAmbient+", istio.io/use-waypoint: w")+labelled+waypoint+authorization(onWeb+custom)+copied+fromIngress, false); len(got) > 0 {
		t.Errorf("ingress through the waypoint: got %v", got)
	}
	for name, c := range map[string]struct{ input, want string }{
		"ingress skips the copy":         {authorization(onWeb+custom) + copied + fromIngress, authLost.Code},
		"DENY by caller":                 {authorization(onWeb + denyGuests), callerHidden.Code},
		"ALLOW by caller":                {authorization(onWeb + allowShop), callerHidden.Code},
		"the waypoint tests the callers": {authorization(onWeb+denyGuests) + strings.Replace(copied, custom, denyGuests, 1), ""},
		"a policy for the waypoint":      {authorization(onWeb + "rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/w]}}]}]"), ""},
		"routes apply":                   {meshRoute, ""},
		"a selector does not reach it":   {authorization(onWeb + custom), authLost.Code},
		"a copy takes over":              {authorization(onWeb+custom) + copied, ""},
		"another provider is no copy":    {authorization(onWeb+custom) + strings.Replace(copied, "{name: a}", "{name: b}", 1), authLost.Code},
		"an extension for its Service":   {script("match: [{mode: SERVER}]"), ""},
		"an extension limited to a port": {script("match: [{ports: [{number: 80}]}]"), configLost.Code},
	} {
		if got := codes(t, namespace(inAmbient+", istio.io/use-waypoint: w")+web+waypoint+c.input, false); !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

func TestPodsThatAreNotInTheInput(t *testing.T) {
	gateway := resource("apps/v1", "Deployment", "web", "template: {metadata: {labels: {app: web}}, spec: {containers: [{args: [proxy, router]}]}}")
	for input, want := range map[string]string{
		authorization(onWeb + custom):         unchecked.Code,
		authorization(onWeb+custom) + gateway: "",
		authorization(custom):                 authLost.Code,
		filter("SIDECAR_INBOUND", extAuthz):   authLost.Code,
		filter("ANY", extAuthz):               unchecked.Code,
	} {
		if got := codes(t, input, true); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v, want %q", input, got, want)
		}
	}
}
