package diff

import (
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// headerNames lists those that the config of a header function names.
func headerNames(t *testing.T, config string) []string {
	t.Helper()
	var parsed struct {
		Spec struct {
			Set, Add, SetIfAbsent map[string]any
			Remove                []string
		}
	}
	if err := yaml.Unmarshal([]byte(config), &parsed); err != nil {
		t.Fatal(err)
	}
	names := parsed.Spec.Remove
	for _, values := range []map[string]any{parsed.Spec.Set, parsed.Spec.Add, parsed.Spec.SetIfAbsent} {
		for name := range values {
			names = append(names, name)
		}
	}
	return names
}

func gatewayPods(namespace, label string) string {
	return resource("apps/v1", "Deployment", namespace, "pods",
		"template: {metadata: {labels: {"+label+"}}, spec: {containers: [{name: istio-proxy, args: [proxy, router]}]}}")
}

func server(label string) string {
	return resource(networking, "Gateway", "web", "public", "selector: {"+label+"}, servers: [{hosts: ['*'], port: {name: http, number: 80, protocol: HTTP}}]")
}

// The unit tests hold each function to its expected.yaml. Both sides get the proxies, routes and parents that a case lacks.
// The other cases of enable-iap write only what GKE reads.
func TestEachGoldenOutputChangesOnlyWhatWasAsked(t *testing.T) {
	gatewayAPIGateway := func(namespace, name string) string {
		return resource(gatewayAPI, "Gateway", namespace, name, "gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]")
	}
	sidecar := func(namespace string) string {
		return resource("apps/v1", "Deployment", namespace, "client",
			"template: {metadata: {labels: {app: client, sidecar.istio.io/inject: 'true'}}, spec: {containers: [{name: client}]}}")
	}
	routes := routed("http: [{route: [{" + to("web") + "}]}]")
	ingress := gatewayPods("istio-system", "istio: ingressgateway") + server("istio: ingressgateway")
	parent := "---\n" + read(t, harness.Root(t), "testdata", "set-response-headers", "delegate-parent-in-live", "live.yaml")
	for name, world := range map[string]string{
		"set-response-headers/clashes":                 sidecar("web"),
		"set-response-headers/controller-owned":        ingress + sidecar("web") + service("web", "plain"),
		"set-response-headers/delegate-alone":          lab.Gateway,
		"set-response-headers/delegate-missing":        lab.Gateway + resource(networking, "VirtualService", "web", "child", "http: [{route: [{"+to("web")+"}]}]"),
		"set-response-headers/delegate-of-two-parents": lab.Gateway,
		"set-response-headers/delegate-parent-in-live": lab.Gateway + parent,
		"set-response-headers/delegate-through-parent": lab.Gateway,
		"set-response-headers/every-gateway":           "",
		"set-response-headers/every-route":             lab.Gateway,
		"set-response-headers/hosts":                   gatewayPods("edge", "app: gateway") + server("app: gateway") + routes,
		"set-response-headers/httproute":               gatewayAPIGateway("web", "public"),
		"set-response-headers/kserve-annotation":       ingress + routes,
		"set-response-headers/kserve-default-ns":       ingress + routes,
		"set-response-headers/named-routes":            lab.Gateway,
		"set-response-headers/server":                  ingress + routes + sidecar("web") + service("web", "plain"),
		"set-response-headers/zero-weight":             gatewayAPIGateway("app", "web") + sidecar("app") + service("app", "app"),
		"set-request-headers/every-gateway":            "",
		"set-request-headers/routes":                   sidecar("shop") + service("shop", "cart"),
		"enable-iap/audience":                          ingress + routes,
		"enable-iap/gateway-api":                       "",
		"enable-iap/gke-gateway":                       ingress + routes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(harness.Root(t), "testdata", name)
			names := headerNames(t, read(t, dir, "config.yaml"))
			asked := map[string]lab.Asked{
				"set-response-headers": lab.ResponseHeaders(names...), "set-request-headers": lab.RequestHeaders(names...), "enable-iap": lab.IAP,
			}[filepath.Dir(name)]
			report := lab.OnlyAsked(t, world+"---\n"+read(t, dir, "input.yaml"), world+"---\n"+read(t, dir, "expected.yaml"), asked)
			if report.Access.Rows == nil {
				t.Error("no answer has changed")
			}
		})
	}
}

// These cases lack the gateway's pods, its routes or a login, which both sides get.
func TestEachGoldenOutputOfRewriteAuthRedirectsChangesOnlyRedirects(t *testing.T) {
	gateway := gatewayPods("istio-system", "istio: ingressgateway") + server("istio: ingressgateway") + routed("http: [{route: [{"+to("web")+"}]}]")
	login := edited(t, patched(authFilter(authCluster)), "patch: {operation: INSERT_FIRST", "match: {listener: {filterChain: {filter: "+
		"{name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.cors}}}}}, patch: {operation: INSERT_BEFORE")
	onOneAPI := func(c *labreport.Case, change string) bool {
		hasKey := strings.Contains(c.Name, "authorization: ") || strings.Contains(c.Name, "x-api-key: ")
		return hasKey && strings.Contains(c.Name, "//api.example.com/v1") && strings.HasPrefix(change, "status: was 302 (ext_authz_denied), is 403 ")
	}
	for name, c := range map[string]struct {
		world string
		asked lab.Asked
	}{
		"whole-gateway":            {gateway + login, lab.AuthRedirects},
		"every-gateway":            {gatewayPods("istio-ingress", "istio: ingress") + login, lab.AuthRedirects},
		"gateway-named-by-host":    {gatewayPods("shop", "istio: shop-ingress") + login, lab.AuthRedirects},
		"auth-filter-at-the-front": {gateway, onOneAPI},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(harness.Root(t), "testdata", "rewrite-auth-redirects", name)
			world := c.world + "---\n"
			if lab.OnlyAsked(t, world+read(t, dir, "input.yaml"), world+read(t, dir, "expected.yaml"), c.asked).Access.Rows == nil {
				t.Error("no answer has changed")
			}
		})
	}
}
