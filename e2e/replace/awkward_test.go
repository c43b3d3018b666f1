package replace

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

// awkwardRequests spells the example's exempt hosts and paths in each way that a route and a policy might read differently.
func awkwardRequests(schemes ...string) string {
	var text strings.Builder
	text.WriteString("apiVersion: meshpatch.dev/v1alpha1\nkind: Test\nmetadata: {name: awkward}\nspec:\n" +
		"  stubs: [{host: oauth2-proxy.auth.svc.cluster.local, response: {status: 302}}]\n  cases:\n")
	add := func(scheme, line, host, headers string) {
		raw := fmt.Sprintf("%s HTTP/1.1\r\nHost: %s\r\n%s\r\n", line, host, headers)
		fmt.Fprintf(&text, "  - {name: %q, request: {url: '%s://shop.example.com', raw: %q}}\n", scheme+" "+raw, scheme, raw)
	}
	for _, scheme := range schemes {
		for _, path := range []string{
			"/cart", "/static", "/static/", "/Static/a", "/static/a?b=/cart", "/cart?/static/", "//static/a", "/static//../cart", "/static/%2e%2e/cart", "/static/..%2fcart",
			`/static/..\cart`, "/%73tatic/a", "/cart/../static/a", "/healthz", "/healthz/", "/healthz?", "/HEALTHZ", "/healthz;a", "/healthz%3fa", "/healthzz",
			"http://login.example.com/cart", "http://shop.example.com/healthz",
		} {
			add(scheme, "GET "+path, "shop.example.com", "")
		}
		for _, host := range []string{"login.example.com", "LOGIN.example.com", "login.example.com:8443", "SHOP.example.com:1", "login.example.com.", "a.login.example.com", "other.example.com"} {
			add(scheme, "GET /cart", host, "")
			add(scheme, "GET /healthz", host, "")
		}
		add(scheme, "GET http://shop.example.com/cart", "login.example.com", "")
		add(scheme, "OPTIONS /cart", "shop.example.com", "Origin: http://a\r\nAccess-Control-Request-Method: GET\r\n")
		add(scheme, "GET /cart", "shop.example.com", "Connection: upgrade\r\nUpgrade: websocket\r\n")
		add(scheme, "GET /cart", "shop.example.com", "X-Forwarded-Host: login.example.com\r\nX-Envoy-Original-Path: /healthz\r\n")
		add(scheme, "GET /healthz", "shop.example.com", "X-User: a\r\nx-user: b\r\nX-Auth-Request-Email: c\r\n")
	}
	return text.String()
}

func TestAwkwardRequestsGetTheSameAnswers(t *testing.T) {
	example, _ := loginExample(t)
	edit := func(pairs ...string) string {
		for i := 0; i < len(pairs); i += 2 {
			if !strings.Contains(example, pairs[i]) {
				t.Fatalf("the example lacks %q", pairs[i])
			}
		}
		return strings.NewReplacer(pairs...).Replace(example)
	}
	const server, port, root = "    hosts: [shop.example.com, login.example.com]\n", "  - {name: http2, port: 80, targetPort: 8080}\n", "    rootNamespace: istio-system\n"
	withTLS := []string{
		server, server + "  - port: {number: 443, name: https, protocol: HTTPS}\n    tls: {mode: SIMPLE, credentialName: a}\n" + server,
		port, port + "  - {name: https, port: 443, targetPort: 8443}\n",
	}
	for name, before := range map[string]string{
		"as it is":                example,
		"paths as they come":      edit(root, root+"    pathNormalization: {normalization: NONE}\n"),
		"paths decoded":           edit(root, root+"    pathNormalization: {normalization: DECODE_AND_MERGE_SLASHES}\n"),
		"a host exempt on a port": edit(withTLS...),
		"filters on the TLS port": edit(append(withTLS, "      listener:\n", "      listener:\n        portNumber: 8443\n", "login.example.com:80", "login.example.com:443")...),
	} {
		t.Run(name, func(t *testing.T) {
			after, requests := meshpatch(t, before, "replace-envoy-filters", "version=1.31"), awkwardRequests("http")
			if strings.Contains(before, "HTTPS") {
				requests = awkwardRequests("http", "https")
			}
			if strings.Contains(after, "kind: EnvoyFilter") {
				t.Fatal(after)
			}
			for _, difference := range differing(t, before, after, requests) {
				t.Error(difference)
			}
		})
	}
}

func TestAwkwardRequestsFindALooserPolicy(t *testing.T) {
	before, after := loginExample(t)
	if len(differing(t, before, strings.Replace(after, "- /healthz\n", "- /healthz*\n", 1), awkwardRequests("http"))) == 0 {
		t.Errorf("no request tells a prefix from an exact path in\n%s", after)
	}
}

func TestAProviderForAHostInTwoNamespacesDeniesEveryRequest(t *testing.T) {
	const entry = "---\napiVersion: networking.istio.io/v1\nkind: ServiceEntry\nmetadata: {name: a, namespace: %s}\n" +
		"spec: {hosts: [auth.example.com], resolution: DNS, ports: [{number: 4180, name: http, protocol: HTTP}]}\n"
	const allowed = "apiVersion: meshpatch.dev/v1alpha1\nkind: Test\nmetadata: {name: a}\nspec: {cases: [{name: a, request: {url: 'http://shop.example.com/cart'}, expect: {status: %d}}]}\n"
	example, _ := loginExample(t)
	one := strings.ReplaceAll(example, "oauth2-proxy.auth.svc.cluster.local", "auth.example.com") + fmt.Sprintf(entry, "auth")
	second, replaced := fmt.Sprintf(entry, "shop"), meshpatch(t, one, "replace-envoy-filters", "version=1.31")
	lab.MustPass(t, lab.Test(t, replaced, fmt.Sprintf(allowed, 200)))
	lab.MustPass(t, lab.Test(t, replaced+second, fmt.Sprintf(allowed, 403)))
	lab.MustPass(t, lab.Test(t, meshpatch(t, one+second, "replace-envoy-filters", "version=1.31"), fmt.Sprintf(allowed, 200)))
}
