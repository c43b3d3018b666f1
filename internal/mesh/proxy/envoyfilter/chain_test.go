package envoyfilter_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func envoyFilter(metadata, spec string, patches ...string) string {
	return fmt.Sprintf("---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {%s}\nspec: {configPatches: [%s], %s}\n",
		metadata, strings.Join(patches, ", "), spec)
}

func httpPatch(operation, anchor, name, moreMatch string) string {
	return fmt.Sprintf("{applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {subFilter: {name: %q}}}}, %s}, patch: {operation: %s, value: {name: %q}}}",
		anchor, moreMatch, operation, name)
}

func TestChainOfAGateway(t *testing.T) {
	const router, shop, root = "envoy.filters.http.router", "namespace: shop, name: ", "namespace: istio-system, name: "
	last := func(name string) string { return httpPatch("INSERT_BEFORE", router, name, "") }
	policy := func(kind, spec string) string {
		return "---\napiVersion: security.istio.io/v1\nkind: " + kind + "\nmetadata: {name: p, namespace: shop}\nspec: {" + spec + "}\n"
	}
	plugin := func(name, spec string) string {
		return "---\napiVersion: extensions.istio.io/v1alpha1\nkind: WasmPlugin\nmetadata: {namespace: shop, name: " + name + "}\nspec: {" + spec + "}\n"
	}
	for name, c := range map[string]struct {
		minor       istio.Minor
		input, want string
	}{
		"extensions at their phases": {20, plugin("last", "") + plugin("b", "phase: AUTHN") + plugin("a", "phase: AUTHN, priority: 1") +
			plugin("off", "match: [{mode: SERVER}]") + policy("RequestAuthentication", "jwtRules: [{}]") + envoyFilter(shop+"c", "", httpPatch("INSERT_AFTER", "shop.b", "c", "")),
			"shop.a shop.b c jwt_authn shop.last fault cors router"},
		"by priority":               {24, envoyFilter(shop+"a", "priority: 1", last("a")) + envoyFilter(shop+"b", "", last("b")), "fault cors b a router"},
		"no priority yet":           {10, envoyFilter(shop+"a", "priority: 1", last("a")) + envoyFilter(shop+"b", "", last("b")), "cors fault a b router"},
		"root first":                {21, envoyFilter(root+"a", "priority: 1", last("a")) + envoyFilter(shop+"b", "", last("b")), "fault cors a b router"},
		"priority over root":        {22, envoyFilter(root+"a", "priority: 1", last("a")) + envoyFilter(shop+"b", "", last("b")), "fault cors b a router"},
		"older first":               {24, envoyFilter(shop+"a", "", last("a")) + envoyFilter(shop+"b, creationTimestamp: '2024-01-01T00:00:00Z'", "", last("b")), "fault cors b a router"},
		"the later gets the front":  {24, envoyFilter(shop+"a", "", httpPatch("INSERT_FIRST", "", "a", ""), httpPatch("INSERT_BEFORE", "", "b", "")), "b a fault cors router"},
		"anchor inserted too late":  {24, envoyFilter(shop+"a", "", httpPatch("INSERT_AFTER", "b", "a", ""), last("b")), "fault cors b router, skipped a"},
		"old name, old Istio":       {18, envoyFilter(shop+"a", "", httpPatch("INSERT_BEFORE", "envoy.router", "a", "")), "fault cors a router"},
		"old name, new Istio":       {19, envoyFilter(shop+"a", "", httpPatch("INSERT_BEFORE", "envoy.router", "a", "")), "fault cors router, skipped a"},
		"replace and remove":        {24, envoyFilter(shop+"a", "", last("a"), last("b"), httpPatch("REPLACE", "a", "c", ""), httpPatch("REMOVE", "b", "", "")), "fault cors c router"},
		"a merge comes last":        {24, envoyFilter(shop+"a", "", httpPatch("MERGE", "a", "b", ""), last("a")), "fault cors b router"},
		"a removal that may not be": {24, envoyFilter(shop+"a", "", last("a"), httpPatch("REMOVE", "a", "", "proxy: {metadata: {A: b}}")), "fault cors a? router"},
		"other proxies": {24, envoyFilter("namespace: bank, name: a", "", last("a")) + envoyFilter(shop+"b", "workloadSelector: {labels: {app: web}}", last("b")) +
			envoyFilter(shop+"c", "", httpPatch("INSERT_FIRST", "", "c", "context: SIDECAR_INBOUND"), httpPatch("INSERT_FIRST", "", "d", `proxy: {proxyVersion: '^1\.12'}`)),
			"fault cors router"},
		"policies": {24, policy("AuthorizationPolicy", "action: CUSTOM") + policy("RequestAuthentication", "jwtRules: [{issuer: a}]") +
			envoyFilter(shop+"a", "", httpPatch("INSERT_AFTER", "envoy.filters.http.jwt_authn", "a", "")), "rbac ext_authz jwt_authn a fault cors router"},
	} {
		pods := &mesh.Workload{Namespace: "shop", Labels: match.Labels{"app": "door"}, Proxy: workload.Gateway}
		set := envoyfilter.Read(mesh.Of(fntest.Load(t, c.input)), istio.Only(c.minor).Set())
		chain := set.ChainOf(envoyfilter.Proxy{Workload: pods, Context: envoyfilter.Gateway, Minor: c.minor})
		var names []string
		for _, f := range chain.Filters {
			if f.Present == match.Yes {
				names = append(names, strings.TrimPrefix(f.Name, "envoy.filters.http."))
			} else if f.Patch != nil {
				names = append(names, f.Name+"?")
			}
		}
		got := strings.Join(names, " ")
		for _, p := range chain.Skipped {
			got += ", skipped " + p.Inserts()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
