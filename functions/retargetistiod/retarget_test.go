package retargetistiod

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestGolden(t *testing.T) { fntest.Golden(t, Definition) }

func fixture(t *testing.T, name, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "testdata", "retarget-istiod", name, file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func istiodService(namespace, name string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata: {name: %s, namespace: %q, labels: {app: istiod}}\n", name, namespace)
}

func webhook(kind, name, namespace, service string) string {
	entry := map[string]string{validating: "validation.istio.io", mutating: injectorSuffix}[kind]
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: %s
metadata: {name: %q}
webhooks:
- name: %s
  clientConfig: {service: {namespace: %s, name: %s}}
`, kind, name, entry, namespace, service)
}

func validator(namespace, service string) string {
	return webhook(validating, install.DefaultValidator, namespace, service)
}

func endpointSlice(namespace string, ready bool) string {
	return fmt.Sprintf(`---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: istiod-1, namespace: %s, labels: {kubernetes.io/service-name: istiod}}
endpoints: [{conditions: {ready: %t}}]
`, namespace, ready)
}

func pilot(name string) string {
	return "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: " + name + ", namespace: mesh}\n" +
		"spec: {template: {spec: {containers: [{name: discovery, image: pilot}]}}}\n"
}

func meshConfig(text string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: mesh}\ndata: {mesh: %q}\n", text)
}

const (
	unrelated = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"
	operator  = "---\napiVersion: install.istio.io/v1alpha1\nkind: IstioOperator\nspec: {namespace: mesh}\n"
)

var meshInstall = istiodService("mesh", "istiod")

func wantCodes(t *testing.T, result fntest.Result, want string) {
	t.Helper()
	if got := strings.Join(slices.Compact(result.Codes()), " "); result.Err != nil || got != want {
		t.Errorf("got codes %q and error %v, want %q\n%s", got, result.Err, want, result.Text())
	}
}

func live(snapshot string) []fntest.Option {
	if snapshot == "" {
		return nil
	}
	return []fntest.Option{fntest.Live(snapshot), fntest.Named("mesh")}
}

func TestRun(t *testing.T) {
	canaryHook := webhook(validating, "canary", "old", "istiod-canary")
	frozen := strings.Replace(validator("mesh", "istiod"), "metadata: {", "metadata: {annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}, ", 1)
	for name, test := range map[string]struct{ spec, input, live, codes, output string }{
		"nothing to aim at":          {"{}", unrelated, "", "target-missing", ""},
		"nothing to point":           {"istiod: {namespace: mesh}", unrelated, "", "target-missing", ""},
		"optional":                   {"optional: true", unrelated, "", "", ""},
		"optional hides no fault":    {"optional: true", validator("old", "istiod"), "", "target-missing", ""},
		"base chart alone":           {"istiod: {namespace: mesh}", validator("old", "istiod"), "", "istiod-webhook-misdirected", "namespace: mesh, name: istiod}"},
		"the only revision is kept":  {"istiod: {namespace: mesh}", canaryHook, "", "istiod-webhook-misdirected", "namespace: mesh, name: istiod-canary}"},
		"two revisions to leave":     {"istiod: {namespace: mesh, revision: blue}", validator("old", "istiod") + canaryHook, "", "istiod-ambiguous", ""},
		"from hands a revision over": {"from: canary", meshInstall + canaryHook, "", "istiod-webhook-misdirected", "namespace: mesh, name: istiod}"},
		"target from the snapshot":   {"{}", validator("old", "istiod"), meshInstall + validator("mesh", "istiod"), "istiod-webhook-misdirected", "namespace: mesh, name: istiod}"},
		"target from an operator":    {"{}", operator + validator("old", "istiod"), "", "istiod-webhook-misdirected", "namespace: mesh, name: istiod}"},
		"second mesh in the input":   {"istiod: {namespace: mesh}", meshInstall + istiodService("old", "istiod") + validator("old", "istiod"), "", "", "namespace: old, name: istiod}"},
		"istiod without a namespace": {"{}", istiodService("", "istiod"), "", "istiod-ambiguous", ""},
		"namespace from the config":  {"istiod: {namespace: mesh}", istiodService("", "istiod") + validator("old", "istiod"), "", "istiod-webhook-misdirected", "namespace: mesh, name: istiod}"},
		"numeric namespace":          {"istiod: {namespace: 1234}", meshInstall + meshConfig("rootNamespace: mesh"), "", "istiod-root-misdirected istiod-moved", `namespace: "1234"`},
		"null root is not followed":  {"istiod: {namespace: new}", istiodService("istio-system", "istiod") + strings.Replace(meshConfig("rootNamespace: null"), "mesh}", "istio-system}", 1), "", "istiod-address-misdirected istiod-moved", "rootNamespace: null"},
		"unreadable mesh config":     {"{}", meshInstall + meshConfig("discoveryAddress: ["), "", "field-malformed", ""},
		"root without mesh config":   {"rootNamespace: config", meshInstall, "", "target-missing", ""},

		"operator cannot move":     {"istiod: {namespace: new}", operator, "", "istiod-move-refused", ""},
		"Pilot cannot move":        {"istiod: {namespace: new}", pilot("istio-pilot"), "", "istiod-move-refused", ""},
		"own name cannot move":     {"istiod: {namespace: new}", pilot("control"), "", "istiod-move-refused", ""},
		"old injector cannot move": {"istiod: {revision: blue}", meshInstall + webhook(mutating, "istio-sidecar-injector-mesh", "mesh", "istiod"), "", "istiod-move-refused", ""},
		"both revisions stay":      {"{from: canary, istiod: {revision: default}}", meshInstall + istiodService("mesh", "istiod-canary"), "", "", ""},

		"live healthy":              {"{}", meshInstall, istiodService("old", "istiod") + endpointSlice("old", true) + validator("old", "istiod"), "", ""},
		"live not ready":            {"{}", meshInstall, istiodService("old", "istiod") + endpointSlice("old", false) + validator("old", "istiod"), "istiod-webhook-unserved", ""},
		"live external":             {"{}", meshInstall, istiodService("old", "istiod") + "spec: {type: ExternalName}\n" + endpointSlice("mesh", true) + validator("old", "istiod"), "", ""},
		"live about to be served":   {"{}", meshInstall, istiodService("old", "istiod") + validator("mesh", "istiod"), "", ""},
		"live without Services":     {"{}", meshInstall, validator("old", "istiod"), "istiod-webhook-suspect", ""},
		"live dumped without -A":    {"{}", meshInstall, istiodService("default", "kubernetes") + validator("old", "istiod"), "istiod-webhook-suspect", ""},
		"live without webhooks":     {"{}", meshInstall, meshInstall, "istiod-snapshot-missing", ""},
		"live without any istiod":   {"{}", unrelated, istiodService("kube-system", "kube-dns") + validator("old", "istiod"), "istiod-webhook-stale target-missing", ""},
		"live namesake":             {"{}", meshInstall + validator("mesh", "istiod"), meshInstall + validator("old", "istiod"), "istiod-webhook-outdated", ""},
		"live frozen namesake":      {"adoptStale: true", meshInstall + frozen, meshInstall + validator("old", "istiod"), "istiod-webhook-stale", ""},
		"live shows input dangling": {"{}", meshInstall + canaryHook, meshInstall + validator("mesh", "istiod"), "istiod-webhook-dangling", ""},
		"live stranded by a move":   {"istiod: {namespace: new}", meshInstall, meshInstall + validator("mesh", "istiod"), "istiod-moved istiod-webhook-stranded", ""},
		"live taken along":          {"{adoptStale: true, istiod: {namespace: new}}", meshInstall, meshInstall + validator("mesh", "istiod"), "istiod-moved generated-added istiod-webhook-adopted", "namespace: new\n"},
		"live other revision stays": {"adoptStale: true", meshInstall, meshInstall + canaryHook, "istiod-webhook-stale", ""},
		"live second injector": {
			"{}", meshInstall + webhook(mutating, "a", "mesh", "istiod"), istiodService("old", "istiod") + webhook(mutating, "b", "old", "istiod"), "istiod-injector-duplicate", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := fntest.Run(t, Definition, test.spec, test.input, live(test.live)...)
			wantCodes(t, result, test.codes)
			if !strings.Contains(result.Output, test.output) {
				t.Errorf("the output lacks %q:\n%s", test.output, result.Output)
			}
		})
	}
}

func TestDeleteCommandQuotesOddNames(t *testing.T) {
	got := kubectl("delete", object{kind: validating, name: "it's $HOME"})
	if want := `kubectl delete validatingwebhookconfiguration -- 'it'\''s $HOME'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestValidate(t *testing.T) {
	for field, config := range map[string]Config{
		"istiod.namespace": {Istiod: Istiod{Namespace: "Mesh"}},
		"istiod.revision":  {Istiod: Istiod{Revision: "1.22"}},
		"from":             {From: "a b"},
		"rootNamespace":    {RootNamespace: "-a"},
	} {
		if err := config.Validate(); err == nil || !strings.HasPrefix(err.Error(), field+":") {
			t.Errorf("%s: got error %v", field, err)
		}
	}
}

func TestAdoptedNamesakeOutlivesTheFault(t *testing.T) {
	adopted := fixture(t, "live-adopted", "expected.yaml")
	if result := fntest.Run(t, Definition, "adoptStale: true", adopted, live(adopted)...); result.Output != adopted {
		t.Errorf("the output changed once the cluster was repaired:\n%s", result.Text())
	}
}

func TestCheckSuggestsWhatMakesItClean(t *testing.T) {
	for name, test := range map[string]struct{ input, live string }{
		"Helm":          {input: fixture(t, "helm-without-istio-namespace", "input.yaml")},
		"kustomize":     {input: fixture(t, "kustomize-namespace", "input.yaml")},
		"two revisions": {input: meshInstall + istiodService("mesh", "istiod-canary") + validator("old", "istiod") + webhook(validating, "canary", "old", "istiod-canary")},
		"stale":         {fixture(t, "live-adopted", "input.yaml"), fixture(t, "live-adopted", "live.yaml")},
	} {
		t.Run(name, func(t *testing.T) {
			found := fntest.Check(t, Definition, test.input, fn.CheckOptions{}, live(test.live)...)
			if !found.Failed() {
				t.Fatalf("check found no error:\n%s", found.Text())
			}
			text := test.input
			for _, finding := range found.Findings {
				if finding.Fix == nil {
					t.Fatalf("no fix for: %s", finding.Message)
				}
				spec, err := json.Marshal(finding.Fix.Config)
				if err != nil {
					t.Fatal(err)
				}
				result := fntest.Run(t, Definition, string(spec), text, live(test.live)...)
				if result.Failed() {
					t.Fatalf("%s failed:\n%s", spec, result.Text())
				}
				text = result.Output
			}
			wantCodes(t, fntest.Check(t, Definition, text, fn.CheckOptions{}, live(test.live)...), "")
		})
	}
}

func TestCheckIsQuietWithoutEvidence(t *testing.T) {
	for name, input := range map[string]string{
		"no Istio":         unrelated,
		"base chart alone": validator("old", "istiod"),
		"no namespace":     istiodService("", "istiod") + validator("mesh", "istiod"),
		"two environments": meshInstall + validator("mesh", "istiod") + istiodService("dev", "istiod") + validator("dev", "istiod"),
	} {
		t.Run(name, func(t *testing.T) { wantCodes(t, fntest.Check(t, Definition, input, fn.CheckOptions{}), "") })
	}
}
