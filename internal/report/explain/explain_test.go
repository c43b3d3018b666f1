package explain

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

var manual = Manual{functions.All()}

func TestThePageOfCodesIsCurrent(t *testing.T) {
	fntest.Compare(t, "../../../docs/findings.md", manual.Markdown())
	fntest.Compare(t, "../../../docs/reference/istio-changes.md", ChangesMarkdown())
}

func TestEveryFunctionAndCodeIsExplained(t *testing.T) {
	titles := map[string]string{"pipeline": "# Configs", "Check": "# check"}
	for _, definition := range functions.Definitions {
		titles[definition.Name()], titles[definition.Kind] = "# "+definition.Kind, "# "+definition.Kind
	}
	index := manual.Index()
	for _, rule := range functions.All().Rules() {
		titles[rule.Code], titles["["+rule.Code+"]"] = rule.Code+" (", rule.Code+" ("
		if !strings.Contains(index, rule.Code) {
			t.Errorf("the index lacks %s", rule.Code)
		}
	}
	for question, title := range titles {
		if answer, err := manual.Answer(question); !strings.HasPrefix(answer, title) {
			t.Errorf("%s: %.60q, %v", question, answer, err)
		}
	}
}

func TestPastedErrorsNameTheirCodeFirst(t *testing.T) {
	firstCode := regexp.MustCompile(`(?m)^([a-z0-9-]+) \(`)
	for pasted, want := range map[string]string{
		`KNV1029: Namespaced configs of the same Kind MUST have unique names if they are in the same Namespace. Found 2 configs of GroupKind "Service"`:                                              "merge-duplicate",
		"Error: accumulating resources: may not add resource with an already\n   registered id: Service.v1.[noGrp]/istio-ingressgateway":                                                             "merge-duplicate",
		`Internal error occurred: failed calling webhook "validation.istio.io": failed to call webhook: Post "https://istiod.kubeflow-dev.svc:443/validate?timeout=10s": service "istiod" not found`: "istiod-webhook-stale",
		`Apply failed with 1 conflict: conflict with "webhook" using admissionregistration.k8s.io/v1: .webhooks[name="a.example.com"].clientConfig.caBundle`:                                         "yield-field-declared",
		`a.yaml:3: error: Service web: spec.type: differs [merge-conflict]`:                                                                                                                          "merge-conflict",
	} {
		answer, err := manual.Answer(pasted)
		if got := firstCode.FindStringSubmatch(answer); got == nil || got[1] != want {
			t.Errorf("%q gave %v, %v; want %s", pasted, got, err, want)
		}
	}
}

func TestRealErrorsAndComplaintsNameTheirCode(t *testing.T) {
	for _, c := range []struct{ code, pasted string }{
		{"merge-duplicate", "SharedResourceWarning: Service/istio-ingressgateway is part of applications istio and kubeflow"},
		{"merge-duplicate", "KNV1060: The root reconciler detected a management conflict for an object declared in another repository"},
		{"istiod-webhook-stale", `failed calling webhook "pilot.validation.istio.io": Post https://istio-galley.istio-system.svc:443/admitpilot: service "istio-galley" not found`},
		{"istiod-webhook-stale", `failed calling webhook "namespace.sidecar-injector.istio.io": failed to call webhook: service "istiod-1-20" not found`},
		{"yield-field-declared", "spec.conversion.webhookClientConfig.caBundle: Invalid value: []byte{0xa}: unable to load root certificates"},
		{"yield-field-declared", "each re-apply of Knative wipes its webhook configuration"},
		{"yield-ignore-needed", "ValidatingWebhookConfiguration istiod-default-validator is always OutOfSync"},
		{"envoy-api-lacking", `configuration is invalid: Envoy filter: unknown message type "envoy.extensions.filters.http.ext_authz.v3.ExtAuthz"`},
		{"envoy-value-malformed", "Envoy filter: can't unmarshal Any nested proto: Any JSON doesn't have '@type'"},
		{"filter-name-old", "Error adding/updating listener(s) 0.0.0.0_8080: Didn't find a registered implementation for name: 'envoy.lua'"},
		{"lua-route-key", "RouteConfiguration rejected: Didn't find a registered implementation for name: 'envoy.filters.http.lua.set_userid_header'"},
		{"api-version-unserved", `The Kubernetes API could not find version "v1" of networking.istio.io/VirtualService for requested resource web/a`},
		{"headers-edit-undone", "a header added to the model's VirtualService keeps vanishing"},
		{"lua-argument-invalid", `error envoy lua script log: [string "function envoy_on_request(request_handle)..."]:9: bad argument #2 to 'httpCall' (table expected, got string)`},
		{"lua-argument-invalid", `script log: [string "..."]:4: http call headers must include ':path', ':method', and ':authority'`},
		{"lua-module-missing", `script log: [string "..."]:2: module 'cjson' not found: no field package.preload['cjson']`},
		{"lua-name-undefined", `script log: [string "..."]:3: attempt to index global 'json' (a nil value)`},
		{"lua-hook-wrong", `script log: [string "..."]:2: respond not currently supported in the response path`},
		{"gateway-not-injected", `Failed to pull image "auto": rpc error: code = Unknown desc = failed to pull and unpack image "docker.io/library/auto:latest"`},
		{"gateway-not-injected", `Normal BackOff 24s (x5 over 109s) kubelet Back-off pulling image "auto"`},
		{"iap-health-check-fails", `ingress.kubernetes.io/backends: {"k8s-be-31380--1":"UNHEALTHY"}`},
		{"iap-health-check-fails", "the load balancer's health check on /healthz/ready returns 404"},
		{"yield-ignore-added", "Argo CD keeps istio-validator-istio-system OutOfSync: failurePolicy Ignore, live Fail"},
		{"yield-ignore-added", "during a canary the VirtualService weights are reverted by Argo CD"},
		{"yield-defaults-omitted", "Gateway API HTTPRoute resources always out of sync when server-side apply is used"},
		{"envoy-value-malformed", "Error adding/updating listener(s) virtualInbound: local rate descriptor limit is not a multiple of token bucket fill timer"},
		{"cluster-added-elsewhere", `script log: [string "..."]:3: http call cluster invalid. Must be configured`},
		{"lua-claims-key", `script log: [string "..."]:4: attempt to index local 'claims' (a nil value)`},
		{"lua-claims-key", `script log: [string "..."]:4: attempt to index field 'https://id.example.com' (a nil value)`},
		{"lua-claims-key", "since the upgrade the JWT metadata is empty in Lua"},
		{"filter-installed-twice", "[debug][filter] failed to read proxy protocol (exceed max v1 header len)"},
		{"merge-list-appended", "the access log shows each request twice"},
		{"merge-zero-ignored", "a MERGE will not set cert to false"},
		{"patch-unmatched", "my EnvoyFilter does nothing"},
		{"patch-never-applies", "EnvoyFilter not applied to the gateway"},
		{"workload-unmatched", "envoyfilter is not working"},
		{"waypoint-unpatched", "the waypoint ignores my EnvoyFilter"},
		{"ratelimit-never-applies", "local rate limit is not enforced"},
		{"anchor-order-unsettled", "Warning [IST0151] (EnvoyFilter edge/a) This EnvoyFilter does not have a priority and has a relative patch operation set"},
		{"gateway-not-injected", "Error [IST0147] (Deployment istio-system/gateway) contains `image: auto`"},
		{"headers-operation-ignored", "responses still say server: istio-envoy"},
		{"headers-operation-rejected", `RouteConfiguration rejected: HeaderValueValidationError.Value: value does not match regex pattern`},
		{"redirects-rewritten", "API clients get a login page instead of 401"},
		{"redirects-rewritten", "I want 401, not the sign-in page"},
	} {
		if answer, err := manual.Answer(c.pasted); !regexp.MustCompile(`(?m)^` + c.code + ` \(`).MatchString(answer) {
			t.Errorf("%q gave %.80q, %v; want %s", c.pasted, answer, err, c.code)
		}
	}
}

func TestADiagnosisEndsWithACommandThatCanShowTheFault(t *testing.T) {
	for pasted, want := range map[string]string{
		"KNV1029: duplicate":          "check -f DIR\n",
		`service "istiod" not found`:  "--live DUMP",
		"script load error: near end": "--istio VERSION",
		"302 instead of 401":          "run rewrite-auth-redirects",
		"KNV2005: excessive updates":  "applier=APPLIER",
		"response header is reverted": "--live DUMP",
	} {
		answer, err := manual.Answer(pasted)
		if _, steps, _ := strings.Cut(answer, "and the fix:\n"); !strings.Contains(steps, want) {
			t.Errorf("%q ends with %q, %v; want %q", pasted, steps, err, want)
		}
	}
}

func TestUnknownQuestions(t *testing.T) {
	for _, question := range []string{
		"the disk is full",
		"virtualservice web was removed from the cluster",
		`admission webhook "validation.istio.io" denied the request: gateway web not found`,
	} {
		if answer, err := manual.Answer(question); !errors.Is(err, ErrNoMatch) {
			t.Errorf("%q gave %.80q, %v", question, answer, err)
		}
	}
	if _, err := manual.Answer("merge-conflic"); err == nil || !strings.Contains(err.Error(), `did you mean "merge-conflict"`) {
		t.Error(err)
	}
}
