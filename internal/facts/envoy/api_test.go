package envoy

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

func TestTheTableParsesAndEndsAtTheNewestMinor(t *testing.T) {
	table, err := ParseTable(apiText)
	if err != nil {
		t.Fatal(err)
	}
	if table.String() != apiText {
		t.Error("writing the table gives another text than was read")
	}
	if table.Newest != istio.Newest || lua.NewestMinor != istio.Newest {
		t.Errorf("the table ends at %s and the Lua API at %s, but Newest is %s", table.Newest, lua.NewestMinor, istio.Newest)
	}
}

func TestEveryNamedConfigIsInTheTable(t *testing.T) {
	for path := range configs {
		name := "envoy.filters." + path
		for _, message := range []string{ConfigOf(name), RouteConfigOf(name)} {
			if message != "" && Lookup(message) == nil {
				t.Errorf("%s: the table has no %s", name, message)
			}
		}
		if strings.HasPrefix(path, "http.") && Family(ConfigOf(name)) != name {
			t.Errorf("%s has the family %q", name, Family(ConfigOf(name)))
		}
	}
	for applyTo, message := range ValueTypes {
		if Lookup(message) == nil {
			t.Errorf("%s: the table has no %s", applyTo, message)
		}
	}
}

func TestCanonicalNamesDependOnTheKindOfFilter(t *testing.T) {
	for _, test := range [][3]string{
		{HTTPFilter, "envoy.ext_authz", ExtAuthzFilter},
		{NetworkFilter, "envoy.ext_authz", "envoy.filters.network.ext_authz"},
		{HTTPFilter, "envoy.rate_limit", "envoy.filters.http.ratelimit"},
		{ListenerFilter, "envoy.listener.tls_inspector", TLSInspector},
		{NetworkFilter, "envoy.lua", "envoy.lua"},
		{HTTPFilter, "envoy.lua2", "envoy.lua2"},
	} {
		if got := Canonical(test[0], test[1]); got != test[2] {
			t.Errorf("%s: got %s, want %s", test[1], got, test[2])
		}
	}
}

func TestSets(t *testing.T) {
	set := istio.Range{First: 9, Last: 12}.Set() | istio.Only(14).Set() | istio.From(20)
	parsed, err := istio.ParseCompact(set.Compact())
	if got := set.String(); got != "1.9-1.12, 1.14, 1.20 and later" || err != nil || parsed != set {
		t.Errorf("got %s, and %s back from the table (%v)", got, parsed, err)
	}
	if !set.Has(99) || set.Has(13) || set.First() != 9 || (set&istio.UpTo(19)).Last() != 14 || !istio.From(21).Within(set) || set.Within(istio.From(10)) {
		t.Errorf("%s has the wrong members", set)
	}
}

func TestVerify(t *testing.T) {
	const (
		luaFilter = `"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua`
		corsType  = `type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy`
	)
	for _, test := range []struct{ version, message, value, want string }{
		{"1.15", HTTPFilter, `typedConfig: {` + luaFilter + `, defaultSourceCode: {inline_string: a}}`, ""},
		{"1.14", HTTPFilter, `typedConfig: {` + luaFilter + `, defaultSourceCode: {}}`, "Istio 1.14 lacks Lua.default_source_code, which is in Istio 1.15 and later"},
		{"1.14", HTTPFilter, `typed_config: {` + luaFilter + `, inline_cod: a}`, `did you mean "inline_code"?`},
		{"1.14", HTTPFilter, `typed_config: {` + luaFilter + `, inline_code: a, inlineCode: b}`, "inline_code and inlineCode are both set"},
		{"1.14", HTTPFilter, `typed_config: {inline_code: a}`, `needs an "@type"`},
		{"1.14", HTTPFilter, `typed_config: {"@type": x/acme.Audit}`, "wrap its config in a " + UDPATypedStruct},
		{"1.14", HTTPFilter, `typed_config: {"@type": x/` + UDPATypedStruct + `, type_url: x/acme.Audit, value: {a: 1}}`, ""},
		{"1.16", Route, `typed_per_filter_config: {cors: {"@type": ` + corsType + `}}`, "lacks the type"},
		{"1.16", Route, `typed_per_filter_config: {cors: {"@type": x/` + UDPATypedStruct + `, type_url: ` + corsType + `}}`, ""},
		{"1.10", HTTPFilter, `is_optional: true`, "marks HttpFilter.is_optional as not implemented"},
		{"1.22", Cluster, `lb_policy: ROUND_ROBBIN`, `did you mean "ROUND_ROBIN"?`},
		{"1.22", Cluster, `connect_timeout: 5`, "takes a duration"},
		{"1.22", Route, `route: {cluster: a, cluster_header: b}`, "are both set"},
		{"1.22", Route, `request_headers_to_remove: a`, "takes a list"},
		{"1.22", Route, `prefix_rewrite: /a`, "it belongs under redirect or route"},
		{"1.22", HTTPFilter, `typed_config: {` + luaFilter + `, source_code: {}}`, "it is a field of LuaPerRoute"},
		{"1.22", Cluster, `per_connection_buffer_limit_bytes: -1`, "takes a number from 0"},
		{"1.22", Route, `direct_response: {status: 200.5}`, "takes a whole number"},
		{"1.22", Route, `route: {name: a}`, "Route, further out, has one"},
	} {
		value, err := manifest.ParseText(test.value)
		if err != nil {
			t.Fatal(err)
		}
		oldest, _ := istio.ParseRelease(test.version)
		faults := Target{istio.Only(oldest.Minor).Set(), oldest}.Verify(value, test.message)
		if len(faults) != min(1, len(test.want)) || len(faults) > 0 && !strings.Contains(faults[0].Text, test.want) {
			t.Errorf("%s on %s: got %v, want %q", test.value, test.version, faults, test.want)
		}
	}
}

func TestAPatchReleaseHasWhatWasBackportedToIt(t *testing.T) {
	option := &Object{Message: "envoy.config.core.v3.HeaderValueOption"}
	for patch, want := range map[int]bool{0: false, 1: false, 2: true, 9: true} {
		if got := (Target{istio.Only(12).Set(), istio.Release{Minor: 12, Patch: patch}}).HasField(option, "append_action"); got != want {
			t.Errorf("1.12.%d: got %t", patch, got)
		}
	}
}

// The message has the name of a field that is not implemented, and no such mark itself.
func TestAMessageIsNotInertForAFieldOfItsName(t *testing.T) {
	if inert := Lookup("envoy.config.rbac.v3.RBAC.AuditLoggingOptions").Inert; inert != 0 {
		t.Errorf("it is marked as not implemented on Istio %s", inert)
	}
}
