package headers

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const experimentalCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httproutes.gateway.networking.k8s.io
  annotations: {gateway.networking.k8s.io/bundle-version: v1.5.1, gateway.networking.k8s.io/channel: experimental}
`

func TestCheckFindsOperationsThatCannotWork(t *testing.T) {
	const rejected, ignored = "headers-operation-rejected", "headers-operation-ignored"
	headers := func(block string) string { return virtualService("a", "{headers: {"+block+"}}") }
	value := func(text string) string { return headers("response: {set: {a: " + text + "}}") }
	modifier := func(text string) string {
		return httpRoute("{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: a, value: " + text + "}]}}")
	}
	server := func(operation string, others ...string) string {
		route := strings.Replace(headers("response: {"+operation+"}"), "hosts: [a]", "hosts: [a]\n  gateways: [web/public]", 1)
		return edgetest.Stream(append(others, route, istioGateway("public", "istio: ingressgateway", "a"))...)
	}
	transformation := func(context, value, selector string) string {
		return neighbour("istio-system", selector+"configPatches: [{applyTo: NETWORK_FILTER, match: {context: "+context+"}, patch: {operation: MERGE, value: {typedConfig: {"+
			"'@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager, serverHeaderTransformation: "+value+"}}}}]")
	}
	const meshConfig = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\ndata: {mesh: 'defaultConfig: {proxyHeaders: {server: {disabled: true}}}'}"
	for _, c := range []struct{ input, want string }{
		{value(`"a\nb"`), rejected},
		{value(`"a\0"`), rejected},
		{value("100%"), rejected},
		{value("a%20b%20c"), rejected},
		{value("'%C3%A9'"), rejected},
		{value("'%req(x)%'"), rejected},
		{value("100%%"), ""},
		{value(`'%REQ(x-id):8% %START_TIME(%s.%3f)% %UPSTREAM_METADATA(["a", "b"])% größe'`), ""},
		{value("''"), ignored},
		{virtualService("a", `{route: [{headers: {request: {add: {a: "b\n"}}}}]}`), rejected},
		{headers("request: {set: {'x-a:': b}}"), rejected},
		{headers("request: {set: {Host: b, server: c}, remove: [date]}"), ""},
		{headers("request: {remove: [host]}"), ignored},
		{headers("response: {set: {':status': '200'}}"), ignored},
		{headers("response: {remove: [Date]}"), ignored},
		{headers("response: {set: {Connection: close}}"), ignored},
		{modifier(`"a\n"`), rejected},
		{strings.Replace(modifier("5%"), "HTTPRoute", "GRPCRoute", 1), rejected},
		{modifier("größe"), ""},
		{edgetest.Stream(modifier("größe"), experimentalCRD), rejected},
		{edgetest.Stream(modifier("b"), istiod("1.16.7", "istio-system")), rejected},
		{server("remove: [server]"), ignored},
		{server("set: {Server: a}", transformation("SIDECAR_INBOUND", "PASS_THROUGH", "")), ignored},
		{server("remove: [server]", transformation("GATEWAY", "PASS_THROUGH", "workloadSelector: {labels: {istio: egressgateway}}, ")), ignored},
		{server("remove: [server]", transformation("GATEWAY", "APPEND_IF_ABSENT", "")), ignored},
		{server("set: {server: a}", transformation("GATEWAY", "APPEND_IF_ABSENT", "")), ""},
		{server("remove: [server]", transformation("GATEWAY", "PASS_THROUGH", "")), ""},
		{server("remove: [server]", meshConfig), ""},
		{edgetest.Output(t, setresponseheaders.Definition, "remove: [server]\ngateways: [all]", server("remove: [server]")), ""},
		{headers("response: {remove: [server]}"), ignored},
	} {
		if result := fntest.Check(t, Check, c.input, fn.CheckOptions{}); result.Err != nil || strings.Join(result.Codes(), " ") != c.want {
			t.Errorf("want %q for\n%s\ngot %s", c.want, c.input, result.Text())
		}
	}
}

func virtualService(name, route string) string {
	return fmt.Sprintf("apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: %s}\nspec:\n  hosts: [a]\n  http: [%s]\n", name, route)
}

func httpRoute(filters string) string {
	return "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: a}\nspec:\n  rules:\n  - filters: [" + filters + "]\n"
}

func istioGateway(name, selector, hosts string) string {
	return "apiVersion: networking.istio.io/v1beta1\nkind: Gateway\nmetadata: {name: " + name + ", namespace: web}\n" +
		"spec: {selector: {" + selector + "}, servers: [{port: {number: 80, protocol: HTTP}, hosts: [" + hosts + "]}]}"
}

func neighbour(namespace, spec string) string {
	return edgetest.Stream(edgetest.Gateway,
		"apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: other, namespace: "+namespace+"}\nspec: {"+spec+"}")
}

func istiod(version, namespace string) string {
	return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: istiod, namespace: %s, labels: {app: istiod}}\n"+
		"spec: {template: {spec: {containers: [{name: discovery, image: 'istio/pilot:%s', args: [discovery]}]}}}", namespace, version)
}
