package targetistio

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const twoIssuers = `apiVersion: security.istio.io/v1beta1
kind: RequestAuthentication
metadata: {name: login, namespace: istio-system}
spec: {jwtRules: [{issuer: 'https://a.example.com'}, {issuer: staff}]}
`

// verdicts gives the severity and code of each finding.
func verdicts(result fntest.Result) string {
	var all []string
	for _, f := range result.Findings {
		all = append(all, string(f.Severity)+" "+f.Rule.Code)
	}
	return strings.Join(all, ", ")
}

func TestReadsOfClaimsAreRewrittenOrReported(t *testing.T) {
	const ported, refused, doubted = "info lua-claims-key", "error jwt-claims-moved", "warning jwt-claims-moved"
	expand := strings.NewReplacer("GET", `h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn")`, "ISSUER", `"https://a.example.com"`)
	for name, test := range map[string]struct{ body, on120, on122, written string }{
		"a field's name":      {`local m = GET; x = m.staff.sub`, "", ported, `m[m.payload and m.payload.iss == "staff" and "payload" or "staff"].sub`},
		"two issuers":         {`local m = GET; x = m[ISSUER] or m.staff`, "", ported + ", " + ported, ""},
		"a helper's result":   {`local function all() return GET end; local m = all(); x = m[ISSUER]`, "", ported, ""},
		"a helper's argument": {`local function of(t, i) return t[i] end; x = of(GET, ISSUER)`, "", ported, `t[t.payload and t.payload.iss == i and "payload" or i]`},
		"two locals":          {`local a, m = "staff", GET or {}; x = m[ISSUER]`, "", ported, `iss == "https://a.example.com"`},
		"a shadowed key":      {`local i = "staff"; local m = GET; for _, i in ipairs({ISSUER}) do x = m[i] end`, "", ported, "iss == i and"},
		"a key from a header": {`local m, i = GET, h:headers():get("x-issuer"); x = m[i]`, "", ported, ""},
		"a named namespace":   {`local n = "envoy.filters.http.jwt_authn"; local m = h:streamInfo():dynamicMetadata():get(n); x = m[ISSUER]`, "", ported, ""},
		"a write":             {`local m = GET; m[ISSUER] = m[ISSUER] or {}`, "", ported, `m["https://a.example.com"] = m[m.payload`},
		"a key on two lines":  {"local m = GET; x = m[\nISSUER]", "", ported, ""},
		"a list claim":        {`local m = GET; for _, g in pairs(m[ISSUER].groups) do x = g end`, "", ported, ""},

		"no variable":       {`x = (GET or {})[ISSUER]`, "", refused, ""},
		"a table's field":   {`local c = {m = GET}; x = c.m[ISSUER]`, "", refused, ""},
		"a key with a call": {`local m = GET; x = m[h:headers():get("x-issuer")]`, "", refused, ""},
		"a joined key":      {`local m = GET; x = m["https://" .. "a.example.com"]`, "", refused, ""},
		"every claim":       {`local m = GET; local c = m[ISSUER]; for k, v in pairs(c) do h:headers():add(k, v) end`, "", refused, ""},
		"scope":             {`local m = GET; x = m[ISSUER].scope:find("admin")`, "", refused, ""},
		"only payload":      {`local m = GET; x = m.payload.iss == ISSUER`, refused, "", ""},

		"keys compared":   {`for k, c in pairs(GET) do if k == ISSUER then x = c end end`, "", doubted, ""},
		"through pcall":   {`local _, m = pcall(function() return GET end); x = m[ISSUER]`, "", doubted, ""},
		"another issuer":  {`local m = GET; x = m["https://b.example.com"]`, "", doubted, ""},
		"both keys":       {`local m = GET; x = m.payload or m[ISSUER]`, "", "", ""},
		"any key":         {`local m = GET; for k in pairs(m) do if m[k].iss == ISSUER then x = k end end`, "", "", ""},
		"only a test":     {`x = GET ~= nil`, "", "", ""},
		"another's table": {`do local m = GET; x = m ~= nil end; local m = {payload = 1}; x = m.payload or m.staff`, "", "", ""},
	} {
		input := twoIssuers + withPatches(insert("", "a", script("function envoy_on_request(h) "+expand.Replace(test.body)+" end")))
		for version, want := range map[string]string{"1.20": test.on120, "1.22": test.on122, "1.20-1.22": test.on120 + test.on122} {
			got := fntest.Run(t, Definition, "version: "+version, input)
			if verdicts(got) != want {
				t.Errorf("%s on %s: want %q, got\n%s", name, version, want, got.Text())
			}
			if !strings.HasPrefix(want, ported) {
				continue
			}
			if !strings.Contains(strings.ReplaceAll(got.Output, `\"`, `"`), test.written) {
				t.Errorf("%s: want %s in\n%s", name, test.written, got.Output)
			}
			if again := fntest.Run(t, Definition, "version: 1.14-1.32", got.Output); again.Text() != "" {
				t.Errorf("%s: after the rewrite:\n%s", name, again.Text())
			}
		}
	}
}

func TestARewriteForOneIssuerDoesNotHideAnother(t *testing.T) {
	input := twoIssuers + withPatches(insert("", "a", script(`function envoy_on_request(h)
		local m = h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn"); x = m.staff or m["https://b.example.com"] end`)))
	first := fntest.Run(t, Definition, "version: 1.22", input)
	if again := fntest.Run(t, Definition, "version: 1.22", first.Output); first.Output == input || verdicts(again) != "warning jwt-claims-moved" {
		t.Errorf("got\n%sand then\n%s", first.Text(), again.Text())
	}
	wantRefusal(t, "{version: 1.22, from: 1.21}", input, "config-dead-on-source", "from=1.20")
}

func TestClaimsInCELAreReported(t *testing.T) {
	input := twoIssuers + withPatches(`{applyTo: LISTENER, patch: {operation: MERGE, value: {access_log: [{name: a, typed_config: {`+
		`"@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog, log_format: {text_format_source: {inline_string: `+
		`"%CEL(metadata.filter_metadata['envoy.filters.http.jwt_authn']['staff']['sub'])%"}}}}]}}}`)
	wantRefusal(t, "version: 1.30", input, "jwt-claims-moved", "none under staff")
}
