package facts

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func atFilter(anchor, operation, value string) string {
	return fmt.Sprintf("{applyTo: HTTP_FILTER, match: {listener: {filterChain: {filter: {name: %s, subFilter: {name: %q}}}}}, patch: {operation: %s, value: %s}}",
		envoy.ConnectionManager, anchor, operation, value)
}

func luaFilter(name, script string) string {
	return "{name: " + name + ", typed_config: " + typed(envoy.LuaType, "inline_code: "+node.QuoteJSON(script)) + "}"
}

// from120 ports what works on Istio 1.20 to every minor up to the lab's.
func from120(t *testing.T, input string) string {
	t.Helper()
	result := fntest.Run(t, targetistio.Definition, fmt.Sprintf("{version: 1.20-1.%d, from: '1.20'}", lab.Minor), input)
	if result.Failed() || result.Output == input {
		t.Fatalf("not rewritten:\n%s", result.Text())
	}
	return result.Output
}

// The lab's istiod writes payload. A JWT filter of the test's own stands in for Istio 1.20, which wrote the issuer's name.
func TestARewrittenScriptFindsOnlyItsIssuersClaims(t *testing.T) {
	const staff, guests = "https://staff.example.com", "https://guests.example.com"
	const script = `local function claims(all, issuer) return all[issuer] end
function envoy_on_request(h)
  local jwt = h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn") or {}
  local staff, guest = jwt["` + staff + `"], claims(jwt, "` + guests + `")
  h:headers():replace("x-seen", (staff and staff.sub or "-") .. " " .. (guest and guest.sub or "-"))
end`
	const keys = `'{"keys": []}'`
	const policy = "---\napiVersion: security.istio.io/v1beta1\nkind: RequestAuthentication\nmetadata: {name: login, namespace: istio-system}\n" +
		"spec: {jwtRules: [{issuer: '" + staff + "', jwks: " + keys + "}, {issuer: '" + guests + "', jwks: " + keys + "}]}\n"
	provider := func(issuer string) string {
		return fmt.Sprintf("{issuer: %[1]q, payload_in_metadata: %[1]q, local_jwks: {inline_string: %[2]s}}", issuer, keys)
	}
	byIssuer := "---\n" + filterWith("old-istio", "{applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: jwt, typed_config: "+typed(envoy.ConfigOf(envoy.JWTFilter),
		"providers: {a: "+provider(staff)+", b: "+provider(guests)+"}, rules: [{match: {prefix: /}, requires: {requires_any: {requirements: [{provider_name: a}, {provider_name: b}, {allow_missing: {}}]}}}]")+"}}}")
	before := filterWith("claims", atFilter(envoy.Router, "INSERT_BEFORE", luaFilter("claims", script)))
	after := strings.TrimSuffix(from120(t, before+policy), policy)

	found := [3]string{"ann -", "- ann", "- -"}
	for name, test := range map[string]struct {
		manifests string
		seen      [3]string
	}{
		"as written, by issuer": {before + byIssuer, found}, "as written, under payload": {before + policy, [3]string{"- -", "- -", "- -"}},
		"rewritten, by issuer": {after + byIssuer, found}, "rewritten, under payload": {after + policy, found},
	} {
		t.Run(name, func(t *testing.T) {
			var cases []string
			for i, token := range []string{"jwt: {claims: {iss: '" + staff + "', sub: ann}}", "jwt: {claims: {iss: '" + guests + "', sub: ann}}", ""} {
				cases = append(cases, fmt.Sprintf("{request: {url: 'http://shop.example.com/', %s}, expect: {status: 200, backendHeaders: {x-seen: %q}}}", token, test.seen[i]))
			}
			lab.MustPass(t, lab.Test(t, gateway+"---\n"+test.manifests, lab.Suite("", cases...)))
		})
	}
}

func TestEachFilterAfterAWasmPluginIsInsertedOnce(t *testing.T) {
	const plugin = "---\napiVersion: extensions.istio.io/v1alpha1\nkind: WasmPlugin\nmetadata: {name: login, namespace: istio-system}\nspec: {url: 'file:///login.wasm', phase: AUTHN}\n"
	before := filterWith("after", atFilter("istio-system.login", "INSERT_AFTER", luaFilter("lua", "x = 1")), atFilter("istio-system.login", "INSERT_AFTER", luaFilter("lua", "x = 2"))) + plugin
	const current = "extensions.istio.io/trafficextension/istio-system.login~istio-translated-wasmplugin"
	merge := filterWith("merge", atFilter(current, "MERGE", "{typed_config: "+typed(envoy.ConfigOf("envoy.filters.http.wasm"), "config: {name: other}")+"}")) + plugin
	inputs := []string{before, from120(t, before), merge}
	for i, report := range lab.InspectEach(t, gateway, inputs, "--no-envoy") {
		applied := slices.DeleteFunc(slices.Clone(report.Patches), func(p *labreport.Patch) bool { return len(p.Changes) == 0 })
		if want := []int{0, 2, 0}[i]; rejection(report) != "" || len(applied) != want || (len(errorsOf(t, inputs[i], report)) == 0) != (want > 0) {
			t.Errorf("%s\nistiod applies %d patches, want %d, with errors from check if that is none. %s", inputs[i], len(applied), want, rejection(report))
		}
	}
}
