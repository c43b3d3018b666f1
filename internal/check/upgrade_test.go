package check_test

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/check"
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
		table, err := config.Upgrade(targetistio.Definition, fn.Input{Set: set})
		var got []string
		for _, column := range table.Columns {
			got = append(got, fmt.Sprint(column.Minors, " ", column.Verdicts[0]))
		}
		if err != nil || strings.Join(got, "; ") != test.want {
			t.Errorf("%s: got %q, %v", test.name, got, err)
		}
	}
}
