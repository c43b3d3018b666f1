package rewriteauthredirects

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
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
		"keepFrom: ['']":                       "cannot be empty",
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

func TestWhoseRedirectsStay(t *testing.T) {
	const perRoute = `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: per-route, namespace: istio-system}
spec:
  configPatches:
  - applyTo: HTTP_ROUTE
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          mover:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            source_code: {inline_string: 'function envoy_on_request(h) h:respond({[":status"] = 301}) end'}
`
	mover, policy := edgetest.Mover, edgetest.CustomPolicy
	quiet := strings.NewReplacer("307", "204", "{name: mover,", "{name: quiet,").Replace(mover)
	authz := strings.NewReplacer("lua.v3.Lua", "ext_authz.v3.ExtAuthz", "name: mover", "name: authz").Replace(quiet)
	elsewhere := strings.Replace(policy, "action:", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: other}], action:", 1)
	pinned := strings.Replace(authz, "{context: GATEWAY}", `{context: GATEWAY, proxy: {proxyVersion: '^1\.12\.'}}`, 1)
	head, script, _ := strings.Cut(mover, "inline_code: |\n")
	asBytes := head + "default_source_code: {inline_bytes: " + base64.StdEncoding.EncodeToString([]byte(script)) + "}\n"
	inComment := strings.Replace(quiet, "end\n", "end -- no longer a 302\n", 1)
	istiod := func(version string) string {
		return "apiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {profile: minimal, tag: " + version + "}\n"
	}
	for name, c := range map[string]struct {
		spec  string
		input []string
		want  string
		kept  bool
	}{
		"beside a policy":          {"{}", []string{mover, policy}, "redirects-kept", true},
		"beside ext_authz":         {"{}", []string{mover, authz}, "redirects-kept", true},
		"by a route's script":      {"{}", []string{quiet, perRoute, policy}, "redirects-kept", true},
		"the only login":           {"{}", []string{mover}, "redirects-rewritten", false},
		"another workload's login": {"{}", []string{mover, strings.Replace(policy, "istio-system", "web", 1)}, "redirects-rewritten", false},
		"another gateway's login":  {"{}", []string{mover, elsewhere}, "redirects-rewritten", false},
		"another version's login":  {"{}", []string{mover, pinned, istiod("1.24.0")}, "redirects-rewritten", false},
		"this version's login":     {"{}", []string{mover, pinned, istiod("1.12.0")}, "redirects-kept", true},
		"a script as bytes":        {"{}", []string{asBytes, policy}, "redirects-kept", true},
		"a status in a comment":    {"{}", []string{inComment, policy}, "redirects-rewritten", false},
		"no redirect":              {"{}", []string{quiet, policy}, "redirects-rewritten", false},
		"a shared name":            {"{}", []string{mover, quiet, policy}, "redirects-filter-name-shared", false},
		"a misspelt name":          {"keepFrom: [mvoer]", []string{mover}, "target-missing", false},
		"an unseen filter":         {"keepFrom: [mover]\noptional: true", nil, "redirects-rewritten", true},
	} {
		result := fntest.Run(t, Definition, c.spec, edgetest.Stream(append(c.input, edgetest.Gateway)...))
		if kept := strings.Contains(result.Output, "auth-keep-1"); kept != c.kept || !slices.Contains(result.Codes(), c.want) {
			t.Errorf("%s: kept: %t, want %t and %s in\n%s", name, kept, c.kept, c.want, result.Text())
		}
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
