package targetistio

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestAnAnchorIsJudgedOnTheChainOfEachMinor(t *testing.T) {
	const router = "envoy.filters.http.router"
	insert := func(anchor, name, match string) string {
		return fmt.Sprintf(`{applyTo: HTTP_FILTER, match: {%s listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, `+
			`subFilter: {name: %s}}}}}, patch: {operation: INSERT_BEFORE, value: {name: %s, typed_config: {`+
			`"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, inline_code: x = 1}}}},`, match, anchor, name)
	}
	filter := func(name string, patches ...string) string {
		return "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: " + name + ", namespace: web}\n" +
			"spec: {configPatches: [" + strings.Join(patches, "") + "]}\n"
	}
	change := func(operation, anchor, match string) string {
		return strings.Replace(strings.Replace(insert(anchor, "a", ""), "INSERT_BEFORE", operation, 1), "listener: {", "listener: {"+match, 1)
	}
	const rbac = "envoy.filters.http.rbac"
	policy := func(action string) string {
		return "---\n{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: " + strings.ToLower(action) +
			", namespace: web}, spec: {action: " + action + ", rules: [{}]}}\n"
	}
	replacesRBAC := filter("z", change("REPLACE", rbac, ""), insert(rbac, "b", ""))
	last := filter("z", insert("a", "b", ""))
	for name, test := range map[string]struct{ input, want string }{
		"inserted":            {filter("f", insert(router, "a", "")) + last, ""},
		"on one minor":        {filter("f", insert(router, "a", `proxy: {proxyVersion: '^1\.26\.'},`)) + last, "1.27-1.28: neither Istio nor"},
		"by a skipped patch":  {filter("f", insert("none", "a", "")) + last, "1.26-1.28: the patch at"},
		"in some order":       {filter("f", insert("c", "a", "")) + filter("g", insert(router, "c", "")) + last, ""},
		"removed on one port": {filter("z", insert(router, "a", ""), change("REMOVE", "a", "portNumber: 80, "), insert("a", "b", "")), "1.26-1.28: on Istio"},
		"one RBAC filter":     {policy("DENY") + replacesRBAC, "1.26-1.28: on Istio"},
		"two RBAC filters":    {policy("DENY") + policy("ALLOW") + replacesRBAC, ""},
		"too late":            {filter("z", insert("a", "b", ""), insert(router, "a", "")), "1.26-1.28: a is inserted only later"},
	} {
		in := fn.Input{Set: fntest.Load(t, test.input)}
		findings, err := fn.Catalog{Functions: []*fn.Definition{Definition}}.Check(in, fn.CheckOptions{Istio: "1.26-1.28"})
		got := ""
		for _, f := range findings {
			if f.Subject.Name == "z" {
				got += fmt.Sprint(f.Minors, ": ", f.Message)
			}
		}
		if err != nil || !strings.HasPrefix(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, test.want)
		}
	}
}

func TestTheEndOfAChainIsJudgedOnTheChain(t *testing.T) {
	const router = "envoy.filters.http.router"
	lua, second := "name: a, typed_config: "+script("x = 1"), `typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}`
	add := func(value string) string {
		return "{applyTo: HTTP_FILTER, patch: {operation: ADD, value: {" + value + "}}}"
	}
	remove, same := anchored("", router, "REMOVE", ""), "name: "+router+", "+second
	for name, test := range map[string]struct{ input, want string }{
		"after a new router":   {withPatches(anchored("", router, "REPLACE", same)) + envoyFilter("g", "{configPatches: ["+add(lua)+"]}"), "1.26-1.28: ADD puts"},
		"after a renamed one":  {withPatches(anchored("", router, "REPLACE", "name: b, "+second), add(lua)), "1.26-1.28: ADD puts"},
		"removed":              {withPatches(remove), "1.26-1.28: on Istio 1.26-1.28 no router is left"},
		"replaced":             {withPatches(anchored("", router, "REPLACE", lua), add(lua)), "1.26-1.28: envoy.filters.http.lua cannot end"},
		"put back":             {withPatches(anchored("", router, "REPLACE", lua), add(same)), ""},
		"put back on one":      {withPatches(anchored(`proxy: {proxyVersion: '^1\.26\.'}, `, router, "REPLACE", lua), add(same)), "1.27-1.28: envoy.filters.http.router has to be last"},
		"added, then removed":  {withPatches(add(lua), anchored("", "a", "REMOVE", "")), ""},
		"in an order not seen": {withPatches(anchored("", router, "REPLACE", lua), add(same)) + envoyFilter("g", "{configPatches: ["+add(lua)+"]}"), ""},
	} {
		if got := minorsAndMessages(t, test.input, "filter-after-router"); !strings.HasPrefix(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAnEntryIsJudgedByTheFilterThatStaysInTheChain(t *testing.T) {
	cors := `name: a, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}`
	input := withPatches(insert("", "a", script("x = 1")), anchored("", "a", "REPLACE", cors), switchOffOn("{}", "a"))
	if got := minorsAndMessages(t, input, "envoy-value-malformed"); !strings.Contains(got, "a is a filter of the type envoy.filters.http.cors") {
		t.Errorf("got %q", got)
	}
}

func minorsAndMessages(t *testing.T, input, code string) (text string) {
	findings, err := fn.Catalog{Functions: []*fn.Definition{Definition}}.Check(fn.Input{Set: fntest.Load(t, input)}, fn.CheckOptions{Istio: "1.26-1.28"})
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		if f.Rule.Code == code {
			text += fmt.Sprintln(f.Minors.String()+":", f.Message)
		}
	}
	return text
}
