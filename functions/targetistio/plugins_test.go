package targetistio

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const (
	loginPlugin = "apiVersion: extensions.istio.io/v1alpha1\nkind: WasmPlugin\nmetadata: {name: login, namespace: istio-system}\nspec: {url: 'oci://registry.example.com/login:1'}\n"

	name120 = "istio-system.login"
	name121 = "extenstions.istio.io/wasmplugin/" + name120
	name126 = "extensions.istio.io/wasmplugin/" + name120
)

func anchored(match, anchor, operation, value string) string {
	return fmt.Sprintf(`{applyTo: HTTP_FILTER, match: {%slistener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: %s}}}}}, `+
		`patch: {operation: %s, value: {%s}}}`, match, anchor, operation, value)
}

func TestEveryPatchFollowsItsPlugin(t *testing.T) {
	after := func(match, anchor, code string) string {
		return anchored(match, anchor, "INSERT_AFTER", "name: lua, typed_config: "+script(code))
	}
	apart := func(one, other string) string {
		return withPatches(one) + envoyFilter("g", "{configPatches: ["+other+"]}")
	}
	own := "name: " + name120 + ", typed_config: " + script("x = 0")
	for name, test := range map[string]struct {
		version, input string
		// want counts the anchors on the names of 1.20, 1.21 and 1.26.
		want [3]int
	}{
		"two filters of one name":  {"1.22", loginPlugin + withPatches(after("", name120, "x = 1"), after("", name120, "x = 2")), [3]int{0, 2, 0}},
		"the same in a range":      {"1.20-1.26", loginPlugin + withPatches(after("", name120, "x = 1"), after("", name120, "x = 2")), [3]int{2, 2, 2}},
		"for other proxies":        {"1.22", loginPlugin + withPatches(after("proxy: {metadata: {A: a}}, ", name120, "x = 1"), after("proxy: {metadata: {A: b}}, ", name120, "x = 1")), [3]int{0, 2, 0}},
		"a copy elsewhere":         {"1.20-1.22", loginPlugin + apart(after("", name120, "x = 1"), after("", name121, "x = 1")), [3]int{1, 1, 0}},
		"a copy for other pods":    {"1.22", loginPlugin + strings.Replace(apart(after("", name120, "x = 1"), after("", name121, "x = 1")), "{configP", "{workloadSelector: {labels: {a: b}}, configP", 1), [3]int{0, 2, 0}},
		"a pinned variant":         {"1.20-1.22", loginPlugin + withPatches(after(`proxy: {proxyVersion: '^1\.20'}, `, name120, "x = 1"), after(`proxy: {proxyVersion: '^1\.2[1-9]'}, `, name121, "x = 2")), [3]int{1, 1, 0}},
		"down without the plugin":  {"1.20-1.22", withPatches(after("", name126, "x = 1")), [3]int{1, 1, 0}},
		"replaced under its name":  {"1.22", loginPlugin + withPatches(anchored("", name120, "REPLACE", own), after("", name120, "x = 1")), [3]int{1, 1, 0}},
		"removed in a range":       {"1.14-1.22", loginPlugin + withPatches(anchored("", name120, "REMOVE", ""), insert("", name120, script("x = 0"))), [3]int{1, 1, 0}},
		"replaced in a range":      {"1.14-1.22", loginPlugin + withPatches(anchored("", name121, "REPLACE", own), after("", name120, "x = 1")), [3]int{2, 1, 0}},
		"removed, then put back":   {"1.22", loginPlugin + withPatches(anchored("", name120, "REMOVE", ""), insert("", name120, script("x = 0"))), [3]int{0, 1, 0}},
		"a patch's filter, not it": {"1.22", loginPlugin + withPatches(insert("", name120, script("x = 0")), after("", name120, "x = 1")), [3]int{1, 0, 0}},
	} {
		got := fntest.Run(t, Definition, "version: "+test.version, test.input)
		var counts [3]int
		for i, anchor := range []string{name120, name121, name126} {
			counts[i] = strings.Count(got.Output, "subFilter: {name: "+anchor+"}")
		}
		if got.Failed() || counts != test.want {
			t.Errorf("%s: got %v anchors, want %v\n%s", name, counts, test.want, got.Text())
		}
		if again := fntest.Run(t, Definition, "version: "+test.version, got.Output); again.Text() != "" {
			t.Errorf("%s: after the rewrite:\n%s", name, again.Text())
		}
	}
	if got := fntest.Run(t, Definition, "version: 1.22", withPatches(after("", name120, "x = 1"))); !strings.Contains(got.Text(), "if it is the WasmPlugin istio-system/login") {
		t.Errorf("without the plugin:\n%s", got.Text())
	}
}

func TestFromPicksAmongAPluginsPerRouteConfigs(t *testing.T) {
	const config = `{"@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: %t}`
	input := loginPlugin + withPatches(fmt.Sprintf(`{applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {typed_per_filter_config: {%s: `+config+`, %s: `+config+`}}}}`,
		name120, true, name121, false))
	wantRefusal(t, "version: 1.26", input, "plugin-filter-missed", "differ")
	if got := fntest.Run(t, Definition, "{version: 1.26, from: 1.22}", input); !strings.Contains(got.Output, name126+": "+fmt.Sprintf(config, false)) {
		t.Errorf("got\n%s%s", got.Output, got.Text())
	}
}
