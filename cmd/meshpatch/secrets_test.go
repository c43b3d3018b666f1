package main

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// printsNoSecret checks the working directory in each format. shown is a part of the text.
func printsNoSecret(t *testing.T, shown string) {
	t.Helper()
	for _, format := range []string{"text", "json", "sarif", "markdown", "github"} {
		got := meshpatch("", "check --istio 1.24 . --results "+format)
		got.out += meshpatch("", "check --istio 1.24 . --only source-unrendered --results "+format).out
		printed := strings.Join(strings.Fields(got.out+got.err), " ")
		if strings.Contains(printed, "hunter") || strings.Contains(printed, "aHVudGVy") || format == "text" && !strings.Contains(printed, shown) {
			t.Errorf("%s, which should show %q:\n%s%s", format, shown, got.out, got.err)
		}
	}
}

func TestNoFormatPrintsASecret(t *testing.T) {
	for name, shown := range map[string]string{
		"bearer-excerpt":       "19 | value: (hidden)",
		"lua-excerpt":          `29 | h:headers():replac("x-api-key", "(hidden)")`,
		"patch-without-target": "must specify a target for JSON patch (the value at a/kustomization.yaml:4)",
		"url-token":            "http://127.0.0.1:1/x.yaml?private_token=(hidden)",
		"values-schema":        "at '/password': (the value at c/values.yaml:1) does not match pattern",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "values-schema" {
				tool(t, "helm")
			}
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join("../../testdata/secrets", name))))
			t.Chdir(dir)
			printsNoSecret(t, shown)
		})
	}
}

func TestAFaultInValuesFromASecretShowsNoValue(t *testing.T) {
	const (
		release = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: istio, namespace: istio-system}
spec: {url: "https://blob.istio.io/istio-release/charts"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istiod, namespace: istio-system}
spec:
  chart: {spec: {chart: istiod, version: 1.24.1, sourceRef: {kind: HelmRepository, name: istio}}}
  valuesFrom: [{kind: Secret, name: v}]
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: a, namespace: istio-system}
spec: {action: CUSTOM, provider: {name: hunte}, rules: [{}]}
---
apiVersion: v1
kind: Secret
metadata: {name: v, namespace: istio-system}
`
		given = "{profile: hunter2, compatibilityVersion: hunter3, global: {hub: gcr.io/istio-release/hunter5}, " +
			"meshConfig: {accessLogEncoding: hunter4, extensionProviders: [{name: hunter, envoyExtAuthzHttp: {service: a.b.svc.cluster.local, port: 80}}]}}"
	)
	for _, held := range []string{
		"stringData: {values.yaml: '" + given + "'}\n",
		"data: {values.yaml: " + base64.StdEncoding.EncodeToString([]byte(given)) + "}\n",
	} {
		t.Chdir(t.TempDir())
		must(t, os.WriteFile("a.yaml", []byte(release+held), 0o600))
		printsNoSecret(t, "has no profile (hidden)")
		must(t, os.WriteFile("kustomization.yaml", []byte("resources: [a.yaml]\n"), 0o600))
		printsNoSecret(t, "did you mean (hidden)?")
	}
}

func TestAnErrorOfKustomizeShowsNoValue(t *testing.T) {
	const (
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {p: hunter2}\n"
		target    = "target: {name: a}"
	)
	for name, test := range map[string]struct{ fields, file, shown string }{
		"patch and path":   {"patches: [{path: r.yaml, patch: 'p: hunter2'}]", configMap, "can't be set at the same time"},
		"no kind":          {"", "apiVersion: v1\ndata: {p: hunter2}\n", "missing kind"},
		"anchor":           {"", configMap + "x: *hunter3\n", "unknown anchor"},
		"separator":        {"", configMap + "--- hunter3\n", "separator"},
		"map as key":       {"patches: [{patch: '{{ hunter3 }}'}]", configMap, "kustomize:"},
		"in kustomization": {"namePrefix: *hunter3", configMap, "unknown anchor"},
		"wrong node":       {"patches: [{patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: [hunter3]}'}]", configMap, "kustomize:"},
		"index":            {"replacements: [{source: {name: a, fieldPath: data.p, options: {delimiter: x, index: 3}}, targets: [{select: {name: a}}]}]", configMap, "out of bounds"},
		"json op":          {"patchesJson6902: [{" + target + ", patch: '[{op: test, path: /data/p, value: hunter3}'}]", configMap, "kustomize:"},
		"file source":      {"secretGenerator: [{name: b, literals: [=hunter3]}]", configMap, "a literal needs a key"},
		"password in URL":  {"components: ['https://me:hun/hunter3@127.0.0.1:1/a.git']", configMap, "(hidden)@127.0.0.1"},
		"URL of a patch":   {"patches: [{path: 'http://127.0.0.1:1/a?t=hunter3'}]", configMap, "remote"},
		"in a component":   {"components: [../option]", configMap, "(the value at option/kustomization.yaml:2)"},
		"value in a path":  {"patches: [{path: parts/web-2-patch.yaml}]", configMap + "spec: {prefix: /web-2}\n", "parts/web-2-patch.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				"a/kustomization.yaml": "resources: [r.yaml]\n" + test.fields, "a/r.yaml": test.file, "a/istio.yaml": route("a"),
				"option/kustomization.yaml": "kind: Component\npatches: [{patch: '[{op: add, path: /data/q, value: \"hunter3\"}]'}]",
			})
			printsNoSecret(t, test.shown)
		})
	}
}

func TestAnErrorOfHelmShowsNoValue(t *testing.T) {
	tool(t, "helm")
	files := map[string]string{}
	for name, template := range map[string]string{
		"a": `{{ range .Values.p }}{{ end }}`, "b": `{{ fail (printf "bad %s" .Values.p) }}`, "c": `{{ tpl (printf "%s {{ x" .Values.p) . }}`,
		"d": `a: *{{ .Values.p }}`, "e": `a: { { {{ .Values.p }}: 1 }: 2 }`, "f": `{{ fail (b64enc .Values.p) }}`, "g": `{{ fail (toJson .Values) }}`,
	} {
		files[name+"/Chart.yaml"], files[name+"/values.yaml"], files[name+"/templates/t.yaml"] = chartFile, "q: 1\np: hunter2\n", template
	}
	inTree(t, files)
	if got := meshpatch("", "check . --results json"); strings.Contains(got.out+got.err, "hunter") || strings.Contains(got.out+got.err, "aHVudGVy") {
		t.Errorf("%+v", got)
	}
	t.Chdir("b")
	printsNoSecret(t, "templates/t.yaml:1:3): bad (the value at values.yaml:2)")
}

func TestAConflictShowsNoCredential(t *testing.T) {
	copyWith := func(value string) string {
		return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: b}\ndata:\n  password: " + value + "\n" +
			"  settings: |\n    " + strings.Repeat("long ", 30) + "\n    token=" + strings.Repeat("x", 40) + value + "\n"
	}
	inTree(t, map[string]string{"a.yaml": copyWith("hunter2") + copyWith("hunter3")})
	printsNoSecret(t, `the value is "(hidden)" here, but "(hidden)"`)
}

func TestAPathIsPrintedWithoutControlCharacters(t *testing.T) {
	const dir = "a\x1b[2J\u009b\u202eb"
	inTree(t, map[string]string{
		dir + "/kustomization.yaml": "resources: [f.yaml]", dir + "/f.yaml": oldFilter("a"), dir + "2/kustomization.yaml": "resources: [gone.yaml]",
	})
	commands := []string{"run target-istio version=1.24 --check -f .", "run target-istio version=1.24 --diff -f " + dir, "check " + dir + "/absent"}
	for _, format := range []string{"text", "markdown", "github"} {
		commands = append(commands, "check --istio 1.22-1.24 . --results "+format)
	}
	for _, args := range commands {
		if got := meshpatch("", args); strings.ContainsAny(got.out+got.err, "\x1b\u009b\u202e") || !strings.Contains(got.out+got.err, "[2J") {
			t.Errorf("%q: %q", args, got.out+got.err)
		}
	}
}
