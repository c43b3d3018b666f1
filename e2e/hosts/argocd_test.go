package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

func argoApplication(file string) func(*testing.T, string) render {
	return func(t *testing.T, dir string) render {
		root := dir[:strings.LastIndex(dir, "/examples/")]
		return func() harness.Result {
			return generate(t, root, read(t, filepath.Join(root, "examples", "argocd", file)))
		}
	}
}

// application returns an Application for path that names the plugin, with parameters in flow style.
func application(path string, parameters ...string) string {
	return `
metadata: {name: store, namespace: team}
spec:
  project: default
  destination: {namespace: istio-system}
  source:
    repoURL: https://git.example.com/platform.git
    path: ` + path + `
    plugin:
      name: meshpatch
      parameters: [` + strings.Join(parameters, ", ") + "]\n"
}

const showsItsInput = `apiVersion: v1
kind: ConfigMap
metadata:
  name: input
data:
  release: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  gke: {{ .Capabilities.APIVersions.Has "cloud.google.com/v1" | quote }}
  order: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }}
  note: {{ .Values.note | quote }}
`

func TestArgoCDHelmGetsTheApplication(t *testing.T) {
	root := checkout(t)
	write(t, filepath.Join(root, "examples", "helm", "templates", "input.yaml"), showsItsInput)
	write(t, filepath.Join(root, "env", `a, "b".yaml`), "{a: file, b: file, c: file}")
	const note = `{$(id); a=b,c\d}`
	output := succeeded(t, generate(t, root, application("examples/helm",
		`{name: values-files, array: ['../../env/a, "b".yaml']}`,
		`{name: values, string: "{b: inline, c: inline}"}`,
		`{name: set, map: {c: set, note: '`+note+`'}}`)))
	patched(t, output)
	for key, want := range map[string]string{
		"release": "store", "namespace": "istio-system", "kubernetes": "v1.31.2", "gke": "true",
		"order": "file inline set", "note": note,
	} {
		wantField(t, output, want, "ConfigMap", "data", key)
	}

	output = succeeded(t, generate(t, root, application("examples/helm",
		`{name: release-name, string: other}`, `{name: values, string: "{a: x}"}`)))
	wantField(t, output, "other", "ConfigMap", "data", "release")
}

const localConfig = `{apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {config.kubernetes.io/local-config: "true"}}}`

func TestArgoCDDirectory(t *testing.T) {
	root := checkout(t)
	dir := filepath.Join(root, "examples", "kpt")
	// The destination namespace has to stand in for these.
	replace(t, filepath.Join(dir, "manifests.yaml"), "  namespace: istio-system\n", "")
	write(t, filepath.Join(root, "env", "prod.yaml"), strings.Replace(read(t, filepath.Join(dir, "meshpatch.yaml")),
		"ports: [http2]", "ports: [http2], service: {name: istio-ingressgateway, namespace: istio-system}, oauthSecret: prod", 1))
	write(t, filepath.Join(dir, "values.yaml"), "replicas: 2\n")
	write(t, filepath.Join(dir, "local.yaml"), localConfig+"\n---\n{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}")
	write(t, filepath.Join(dir, "accounts", "a.json"), `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}}`)

	output := succeeded(t, generate(t, root, application("examples/kpt", "{name: config, string: ../../env/prod.yaml}")))
	patched(t, output)
	wantField(t, output, "prod", "BackendConfig", "spec", "iap", "oauthclientCredentials", "secretName")
	wantField(t, output, "a", "ServiceAccount", "metadata", "name")
	if got := len(parse(t, output)); got != 4 {
		t.Errorf("want the Service, BackendConfig, VirtualService and ServiceAccount; got:\n%s", output)
	}
}

func TestArgoCDLeavesOtherApplicationsAlone(t *testing.T) {
	root := checkout(t)
	must(t, os.Remove(filepath.Join(root, "examples", "kpt", "meshpatch.yaml")))
	unnamed, _, _ := strings.Cut(application("examples/kpt"), "    plugin:")
	sameResources(t, read(t, filepath.Join(root, "examples", "kpt", "manifests.yaml")), succeeded(t, generate(t, root, unnamed)))
}

func TestArgoCDRefusals(t *testing.T) {
	root := checkout(t)
	useConfig(t, filepath.Join(root, "examples", "kpt"), warns)
	succeeded(t, generate(t, root, application("examples/kpt")))
	const merge = "apiVersion: meshpatch.dev/v1alpha1\nkind: MergeDuplicates\nmetadata: {name: merge}\n"
	write(t, filepath.Join(root, "empty", "meshpatch.yaml"), merge)
	write(t, filepath.Join(root, "empty", "local.yaml"), localConfig)
	write(t, filepath.Join(root, "reads", "meshpatch.yaml"), merge+"spec: {files: [../../other.yaml]}\n")
	write(t, filepath.Join(root, "stray", "meshpatch.yaml"), merge)
	write(t, filepath.Join(root, "stray", "a.yaml"), "{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n---\napiVersion: v1\nKind: Namespace\n")
	write(t, filepath.Join(root, "umbrella", "meshpatch.yaml"), merge)
	write(t, filepath.Join(root, "umbrella", "Chart.yaml"), "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: b, version: 1.0.0}]}")
	must(t, os.Remove(filepath.Join(root, "examples", "flux", "meshpatch.yaml")))

	for name, test := range map[string]struct{ application, reason string }{
		"a warning under strict":               {application("examples/kpt", `{name: strict, string: "true"}`), "iap-"},
		"a misspelt parameter":                 {application("examples/helm", `{name: value-files, array: [a]}`), "did you mean"},
		"a config outside":                     {application("examples/kpt", `{name: config, string: ../../../a.yaml}`), "outside the repository"},
		"a config's file outside":              {application("reads"), "outside the repository"},
		"a flag as a release name":             {application("examples/helm", `{name: release-name, string: --help}`), "invalid release name"},
		"named, but no config":                 {application("examples/flux"), "could not find"},
		"a config listed in the kustomization": {application("examples/kustomize"), "take it out of the kustomization"},
		"a document that is no object":         {application("stray"), "a.yaml:3: this document is not a Kubernetes object"},
		"a dependency not committed":           {application("umbrella"), "commit charts/"},
		"nothing to deploy":                    {application("empty"), "no cluster objects"},
	} {
		t.Run(name, func(t *testing.T) { failed(t, generate(t, root, test.application), test.reason) })
	}
}

// The flag is for whoever installs the plugin, so this test runs the command without the shipped plugin.yaml.
func TestArgoCDChartInAKustomization(t *testing.T) {
	harness.Tool(t, "kustomize")
	harness.Tool(t, "helm")
	dir := example(t, "argocd/overlay")
	must(t, os.CopyFS(filepath.Join(dir, "charts", "shop"), os.DirFS(filepath.Join(dir, "..", "..", "helm"))))
	write(t, filepath.Join(dir, "charts", "shop", "templates", "input.yaml"), showsItsInput)
	write(t, filepath.Join(dir, "kustomization.yaml"), "helmCharts: [{name: shop, releaseName: shop, namespace: shop}]\n")
	user := shell(t, dir, "KUBE_VERSION=1.31.2", "KUBE_API_VERSIONS=v1,cloud.google.com/v1")

	failed(t, user.Run(t, harness.Binary(t), "argocd"), "--enable-helm", "plugin.yaml")
	output := succeeded(t, user.Run(t, harness.Binary(t), "argocd", "--enable-helm"))
	patched(t, output)
	wantField(t, output, "v1.31.2", "ConfigMap", "data", "kubernetes")
	wantField(t, output, "true", "ConfigMap", "data", "gke")
}
