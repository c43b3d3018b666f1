package targetistio

import (
	"fmt"
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestFlagsOnPortsThatMayShareARouteTableAreRefused(t *testing.T) {
	patches := func(name string, port int) string {
		return fmt.Sprintf(`  - applyTo: HTTP_FILTER
    match: {context: GATEWAY}
    patch:
      operation: INSERT_BEFORE
      value:
        name: %s
        typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, inline_code: function envoy_on_request(h) end}
  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {portNumber: %d}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          %[1]s: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute, disabled: true}
`, name, port)
	}
	for ports, shared := range map[string]bool{
		"":                              true,
		"{port: 443, targetPort: 8443}": true,
		"{port: 443, targetPort: unseen}, {port: 9443}":                 true,
		"{port: 443, targetPort: 9443}":                                 true,
		"{port: 443, targetPort: 7443}, {port: 9443, targetPort: 7443}": true,
		"{port: 443, targetPort: 7443}, {port: 9443}":                   false,
	} {
		input := "apiVersion: v1\nkind: Service\nmetadata: {name: istio-ingressgateway, namespace: web}\n" +
			"spec: {type: LoadBalancer, selector: {istio: ingressgateway}, ports: [" + ports + "]}\n---\n" +
			"apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: lua, namespace: web}\nspec:\n  configPatches:\n" +
			patches("a", 443) + patches("b", 9443)
		result := fntest.Run(t, Definition, "version: 1.14", input)
		if result.Failed() != shared || slices.Contains(result.Codes(), "lua-dispatch-refused") != shared {
			t.Errorf("%s:\n%s", ports, result.Text())
		}
	}
}
