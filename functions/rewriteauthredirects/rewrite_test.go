package rewriteauthredirects

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/edge/edgetest"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/fntest"
	"meshpatch.dev/meshpatch/internal/luatest"
)

func TestScripts(t *testing.T) { edgetest.Redirects(t, luatest.Gopher, Definition) }

func TestBadConfigsNameTheirFault(t *testing.T) {
	for spec, want := range map[string]string{
		"status: 0":                            "400 to 499",
		"status: 200":                          "400 to 499",
		"status: 500":                          "400 to 499",
		`challenge: "a\nb"`:                    "line break",
		"clientHeaders: ['a b']":               "clientHeaders[0]",
		"allClients: true":                     "every browser login",
		"allClients: true\nclientHeaders: [a]": "keep one",
		"hosts: ['']":                          "not a host name",
	} {
		if err := fntest.Run(t, Definition, spec, edgetest.Gateway).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", spec, err, want)
		}
	}
}

func TestAbsentOptionalTargetDoesNotMeanEveryHost(t *testing.T) {
	const spec = "optional: true\nallClients: true\ntargets: [{kind: InferenceService}]"
	if got := edgetest.Output(t, Definition, spec, edgetest.Gateway); got != edgetest.Gateway {
		t.Errorf("got\n%s", got)
	}
}

const handMade = `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: no-redirects, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    patch:
      operation: INSERT_FIRST
      value:
        name: no-redirects
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            function envoy_on_response(handle)
              if handle:headers():get(":status") == "302" and handle:headers():get("request-type") then
                handle:headers():replace(":status", "403")
              end
            end
`

func TestCheckFindsARewriteThatHangsOnAnEditedRoute(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	input := edgetest.Stream(manifests, handMade)
	result := fntest.Check(t, Definition, input, fn.CheckOptions{}, fntest.Live(routes))
	if !slices.Equal(result.Codes(), []string{"redirects-rewrite-undone"}) {
		t.Fatalf("got\n%s", result.Text())
	}
	fixed := fntest.RunSteps(t, []fn.Step{*result.Findings[0].Fix}, input)
	if again := fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}, fntest.Live(routes)); fixed.Failed() || again.Text() != "" {
		t.Errorf("after the fix:\n%s%s", fixed.Text(), again.Text())
	}
	request := edgetest.Request("iris.models.example.com", "/", "authorization", "Bearer expired")
	outcome := edgetest.Play(t, luatest.Gopher, edgetest.Chain(t, fixed.Output, edgetest.Login()), request, edgetest.OK())
	if got := outcome.Response.Get(":status"); got != "403" {
		t.Errorf("the fix answers %s, want the script's 403", got)
	}
	unrelated := strings.Replace(input, `"request-type"`, `"x-api"`, 1)
	if got := fntest.Check(t, Definition, unrelated, fn.CheckOptions{}, fntest.Live(routes)).Text(); got != "" {
		t.Errorf("a script that reads another header:\n%s", got)
	}
}
