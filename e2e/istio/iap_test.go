package istio

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const (
	iapIssuer   = "https://cloud.google.com/iap"
	iapAudience = "/projects/1/global/backendServices/2"
	iapSpec     = "{ports: [http2], generate: true, neg: true, audience: " + iapAudience + "}"
)

// iapServers has an HTTP server for the load balancer, another for Knative and one for TCP.
const iapServers = `---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: servers}
spec:
  selector: {role: gateway}
  servers:
  - {hosts: ["*"], port: {name: public, number: 80, protocol: HTTP}}
  - {hosts: ["*"], port: {name: local, number: 8081, protocol: HTTP}}
  - {hosts: ["*"], port: {name: tcp, number: 31400, protocol: TCP}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: app}
spec:
  hosts: ["*"]
  gateways: [servers]
  http: [{route: [{destination: {host: app, port: {number: 80}}}]}]
  tcp: [{route: [{destination: {host: app, port: {number: 5432}}}]}]
`

const iapService = `apiVersion: v1
kind: Service
metadata: {name: istio-ingressgateway, namespace: istio-system}
spec:
  selector: {istio: ingressgateway}
  ports:
  - {name: status-port, port: 15021}
  - {name: http2, port: 80, targetPort: 8080}
  - {name: local, port: 8081}
  - {name: tcp, port: 31400}
`

var iapGateway = proxySpec{Gateway: true, Namespace: "istio-system", Labels: map[string]string{"role": "gateway", "istio": "ingressgateway"}}

func iapPolicy(kind, spec string) string {
	return "---\napiVersion: security.istio.io/v1\nkind: " + kind + "\nmetadata: {name: theirs, namespace: istio-system}\n" +
		"spec: {selector: {matchLabels: {istio: ingressgateway}}, " + spec + "}\n"
}

func withIAP(t *testing.T, input string) string {
	t.Helper()
	return edgetest.Output(t, enableiap.Definition, iapSpec, input)
}

const (
	nobody  = "no token"
	iapUser = "IAP's user"
)

var iapPorts = []int{8080, 8081, 31400}

// iapCallers gives the token of each caller. All but IAP's user are strangers, whose issuers iapOtherIssuers trusts.
var iapCallers = map[string]string{
	nobody:             "null",
	iapUser:            "{header: x-goog-iap-jwt-assertion, claims: {iss: '" + iapIssuer + "', sub: 'accounts.google.com:1', aud: " + iapAudience + "}}",
	"another backend":  "{claims: {iss: '" + iapIssuer + "', sub: 'accounts.google.com:1', aud: " + iapAudience + "0}}",
	"another issuer":   "{claims: {iss: 'https://dex.example', sub: a, aud: " + iapAudience + "}}",
	"a longer issuer":  "{claims: {iss: '" + iapIssuer + "x', sub: a, aud: " + iapAudience + "}}",
	"an issuer's path": "{claims: {iss: 'https://cloud.google.com', sub: iap/a, aud: " + iapAudience + "}}",
}

const iapOtherIssuers = `---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: strangers}
spec:
  jwtRules: [{issuer: "` + iapIssuer + `"}, {issuer: "` + iapIssuer + `x"}, {issuer: "https://dex.example"}, {issuer: "https://cloud.google.com"}]
`

// statuses has Envoy answer each caller on each port. A closed connection is 0.
func statuses(t *testing.T, manifests string, callers map[string]string) func(port int, who string) int {
	t.Helper()
	var cases []string
	for _, port := range iapPorts {
		for who, token := range callers {
			cases = append(cases, fmt.Sprintf("{name: %q, request: {url: 'http://app.example:%d/', jwt: %s}}", fmt.Sprint(port, who), port, token))
		}
	}
	report, answers := lab.Test(t, iapGateway.in(t, manifests), lab.Suite("workload: "+judged, cases...)), map[string]int{}
	lab.MustPass(t, report)
	for _, c := range report.Cases {
		answers[c.Name] = c.Answer.Status
	}
	return func(port int, who string) int { return answers[fmt.Sprint(port, who)] }
}

func TestAudienceDemandsTheTokenOnlyOnItsPort(t *testing.T) {
	for name, c := range map[string]struct {
		policies string
		// admitted lists the ports that let a request without a token in, before the run.
		admitted []int
	}{
		"no policy":              {"", []int{8080, 8081, 31400}},
		"ALLOW for our port":     {iapPolicy("AuthorizationPolicy", `rules: [{to: [{operation: {ports: ["8080"]}}]}]`), []int{8080}},
		"ALLOW for other ports":  {iapPolicy("AuthorizationPolicy", `rules: [{to: [{operation: {ports: ["8081", "31400"]}}]}]`), []int{8081, 31400}},
		"DENY for another port":  {iapPolicy("AuthorizationPolicy", `action: DENY, rules: [{to: [{operation: {ports: ["8081"]}}]}]`), []int{8080, 31400}},
		"any IAP token verifies": {iapPolicy("RequestAuthentication", "jwtRules: [{issuer: '"+iapIssuer+"'}]"), []int{8080, 8081, 31400}},
	} {
		t.Run(name, func(t *testing.T) {
			input := iapService + iapServers + c.policies
			before := statuses(t, input, map[string]string{nobody: "null"})
			after := statuses(t, withIAP(t, input)+iapOtherIssuers, iapCallers)
			for _, port := range iapPorts {
				open := slices.Contains(c.admitted, port)
				if got := before(port, nobody); (got == http.StatusOK) != open {
					t.Errorf("port %d, without our policies: got %d", port, got)
				}
				for who := range iapCallers {
					// A 401 would mean that the token was not verified, and so that the policy was not what refused it.
					if got := after(port, who); (got == http.StatusOK) != (open && (port != 8080 || who == iapUser)) || got == http.StatusUnauthorized {
						t.Errorf("port %d, %s: got %d", port, who, got)
					}
				}
			}
		})
	}
}

func TestAudienceVerifiesTheToken(t *testing.T) {
	user := iapCallers[iapUser]
	callers := map[string]string{
		"forged":           strings.Replace(user, "{", "{forged: true, ", 1),
		"expired":          strings.Replace(user, "claims: {", "claims: {exp: 1, ", 1),
		"another audience": strings.Replace(user, iapAudience, iapAudience+"0", 1),
		"another header":   strings.Replace(user, "x-goog-iap-jwt-assertion", "x-token", 1),
	}
	status := statuses(t, withIAP(t, iapService+iapServers), callers)
	for who := range callers {
		if got := status(8080, who); got != http.StatusUnauthorized && got != http.StatusForbidden {
			t.Errorf("%s: got %d", who, got)
		}
	}
	report := lab.Test(t, iapGateway.in(t, withIAP(t, iapService+iapServers)), lab.Suite("workload: "+judged,
		"{request: {url: 'http://app.example/', jwt: "+user+"}, expect: {status: 200}}"))
	if lab.MustPass(t, report); !t.Failed() && report.Cases[0].Answer.Backend.Headers["x-goog-iap-jwt-assertion"] == nil {
		t.Error("the application does not get the token")
	}
}

func TestAudienceLeavesOtherGatewaysAsTheyWere(t *testing.T) {
	other := proxySpec{Gateway: true, Namespace: "istio-system", Labels: map[string]string{"role": "gateway", "istio": "internal"}}
	before := generate(t, iapService+iapServers, other)
	after := generate(t, withIAP(t, iapService+iapServers), other)
	if len(before.Listeners) != len(iapPorts) || !slices.EqualFunc(before.Listeners, after.Listeners, func(a, b *listener.Listener) bool { return proto.Equal(a, b) }) {
		t.Errorf("the listeners were %v, and are %v", before.Listeners, after.Listeners)
	}
}

func TestAudienceAttachesToAGatewayAPIGateway(t *testing.T) {
	const gateway = `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec: {gatewayClassName: istio, listeners: [{name: http2, port: 8080, protocol: HTTP}]}
`
	other := "---\n" + strings.Replace(gateway, "edge", "other", 1)
	// Neither gateway has a route, so a request that is let in gets 404.
	lab.MustPass(t, lab.Test(t, withIAP(t, gateway)+other, lab.Suite("workload: edge-istio",
		"{request: {url: 'http://a:8080/'}, expect: {status: 403}}",
		"{request: {url: 'http://a:8080/', jwt: "+iapCallers[iapUser]+"}, expect: {status: 404}}",
	)+lab.Suite("workload: other-istio", "{request: {url: 'http://a:8080/'}, expect: {status: 404}}")))
}

// Each refusal is checked against what Istio would do with the policies if they were there anyway.
func TestAudienceRefusalsPreventRealFaults(t *testing.T) {
	ours, user := withIAP(t, iapService), map[string]string{iapUser: iapCallers[iapUser]}
	refuses := func(t *testing.T, input, code string) {
		t.Helper()
		if result := fntest.Run(t, enableiap.Definition, iapSpec, iapService+input); !result.Failed() || !slices.Contains(result.Codes(), code) {
			t.Errorf("want %s, got:\n%s", code, result.Text())
		}
	}
	t.Run("a policy that trusts any issuer", func(t *testing.T) {
		input := iapServers + iapPolicy("RequestAuthentication", "jwtRules: [{issuer: 'https://dex.example'}]") +
			iapPolicy("AuthorizationPolicy", "action: DENY, rules: [{from: [{source: {notRequestPrincipals: ['*']}}]}]")
		refuses(t, input, "iap-token-widens-policy")
		if statuses(t, iapService+input, user)(8081, iapUser) != http.StatusForbidden || statuses(t, ours+input, user)(8081, iapUser) != http.StatusOK {
			t.Error("IAP's token would not have opened the other port")
		}
	})
	t.Run("a policy that trusts any issuer, and no issuer", func(t *testing.T) {
		input := iapServers + iapPolicy("AuthorizationPolicy", "rules: [{from: [{source: {requestPrincipals: ['*']}}]}]")
		refuses(t, input, "iap-token-widens-policy")
		if statuses(t, iapService+input, user)(8080, iapUser) != http.StatusForbidden || statuses(t, ours+input, user)(8080, iapUser) != http.StatusOK {
			t.Error("IAP's token would not have passed the policy")
		}
	})
	t.Run("another audience on the port", func(t *testing.T) {
		theirs := strings.NewReplacer(iapAudience, iapAudience+"0", "iap-token-test", "theirs", "EnableIAP/test", "EnableIAP/theirs").
			Replace(ours[strings.Index(ours, "---\napiVersion: security.istio.io"):])
		refuses(t, theirs, "iap-audience-missing")
		if statuses(t, ours+theirs+iapServers, user)(8080, iapUser) == http.StatusOK {
			t.Error("our users would have got in")
		}
	})
	t.Run("IAP on another port", func(t *testing.T) {
		refuses(t, `---
apiVersion: v1
kind: Service
metadata: {name: cluster-local, namespace: istio-system, annotations: {cloud.google.com/backend-config: '{"default": "iap-backendconfig"}'}}
spec: {type: ClusterIP, selector: {istio: ingressgateway}, ports: [{port: 8081}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: both, namespace: istio-system}
spec:
  defaultBackend: {service: {name: istio-ingressgateway, port: {number: 80}}}
  rules: [{http: {paths: [{backend: {service: {name: cluster-local, port: {number: 8081}}}}]}}]
`, "iap-audience-missing")
		theirs := map[string]string{iapUser: strings.Replace(iapCallers[iapUser], iapAudience, iapAudience+"0", 1)}
		if statuses(t, ours+iapServers, theirs)(8081, iapUser) == http.StatusOK {
			t.Error("the other port would not have checked the audience")
		}
	})
	t.Run("a TCP server", func(t *testing.T) {
		input := strings.NewReplacer("number: 80, protocol: HTTP", "number: 80, protocol: TCP", "role: gateway", "istio: ingressgateway").Replace(iapServers)
		refuses(t, input, "iap-token-locks-out")
		if statuses(t, ours+input, user)(8080, iapUser) != 0 || statuses(t, iapService+input, user)(8080, iapUser) != http.StatusOK {
			t.Error("the server would not have been locked")
		}
	})
}
