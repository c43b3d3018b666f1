// Package headers_test holds the header functions to a real Envoy.
package headers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// gateways are those of testdata/edge.yaml.
var gateways = []string{"edge/classic", "shop/api-istio"}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func meshpatch(t *testing.T, stdin string, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Dir: harness.Root(t), Stdin: stdin}.Run(t, harness.Binary(t), args...)
}

// patch runs a function that has to succeed, and checks that a second run changes nothing.
func patch(t *testing.T, input string, args ...string) string {
	t.Helper()
	args = append([]string{"run"}, args...)
	first := meshpatch(t, input, args...)
	if first.ExitCode != 0 || meshpatch(t, first.Stdout, args...).Stdout != first.Stdout {
		t.Fatalf("%v failed, or changed its own output:\n%s", args, first.Stderr)
	}
	return first.Stdout
}

// exchange is one case of a lab test, as the fields of its request, its stubs and what it expects.
type exchange struct{ name, request, stubs, expect string }

// suite sends the exchanges to each workload, and expects more of them all.
func suite(workloads []string, exchanges []exchange, more string) string {
	var text strings.Builder
	for i, workload := range workloads {
		fmt.Fprintf(&text, "---\napiVersion: meshpatch.dev/v1alpha1\nkind: Test\nmetadata: {name: test-%d}\nspec:\n  workload: %s\n  cases:\n", i, workload)
		for _, e := range exchanges {
			fmt.Fprintf(&text, "  - {name: %q, request: {%s}, stubs: [%s], expect: {%s, %s}}\n", workload+": "+e.name, e.request, e.stubs, e.expect, more)
		}
	}
	return text.String()
}

func get(path string) string { return "url: 'http://shop.example.com" + path + "'" }

func raw(request string) string { return fmt.Sprintf("%s, raw: %q", get("/"), request) }

func stub(service, response string) string {
	return "{host: " + service + ".svc.cluster.local, response: {" + response + "}}"
}

// mustFail shows that no exchange passes by itself.
func mustFail(t *testing.T, manifests string, exchanges []exchange, more string) {
	t.Helper()
	failures := strings.Join(lab.Errors(lab.Test(t, manifests, suite(gateways, exchanges, more))), "\n")
	for _, workload := range gateways {
		for _, e := range exchanges {
			if !strings.Contains(failures, workload+": "+e.name) {
				t.Errorf("%s: %s passes without the patch", workload, e.name)
			}
		}
	}
}

var responses = []exchange{
	{"proxied", get("/app"), stub("shop.shop", "headers: {x-frame-options: [a, b], x-powered-by: c}"), "status: 200"},
	{"a redirect", get("/old"), "", "status: 302"},
	{"to HTTPS", "url: 'http://secure.example.com/'", "", "status: 301"},
	{"a direct response", get("/direct"), "", "reason: direct_response"},
	{"an unknown host", "url: 'http://other.example.com/'", "", "status: 404"},
	{"an unknown path", get("/other"), "", "status: 404"},
	{"denied by RBAC", get("/app/admin"), "", "status: 403, reason: rbac_access_denied"},
	{"denied by JWT", get("/app") + ", jwt: {forged: true, claims: {iss: 'https://id.example.com'}}", "", "status: 401, reason: jwt_authn"},
	{"denied by ext_authz", get("/app/account"), stub("login.auth", "status: 302, headers: {x-frame-options: a}"), "status: 302, reason: ext_authz_denied"},
	{"denied by a script", get("/app/refused"), "", "status: 401, reason: lua_response"},
	{"rate limited", get("/app") + ", headers: {x-plan: free}", stub("limits.shop", "status: 429"), "status: 429"},
	{"a broken backend", get("/app"), stub("shop.shop", "reset: true"), "status: 503"},
}

var earlyReplies = []exchange{
	{"no host", raw("GET / HTTP/1.1\r\n\r\n"), "", "status: 400, reason: missing_host_header"},
	{"not HTTP", raw("\x01\x02\r\n\r\n"), "", "status: 400"},
	{"HTTP/1.0", raw("GET /app HTTP/1.0\r\nHost: shop.example.com\r\n\r\n"), "", "status: 426"},
	{"two lengths", raw("POST /app HTTP/1.1\r\nHost: shop.example.com\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), "", "status: 400"},
	{"a huge header", get("/app") + ", headers: {x-big: " + strings.Repeat("a", 100<<10) + "}", "", "status: 431"},
}

// On 1.18 the filter is a script, which the lab's Envoy runs too.
func TestEveryResponseHasEachHeaderOnce(t *testing.T) {
	const (
		awkward = `100% a%20b %REQ(x)% "q" ]] \ größe`
		want    = "headers: {x-frame-options: DENY, content-security-policy: ours, x-added: '" + awkward + "'}, absentHeaders: [x-powered-by, server]"
	)
	input, all := read(t, "testdata", "edge.yaml"), append(responses[:len(responses):len(responses)], earlyReplies...)
	ownPolicy := []exchange{{"its own policy", get("/app"), stub("shop.shop", "headers: {content-security-policy: theirs}"), "status: 200"}}
	// No label of a Gateway API gateway's pods is on both 1.18 and the lab's Istio.
	for version, workloads := range map[string][]string{"1.18": gateways[:1], "1.31": gateways} {
		output := patch(t, input, "set-response-headers", "gateways=all", "version="+version,
			"set.x-frame-options=DENY", "setIfAbsent.content-security-policy=ours", "add.x-added="+awkward, "remove=x-powered-by,server")
		if scripted := strings.Contains(output, "envoy_on_response"); scripted != (version == "1.18") {
			t.Errorf("on %s there is a script: %t", version, scripted)
		}
		if len(workloads) == len(gateways) {
			lab.OnlyAsked(t, input, output, lab.ResponseHeaders("x-frame-options", "content-security-policy", "x-added", "x-powered-by", "server"))
		}
		overTLS := suite(gateways[:1], []exchange{{"over TLS", "url: 'https://shop.example.com/app'", "", "status: 200"}}, want)
		lab.MustPass(t, lab.Test(t, output, suite(workloads, all, want)+overTLS+suite(workloads, ownPolicy, "headers: {content-security-policy: theirs}")))
	}
	mustFail(t, input, all, "headers: {x-frame-options: DENY}")
}

func TestHostsMissOnlyEarlyReplies(t *testing.T) {
	result := meshpatch(t, read(t, "testdata", "edge.yaml"), "run", "set-response-headers", "set.x-frame-options=DENY", "hosts=*", "gateway.namespace=edge")
	if !strings.Contains(strings.Join(strings.Fields(result.Stderr), " "), "to cover Envoy's early replies") {
		t.Errorf("the findings do not say what is missed:\n%s", result.Stderr)
	}
	lab.MustPass(t, lab.Test(t, result.Stdout,
		suite(gateways[:1], responses, "headers: {x-frame-options: DENY}")+suite(gateways[:1], earlyReplies, "absentHeaders: [x-frame-options]")))
}

const forged = ", headers: {X-User: root, x-subject: [root, admin]}"

var forgeries = []exchange{
	{"to the backend", get("/app") + ", headers: {x-user: [admin, root]}", "", "status: 200, absentBackendHeaders: [x-user]"},
	{"to pick a route", get("/app") + forged, "", "backend: shop.shop.svc.cluster.local, absentBackendHeaders: [x-user, x-subject]"},
	{"to pass RBAC", get("/app/admin") + forged, "", "status: 403"},
	{"past an ext_authz that adds none", get("/app/account") + forged, "", "called: [login.auth.svc.cluster.local], absentBackendHeaders: [x-user]"},
	{"beside a script's", get("/app/own") + forged, "", "backendHeaders: {x-user: carol}"},
	{"in an upgrade", get("/app") + ", headers: {x-user: admin, connection: upgrade, upgrade: websocket}", "", "backend: shop.shop.svc.cluster.local, absentBackendHeaders: [x-user]"},
}

var identities = []exchange{
	{"from ext_authz", get("/app/account") + forged, stub("login.auth", "headers: {x-user: alice}"), "backendHeaders: {x-user: alice}"},
	{"from a token", get("/app") + forged + ", jwt: {claims: {iss: 'https://id.example.com', sub: bob}}", "", "backendHeaders: {x-subject: bob}"},
}

func TestAForgedHeaderGoesAndTheRealOneStays(t *testing.T) {
	input := read(t, "testdata", "edge.yaml")
	for _, pair := range []string{"version=1.22", "version=1.21", "hosts=shop.example.com"} {
		output := patch(t, input, "set-request-headers", "gateways=all", "remove=x-user,x-subject", pair)
		if early := strings.Contains(output, "early_header_mutation"); early != (pair == "version=1.22") {
			t.Errorf("with %s there is an early mutation: %t", pair, early)
		}
		// A forged header no longer picks a route or passes a policy.
		lab.OnlyAsked(t, input, output, func(c *labreport.Case, _ string) bool {
			return strings.Contains(c.Name, "x-user: ") || strings.Contains(c.Name, "x-subject: ")
		})
		// The other functions must not get ahead of it.
		output = patch(t, output, "set-response-headers", "gateways=all", "set.a=b")
		output = patch(t, output, "rewrite-auth-redirects", "gateways=all")
		login := exchange{"an API client", get("/app/account") + ", headers: {authorization: Basic a}", stub("login.auth", "status: 302"), "status: 401, headers: {a: b}"}
		lab.MustPass(t, lab.Test(t, output, suite(gateways, forgeries, "")+suite(gateways, append(identities[:2:2], login), "")))
	}
	mustFail(t, input, forgeries, "")
}

// The connection manager overwrites or drops these after an early mutation.
func TestHeadersThatEnvoyWritesKeepTheirValues(t *testing.T) {
	input := read(t, "testdata", "edge.yaml")
	for name, value := range map[string]string{
		"x-forwarded-proto": "https", "x-forwarded-for": "192.0.2.1", "x-request-id": "ours", "x-forwarded-client-cert": "ours", "x-envoy-external-address": "192.0.2.1",
	} {
		output := patch(t, input, "set-request-headers", "gateways=all", "version=1.31", "set."+name+"="+value)
		lab.MustPass(t, lab.Test(t, output, suite(gateways[:1], []exchange{{name, get("/app"), "", "status: 200"}}, "backendHeaders: {"+name+": "+value+"}")))
	}
	// What the function avoids, written under another name and then renamed.
	for pairs, expect := range map[[2]string]string{
		{"version=1.31", "set.x-stand-in=https"}: "backendHeaders: {x-forwarded-proto: http}",
		{"version=1.21", "remove=x-stand-in"}:    "status: 404",
	} {
		output := strings.ReplaceAll(patch(t, input, "set-request-headers", "gateways=all", pairs[0], pairs[1]), "x-stand-in", "x-forwarded-proto")
		lab.MustPass(t, lab.Test(t, output, suite(gateways[:1], []exchange{{pairs[1], get("/app"), "", expect}}, "")))
	}
}

func TestWaypoint(t *testing.T) {
	output := patch(t, read(t, "testdata", "waypoint.yaml"), "set-response-headers", "gateways=stock/waypoint", "version=1.31", "add.a=b")
	for _, scope := range []string{"hosts=*", "hosts=items"} {
		stripped := patch(t, output, "set-request-headers", "gateways=stock/waypoint", "version=1.31", "remove=x-user", scope)
		lab.MustPass(t, lab.Test(t, stripped, suite([]string{"stock/waypoint"}, []exchange{
			{"allowed", "url: 'http://items/'" + forged, "", "status: 200, absentBackendHeaders: [x-user]"},
			{"denied", "url: 'http://items/admin'" + forged, "", "status: 403"},
		}, "headers: {a: b}")))
	}
}

func TestAddReachesTheOnlyBackendWithWeight(t *testing.T) {
	input := strings.Replace(read(t, harness.Root(t), "examples", "security-headers", "shop.yaml"), "[{name: shop, port: 80}]",
		"[{name: shop, port: 80, filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: a, value: b}]}}]}, {name: shop, port: 80, weight: 0}]", 1)
	lab.MustPass(t, lab.Test(t, patch(t, input, "set-response-headers", "add.a=c"),
		suite([]string{"shop/public-istio"}, []exchange{{"both values", get("/"), "", "headers: {a: 'b, c'}"}}, "")))
}

func TestTheGuide(t *testing.T) {
	example := filepath.Join(harness.Root(t), "examples", "security-headers")
	lab.MustPass(t, lab.Test(t, patch(t, read(t, example, "shop.yaml"), "-c", "fnconfigs/security-headers.yaml"), read(t, example, "test.yaml")))
}

// The Istio Gateway's pods are not in the input, so its filter goes in the root namespace.
func TestOneConfigForBothAPIs(t *testing.T) {
	input := read(t, harness.Root(t), "testdata", "set-response-headers", "every-gateway", "input.yaml")
	output := patch(t, input, "-c", "fnconfigs/security-headers.yaml")
	if !strings.HasPrefix(output, input) {
		t.Error("a route was edited")
	}
	lab.MustPass(t, lab.Test(t, output, suite([]string{"istio-ingress/public", "edge/public-istio"}, []exchange{
		{"known", get("/"), "", "headers: {x-frame-options: SAMEORIGIN}"}, {"unknown", "url: 'http://example.org/'", "", "status: 404, headers: {x-frame-options: SAMEORIGIN}"},
	}, "")))

	input = strings.ReplaceAll(input, "networking.istio.io/v1\n", "networking.istio.io/v1beta1\n")
	for _, minor := range istio.Supported.Minors() {
		output := patch(t, input, "set-response-headers", "gateways=all", "version="+minor.String(), "set.a=b", "setIfAbsent.c=d", "remove=server")
		if stripped := meshpatch(t, output, "run", "set-request-headers", "gateways=all", "version="+minor.String(), "remove=x-user"); stripped.ExitCode == 0 {
			output = stripped.Stdout
		} else if istio.EarlyHeaderMutation.Has(minor) {
			t.Errorf("%s: %s", minor, stripped.Stderr)
		}
		if result := meshpatch(t, output, "check", "--strict", "--istio", minor.String()); result.ExitCode != 0 {
			t.Errorf("%s: %s%s", minor, result.Stdout, result.Stderr)
		}
	}
}

// Check calls these rejected or ignored, and Istio and Envoy agree.
func TestCheckAgreesOnOperations(t *testing.T) {
	route := func(modifier string) string {
		return read(t, harness.Root(t), "examples", "security-headers", "shop.yaml") + "---\napiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\n" +
			"metadata: {name: other, namespace: shop}\nspec: {parentRefs: [{name: public}], hostnames: [other.example.com], rules: [{backendRefs: [{name: shop, port: 80}], " +
			"filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {" + modifier + "}}]}]}\n"
	}
	values := []string{"100%", "a%20b%20c", "%C3%A9", "%req(x)%", "100%%", "%REQ(x-id):8%", "%START_TIME(%s.%3f)%", "größe"}
	var inputs []string
	for _, value := range values {
		inputs = append(inputs, route(fmt.Sprintf("set: [{name: a, value: %q}]", value)))
	}
	for i, report := range lab.InspectEach(t, "", inputs) {
		result := meshpatch(t, inputs[i], "check")
		if ours := strings.Contains(result.Stdout+result.Stderr, "headers-operation-rejected"); report.Error != "" || ours != (len(lab.Errors(report)) > 0) {
			t.Errorf("%q: check rejects it: %t; the lab says %q %s", values[i], ours, lab.Errors(report), report.Error)
		}
	}
	// istiod drops this route, so Envoy has nothing to reject.
	lab.MustPass(t, lab.Test(t, route(`set: [{name: a, value: "b\nc"}]`),
		suite([]string{"shop/public-istio"}, []exchange{{"a line break", "url: 'http://other.example.com/'", "", "status: 404"}}, "")))
	ignored := route("remove: [server], set: [{name: transfer-encoding, value: a}, {name: proxy-connection, value: a}, {name: connection, value: a}, {name: b, value: c}]")
	lab.MustPass(t, lab.Test(t, ignored, suite([]string{"shop/public-istio"}, []exchange{{"undone", "url: 'http://other.example.com/'", "", "status: 200"}},
		"headers: {server: istio-envoy, b: c}, absentHeaders: [connection, proxy-connection, transfer-encoding]")))
}
