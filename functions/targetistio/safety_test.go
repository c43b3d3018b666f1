package targetistio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const luaURL = "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua"

func envoyFilter(name, spec string) string {
	return "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: " + name + ", namespace: istio-system}\nspec: " + spec + "\n"
}

func withPatches(patches ...string) string {
	return envoyFilter("f", "{configPatches: ["+strings.Join(patches, ", ")+"]}")
}

func insert(match, name, config string) string {
	return fmt.Sprintf(`{applyTo: HTTP_FILTER, match: {%s}, patch: {operation: INSERT_BEFORE, value: {name: %s, typed_config: %s}}}`, match, name, config)
}

func script(text string) string {
	return `{"@type": ` + luaURL + `, inline_code: ` + node.QuoteJSON(text) + `}`
}

func switchOffOn(vhost, name string) string {
	return `{applyTo: HTTP_ROUTE, match: {routeConfiguration: {vhost: ` + vhost + `}}, patch: {operation: MERGE, value: {typed_per_filter_config: {` +
		name + `: {"@type": ` + luaURL + `PerRoute, disabled: true}}}}}`
}

// wantRefusal requires that the step fails with the code, and with the words in its findings.
func wantRefusal(t *testing.T, spec, input, code, words string) {
	t.Helper()
	if got := fntest.Run(t, Definition, spec, input); !got.Failed() || !slices.Contains(got.Codes(), code) || !strings.Contains(got.Text(), words) {
		t.Errorf("%s: want %s with %q, got\n%.2000s", spec, code, words, got.Text())
	}
}

func TestATypeWithoutAPackageIsUnknown(t *testing.T) {
	for _, config := range []string{
		`{"@type": type.googleapis.com/Lua}`, `{"@type": Lua}`,
		`{"@type": type.googleapis.com/udpa.type.v1.TypedStruct, type_url: type.googleapis.com/Lua}`,
	} {
		wantRefusal(t, "version: 1.22", withPatches(insert("", "a", config)), "envoy-api-unknown", "lacks its package; write it in full")
	}
}

// Each value in turn is replaced by one of every other type.
func TestAWrongTypeInAnyFieldIsRefused(t *testing.T) {
	const match = `context: GATEWAY, proxy: {proxyVersion: '^1\.', metadata: {A: b}}, listener: {portNumber: 80, filterChain: {destinationPort: 80, ` +
		`filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: envoy.filters.http.router}}}}`
	wrapped := `{"@type": type.googleapis.com/udpa.type.v1.TypedStruct, type_url: ` + luaURL + `, value: {source_codes: {a: {inline_string: x = 1}}, inline_code: x = 1}}`
	for _, spec := range []string{
		`{priority: 1, workloadSelector: {labels: {app: a}}, configPatches: [` + insert(match, "a", script("x = 1")) + ", " + insert("", "b", wrapped) + ", " +
			switchOffOn("{name: h, route: {name: r, action: ROUTE}}", "a") + "]}",
		`{workloadLabels: {app: a}, filters: [{listenerMatch: {listenerType: GATEWAY, portNumber: 8080}, insertPosition: {index: BEFORE, relativeTo: envoy.router}, ` +
			`filterName: envoy.lua, filterType: HTTP, filterConfig: {inlineCode: x = 1}}]}`,
	} {
		for _, version := range []string{"version: 1.14", "version: 1.22"} {
			if strings.Contains(spec, "workloadLabels") {
				version += "\nfrom: 1.5"
			}
			root := fntest.Load(t, envoyFilter("f", spec)).All()[0].Root()
			refused := func() bool {
				text, err := yaml.String(root)
				if err != nil {
					t.Fatal(err)
				}
				return fntest.Run(t, Definition, version, text).Failed()
			}
			if refused() {
				t.Fatalf("%s refuses %s", version, spec)
			}
			eachValue(node.Get(root, "spec"), func(value *node.Node) {
				original := *value
				place, _ := new(node.Locator).Locate(root, value)
				for _, wrong := range []*node.Node{node.String("text"), node.Int(7), node.Bool(true), node.List(node.Int(7)), node.Map(node.Entry("k", node.Int(7)))} {
					if *value = *wrong; wrong.ShortTag() != original.ShortTag() && !refused() {
						t.Errorf("%s passes %s as %s", version, node.JSON(wrong), place.Path)
					}
				}
				*value = original
			})
		}
	}
}

func eachValue(n *node.Node, visit func(*node.Node)) {
	visit(n)
	for _, item := range node.Items(n) {
		eachValue(item, visit)
	}
	for _, value := range node.Fields(n) {
		eachValue(value, visit)
	}
}

func TestAWrongShapeDoesNotHideAFaultOfAnotherKind(t *testing.T) {
	for _, resource := range []string{
		"apiVersion: networking.istio.io/v1beta1\nkind: VirtualService\nspec: {http: {appendHeaders: {a: b}}}",
		"apiVersion: security.istio.io/v1beta1\nkind: AuthorizationPolicy\nspec: {rules: [{to: [{operation: {paths: '/a/{*}'}}]}]}",
	} {
		wantRefusal(t, "version: 1.14", resource+"\nmetadata: {name: a}\n", "field-malformed", "must be a list")
	}
}

func TestTooManyOverlapsAreRefusedWithTheLimit(t *testing.T) {
	crossed := func(count int) string {
		patches := []string{insert("", "a", script("x = 1")), insert("", "b", script("x = 1"))}
		for i := range count {
			patches = append(patches, switchOffOn(fmt.Sprintf("{name: h%d}", i), "a"), switchOffOn(fmt.Sprintf("{route: {name: r%d}}", i), "b"))
		}
		return withPatches(patches...)
	}
	wantRefusal(t, "version: 1.14", crossed(32), "lua-dispatch-refused", "more than 1000 ways")
	if got := fntest.Run(t, Definition, "version: 1.14", crossed(5)); got.Failed() {
		t.Error(got.Text())
	}
}

func TestWhatWasDeadOnTheSourceVersionIsNotSwitchedOn(t *testing.T) {
	filter := func(match, value string) string {
		return withPatches(`{applyTo: HTTP_FILTER, match: {` + match + `}, patch: {operation: INSERT_BEFORE, value: ` + value + `}}`)
	}
	for _, test := range []struct {
		input, version, alive, dead string
		refused                     bool
	}{
		{envoyFilter("f", `{filters: [{filterName: envoy.lua, filterType: HTTP, filterConfig: {inlineCode: x = 1}}]}`), "1.31", "1.5", "1.6", true},
		{envoyFilter("f", `{workloadLabels: {app: a}}`), "1.31", "1.5", "1.16", true},
		{filter("", `{name: envoy.lua, config: {inlineCode: x = 1}}`), "1.31", "1.6", "1.7", true},
		{filter("", `{name: a, typed_config: {"@type": type.googleapis.com/envoy.config.filter.http.lua.v2.Lua, inline_code: x = 1}}`), "1.31", "1.8", "1.9", false},
		{withPatches(`{applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {match: {regex: /a.*}}}}`), "1.31", "1.8", "1.9", true},
		{filter("", `{name: envoy.filters.http.cors}`), "1.31", "1.18", "1.19", false},
		{withPatches(insert("listener: {filterChain: {filter: {name: envoy.http_connection_manager}}}", "a", script("x = 1"))), "1.31", "1.18", "1.19", false},
		{withPatches(insert("", "envoy.filters.http.lua", script("x = 1")), switchOffOn("{name: h}", "envoy.lua")), "1.31", "1.11", "1.16", false},
		{strings.Replace(withPatches(insert("", "a", script("x = 1"))), "INSERT_BEFORE", "INSERT_FIRST", 1), "1.9", "1.10", "1.9", false},
	} {
		version := "version: " + test.version
		wantRefusal(t, version+"\nfrom: "+test.dead, test.input, "config-dead-on-source", "such as from="+test.alive)
		alive := fntest.Run(t, Definition, version+"\nfrom: "+test.alive, test.input)
		if alive.Failed() || alive.Output == test.input || slices.Contains(alive.Codes(), "config-starts-running") {
			t.Errorf("from %s:\n%s%s", test.alive, test.input, alive.Text())
		}
		if unknown := fntest.Run(t, Definition, version, test.input); unknown.Failed() != test.refused || slices.Contains(unknown.Codes(), "config-starts-running") != test.refused {
			t.Errorf("without from:\n%s%s", test.input, unknown.Text())
		}
	}
}

func pinned(pattern, name string) string {
	return insert("proxy: {proxyVersion: '"+pattern+"'}", name, script("x = 1"))
}

func TestAPatchThatStopsApplyingIsAnError(t *testing.T) {
	login := pinned(`^1\.16.*`, "login")
	wantRefusal(t, "version: 1.16-1.31", withPatches(login), "patch-stops-applying", "not on 1.17-1.31")
	wantRefusal(t, "{version: 1.22, from: 1.16}", withPatches(login), "patch-stops-applying", "not on 1.22")
	wantRefusal(t, "version: 1.16-1.18", withPatches(login, pinned(`^1\.18.*`, "login")), "patch-stops-applying", "not on 1.17,")
	wantRefusal(t, "version: 1.16-1.17", withPatches(login, pinned("", "login")), "patch-stops-applying", "not on 1.17,")
	for name, test := range map[string]struct{ version, input, want string }{
		"a successor":          {"1.16-1.18", withPatches(login) + envoyFilter("g", "{configPatches: ["+pinned(`^1\.1[78]`, "renamed")+"]}"), ""},
		"a narrower successor": {"1.16-1.17", withPatches(login, strings.Replace(pinned(`^1\.17`, "login"), "match: {", "match: {context: GATEWAY, ", 1)), "proxy-version-excludes"},
		"Istio's chart":        {"1.16-1.31", envoyFilter("stats-filter-1.16", "{configPatches: ["+login+"]}"), ""},
		"off from the start":   {"1.17-1.31", withPatches(login), "proxy-version-excludes"},
		"off and stray":        {"1.31", withPatches(pinned(`1\.9.*`, "a")), "proxy-version-excludes proxy-version-excludes"},
	} {
		if got := fntest.Run(t, Definition, "version: "+test.version, test.input); got.Failed() || strings.Join(got.Codes(), " ") != test.want {
			t.Errorf("%s:\n%s", name, got.Text())
		}
	}
}

func TestALargeProxyVersionIsRefusedWithTheLimit(t *testing.T) {
	wantRefusal(t, "version: 1.22", withPatches(pinned(strings.Repeat("(.?){1000}", 200), "a")), "proxy-version-too-large", "the limit is 1024")
	wantRefusal(t, "version: 1.22", withPatches(pinned(strings.Repeat("(.?){1000}", 100), "a")), "proxy-version-too-large", "limit of 5000")
	wantRefusal(t, "version: 1.22", withPatches(pinned("a{1000}b{1000}c{1000}", "a"), pinned("d{1000}e{1000}f{1000}", "b")), "proxy-version-too-large", "limit of 5000")
}

func TestAScriptPastLuaJITsLimitsIsRefused(t *testing.T) {
	wantRefusal(t, "version: 1.22", withPatches(insert("", "a", script("x = y"+strings.Repeat(" .. y", 250)))), "lua-syntax", "at most 199")
	nested := withPatches(insert("", "a", script("x = "+strings.Repeat("{", 196)+strings.Repeat("}", 196))), switchOffOn("{name: h}", "a"))
	if got := fntest.Run(t, Definition, "version: 1.22", nested); got.Failed() {
		t.Error(got.Text())
	}
	wantRefusal(t, "version: 1.14", nested, "lua-dispatch-refused", "from inside a dispatcher")
}

func TestMergesThatSwapPlacesAreRefusedOnlyIfTheLaterReplacesTheEarlier(t *testing.T) {
	merge := func(value string) string {
		return `configPatches: [{applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: ` + value + `}}]`
	}
	for values, refused := range map[[2]string]bool{
		{`{metadata: {filter_metadata: {a: {x: 1}}}}`, `{metadata: {filter_metadata: {a: {z: 1}}}}`}: true,
		{`{metadata: {filter_metadata: {a: {x: 1}}}}`, `{metadata: {filter_metadata: {b: {x: 2}}}}`}: false,
		{`{route: {cluster: a}}`, `{route: {cluster_header: b}}`}:                                    true,
		{`{route: {timeout: 1s}}`, `{route: {idleTimeout: 2s}}`}:                                     false,
	} {
		input := envoyFilter("root", "{priority: 10, "+merge(values[0])+"}") + strings.Replace(envoyFilter("own", "{"+merge(values[1])+"}"), "istio-system", "web", 1)
		if got := fntest.Run(t, Definition, "{version: 1.22, from: 1.21}", input); got.Failed() != refused || slices.Contains(got.Codes(), "priority-across-namespaces") != refused {
			t.Errorf("%s:\n%s", values, got.Text())
		}
	}
}

func TestAQuotedTrueInAV2FieldStaysTrue(t *testing.T) {
	const cluster = `{applyTo: CLUSTER, patch: {operation: MERGE, value: {health_checks: [{timeout: 1s, interval: 1s, healthy_threshold: 1, unhealthy_threshold: 1, http_health_check: {path: /, use_http2: "true"}}]}}}`
	got := fntest.Run(t, Definition, "version: 1.22\nfrom: 1.6", withPatches(cluster))
	if !strings.Contains(got.Output, "HTTP2") {
		t.Errorf("%s\n%s", got.Text(), got.Output)
	}
}

func TestAScriptInAFileIsNotTakenForAnEmptyOne(t *testing.T) {
	runs := func(host, source string) string {
		return strings.Replace(switchOffOn("{name: "+host+"}", "a"), "disabled: true", "source_code: "+source, 1)
	}
	input := withPatches(insert("", "a", script("x = 1")), runs("g", `{inline_string: ""}`), runs("h", "{filename: /auth.lua}"))
	wantRefusal(t, "version: 1.14", input, "lua-dispatch-refused", "is not in the manifest")
}

func TestARewriteKeepsAQuotedTrueThatEnvoyReads(t *testing.T) {
	wrapped := func(message, value string) string {
		return `{"@type": type.googleapis.com/udpa.type.v1.TypedStruct, type_url: type.googleapis.com/envoy.extensions.filters.http.` + message + `, value: ` + value + `}`
	}
	filter := func(name, config string) string {
		return `{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: ` + name + `, typed_config: ` + config + `}}}`
	}
	expect := func(from, want string, patches ...string) {
		if got := fntest.Run(t, Definition, "version: 1.11\nfrom: "+from, withPatches(patches...)); !strings.Contains(got.Output, want) {
			t.Errorf("want %s:\n%s\n%s", want, got.Text(), got.Output)
		}
	}
	expect("1.22", "[aA]", filter("f", wrapped("fault.v3.HTTPFault", `{headers: [{name: h, string_match: {exact: a, ignore_case: "true"}}]}`)))
	expect("1.6", "safe_regex", filter("j", wrapped("jwt_authn.v3.JwtAuthentication",
		`{rules: [{match: {prefix: /, query_parameters: [{name: q, value: a.*, regex: "true"}]}}]}`)))
	expect("1.22", `a: "off"`, insert("", "a", script("x = 1")),
		`{applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {typed_per_filter_config: {a: `+wrapped("lua.v3.LuaPerRoute", `{disabled: "true"}`)+`}}}}`)
}
