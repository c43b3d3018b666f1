package functions

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/triggered"
)

const (
	gatewayService = `apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
spec:
  type: ClusterIP
  selector: {istio: ingressgateway}
  ports: [{name: status-port, port: 15021}, {name: http2, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}]
`
	gatewayOperator = `apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  components:
    ingressGateways:
      - name: istio-ingressgateway
        namespace: istio-system
        k8s:
          service: {type: ClusterIP}
`
	apiGateway = `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: istio-system}
spec:
  gatewayClassName: istio
  listeners: [{name: http2, port: 80, protocol: HTTP}]
`
	iapStep     = "{kind: EnableIAP, spec: {ports: [http2], generate: true}}"
	tokenStep   = "{kind: EnableIAP, spec: {ports: [http2], generate: true, audience: [/projects/1/global/backendServices/2]}}"
	headersStep = "{kind: SetResponseHeaders, spec: {set: {a: b}, hosts: [shop.example]}}"
	loginStep   = "{kind: RewriteAuthRedirects}"
)

// runPipeline runs a Pipeline of MergeDuplicates and the steps.
func runPipeline(t *testing.T, name, steps, input, live string) fntest.Result {
	t.Helper()
	text := fmt.Sprintf("apiVersion: %s\nkind: Pipeline\nmetadata: {name: %s}\nspec: {steps: [{kind: MergeDuplicates}, %s]}\n", config.APIVersion, name, steps)
	job, err := config.Load("config.yaml", []byte(text), All())
	if err != nil {
		t.Fatal(err)
	}
	in := fn.Input{Set: fntest.Load(t, input)}
	if live != "" {
		in.Live = fntest.Load(t, live)
	}
	var result fntest.Result
	result.Findings, result.Err = job.Run(in)
	triggered.Note(result.Findings)
	if !result.Failed() {
		pieces, err := in.Set.Stream()
		result.Output, result.Err = string(bytes.Join(pieces, nil)), err
	}
	return result
}

func generated(t *testing.T, steps, input string) string {
	t.Helper()
	result := runPipeline(t, "p", steps, input, "")
	if result.Failed() || !strings.Contains(result.Output, fn.GeneratedBy) {
		t.Fatalf("nothing was generated:\n%s", result.Text())
	}
	return result.Output
}

func TestRemovingAStepRestoresTheInput(t *testing.T) {
	for name, c := range map[string]struct{ step, input, warning string }{
		"Service":       {iapStep, gatewayService, "no longer turn IAP on for http2 (80),"},
		"default entry": {"{kind: EnableIAP, spec: {generate: true}}", gatewayService, "http2 (80), https (443),"},
		"IstioOperator": {iapStep, gatewayOperator, "no longer turn IAP on for http2 (80),"},
		"Gateway": {iapStep, strings.Replace(apiGateway, "  gatewayC", "  infrastructure:\n    annotations:\n      cloud.google.com/neg: '{\"ingress\": true}'\n  gatewayC", 1),
			"no longer turn IAP on for http2 (80),"},
		"other entries": {iapStep, strings.Replace(gatewayService, "spec:", "  annotations:\n    cloud.google.com/backend-config: '{\"default\": \"armor\"}'\nspec:", 1),
			"no longer turn IAP on for http2 (80),"},
		"token":       {tokenStep, gatewayService, "admits requests that went around IAP"},
		"GKE Gateway": {"{kind: EnableIAP, spec: {generate: true, loadBalancer: gateway}}", gatewayService, "reaches Service istio-ingressgateway without IAP"},
		"headers":     {headersStep, gatewayService, ""},
		"redirects":   {loginStep, gatewayService, ""},
	} {
		t.Run(name, func(t *testing.T) {
			stored := generated(t, c.step, c.input)
			for _, live := range []string{"", stored} {
				result := runPipeline(t, "p", "", stored, live)
				if result.Output != c.input {
					t.Errorf("got\n%s%s", result.Output, result.Text())
				}
				if problems := (fntest.Result{Findings: result.Findings.Problems()}).Text(); !strings.Contains(problems, c.warning) || (problems == "") != (c.warning == "") {
					t.Errorf("want the warning %q, got\n%s", c.warning, result.Text())
				}
			}
		})
	}
}

func TestAChangedConfigLeavesNoReference(t *testing.T) {
	const (
		anchored = "---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: login, namespace: istio-system}\n" +
			"spec: {configPatches: [{applyTo: HTTP_FILTER, patch: {operation: INSERT_AFTER, value: {name: login}},\n" +
			"  match: {listener: {filterChain: {filter: {subFilter: {name: meshpatch.%s.p}}}}}}]}\n"
		policy = "---\napiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nmetadata: {name: users, namespace: istio-system}\n" +
			"spec: {rules: [{from: [{source: {requestPrincipals: ['https://cloud.google.com/iap/*']}}]}]}\n"
		ownConfig    = "---\napiVersion: cloud.google.com/v1\nkind: BackendConfig\nmetadata: {name: iap-backendconfig, namespace: istio-system}\nspec: {iap: {enabled: true}}\n"
		otherService = "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  namespace: istio-system\n" +
			"  annotations: {beta.cloud.google.com/backend-config: '{\"default\": \"iap-backendconfig\"}'}\nspec: {ports: [{port: 81}]}\n"
		notGenerating = "{kind: EnableIAP, spec: {ports: [http2]}}"
		refused       = "error generated-still-used"
	)
	for name, c := range map[string]struct{ before, after, added, live, want, absent string }{
		"generate dropped":          {before: iapStep, after: notGenerating, want: refused},
		"BackendConfig moved away":  {before: iapStep, after: notGenerating, live: ownConfig, want: "generated-removed", absent: "iap-removed"},
		"step renamed":              {before: tokenStep, after: strings.Replace(tokenStep, "{", "{name: q, ", 1), want: "generated-added", absent: "iap-removed"},
		"BackendConfig renamed":     {before: iapStep, after: "{kind: EnableIAP, spec: {ports: [https], generate: true, backendConfig: b}}", want: "IAP on for http2 (80),", absent: `"iap-backendconfig"`},
		"audience dropped":          {before: tokenStep, after: iapStep, want: "warning iap-removed", absent: "security.istio.io"},
		"policy tests the token":    {before: tokenStep, after: iapStep, added: policy, want: refused},
		"another Service":           {before: iapStep, added: otherService, want: "IAP on for 81,", absent: "backend-config:"},
		"Service on the cluster":    {before: iapStep, live: otherService, want: refused},
		"anchor of headers":         {before: headersStep, added: fmt.Sprintf(anchored, "response-headers"), want: refused},
		"anchor on the cluster":     {before: loginStep, live: fmt.Sprintf(anchored, "auth-admitted"), want: refused},
		"anchor is generated again": {before: headersStep, after: strings.Replace(headersStep, "a: b", "a: c", 1), added: fmt.Sprintf(anchored, "response-headers"), want: "generated-updated", absent: refused},
	} {
		result := runPipeline(t, "p", c.after, generated(t, c.before, gatewayService)+c.added, c.live)
		if !strings.Contains(result.Text(), c.want) || result.Failed() != (c.want == refused) || c.absent != "" && strings.Contains(result.Text()+result.Output, c.absent) {
			t.Errorf("%s: want %q and not %q, got\n%s%s", name, c.want, c.absent, result.Text(), result.Output)
		}
	}
}

func TestRemovingStepsFromTheOutputOfTheRelease(t *testing.T) {
	stored, err := os.ReadFile("../testdata/release/2501e4b/stored/demo/output.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, name, _ := strings.Cut(string(stored), "meshpatch.dev/pipeline: ")
	name, _, _ = strings.Cut(name, "\n")
	result := runPipeline(t, name, "", string(stored), "")
	if !strings.Contains(result.Text(), "warning iap-removed") || result.Failed() || strings.Contains(result.Output, "iap-backendconfig") || strings.Contains(result.Output, fn.GeneratedBy) {
		t.Errorf("got\n%s%s", result.Text(), result.Output)
	}
}

func TestAResourceOfAnotherOwnerIsNotOverwritten(t *testing.T) {
	stored := generated(t, headersStep, gatewayService)
	for _, owner := range []string{"note: mine", fn.GeneratedBy + ": SetResponseHeaders/other"} {
		theirs := strings.NewReplacer(fn.GeneratedBy+": SetResponseHeaders/p", owner, "meshpatch.dev/pipeline", "team").Replace(stored)
		if result := runPipeline(t, "p", headersStep, theirs, ""); !strings.Contains(result.Text(), "error generated-name-taken input.yaml:") {
			t.Errorf("with %s, got\n%s", owner, result.Text())
		}
	}
}

func TestAResourceTooLargeForClientSideApplyIsAWarning(t *testing.T) {
	for count, want := range map[int]bool{1000: false, 1500: true} {
		hosts := make([]string, count)
		for i := range hosts {
			hosts[i] = fmt.Sprintf("h%d.%sexample", i, strings.Repeat(strings.Repeat("a", 60)+".", 3))
		}
		result := runPipeline(t, "p", strings.Replace(headersStep, "shop.example", strings.Join(hosts, ", "), 1), gatewayService, "")
		if got := strings.Contains(result.Text(), "warning generated-too-large"); got != want || result.Failed() {
			t.Errorf("%d hosts give %d bytes and %v", count, len(result.Output), result.Codes())
		}
	}
}
