package enableiap_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestGolden(t *testing.T) { fntest.Golden(t, enableiap.Definition) }

func TestLookupRules(t *testing.T) {
	for name, c := range map[string]struct{ ports, before, after, replaced string }{
		"empty object":                 {"http2", `{}`, `{"ports":{"http2":"iap"}}`, ""},
		"null ports":                   {"80", `{"ports":null}`, `{"ports":{"80":"iap"}}`, ""},
		"one port twice":               {"80,http2", `{}`, `{"ports":{"80":"iap"}}`, ""},
		"a name would hide the number": {"80", `{"ports":{"http2":"old"}}`, `{"ports":{"http2":"iap"}}`, "old"},
		"the number is in effect":      {"http2", `{"ports":{"80":"old"}}`, `{"ports":{"80":"iap"}}`, "old"},
		"a hidden number is no help":   {"80", `{"ports":{"80":"iap","http2":"old"}}`, `{"ports":{"80":"iap","http2":"iap"}}`, "old"},
		"an empty entry hides default": {"http2", `{"default":"iap","ports":{"http2":""}}`, `{"default":"iap","ports":{"http2":"iap"}}`, ""},
		"default already resolves":     {"http2", `{"default":"iap"}`, `{"default":"iap"}`, ""},
		"default stays for the others": {"https", `{"default":"old"}`, `{"default":"old","ports":{"https":"iap"}}`, "old"},
		"unknown keys stay":            {"", `{"note":[1],"default":"old"}`, `{"note":[1],"default":"iap"}`, "old"},
	} {
		t.Run(name, func(t *testing.T) {
			result := run(t, "backendConfig: iap, ports: ["+c.ports+"]", service(currentKey+": '"+c.before+"'"))
			if got := annotationsIn(t, result.Output, currentKey); !slices.Equal(got, []string{c.after}) {
				t.Errorf("got %s, want %s\n%s", got, c.after, result.Text())
			}
			if named := strings.Contains(result.Text(), "instead of old"); named != (c.replaced != "") {
				t.Errorf("wrong report of what was replaced:\n%s", result.Text())
			}
		})
	}
}

func TestBothKeys(t *testing.T) {
	const armor = `: '{"ports": {"https": "armor"}}'`
	mirrored := run(t, "ports: http2", service(currentKey+armor, betaKey+armor)+iapOn)
	wantFaults(t, mirrored, "")
	if got := annotationsIn(t, mirrored.Output, betaKey); got[0] != `{"ports":{"https":"armor","http2":"iap-backendconfig"}}` {
		t.Errorf("the beta key no longer mirrors the current one: %s", got)
	}
	hidden := run(t, "ports: http2", service(currentKey+": '{}'", betaKey+armor)+iapOn)
	wantFaults(t, hidden, "warning iap-entry-ignored")
	if got := annotationsIn(t, hidden.Output, currentKey); got[0] != `{"ports":{"http2":"iap-backendconfig"}}` {
		t.Errorf("entries that GKE ignored came into effect: %s", got)
	}
}

func TestEveryCopyIsPatched(t *testing.T) {
	const armor = currentKey + `: '{"ports": {"https": "armor"}}'`
	const want = `{"ports":{"https":"armor","http2":"iap-backendconfig"}}`
	holder := operator("k8s: {serviceAnnotations: {" + armor + "}}")
	for _, input := range []string{service(armor) + service(armor), holder + operator("enabled: true"), operator("enabled: true") + holder} {
		output := run(t, "ports: http2", input).Output
		if got := annotationsIn(t, output, currentKey); !slices.Equal(got, []string{want, want}) || strings.Count(output, currentKey) != 2 {
			t.Errorf("got:\n%s", output)
		}
	}
}

func TestServiceChoosesTheGateway(t *testing.T) {
	input := service() + with(service(), "istio-system", "edge") + resource("v1", "Service", "plain", "ports: [{port: 80}]")
	if got := annotationsIn(t, run(t, "service: {namespace: edge}", input).Output, currentKey); got[0] != "" || got[1] == "" {
		t.Errorf("got %q", got)
	}
	output := run(t, "service: {name: plain}", input).Output
	if strings.Index(output, currentKey) < strings.Index(output, "name: plain") {
		t.Errorf("got:\n%s", output)
	}
}

func TestRefusals(t *testing.T) {
	var many []string
	for i := range 16 {
		many = append(many, fmt.Sprintf("a%d: b", i))
	}
	const generate = "ports: http2, generate: true"
	patching := func(path string) string {
		return operator("k8s: {service: {type: NodePort}, overlays: [{kind: Service, name: istio-ingressgateway, patches: [{path: '" + path + "'}]}]}")
	}
	for name, c := range map[string]struct{ spec, input, want string }{
		"no gateway":         {"", iapOn, "error target-missing"},
		"optional":           {"optional: true", iapOn, ""},
		"wrong name":         {"service: {name: other}", service(), "error target-missing"},
		"several":            {"", service() + with(service(), "name: istio-ingressgateway", "name: second"), "error iap-gateway-ambiguous"},
		"copies that differ": {generate, service(withNEG) + with(service(withNEG), "8080", "80"), "error iap-gateway-ambiguous"},
		"namespace in doubt": {generate, operator("enabled: true") + "  namespace: mesh\n", "error iap-gateway-ambiguous"},
		"namespace stated": {generate + ", service: {namespace: mesh}", operator("k8s: {service: {type: ClusterIP}}") + "  namespace: mesh\n",
			"warning iap-clusterip-without-neg"},
		"unquoted JSON":       {"", service(currentKey + ": {default: a}"), "error iap-annotation-invalid"},
		"empty annotation":    {"", service(currentKey + ": ''"), "error iap-annotation-invalid"},
		"JSON null":           {"", service(currentKey + ": 'null'"), "error iap-annotation-invalid"},
		"ports as a list":     {"", service(currentKey + `: '{"ports": []}'`), "error iap-annotation-invalid"},
		"key in another case": {"", service(currentKey + `: '{"default": "a", "Default": "b"}'`), "error iap-annotation-invalid"},
		"broken NEG":          {"ports: http2", service(onHTTP2, "cloud.google.com/neg: '{'") + iapOn, "error iap-annotation-invalid"},
		"annotations a list":  {"", with(service(), "annotations: {}", "annotations: [a]"), "error field-malformed, error iap-annotation-blocked"},
		"overlay overwrites": {"", operator("k8s: {overlays: [{kind: Service, name: istio-ingressgateway, patches: [{path: metadata.annotations}]}]}"),
			"error iap-annotation-blocked"},
		"overlay renames a port":        {"ports: http2", patching("spec.ports.[name:http2].name"), "error iap-ports-unknown"},
		"overlay replaces spec":         {"ports: http2", patching("spec"), "error iap-ports-unknown"},
		"overlay pins a node port":      {"ports: http2", patching("spec.ports.[name:http2].nodePort") + iapOn, ""},
		"overlay on another annotation": {"ports: http2", patching("metadata.annotations.team") + iapOn, ""},
		"parameters overwrite":          {"", withParameters("{metadata: {annotations: {" + currentKey + ": a}}}"), "error iap-annotation-blocked"},
		"parameters rename the port":    {"ports: http2", withParameters("{spec: {ports: [{port: 80, name: web}]}}"), "error iap-port-missing"},
		"parameters delete a port":      {"ports: http2", withParameters("{spec: {ports: [{port: 80, $patch: delete}]}}"), "error iap-ports-unknown"},
		"parameters pin the node port":  {generate + ", neg: false", withParameters("{spec: {type: NodePort, ports: [{port: 15021, nodePort: 31021}]}}"), ""},
		"whose BackendConfig": {generate, with(service(withNEG), "  namespace: istio-system\n", "") + iapOn + with(iapOn, "istio-system", "team"),
			"error iap-gateway-ambiguous"},
		"partial copy overwrites": {"ports: http2", service() + iapOn + resource("v1", "Service", "istio-ingressgateway", "", currentKey+`: '{"default": "a"}'`),
			"error iap-annotation-blocked"},
		"partial copy agrees": {"ports: http2", service() + iapOn + resource("v1", "Service", "istio-ingressgateway", "", onHTTP2), ""},
		"too many for a Gateway": {"", apiGateway("infrastructure: {annotations: {" + strings.Join(many, ", ") + "}}"),
			"error iap-annotation-blocked"},
		"mode unknown":       {generate, service(), "error iap-health-port-unknown"},
		"node port unpinned": {generate, service(withoutNEG), "error iap-health-port-unknown"},
		"no status port":     {generate, with(service(withNEG), "{name: status-port, port: 15021}, ", ""), "error iap-health-port-unknown"},
		"another client": {generate + ", oauthSecret: new", service(withNEG) + backendConfig("iap: {oauthclientCredentials: {secretName: old}}"),
			"error iap-oauth-client-conflict"},
		"iap not a map":          {generate, service(withNEG) + backendConfig("iap: true"), "error field-malformed"},
		"GKE Gateway, no policy": {"", service() + gkeGateway + iapOn, "error iap-backend-policy-missing"},
	} {
		t.Run(name, func(t *testing.T) { wantFaults(t, run(t, c.spec, c.input), c.want) })
	}
}

func TestValidate(t *testing.T) {
	for spec, want := range map[string]string{
		`backendConfig: 'a"b'`:               "not a Kubernetes name",
		"audience: 1.apps.googleusercontent": "not an IAP audience",
		"oauthSecret: a":                     "without generate",
		"generate: true, oauthClientID: a":   "needs oauthSecret",
		"ports: ['']":                        "a port is empty",
		"loadBalancer: nginx":                "nginx",
	} {
		if err := fntest.Run(t, enableiap.Definition, "{"+spec+"}", service()).Err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestGeneratedBackendConfigFollowsTheServiceAndKeepsItsClient(t *testing.T) {
	first := run(t, "generate: true, oauthSecret: ours", service(withNEG)).Output
	second := run(t, "generate: true, neg: false", with(first, "port: 15021}", "port: 15021, nodePort: 31021}"))
	wantFaults(t, second, "")
	wantText(t, second.Output, "secretName: ours", "port: 31021\n")
	wantFaults(t, run(t, "", second.Output), "warning iap-backendconfig-missing, error generated-still-used")
}

func TestExistingPolicyIsMergedInto(t *testing.T) {
	result := run(t, "generate: true", service()+gkeGateway+backendPolicy("timeoutSec: 40, iap: {clientID: a, oauth2ClientSecret: {name: b}}"))
	wantFaults(t, result, "")
	wantText(t, result.Output, "timeoutSec: 40", "clientID: a", "enabled: true", "kind: HealthCheckPolicy")
	if strings.Count(result.Output, "kind: GCPBackendPolicy") != 1 || strings.Contains(result.Output, currentKey) {
		t.Errorf("got:\n%s", result.Output)
	}
}

func TestIngressAndGKEGatewayAreBothCovered(t *testing.T) {
	output := run(t, "generate: true", service(withNEG)+gkeGateway+ingress("number: 80")).Output
	wantText(t, output, currentKey, "kind: BackendConfig", "kind: GCPBackendPolicy")
}

func TestGeneratedBackendConfigTakesTheNamespaceOfAnyCopy(t *testing.T) {
	output := run(t, "generate: true", service(withNEG)+with(service(withNEG), "  namespace: istio-system\n", "")).Output
	wantText(t, output, "name: iap-backendconfig\n  namespace: istio-system")
}

func TestHealthCheckIsAimedUnlessTheUserHas(t *testing.T) {
	for check, isAimed := range map[string]bool{"checkIntervalSec: 5": true, "type: HTTP": true, "requestPath: /up": false, "type: HTTPS": false} {
		output := run(t, "generate: true", service(withNEG)+backendConfig("healthCheck: {"+check+"}")).Output
		if !strings.Contains(output, check) || strings.Contains(output, "/healthz/ready") != isAimed {
			t.Errorf("%s gives:\n%s", check, output)
		}
	}
}

func TestOlderIstioReadsTheGatewaysOwnAnnotations(t *testing.T) {
	for version, isOwn := range map[string]bool{"1.20.8": true, "1.23.0": true, "1.24.0": false} {
		output := run(t, "ports: http2", apiGateway("")+istiod("istio-system", version)).Output
		own := fntest.Load(t, output).All()[0].Annotation(currentKey)
		if (own != "") != isOwn || strings.Contains(output, "infrastructure") == isOwn {
			t.Errorf("%s gives:\n%s", version, output)
		}
	}
}
