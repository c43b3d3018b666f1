package targetistio

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// withScript has the script's first line at line 8.
func withScript(script string) string {
	return `apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata: {name: e, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  lua:
    inlineCode: |
      ` + strings.ReplaceAll(script, "\n", "\n      ") + `
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{args: [proxy, sidecar]}]}}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: tokens, namespace: shop}
spec: {jwtRules: [{issuer: "https://a.example"}]}
`
}

func onRequest(body string) string { return "function envoy_on_request(h)\n" + body + "\nend" }

const (
	jwtMetadata = `h:streamInfo():dynamicMetadata():get("envoy.filters.http.jwt_authn")`
	readsIssuer = "local jwt = " + jwtMetadata + "\nh:logInfo(jwt[\"https://a.example\"].sub)"
)

// On 1.29 the script is copied into a patch for each context, and still has one finding, at its own line.
func TestATrafficExtensionsScriptIsCheckedAtItsLine(t *testing.T) {
	for script, want := range map[string]string{
		onRequest(`h:logInfo("a")`):                                                "",
		onRequest("local = 1"):                                                     "lua-syntax:9",
		onRequest("h:heders()"):                                                    "lua-method-missing:9",
		onRequest("deny(h)"):                                                       "lua-name-undefined:9",
		onRequest(`h:httpCall("a", "b", "", 1)`):                                   "lua-argument-invalid:9",
		onRequest(`require("cjson")`):                                              "lua-module-missing:9",
		onRequest(`h:streamInfo():dynamicMetadata():get("istio_authn")`):           "istio-authn-gone:9",
		onRequest(readsIssuer):                                                     "lua-claims-key:10",
		onRequest("local c = " + jwtMetadata + `["https://a.example"]`):            "jwt-claims-moved:9",
		"function on_request(h) end":                                               "lua-no-hook:8",
		"function envoy_on_response(h)\nh:respond({[':status'] = '403'}, '')\nend": "lua-hook-wrong:9",
	} {
		for _, version := range []string{"1.29", "1.31"} {
			var got []string
			for _, f := range fntest.Run(t, Definition, "{version: '"+version+"'}", withScript(script)).Findings {
				if f.Rule.Code != "trafficextension-unserved" {
					got = append(got, fmt.Sprintf("%s:%d", f.Rule.Code, f.Line))
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("on %s got %q, want %q, for\n%s", version, got, want, script)
			}
		}
	}
}

func TestATrafficExtensionsClaimsArePorted(t *testing.T) {
	const old, ported = `jwt["https://a.example"]`, `jwt[jwt.payload and jwt.payload.iss == "https://a.example" and "payload" or "https://a.example"]`
	input := withScript(onRequest(readsIssuer))
	output := fntest.Run(t, Definition, "{version: '1.31'}", input).Output
	if output != strings.Replace(input, old, ported, 1) {
		t.Errorf("got\n%s", output)
	}
	if again := fntest.Run(t, Definition, "{version: '1.31'}", output); len(again.Findings) > 0 {
		t.Errorf("the ported script has findings:\n%s", again.Text())
	}
	if older := fntest.Run(t, Definition, "{version: '1.29'}", input).Output; strings.Count(older, ported) != 2 || strings.Contains(older, old) {
		t.Errorf("want the read ported on both sides of the sidecar, got\n%s", older)
	}
	if dead := fntest.Run(t, Definition, "{version: '1.31', from: '1.30'}", input); !dead.Failed() || !strings.Contains(dead.Text(), "config-dead-on-source") {
		t.Errorf("a read that finds nothing today was switched on:\n%s", dead.Text())
	}
}

func TestCheckSaysThatItSkipsAScriptWithoutAVersion(t *testing.T) {
	if got := fntest.Check(t, Definition, withScript(onRequest("h:heders()")), fn.CheckOptions{}).Text(); !strings.Contains(got, "error istio-version-unknown") {
		t.Errorf("got %q", got)
	}
}

func TestAScriptThatIsSureToRaiseIsAnError(t *testing.T) {
	const (
		get  = `h:streamInfo():dynamicMetadata():get("istio_authn")`
		read = "local id = " + get + "\n"
		deny = ` h:respond({[":status"] = "403"}, "") `
	)
	onResponse := func(body string) string { return "function envoy_on_response(h)\n" + body + "\nend" }
	for script, want := range map[string]string{
		onRequest("h:logInfo(" + get + ".user)"):                                                         "error raises",
		onRequest(read + "h:logInfo(id.user)"):                                                           "error raises",
		onRequest(read + "for k in pairs(id) do h:logInfo(k) end"):                                       "error raises",
		"local function user(id) return id.user end " + onRequest("h:logInfo(user("+get+"))"):            "error raises",
		onRequest(read + `if id and id.user == "eve" then` + deny + "end"):                               "error decides",
		onRequest(read + `if id then h:headers():replace("x-user", id.user) end`):                        "error decides",
		onRequest(read + "if id then h:logInfo(id.user) end"):                                            "warning nothing writes",
		onRequest(read + "if (id) then h:logInfo(id.user) end"):                                          "warning nothing writes",
		onRequest("local id = " + get + " or {}\nh:logInfo(tostring(id.user))"):                          "warning nothing writes",
		onRequest("pcall(function() h:logInfo(" + get + ".user) end)"):                                   "warning nothing writes",
		onRequest("local id = " + get + " or " + jwtMetadata + "\nif not id then" + deny + "end"):        "warning nothing writes",
		onRequest("local t\nh:logInfo(t.a)"):                                                             "error always nil",
		onRequest("local f = nil\nf()"):                                                                  "error always nil",
		onRequest(`h:logInfo("a" .. nil)`):                                                               "error concatenates nil",
		onRequest(`pcall(function() h:logInfo("a" .. nil) end)`):                                         "warning concatenates nil",
		onRequest(`require("cjson")`):                                                                    "error no Lua module",
		onRequest(`error("unfinished")`):                                                                 "error always calls",
		onResponse(`h:logInfo("for " .. h:headers():get(":path"))`):                                      "error always nil",
		onResponse(`local path = h:headers():get(":path") if path:match("^/a") then h:logInfo("a") end`): "error always nil",
		onResponse(`local path = h:headers():get(":path") if path then h:logInfo(path:lower()) end`):     "warning always nil",
	} {
		got := fntest.Run(t, Definition, "{version: '1.31'}", withScript(script)).Text()
		severity, words, _ := strings.Cut(want, " ")
		if !strings.HasPrefix(got, severity) || !strings.Contains(got, words) || strings.Count(got, "\n") != 1 {
			t.Errorf("want %q, got %q, for\n%s", want, got, script)
		}
	}
}
