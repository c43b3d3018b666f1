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
	last := filter("z", insert("a", "b", ""))
	for name, test := range map[string]struct{ input, want string }{
		"inserted":           {filter("f", insert(router, "a", "")) + last, ""},
		"on one minor":       {filter("f", insert(router, "a", `proxy: {proxyVersion: '^1\.26\.'},`)) + last, "1.27-1.28: neither Istio nor"},
		"by a skipped patch": {filter("f", insert("none", "a", "")) + last, "1.26-1.28: the patch at"},
		"in some order":      {filter("f", insert("c", "a", "")) + filter("g", insert(router, "c", "")) + last, ""},
		"too late":           {filter("z", insert("a", "b", ""), insert(router, "a", "")), "1.26-1.28: a is inserted only later"},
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
