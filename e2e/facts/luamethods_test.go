package facts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
)

// luaObjects are those that a plain request gives a script on every Envoy that the tests run.
var luaObjects = []string{
	"h", "h:headers()", "h:body(true)", "h:metadata()", "h:connection()", "h:route()", "h:virtualHost()", "h:streamInfo()",
	"h:streamInfo():dynamicMetadata()", "h:streamInfo():filterState()", "h:connectionStreamInfo()", "h:connectionStreamInfo():dynamicMetadata()",
}

// luaCalls asks an Envoy for the methods of each object, and returns a call of each.
func luaCalls(t *testing.T, envoy string) (calls []string, minor istio.Minor) {
	var script strings.Builder
	for _, object := range luaObjects {
		fmt.Fprintf(&script, `for name in pairs(getmetatable(%s)) do if not name:find("^__") then all = all .. " %[1]s:" .. name .. "()" end end `, object)
	}
	filter := `{apiVersion: networking.istio.io/v1alpha3, kind: EnvoyFilter, metadata: {name: a, namespace: istio-system}, spec: {configPatches: [
  {applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: a, typed_config: {
    "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua,
    inline_code: 'function envoy_on_request(h) local all = "" ` + script.String() + `h:respond({[":status"] = "200"}, all) end'}}}}]}}`
	report := lab.Test(t, lab.Gateway+"---\n"+lab.Routes+"---\n"+filter, lab.Suite("", "{name: a, request: {url: 'http://a/'}}"),
		"--envoy", harness.Tool(t, envoy))
	if lab.MustPass(t, report); t.Failed() {
		t.FailNow()
	}
	return strings.Fields(report.Cases[0].Answer.Body), istio.MinorIn(report.Envoy) - 8
}

func TestLuaMethodsAreThoseOfEachEnvoy(t *testing.T) {
	newest, _ := luaCalls(t, "envoy-newest")
	if len(newest) < len(luaObjects) {
		t.Fatalf("got %q", newest)
	}
	for _, envoy := range []string{"envoy-oldest", "envoy", "envoy-newest"} {
		has, minor := luaCalls(t, envoy)
		for _, call := range newest {
			script, err := lua.Parse("function envoy_on_request(h) " + call + " end")
			if err != nil {
				t.Fatal(err)
			}
			if known := len(script.Port(minor).Missing) == 0; known != slices.Contains(has, call) {
				t.Errorf("Istio %s has %s by the table: %t", minor, call, known)
			}
		}
	}
}
