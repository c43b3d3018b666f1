package istio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"istio.io/istio/pilot/pkg/config/kube/crd"
	"istio.io/istio/pilot/pkg/model"

	"meshpatch.dev/meshpatch/e2e/internal/istiogen"
	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

const (
	iapJWTFilter = "envoy.filters.http.jwt_authn"
	iapIssuer    = "https://cloud.google.com/iap"
	iapAudience  = "/projects/1/global/backendServices/2"
	iapSpec      = "{ports: [http2], generate: true, neg: true, audience: " + iapAudience + "}"
	// iapInlineKeys stands in for the address of Google's keys, which istiod would fetch. No token is verified here.
	iapInlineKeys = `jwks: '{"keys": [{"kty": "oct", "k": "dGVzdA"}]}'`
)

// iapServers has an HTTP server for the load balancer, another for Knative and one for TCP.
// The ServiceEntry tells the generator what a cluster's endpoints would: port 80 is 8080 on the pod.
const iapServers = `---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: gateway}
spec:
  hosts: [gateway.example]
  resolution: STATIC
  ports: [{name: http2, number: 80, targetPort: 8080, protocol: HTTP}]
  endpoints: [{address: ` + istiogen.Address + `}]
---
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
  http: [{route: [{destination: {host: app.example}}]}]
  tcp: [{route: [{destination: {host: app.example, port: {number: 5432}}}]}]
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

var iapGateway = istiogen.Proxy{Gateway: true, Namespace: "istio-system", Labels: map[string]string{"role": "gateway", "istio": "ingressgateway"}}

func iapPolicy(kind, spec string) string {
	return "---\napiVersion: security.istio.io/v1\nkind: " + kind + "\nmetadata: {name: theirs, namespace: istio-system}\n" +
		"spec: {selector: {matchLabels: {istio: ingressgateway}}, " + spec + "}\n"
}

func withIAP(t *testing.T, input string) string {
	t.Helper()
	result := fntest.Run(t, enableiap.Definition, iapSpec, input)
	output := strings.ReplaceAll(result.Output, "jwksUri: https://www.gstatic.com/iap/verify/public_key-jwk", iapInlineKeys)
	if result.Failed() || output == result.Output || strings.Contains(output, "jwksUri") {
		t.Fatalf("the run failed, or its key address was not replaced: %v\n%s", result.Err, result.Text())
	}
	return output
}

var (
	iapToken = rbacToken{"iss": iapIssuer, "sub": "accounts.google.com:1", "aud": iapAudience}
	// iapStrangers are what a request may have been authenticated as, other than a user of our IAP.
	iapStrangers = map[string]rbacToken{
		"no token":         nil,
		"another backend":  {"iss": iapIssuer, "sub": "accounts.google.com:1", "aud": iapAudience + "0"},
		"another issuer":   {"iss": "https://dex.example", "sub": "a", "aud": iapAudience},
		"a longer issuer":  {"iss": iapIssuer + "x", "sub": "a", "aud": iapAudience},
		"an issuer's path": {"iss": "https://cloud.google.com", "sub": "iap/a", "aud": iapAudience},
	}
)

func TestAudienceDemandsTheTokenOnlyOnItsPort(t *testing.T) {
	for name, c := range map[string]struct {
		policies string
		// admitted lists the ports that let a request without a token in, before the run.
		admitted []uint32
	}{
		"no policy":              {"", []uint32{8080, 8081, 31400}},
		"ALLOW for our port":     {iapPolicy("AuthorizationPolicy", `rules: [{to: [{operation: {ports: ["8080"]}}]}]`), []uint32{8080}},
		"ALLOW for other ports":  {iapPolicy("AuthorizationPolicy", `rules: [{to: [{operation: {ports: ["8081", "31400"]}}]}]`), []uint32{8081, 31400}},
		"DENY for another port":  {iapPolicy("AuthorizationPolicy", `action: DENY, rules: [{to: [{operation: {ports: ["8081"]}}]}]`), []uint32{8080, 31400}},
		"any IAP token verifies": {iapPolicy("RequestAuthentication", "jwtRules: [{issuer: '"+iapIssuer+"', "+iapInlineKeys+"}]"), []uint32{8080, 8081, 31400}},
	} {
		t.Run(name, func(t *testing.T) {
			input := iapService + iapServers + c.policies
			before, after := istiogen.Generate(t, input, iapGateway), istiogen.Generate(t, withIAP(t, input), iapGateway)
			for _, port := range []uint32{8080, 8081, 31400} {
				open := slices.Contains(c.admitted, port)
				want := func(who string, config *istiogen.Config, token rbacToken, admitted bool) {
					if got := (rbacRequest{t, port, token}).isAdmittedBy(config); got != admitted {
						t.Errorf("port %d, %s: admitted is %t", port, who, got)
					}
				}
				want("before the run", before, nil, open)
				want("IAP's user", after, iapToken, open)
				for who, token := range iapStrangers {
					want(who, after, token, open && port != 8080)
				}
			}
		})
	}
}

func TestAudienceVerifiesTheTokenBeforeThePolicy(t *testing.T) {
	manager := istiogen.Generate(t, withIAP(t, iapService+iapServers), iapGateway).Managers()[0]
	names := istiogen.FilterNames(manager)
	at := slices.Index(names, iapJWTFilter)
	if at < 0 || at > slices.Index(names, "envoy.filters.http.rbac") {
		t.Fatalf("the filters are %s", names)
	}
	var filter jwt.JwtAuthentication
	if err := manager.GetHttpFilters()[at].GetTypedConfig().UnmarshalTo(&filter); err != nil {
		t.Fatal(err)
	}
	provider := filter.GetProviders()["origins-0"]
	got := fmt.Sprintln(provider.GetIssuer(), provider.GetAudiences(), provider.GetFromHeaders()[0].GetName(), provider.GetForward())
	if want := iapIssuer + " [" + iapAudience + "] x-goog-iap-jwt-assertion true\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAudienceLeavesOtherGatewaysAsTheyWere(t *testing.T) {
	other := istiogen.Proxy{Gateway: true, Namespace: "istio-system", Labels: map[string]string{"role": "gateway", "istio": "internal"}}
	before := istiogen.Generate(t, iapService+iapServers, other)
	after := istiogen.Generate(t, withIAP(t, iapService+iapServers), other)
	for _, port := range []uint32{8080, 8081, 31400} {
		if !proto.Equal(listenerOn(t, before, port), listenerOn(t, after, port)) {
			t.Errorf("the listener on port %d changed", port)
		}
	}
}

func TestAudienceAttachesToAGatewayAPIGateway(t *testing.T) {
	const gateway = `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec: {gatewayClassName: istio, listeners: [{name: http2, port: 8080, protocol: HTTP}]}
`
	policies, _, err := crd.ParseInputs(withIAP(t, gateway))
	if err != nil {
		t.Fatal(err)
	}
	// The generator needs a cluster for such pods, so this asks the part of it that attaches policies.
	attached := map[string][]string{}
	for _, name := range []string{"edge", "other"} {
		pods := model.PolicyMatcherFor("istio-system", map[string]string{"gateway.networking.k8s.io/gateway-name": name}, false)
		for _, policy := range policies {
			if spec, ok := policy.Spec.(model.TargetablePolicy); ok && pods.ShouldAttachPolicy(policy.GroupVersionKind, policy.NamespacedName(), spec) {
				attached[name] = append(attached[name], policy.GroupVersionKind.Kind)
			}
		}
	}
	if got := fmt.Sprint(attached); got != "map[edge:[RequestAuthentication AuthorizationPolicy]]" {
		t.Errorf("attached: %s", got)
	}
}

// Each refusal is checked against what Istio would do with the policies if they were there anyway.
func TestAudienceRefusalsPreventRealFaults(t *testing.T) {
	generated := withIAP(t, iapService)
	refuses := func(t *testing.T, input, code string) {
		t.Helper()
		if result := fntest.Run(t, enableiap.Definition, iapSpec, iapService+input); !result.Failed() || !slices.Contains(result.Codes(), code) {
			t.Errorf("want %s, got:\n%s", code, result.Text())
		}
	}
	t.Run("a policy that trusts any issuer", func(t *testing.T) {
		input := iapServers + iapPolicy("RequestAuthentication", "jwtRules: [{issuer: 'https://dex.example', "+iapInlineKeys+"}]") +
			iapPolicy("AuthorizationPolicy", "action: DENY, rules: [{from: [{source: {notRequestPrincipals: ['*']}}]}]")
		refuses(t, input, "iap-token-widens-policy")
		// Until IAP is an issuer, a request with only its token is one without a token.
		if (rbacRequest{t, 8081, nil}).isAdmittedBy(istiogen.Generate(t, input, iapGateway)) ||
			!(rbacRequest{t, 8081, iapToken}).isAdmittedBy(istiogen.Generate(t, generated+input, iapGateway)) {
			t.Error("IAP's token would not have opened the other port")
		}
	})
	t.Run("another audience on the port", func(t *testing.T) {
		theirs := strings.NewReplacer(iapAudience, iapAudience+"0", "iap-token-test", "theirs", "EnableIAP/test", "EnableIAP/theirs").
			Replace(generated[strings.Index(generated, "---\napiVersion: security.istio.io"):])
		refuses(t, theirs, "iap-audience-missing")
		if (rbacRequest{t, 8080, iapToken}).isAdmittedBy(istiogen.Generate(t, generated+theirs+iapServers, iapGateway)) {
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
		managers := istiogen.Generate(t, generated+iapServers, iapGateway).Managers()
		if len(managers) != 2 || !allOf(managers, func(m *hcm.HttpConnectionManager) bool { return slices.Contains(istiogen.FilterNames(m), iapJWTFilter) }) {
			t.Error("the other port would not have checked the audience")
		}
	})
	t.Run("a TCP server", func(t *testing.T) {
		input := strings.NewReplacer("number: 80, protocol: HTTP", "number: 80, protocol: TCP", "role: gateway", "istio: ingressgateway").Replace(iapServers)
		refuses(t, input, "iap-token-locks-out")
		if (rbacRequest{t, 8080, iapToken}).isAdmittedBy(istiogen.Generate(t, generated+input, iapGateway)) {
			t.Error("the server would not have been locked")
		}
	})
}
