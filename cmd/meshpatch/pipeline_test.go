package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneStepsVersionHoldsForTheOthers(t *testing.T) {
	const perRouteScript = `---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: old, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_ROUTE
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          envoy.filters.http.lua:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            source_code: {inline_string: "function envoy_on_request(h) end"}
`
	const redirects = "{kind: RewriteAuthRedirects}"
	target := func(version string) string {
		return "{kind: TargetIstio, spec: {version: '" + version + "', from: '" + version + "'}}"
	}
	for steps, hazard := range map[string]bool{
		redirects:                         true,
		redirects + ", " + target("1.20"): true,
		redirects + ", " + target("1.24"): false,
		target("1.24") + ", " + redirects: false,
	} {
		config := filepath.Join(t.TempDir(), "pipeline.yaml")
		must(t, os.WriteFile(config, []byte("apiVersion: meshpatch.dev/v1alpha1\nkind: Pipeline\nmetadata: {name: p}\nspec: {steps: ["+steps+"]}\n"), 0o644))
		got := meshpatch(gateway+perRouteScript, "run -c", config)
		if strings.Contains(got.err, "filter-shared-lua-script") != hazard || (got.code == exitDone) == hazard {
			t.Errorf("%s: exit %d\n%s", steps, got.code, got.err)
		}
	}
}
