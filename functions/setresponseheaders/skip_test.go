package setresponseheaders

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestASecondGatewayFailsAHostsConfigOnlyIfItServesTheHost(t *testing.T) {
	route := func(host string) string {
		return "apiVersion: networking.istio.io/v1beta1\nkind: VirtualService\nmetadata: {name: a, namespace: web}\nspec: {hosts: [" + host + "], gateways: [inner]}"
	}
	wildcard := istioGateway("inner", "app: inner", "'*'")
	for name, c := range map[string]struct {
		hosts, input string
		fails        bool
	}{
		"a wildcard server":            {"a.example", wildcard, false},
		"a route for another host":     {"a.example", edgetest.Stream(wildcard, route("b.example")), false},
		"a route for the host":         {"a.example", edgetest.Stream(wildcard, route("a.example")), true},
		"a server that names the host": {"a.example", istioGateway("inner", "app: inner", "a.example"), true},
		"every host":                   {"'*'", wildcard, true},
	} {
		result := fntest.Run(t, Definition, "set: {a: b}\nhosts: ["+c.hosts+"]", edgetest.Stream(gatewayPods("proxy", "istio: ingressgateway"), c.input))
		if result.Failed() != c.fails || !c.fails && !strings.Contains(result.Text(), "this Gateway gets no filter") {
			t.Errorf("%s: want failure %v, got\n%s", name, c.fails, result.Text())
		}
		if !c.fails && !slices.Equal(placements(t, result.Output), []string{"istio-system istio=ingressgateway"}) {
			t.Errorf("%s: got\n%s", name, result.Output)
		}
	}
}

func TestAllNamesEachGatewayOfACustomClassThatItMisses(t *testing.T) {
	const class = "apiVersion: gateway.networking.k8s.io/v1\nkind: GatewayClass\nmetadata: {name: public}\nspec: {controllerName: istio.io/gateway-controller}"
	for want, input := range map[string]string{
		"leaves out edge/b (its GatewayClass public is not in the input)": apiGateway("b", "gatewayClassName: public"),
		"this Gateway gets no filter":                                     edgetest.Stream(class, apiGateway("b", "gatewayClassName: public, addresses: [{type: Hostname, value: far.edge}]")),
	} {
		result := fntest.Run(t, Definition, "set: {a: b}\ngateways: [all]\nversion: '1.24'", edgetest.Stream(apiGateway("a", "gatewayClassName: istio"), input))
		if !strings.Contains(result.Text(), want) {
			t.Errorf("want %q, got\n%s", want, result.Text())
		}
	}
}
