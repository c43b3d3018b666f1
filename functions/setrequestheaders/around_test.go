package setrequestheaders

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestAWayAroundTheGatewaysEditIsNamed(t *testing.T) {
	server := func(fields string) string {
		return "apiVersion: networking.istio.io/v1\nkind: Gateway\nmetadata: {name: a, namespace: web}\nspec: {selector: {istio: ingressgateway}, servers: [{" + fields + "}]}"
	}
	route := func(name, hosts, backend string) string {
		return "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: " + name + ", namespace: web}\n" +
			"spec: {hosts: [" + hosts + "], gateways: [a], http: [{route: [{destination: {host: " + backend + "}}]}]}"
	}
	api := func(class, listener string) string {
		return "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: api, namespace: web}\nspec: {gatewayClassName: " + class + ", listeners: [{name: a, " + listener + "}]}"
	}
	const (
		all, shop, onAPI = strip + "gateways: [all]", strip + "hosts: [shop.example]", strip + "gateways: [web/api]"
		httpRoute        = "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: a, namespace: web}\nspec: {parentRefs: [{name: api}], rules: [{backendRefs: [{name: cart}]}]}"
	)
	anyHost, oneHost := server("port: {number: 80, protocol: HTTP}, hosts: ['*']"), server("port: {number: 80, protocol: HTTP}, hosts: [shop.example]")
	passthrough, own := server("port: {number: 443, protocol: HTTPS}, tls: {mode: PASSTHROUGH}, hosts: [vault.example]"), route("a", "shop.example", "cart")
	for name, c := range map[string]struct {
		spec  string
		input []string
		want  string
	}{
		"a wildcard route":              {shop, []string{anyHost, route("a", "'*'", "cart")}, "filter-other-host"},
		"one on a server for one host":  {shop, []string{oneHost, route("a", "'*'", "cart")}, ""},
		"a second host of the route":    {shop, []string{anyHost, route("a", "shop.example, www.example", "cart")}, "filter-other-host"},
		"a second route to the backend": {shop, []string{anyHost, own, route("b", "old.example", "cart.web.svc.cluster.local")}, "filter-other-host"},
		"a route to another backend":    {shop, []string{anyHost, own, route("b", "'*'", "blog")}, ""},
		"every host":                    {all, []string{anyHost, route("a", "'*'", "cart")}, ""},
		"a header that guards nothing":  {"set: {a: b}\nhosts: [shop.example]", []string{anyHost, route("a", "'*'", "cart")}, ""},
		"an HTTPRoute without hosts":    {onAPI + "\nhosts: [shop.example]", []string{api("istio", "port: 80, protocol: HTTP"), httpRoute}, "filter-other-host"},
		"a host on a waypoint":          {onAPI + "\nhosts: [cart]", []string{api("istio-waypoint", "port: 15008, protocol: HBONE")}, "filter-other-host"},
		"a whole waypoint":              {onAPI, []string{api("istio-waypoint", "port: 15008, protocol: HBONE")}, ""},
		"TLS passthrough":               {all, []string{passthrough}, "filter-tls-passthrough"},
		"passthrough for another host":  {shop, []string{passthrough}, ""},
		"a passthrough listener":        {onAPI, []string{api("istio", "port: 443, protocol: TLS, tls: {mode: Passthrough}")}, "filter-tls-passthrough"},
		"a subject removed in a route":  {"remove: [x-subject]", []string{own}, "headers-after-auth"},
		"a user agent removed there":    {"remove: [user-agent]", []string{own}, ""},
		"a gateway named by its pods":   {strip + "gateway: {namespace: istio-system, selector: {istio: ingressgateway}}", []string{own}, ""},
		"an identity set in a route":    {"set: {x-user: guest}", []string{own}, "headers-after-auth"},
	} {
		result := fntest.Run(t, Definition, c.spec+"\nversion: '1.31'", edgetest.Stream(append(c.input, edgetest.Gateway)...))
		if result.Findings = result.Findings.Problems(); result.Err != nil || strings.Join(result.Codes(), " ") != c.want {
			t.Errorf("%s: want %q, got %v\n%s", name, c.want, result.Err, result.Text())
		}
	}
}

func TestAHeaderThatEnvoyWritesIsEditedAfterEnvoy(t *testing.T) {
	for spec, early := range map[string]bool{
		"set: {X-Forwarded-Proto: https}": false, "add: {x-envoy-max-retries: '1'}": false, "remove: [x-user, x-forwarded-for]": false,
		"remove: [x-request-id]": true, "set: {x-forwarded-host: a}": true,
	} {
		output := edgetest.Output(t, Definition, spec+"\ngateways: [all]\nversion: '1.31'", edgetest.Gateway)
		if strings.Contains(output, "early_header_mutation") != early {
			t.Errorf("%s: got\n%s", spec, output)
		}
	}
}
