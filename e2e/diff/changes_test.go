// Package diff holds meshpatch-lab diff to changes in access whose effect is known.
package diff

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// rowsOf gives each row and each change that was not reached as a line, which ends with the text of the line that causes it.
func rowsOf(t *testing.T, report *labreport.Report) []string {
	t.Helper()
	cause := func(s labreport.Source) string {
		if s.Line == 0 {
			return "unknown"
		}
		line := strings.TrimSpace(strings.Split(read(t, s.File), "\n")[s.Line-1])
		if s.Unproven {
			return "one of several: " + line
		}
		return line
	}
	var rows []string
	for _, r := range report.Access.Rows {
		rows = append(rows, fmt.Sprintf("%s: %s: %s to %s, by %s", r.Kind, r.Request, r.Before, r.After, cause(r.Source)))
	}
	for _, n := range report.Access.NotReached {
		rows = append(rows, fmt.Sprintf("not reached: %s, by %s", n.Message, cause(n.Source)))
	}
	return rows
}

// wantRow looks for a row with all the parts of want, which are separated by " ... ".
func wantRow(t *testing.T, rows []string, want string) {
	t.Helper()
	if !slices.ContainsFunc(rows, func(row string) bool {
		return !slices.ContainsFunc(strings.Split(want, " ... "), func(part string) bool { return !strings.Contains(row, part) })
	}) {
		t.Errorf("want a row with %q, got\n%s", want, strings.Join(rows, "\n"))
	}
}

func TestEachChangeIsShownWithItsCause(t *testing.T) {
	for name, want := range map[string]string{
		"allow-claim-dropped":  "newly allowed ... groups=lab ... by values: ['*']",
		"allow-method-added":   "newly allowed: PUT ... /static/ ... by methods: [GET, PUT]",
		"allow-path-loosened":  "newly allowed ... by paths: [/s*, /healthz]",
		"cors-any-origin":      "changed headers ... origin: https://lab.example ... by - {regex: .*}",
		"custom-fail-open":     "newly allowed ... sso.auth is down ... by failOpen: true",
		"deny-ip-widened":      "newly allowed ... /internal/ ... by notRemoteIpBlocks: [0.0.0.0/0]",
		"deny-policy-deleted":  "newly allowed: DELETE ... 403 from a policy ... by - to:",
		"ef-upstream-header":   `changed headers ... x-user: forged ... "from-auth" to ... "forged", by - {exact: x-other}`,
		"ra-audience-dropped":  "newly allowed ... 403 from the JWT check ... by audiences: [shop]",
		"side-principal-added": "newly allowed ... as cluster.local/ns/dev/sa/shell ... by principals:",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := lab.Diff(t, read(t, "testdata", name, "before.yaml"), read(t, "testdata", name, "after.yaml"))
			wantRow(t, rowsOf(t, report), want)
			if report.Access.NotReached != nil {
				t.Errorf("not reached: %v", report.Access.NotReached)
			}
		})
	}
}

func edited(t *testing.T, text string, oldNew ...string) string {
	t.Helper()
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("the fixture lacks %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func gatewayScript(body string) string {
	return resource("extensions.istio.io/v1alpha1", "TrafficExtension", "istio-system", "script",
		fmt.Sprintf("phase: AUTHN, lua: {inlineCode: %q}", "function envoy_on_request(h) "+body+" end"))
}

func TestOtherKindsOfChange(t *testing.T) {
	const (
		refuse = ` then h:respond({[":status"] = "401"}, "") end`
		last   = "  - name: app\n    route:\n    - destination:\n        host: web.shop.svc.cluster.local\n        port: {number: 80}\n"
		root   = "rootNamespace: istio-system"
	)
	shop, sidecar := read(t, "testdata", "deny-policy-deleted", "before.yaml"), read(t, "testdata", "side-principal-added", "before.yaml")
	weighted := func(web, ops int) string {
		return edited(t, shop, last, fmt.Sprintf("  - route: [{%s, weight: %d}, {%s, weight: %d}]\n", to("web"), web, to("ops"), ops))
	}
	with := func(setting string) string { return edited(t, shop, root, root+"\n    "+setting) }
	behindKey := shop + gatewayScript(`if h:headers():get("x-door") ~= "open"`+refuse)
	login := with("extensionProviders: [{name: sso, envoyExtAuthzHttp: {service: "+authServer+", port: 4180}}]") +
		resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", "login", "action: CUSTOM, provider: {name: sso}, rules: [{}]")
	database := resource("v1", "Service", "shop", "db", "selector: {app: web}, ports: [{name: tcp, port: 5432}]")
	subsets := shop + resource("networking.istio.io/v1", "DestinationRule", "shop", "web", "host: web, subsets: [{name: a, labels: {version: v1}}]")
	elsewhere := shop + resource("security.istio.io/v1", "AuthorizationPolicy", "other", "deny", "action: DENY, rules: [{to: [{operation: {paths: [/x]}}]}]")
	proxied := shop + resource("networking.istio.io/v1alpha3", "EnvoyFilter", "istio-system", "proxied", "configPatches: [{applyTo: LISTENER_FILTER, "+
		"patch: {operation: INSERT_FIRST, value: {name: a, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}}}}]")
	unfilled := strings.NewReplacer("shop.example.com", "'shop.${DOMAIN}'", "login.example.com", "'login.${DOMAIN}'").Replace(shop)
	twoAtOnce := shop + gatewayScript(`local a, b = h:headers():get(":path"), h:headers():get("x-team") if a:find("^/static/a") and b == "ops"`+refuse)
	claimed := edited(t, shop, "audiences: [shop]", "audiences: [shop]\n    outputClaimToHeaders: [{header: x-user, claim: sub}]")
	onStatus := func(test string) string {
		return shop + resource("extensions.istio.io/v1alpha1", "TrafficExtension", "istio-system", "script", fmt.Sprintf("phase: AUTHN, lua: {inlineCode: %q}",
			`function envoy_on_response(h) local s = h:headers():get(":status") if `+test+` then h:headers():add("x-failed", "yes") end end`))
	}
	for name, c := range map[string]struct{ before, after, want string }{
		"hosts hold a variable":                    {unfilled, edited(t, unfilled, "hosts: ['login.${DOMAIN}']\n  - from", "hosts: ['shop.${DOMAIN}']\n  - from"), "newly allowed: GET http://shop.domain/"},
		"a script reads two values at once":        {twoAtOnce, edited(t, twoAtOnce, "^/static/a", "^/static/b"), "newly allowed ... /static/a ... x-team: ops"},
		"a preflight keeps a forged claim":         {claimed + gatewayScript(`h:headers():remove("x-user")`), claimed, "changed headers: OPTIONS ... x-user: forged"},
		"a script looks at a class of statuses":    {onStatus(`s:find("^4")`), onStatus(`s:find("^[45]")`), "changed headers ... the backend answers 500"},
		"a script moves a bound on the status":     {onStatus("tonumber(s) > 501"), onStatus("tonumber(s) > 502"), "changed headers ... the backend answers 502"},
		"the PROXY header names the client":        {edited(t, proxied, "notRemoteIpBlocks", "notIpBlocks"), proxied, "newly allowed ... /internal/ ... PROXY header"},
		"a client certificate is no longer needed": {edited(t, shop, "SIMPLE", "MUTUAL"), shop, "newly allowed: GET https ... by tls:"},
		"plain text gets in":                       {sidecar, edited(t, sidecar, "STRICT", "PERMISSIVE", "principals: [", "notPrincipals: ["), "newly allowed ... no answer to 200"},
		"the redirect to HTTPS is gone": {edited(t, shop, "login.example.com]\n  - port", "login.example.com]\n    tls: {httpsRedirect: true}\n  - port"), shop,
			"newly allowed: GET http:// ... 301 to https:// ... by tls: {httpsRedirect: true}"},
		"a policy becomes a dry run":                {shop, edited(t, shop, "name: deny,", "name: deny, annotations: {istio.io/dry-run: 'true'},"), "newly allowed: DELETE ... dry-run"},
		"a policy misses its gateway":               {shop, edited(t, shop, "ingressgateway}\n  action: ALLOW", "ingress}\n  action: ALLOW"), "newly allowed ... by matchLabels: {istio: ingress}"},
		"a hop is trusted":                          {shop, with("defaultConfig: {gatewayTopology: {numTrustedProxies: 1}}"), "newly allowed ... x-forwarded-for: 10. ... numTrustedProxies"},
		"slashes are no longer merged":              {with("pathNormalization: {normalization: MERGE_SLASHES}"), shop, "newly allowed ... //admin ... MERGE_SLASHES"},
		"weights shift":                             {weighted(90, 10), weighted(50, 50), "rerouted ... 200 from web.shop to 200 from ops.shop"},
		"a route overtakes another":                 {shop, edited(t, shop, last, "", "  - name: public\n", last+"  - name: public\n"), "rerouted ... x-team: ops ... ops.shop to 200 from web.shop"},
		"requests are mirrored":                     {shop, edited(t, shop, last, last+"    mirror: {host: ops.shop.svc.cluster.local, port: {number: 80}}\n"), "other answer ... ops.shop ... by mirror:"},
		"a policy behind a script that wants a key": {behindKey, edited(t, behindKey, "[GET]", "[GET, PUT]"), "newly allowed: PUT ... x-door: open"},
		"a script takes a second key":               {behindKey, edited(t, behindKey, `\"open\"`, `\"open\" and h:headers():get(\"x-debug\") ~= \"1\"`), "newly allowed ... x-debug: 1"},
		"a token is read from a cookie":             {shop, edited(t, shop, "audiences: [shop]", "audiences: [shop]\n    fromCookies: [session]"), "newly allowed ... token in cookie/session"},
		"a bearer token skips the login": {login, edited(t, login, "rules: [{}]", "rules: [{when: [{key: 'request.headers[authorization]', notValues: ['*']}]}]"),
			"newly allowed ... sso.auth denies ... request.headers[authorization]"},
		"a TCP port opens": {sidecar + database, sidecar + database + resource("security.istio.io/v1", "AuthorizationPolicy", "shop", "db", "rules: [{to: [{operation: {ports: ['5432']}}]}]"),
			"newly allowed ... :5432"},
		"egress is closed": {sidecar, sidecar + resource("networking.istio.io/v1", "Sidecar", "shop", "default", "outboundTrafficPolicy: {mode: REGISTRY_ONLY}"), "newly denied ... outbound ... REGISTRY_ONLY"},

		"another key set":                       {shop, edited(t, shop, "/keys", "/other"), "not reached ... trusts the same key, by jwksUri:"},
		"a script compares a hash":              {shop + gatewayScript(`if #(h:headers():get("x-a") or "") == 977`+refuse), shop + gatewayScript(`if #(h:headers():get("x-a") or "") == 978`+refuse), "not reached ... Lua script"},
		"a subset picks other pods":             {subsets, edited(t, subsets, "version: v1", "version: v2"), "not reached ... other pods"},
		"a policy for no workload in the input": {elsewhere, edited(t, elsewhere, "[/x]", "[/y]"), "not reached ... selects no workload ... [/y]"},
		"a claim that nothing verifies":         {sidecar, edited(t, sidecar, "  rules:\n", "  rules:\n  - from: [{source: {requestPrincipals: ['*']}}]\n"), "not reached ... no RequestAuthentication ... requestPrincipals"},

		"a policy is renamed":                  {shop, edited(t, shop, "name: deny,", "name: block,"), ""},
		"a route is renamed":                   {shop, edited(t, shop, "name: api\n", "name: rest\n", "{name: shop, namespace: shop}", "{name: store, namespace: shop}"), ""},
		"paths change places":                  {shop, edited(t, shop, "[/admin*, /metrics]", "[/metrics, /admin*]", "[shop.example.com, login.example.com]", "[login.example.com, shop.example.com]"), ""},
		"a rule that another covers":           {shop, edited(t, shop, "[/admin*, /metrics]", "[/admin*, /metrics, /admin/users]"), ""},
		"routes that never meet change places": {shop, edited(t, shop, "{prefix: /static/}", "{exact: /swap}", "{exact: /healthz}", "{prefix: /static/}", "{exact: /swap}", "{exact: /healthz}"), ""},
		"a script is tidied":                   {behindKey, edited(t, behindKey, "(h) if h:", `(handle) handle:logInfo(\"in\") if handle:`, "then h:", "then handle:"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := lab.Diff(t, c.before, c.after)
			if c.want != "" {
				wantRow(t, rowsOf(t, report), c.want)
			}
			if isQuiet := lab.Errors(report) == nil; isQuiet != (c.want == "") {
				t.Errorf("got the errors %q", lab.Errors(report))
			}
		})
	}
}

// wantRows takes all the rows, and all that was not reached, in their order.
func wantRows(t *testing.T, before, after string, want ...string) {
	t.Helper()
	rows := rowsOf(t, lab.Diff(t, before, after))
	if len(rows) != len(want) {
		t.Fatalf("want %d rows, got\n%s", len(want), strings.Join(rows, "\n"))
	}
	for i := range want {
		wantRow(t, rows[i:i+1], want[i])
	}
}

func TestWhatARowShowsIsNotAlsoFlagged(t *testing.T) {
	shop, sidecar := read(t, "testdata", "deny-policy-deleted", "before.yaml"), read(t, "testdata", "side-principal-added", "before.yaml")
	wantRows(t, edited(t, shop, "SIMPLE", "MUTUAL"), edited(t, shop, "SIMPLE", "OPTIONAL_MUTUAL"), "newly allowed: GET https ... OPTIONAL_MUTUAL")

	closed := sidecar + resource("networking.istio.io/v1", "Sidecar", "shop", "default", "outboundTrafficPolicy: {mode: REGISTRY_ONLY}")
	entry := resource("networking.istio.io/v1", "ServiceEntry", "shop", "api",
		"hosts: [api.example.com], resolution: DNS, ports: [{number: 443, name: tls, protocol: TLS}]")
	wantRows(t, closed, closed+entry, "newly allowed: GET https://api.example.com/")
}

func TestAScriptIsReachedThroughAHeaderThatAClaimOverwrites(t *testing.T) {
	const security = "security.istio.io/v1"
	mesh := func(rules, body string) string {
		return smallShop + strings.Replace(gatewayScript(body), "AUTHN", "STATS", 1) +
			resource(security, "RequestAuthentication", "istio-system", "jwt",
				"jwtRules: [{issuer: '"+issuer+"', jwksUri: '"+issuer+"/keys', outputClaimToHeaders: [{header: x-user, claim: sub}]}]") +
			resource(security, "AuthorizationPolicy", "istio-system", "allow", "rules: ["+rules+"]")
	}
	const tokens = "{from: [{source: {requestPrincipals: ['*']}}]}"
	compares := mesh(tokens, `if h:headers():get("x-user") == "ops" then h:respond({[":status"] = "401"}, "") end`)
	wantRow(t, rowsOf(t, lab.Diff(t, compares, edited(t, compares, `\"ops`, `\"dev`))), "newly allowed: GET ... sub=ops")

	const open = tokens + ", {to: [{operation: {paths: [/open], methods: [OPTIONS]}}]}"
	wantRow(t, rowsOf(t, lab.Diff(t, mesh(open, `h:headers():remove("x-user")`), mesh(open, ""))), "changed headers: OPTIONS ... /open ... x-user: forged")
}

func TestTheCauseIsProvenByPuttingOneLineBack(t *testing.T) {
	shop := read(t, "testdata", "deny-policy-deleted", "before.yaml")
	const deny = `  if h:headers():get("x-%s") == "1" then h:respond({[":status"] = "%d"}, "") end`
	script := func(name string, first, second int) string {
		return "---\napiVersion: extensions.istio.io/v1alpha1\nkind: TrafficExtension\nmetadata: {name: " + name + ", namespace: istio-system}\n" +
			fmt.Sprintf("spec:\n  phase: AUTHN\n  lua:\n    inlineCode: |\n      function envoy_on_request(h)\n      "+deny+"\n        -- and\n      "+deny+"\n      end\n",
				name+"1", first, name+"2", second)
	}
	// No word tells these four lines apart.
	wantRows(t, shop+script("a", 401, 401)+script("b", 401, 401), shop+script("a", 429, 429)+script("b", 429, 429),
		`x-a1: 1 ... by if h:headers():get("x-a1")`, `x-a2: 1 ... by if h:headers():get("x-a2")`,
		`x-b1: 1 ... by if h:headers():get("x-b1")`, `x-b2: 1 ... by if h:headers():get("x-b2")`)

	closed := func(name string) string {
		return resource("security.istio.io/v1", "AuthorizationPolicy", "istio-system", name, "action: DENY, rules: [{to: [{operation: {paths: [/healthz]}}]}]")
	}
	wantRows(t, shop, shop+closed("a")+closed("b"), "newly denied ... /healthz ... by one of several")
	wantRows(t, shop+closed("a"), edited(t, shop, "image: auto", "image: other"), "newly allowed ... /healthz ... by spec: {action: DENY")
}

func TestWhatSelectsNoWorkloadIsTriedOnAnAssumedOne(t *testing.T) {
	policy := resource("security.istio.io/v1", "AuthorizationPolicy", "ci", "open",
		"selector: {matchLabels: {app: board}}, rules: [{to: [{operation: {methods: [GET]}}]}]")
	wantRows(t, policy, edited(t, policy, "[GET]", "[GET, PUT]"),
		"newly allowed: PUT http://assumed-board.ci.", "not reached ... selects no workload ... ci/assumed-board")

	filter := resource("networking.istio.io/v1alpha3", "EnvoyFilter", "edge", "mark", "workloadSelector: {labels: {app: door}}, configPatches: ["+
		"{applyTo: VIRTUAL_HOST, match: {context: GATEWAY}, patch: {operation: MERGE, value: {request_headers_to_remove: [x-user]}}}]")
	wantRows(t, policy+filter, policy, `changed headers ... x-user: forged ... "forged"`, "not reached ... edge/assumed-door")
}

func TestARequestGetsTheTokenThatItsRouteAsksFor(t *testing.T) {
	mesh := func(body string) string {
		return smallShop + strings.Replace(gatewayScript(body), "AUTHN", "STATS", 1) + patched(
			httpFilter("token", "jwt_authn.v3.JwtAuthentication, providers: {sso: {issuer: '"+issuer+"', local_jwks: {inline_string: '{}'}}}, "+
				"requirement_map: {staff: {provider_and_audiences: {provider_name: sso, audiences: [staff]}}}")+
				"{applyTo: HTTP_ROUTE, patch: {operation: MERGE, value: {typed_per_filter_config: {token: {"+
				filterTypes+"http.jwt_authn.v3.PerRouteConfig, requirement_name: staff}}}}}")
	}
	wantRow(t, rowsOf(t, lab.Diff(t, mesh(`h:headers():remove("x-user")`), mesh(""))), "changed headers ... x-user: forged ... aud=staff")
}

func TestAPathIsMadeFromAScriptsPatternWithSets(t *testing.T) {
	guard := gatewayScript(`if h:headers():get(":path"):match("^/v[0-9]+/[^/?&]+/keys") then h:respond({[":status"] = "403"}, "") end`)
	wantRow(t, rowsOf(t, lab.Diff(t, smallShop+guard, smallShop)), "newly allowed ... /v0/a/keys")
}
