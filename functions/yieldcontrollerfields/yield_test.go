package yieldcontrollerfields

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestGolden(t *testing.T) { fntest.Golden(t, Definition) }

func fixture(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../testdata/yield-controller-fields/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wantCodes(t *testing.T, result fntest.Result, codes string) {
	t.Helper()
	var got []string
	for _, finding := range result.Findings {
		got = append(got, finding.Rule.Code)
	}
	if result.Err != nil || !slices.Equal(got, strings.Fields(codes)) {
		t.Fatalf("got %v, want [%s]; error: %v\n%s", got, codes, result.Err, result.Text())
	}
}

func TestCatalogueIsValid(t *testing.T) {
	for _, e := range catalogue {
		for _, kind := range e.allKinds() {
			rule := e.Rule
			rule.Kind = kind
			if err := rule.validate(kind); err != nil || e.Writer == "" || e.Action == "" {
				t.Errorf("%s %v: %v", kind, e.Fields, err)
			}
		}
	}
}

func TestBadConfigNamesItsField(t *testing.T) {
	withField := func(field string) Config { return Config{Rules: []Rule{{Kind: "A", Fields: []string{field}}}} }
	for want, config := range map[string]Config{
		"freeze: kubectl":           {Freeze: true},
		"applications: ":            {Applier: configSync, Applications: []string{"a"}},
		"rules[0].kind: ":           {Rules: []Rule{{}}},
		"rules[0].fields: ":         {Rules: []Rule{{Kind: "A"}}},
		"rules[0].action: argocd":   {Applier: argoCD, Rules: []Rule{{Kind: "A", Fields: []string{"a"}, Action: freeze}}},
		"identifies the resource":   withField("metadata.name"),
		"with dots":                 withField("/spec/replicas"),
		`from "..b" on`:             withField("a..b"),
		"must end in a field":       withField("spec.ports[0]"),
		"without quotes":            withField(`data["a"]`),
		"write [*]":                 withField("webhooks.*.rules"),
		"not a key and a valid pat": withField("webhooks[=a].rules"),
	} {
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCases(t *testing.T) {
	const (
		app     = "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: other}\nspec: {}\n"
		network = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-network}\ndata: {autoTLS: Enabled}\n"
		service = "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {ports: [{port: 80, nodePort: 31380}]}\n"
	)
	gateway := func(release string) string {
		return "apiVersion: networking.istio.io/v1alpha3\nkind: Gateway\nspec: {servers: [{hosts: [a]}]}\n" +
			"metadata: {name: knative-ingress-gateway, labels: {serving.knative.dev/release: " + release + "}}\n"
	}
	certs := func(namespace, value string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata: {name: webhook-certs, namespace: " + namespace + "}\ndata: {server-key.pem: '" + value + "'}\n"
	}
	settled := fixture(t, "argocd-application/expected.yaml")
	for name, c := range map[string]struct{ spec, input, codes string }{
		"real bundle": {
			`rules: [{kind: ValidatingWebhookConfiguration, fields: [webhooks]}]`, strings.Split(fixture(t, "cert-manager/expected.yaml"), "---\n")[0],
			"yield-drop-refused yield-value-kept",
		},
		"pinned node port":        {`rules: [{kind: Service, fields: ["spec.ports[port=80].nodePort"]}]`, service, "yield-drop-refused"},
		"gateway servers":         {`rules: [{kind: Gateway, fields: [spec.servers]}]`, gateway("v1.0.0"), "yield-drop-refused"},
		"rule without a match":    {`rules: [{kind: Pod, fields: [spec.a]}]`, service, "target-missing"},
		"optional rule":           {"optional: true\nrules: [{kind: Pod, fields: [spec.a]}]", service, ""},
		"rule that freezes":       {"applier: flux\nrules: [{kind: Service, fields: [spec.ports], action: freeze}]", service, "yield-frozen"},
		"two applications":        {"applier: argocd", settled + app, "yield-application-unclear"},
		"one of them named":       {"applier: argocd\napplications: [mesh]", settled + app, ""},
		"misspelt application":    {"applier: argocd\napplications: [mseh]", settled, "target-missing"},
		"option switched off":     {"applier: argocd", strings.Replace(settled, "Differences=true", "Differences=false", 1), "yield-respect-added"},
		"old gateway, auto-TLS":   {"{}", gateway("v0.10.0") + network, "yield-still-reverted"},
		"old gateway":             {"{}", gateway("v0.10.0"), ""},
		"newer gateway, auto-TLS": {"{}", gateway("v0.17.0") + network, ""},
		"empty certificate":       {"{}", certs("knative-serving", ""), "yield-field-declared"},
		"real certificate":        {"{}", certs("knative-serving", "a2V5"), "yield-value-kept"},
		"someone else's Secret":   {"{}", certs("apps", ""), ""},
	} {
		t.Run(name, func(t *testing.T) { wantCodes(t, fntest.Run(t, Definition, c.spec, c.input), c.codes) })
	}
}

func TestCheckSuggestsAConfigThatComesOutClean(t *testing.T) {
	for _, name := range []string{"kubectl", "cert-manager", "replicas-and-neg", "argocd-replace"} {
		t.Run(name, func(t *testing.T) {
			input := fixture(t, name+"/input.yaml")
			result := fntest.Check(t, Definition, input, fn.CheckOptions{})
			if len(result.Findings) == 0 || result.Failed() != (name == "argocd-replace") {
				t.Fatalf("want warnings, and an error only where a webhook is known to be replaced:\n%s", result.Text())
			}
			fixed := fntest.Run(t, Definition, node.JSON(node.From(result.Findings[0].Fix.Config)), input)
			wantCodes(t, fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}), "")
		})
	}
}

func TestCheckAcceptsOtherRemedies(t *testing.T) {
	for _, name := range []string{"argocd-application", "configsync-freeze", "flux-create-only", "flux-kustomization"} {
		wantCodes(t, fntest.Check(t, Definition, fixture(t, name+"/expected.yaml"), fn.CheckOptions{}), "")
	}
}

func TestCheckWeighsAggregatedRules(t *testing.T) {
	const (
		role = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\n" +
			"aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}\nrules: "
		sync = "---\napiVersion: configsync.gke.io/v1beta1\nkind: RootSync\nmetadata: {name: root}\n"
	)
	for input, codes := range map[string]string{
		role + "[]\n":               "",
		role + "[]\n" + sync:        "yield-field-declared",
		role + "[{verbs: [get]}]\n": "yield-field-declared",
	} {
		wantCodes(t, fntest.Check(t, Definition, input, fn.CheckOptions{}), codes)
	}
}

func TestCheckReadsTheUsersOwnIgnoreRules(t *testing.T) {
	const input = `apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector}
webhooks: [{name: sidecar-injector.istio.io, clientConfig: {caBundle: ""}}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: mesh}
spec:
  syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}
  ignoreDifferences: [{group: admissionregistration.k8s.io, kind: MutatingWebhookConfiguration, jqPathExpressions: ['%s']}]
`
	for expression, codes := range map[string]string{
		".webhooks[]?.clientConfig.caBundle":                               "",
		".webhooks[].clientConfig.caBundle":                                "",
		".webhooks[]?.failurePolicy":                                       "yield-field-declared",
		`.webhooks[]? | select(.name == "other") | .clientConfig.caBundle`: "yield-field-declared",
	} {
		wantCodes(t, fntest.Check(t, Definition, fmt.Sprintf(input, expression), fn.CheckOptions{}), codes)
	}
}

func TestCheckSeesAReplaceOnOneResource(t *testing.T) {
	const input = `apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: injector, annotations: {argocd.argoproj.io/sync-options: Replace=true}}
webhooks: [{name: sidecar-injector.istio.io, clientConfig: {url: "https://istiod.example"}}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: mesh}
spec: {project: default}
`
	result := fntest.Check(t, Definition, input, fn.CheckOptions{})
	wantCodes(t, result, "yield-webhook-replaced")
	fixed := fntest.RunSteps(t, []fn.Step{*result.Findings[0].Fix}, input)
	wantCodes(t, fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}), "")
}
