package setrequestheaders

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

func TestGolden(t *testing.T) { fntest.Golden(t, Definition) }

const (
	strip   = "remove: [x-user]\n"
	own     = "meshpatch.request-headers.test"
	manager = "'@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager"
)

func envoyFilter(spec, patch string) string {
	return "apiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: other, namespace: istio-system}\nspec: {" + spec + "configPatches: [{" + patch + "}]}"
}

func TestEveryWayAroundTheFilterIsRefused(t *testing.T) {
	const front = "applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: istio.login}}"
	anchored := func(operation string) string {
		return envoyFilter("", "applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {subFilter: {name: "+own+"}}}}}, patch: {operation: "+operation+", value: {name: a}}")
	}
	perRoute := func(key string) string {
		return envoyFilter("", "applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {typed_per_filter_config: {"+key+": {disabled: true}}}}")
	}
	network := func(operation, name, fields string) string {
		return envoyFilter("", "applyTo: NETWORK_FILTER, patch: {operation: "+operation+", value: {name: '"+name+"', typed_config: {"+manager+", "+fields+"}}}")
	}
	generatedRival := strings.Replace(envoyFilter("priority: 2147483647, ", front), "name: other", "name: other, annotations: {meshpatch.dev/generated-by: TargetIstio/a}", 1)
	// Each case says whether it is refused on 1.20 and 1.21, which take a script, and on 1.22, which takes an early mutation.
	for name, c := range map[string]struct {
		other, spec string
		refused     [3]bool
	}{
		"nothing else":                {},
		"a filter at the front":       {other: envoyFilter("priority: 1000, ", front)},
		"one of the highest priority": {other: envoyFilter("priority: 2147483647, ", front), refused: [3]bool{true, true}},
		"a generated one":             {other: generatedRival, refused: [3]bool{true, true}},
		"a priority that is too low":  {other: envoyFilter("", front), spec: "gateway: {priority: 0}", refused: [3]bool{true, true}},
		"inserted before it":          {other: anchored("INSERT_BEFORE"), refused: [3]bool{true, true}},
		"inserted after it":           {other: anchored("INSERT_AFTER")},
		"removed":                     {other: anchored("REMOVE"), refused: [3]bool{true, true}},
		"merged into":                 {other: envoyFilter("", "applyTo: HTTP_FILTER, patch: {operation: MERGE, value: {}}"), refused: [3]bool{true, true}},
		"off by its name":             {other: perRoute(own), refused: [3]bool{true, true}},
		"off with every Lua filter":   {other: perRoute("envoy.filters.http.lua"), refused: [3]bool{true}},
		"filters for upgrades":        {other: network("MERGE", "", "upgrade_configs: [{filters: [{name: a}]}]"), refused: [3]bool{true, true}},
		"a harmless merge":            {other: network("MERGE", "envoy.filters.network.http_connection_manager", "xff_num_trusted_hops: 1")},
		"a renamed manager":           {other: network("MERGE", "envoy.http_connection_manager", ""), refused: [3]bool{true, true, true}},
		"another manager":             {other: network("INSERT_FIRST", "mine", ""), refused: [3]bool{true, true, true}},
		"the list replaced":           {other: network("MERGE_AND_REPLACE_LIST", "", "early_header_mutation_extensions: [{name: a}]"), refused: [3]bool{false, false, true}},
		"another listener": {
			other:   envoyFilter("", "applyTo: LISTENER, patch: {operation: ADD, value: {filter_chains: [{filters: [{typed_config: {"+manager+"}}]}]}}"),
			refused: [3]bool{true, true, true},
		},
	} {
		for i, version := range []string{"1.20", "1.21", "1.22"} {
			result := fntest.Run(t, Definition, strip+"gateways: [all]\nversion: "+version+"\n"+c.spec, edgetest.Stream(edgetest.Gateway, c.other))
			if slices.Contains(result.Codes(), "filter-bypassed") != c.refused[i] || result.Failed() != c.refused[i] {
				t.Errorf("%s on %s: want refused: %t, got\n%s", name, version, c.refused[i], result.Text())
			}
		}
	}
}

func TestWhatCannotBePromisedIsRefused(t *testing.T) {
	const unseen = "apiVersion: networking.istio.io/v1beta1\nkind: Gateway\nmetadata: {name: a, namespace: web}\n" +
		"spec: {selector: {istio: ingress}, servers: [{port: {protocol: HTTP}, hosts: ['*']}]}\n"
	const managed = "apiVersion: gateway.networking.k8s.io/v1\nkind: Gateway\nmetadata: {name: a, namespace: web}\nspec: {gatewayClassName: istio}\n"
	for _, c := range []struct{ spec, input, want string }{
		{strip + "gateways: [all]\nversion: 1.10", edgetest.Gateway, "filter-bypassed"},
		{strip + "gateways: [all]\nversion: 1.21", unseen, "filter-bypassed"},
		{strip + "gateways: [all]\nversion: 1.22", unseen, ""},
		{strip + "gateways: [all]", managed, "filter-selector-unmatched"},
		{strip + "gateways: [web/a]\nversion: 1.22", edgetest.Stream(unseen, edgetest.Gateway), "filter-selector-unmatched filter-bypassed"},
		{strip + "pathPrefix: /admin", edgetest.Gateway, "headers-path-unsafe"},
		{strip + "hosts: [a, b/admin]", edgetest.Gateway, "headers-path-unsafe"},
		{"set: {x-user: guest}\npathPrefix: /admin", edgetest.Gateway, "headers-path-unsafe"},
		{"set: {x-forwarded-prefix: /admin}\npathPrefix: /admin", edgetest.Gateway, ""},
		{"remove: [X-Forwarded-Proto]\nhosts: [a]", edgetest.Gateway, "headers-needed-for-routing"},
		{"add: {a: b}\npathPrefix: /admin", edgetest.Gateway, ""},
	} {
		result := fntest.Run(t, Definition, c.spec, c.input)
		if result.Findings = result.Findings.Problems(); result.Err != nil || strings.Join(result.Codes(), " ") != c.want {
			t.Errorf("%q: want %q, got\n%s", c.spec, c.want, result.Text())
		}
	}
	if err := fntest.Run(t, Definition, "remove: [Content-Length]", edgetest.Gateway).Err; err == nil {
		t.Error("a request may lose its length")
	}
}

func TestACanaryOfTheGatewayCounts(t *testing.T) {
	pods := func(track, version string) string {
		return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + track + ", namespace: istio-system}\nspec: {template: {metadata: {labels: " +
			"{istio: ingressgateway, track: " + track + "}}, spec: {containers: [{name: istio-proxy, image: 'istio/proxyv2:" + version + "', args: [proxy, router]}]}}}"
	}
	input := edgetest.Stream(edgetest.Gateway, pods("new", "1.22.0"), pods("old", "1.21.0"))
	if output := edgetest.Output(t, Definition, strip+"gateways: [all]", input); strings.Contains(output, "early_header_mutation") {
		t.Errorf("the older pods would reject:\n%s", output)
	}
	rival := envoyFilter("priority: 2147483647, workloadSelector: {labels: {track: old}}, ", "applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: login}}")
	if result := fntest.Run(t, Definition, strip+"gateways: [all]", edgetest.Stream(input, rival)); !slices.Contains(result.Codes(), "filter-bypassed") {
		t.Errorf("a filter on one of the Deployments was missed:\n%s", result.Text())
	}
}

func TestScriptsRunBeforeTheAuthFilter(t *testing.T) {
	login := luatest.Filter{Script: `function envoy_on_request(h) h:headers():add("x-user", "alice") end`}
	for _, scope := range []string{"gateways: [all]", "hosts: ['*']", "hosts: [shop.example.com]"} {
		chain := edgetest.Chain(t, edgetest.Output(t, Definition, "remove: [X-User]\nsetIfAbsent: {a: ours, b: ours}\n"+scope, edgetest.Gateway), login)
		for _, host := range []string{"shop.example.com", "SHOP.example.com.:443", "shop.example.com:x:1"} {
			got := edgetest.Play(t, luatest.Gopher, chain, edgetest.Request(host, "/", "x-user", "root", "x-user", "admin", "a", "theirs"), edgetest.OK()).Forwarded
			if !slices.Equal(got.Values("x-user"), []string{"alice"}) || got.Get("a") != "theirs" || got.Get("b") != "ours" {
				t.Errorf("%s, %s: the backend got %v", scope, host, got.Headers)
			}
		}
	}
}
