package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestTheUpgradeTableSaysWorksOnlyOfWhatAppliesAndWasChecked(t *testing.T) {
	const lua = `"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, `
	patch := func(match, config string) string {
		return `{applyTo: HTTP_FILTER, match: {` + match + `}, patch: {operation: INSERT_BEFORE, value: {name: a, typed_config: {` + config + `}}}},`
	}
	pinned := func(pattern string) string {
		return patch("proxy: {proxyVersion: '"+pattern+"'}", lua+"inline_code: x = 1")
	}
	for _, test := range []struct{ name, istio, patches, want string }{
		{"stops", "1.16-1.18", pinned(`^1\.16\.`), "1.16 works; 1.17-1.18 not applied"},
		{"starts late", "1.16-1.18", pinned(`^1\.18\.`), "1.16-1.17 not applied; 1.18 works"},
		{"has a successor", "1.16-1.18", pinned(`^1\.16\.`) + pinned(`^1\.1[78]\.`), "1.16-1.18 works"},
		{"one of two stops", "1.16-1.17", pinned(`^1\.16\.`) + pinned(""), "1.16 works; 1.17 not applied"},
		{"some patch releases", "1.16-1.17", pinned(`^1\.1[67]\.3$`), "1.16-1.17 not checked"},
		{"too new", "1.32-1.34", pinned(""), "1.32 works; 1.33-1.34 not checked"},
		{"script in a file", "1.16-1.17", patch("", lua+"default_source_code: {filename: /a.lua}"), "1.16-1.17 not checked"},
		{"foreign type", "1.16-1.17", patch("", `"@type": type.googleapis.com/udpa.type.v1.TypedStruct, type_url: acme.Audit`), "1.16-1.17 not checked"},
		{"anchor from elsewhere", "1.16-1.17",
			patch("listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: b}}}}", lua+"inline_code: x = 1"),
			"1.16-1.17 not checked"},
		{"ignored error", "1.16-1.17", patch("", lua+"inline_code: x ="), "1.16-1.17 not checked"},
	} {
		set := fntest.Load(t, "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: f, namespace: web}\nspec: {configPatches: ["+test.patches+"]}\n")
		config := check.Config{Istio: test.istio, Ignore: []string{"lua-syntax"}}
		result, err := config.Judge(functions.All(), fn.Input{Set: set})
		var got []string
		for _, column := range result.Upgrades[0].Columns {
			got = append(got, fmt.Sprint(column.Minors, " ", column.Verdicts[0]))
		}
		if err != nil || strings.Join(got, "; ") != test.want {
			t.Errorf("%s: got %q, %v", test.name, got, err)
		}
	}
}

func TestUpgradeTableShowsAPatchThatMatchesNothing(t *testing.T) {
	set := fntest.Load(t, `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: web}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api, namespace: web}
spec: {parentRefs: [{name: public}], rules: [{name: first}]}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: f, namespace: web}
spec:
  configPatches:
  - applyTo: HTTP_ROUTE
    match: {routeConfiguration: {vhost: {route: {name: web.api.0}}}}
    patch: {operation: MERGE, value: {request_headers_to_remove: [a]}}
`)
	result, err := (&check.Config{Istio: "1.22-1.26"}).Judge(functions.All(), fn.Input{Set: set})
	if got, want := fmt.Sprint(result.Upgrades[0].Columns), "[{1.22-1.23 [works]} {1.24-1.26 [not applied]}]"; got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func TestAnErrorThatNamesNoMinorsHoldsOnAll(t *testing.T) {
	const gateway = "---\n{apiVersion: networking.istio.io/v1, kind: Gateway, metadata: {name: a, namespace: web}, spec: {selector: {app: %s}}}\n"
	config := check.Config{Istio: "1.21-1.23"}
	result, err := config.Judge(functions.All(), fn.Input{Set: fntest.Load(t, fmt.Sprintf(gateway+gateway, "a", "b"))})
	if err != nil {
		t.Fatal(err)
	}
	if columns := result.Upgrades[0].Columns; !slices.Contains(columns[len(columns)-1].Verdicts, fn.Fixable) {
		t.Errorf("two copies of a Gateway gave %v", columns)
	}
}
