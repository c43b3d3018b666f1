package hosts

import (
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

const (
	execFunction       = "exec: {path: meshpatch}"
	functionAnnotation = "  annotations:\n    config.kubernetes.io/function: |\n      " + execFunction + "\n"
)

func kustomize(t *testing.T, dir string, flags ...string) render {
	return func() harness.Result {
		return shell(t, dir).Run(t, harness.Tool(t, "kustomize"), append([]string{"build"}, flags...)...)
	}
}

func kustomizeByExec(t *testing.T, dir string) render {
	return kustomize(t, dir, "--enable-alpha-plugins", "--enable-exec")
}

func kustomizeByContainer(t *testing.T, dir string) render {
	replace(t, filepath.Join(dir, "meshpatch.yaml"), execFunction, "container: {image: "+image(t)+"}")
	return kustomize(t, dir, "--enable-alpha-plugins")
}

func legacyPlugin(tool, command string) func(*testing.T, string) render {
	return func(t *testing.T, dir string) render {
		replace(t, filepath.Join(dir, "meshpatch.yaml"), functionAnnotation, "")
		home := t.TempDir()
		symlink(t, harness.Binary(t), filepath.Join(home, "meshpatch.dev", "v1alpha1", "pipeline", "Pipeline"))
		return func() harness.Result {
			return shell(t, dir, "KUSTOMIZE_PLUGIN_HOME="+home).Run(t, harness.Tool(t, tool), command, "--enable-alpha-plugins")
		}
	}
}

func TestGuardFailsABuildThatSkipsTheFunction(t *testing.T) {
	dir := example(t, "kustomize")
	failed(t, kustomize(t, dir, "--enable-alpha-plugins")(), "meshpatch did not run")
	failed(t, shell(t, dir).Run(t, harness.Tool(t, "kubectl"), "kustomize", "--enable-alpha-plugins"), "meshpatch did not run")

	write(t, filepath.Join(dir, "kustomization.yaml"), "resources: [base]\ntransformers: [meshpatch.yaml]\n")
	if output := succeeded(t, kustomize(t, dir, "--enable-alpha-plugins")()); strings.Contains(output, "DENY") {
		t.Error("kustomize no longer skips the function, so the guard is not needed")
	}
}

func TestKustomizeKeepsItsOwnWork(t *testing.T) {
	dir := example(t, "kustomize")
	path := filepath.Join(dir, "kustomization.yaml")
	write(t, path, read(t, path)+"namePrefix: blue-\nconfigMapGenerator:\n  - {name: settings, literals: [a=b]}\n")
	output := succeeded(t, kustomizeByExec(t, dir)())
	patched(t, output)
	// The hash is added after the function, and only if kustomize's annotations came back.
	contains(t, field(t, output, "ConfigMap", "metadata", "name"), "blue-settings-")
}

func TestKustomizeShowsWarnings(t *testing.T) {
	dir := example(t, "kustomize")
	useConfig(t, dir, warns)
	result := kustomizeByExec(t, dir)()
	succeeded(t, result)
	contains(t, result.Stderr, "warning", "iap-")
}

// warns names a BackendConfig that the input lacks.
const warns = `
metadata: {name: warns}
spec:
  steps:
    - {kind: EnableIAP, spec: {ports: [http2]}}
`

func TestKustomizeGenerator(t *testing.T) {
	dir := example(t, "kustomize")
	write(t, filepath.Join(dir, "extra.yaml"), `apiVersion: v1
kind: Service
metadata:
  name: istio-ingressgateway
  namespace: istio-system
  labels: {team: edge}
`)
	write(t, filepath.Join(dir, "merge.yaml"), `apiVersion: meshpatch.dev/v1alpha1
kind: MergeDuplicates
metadata:
  name: merge
`+functionAnnotation+`spec:
  files: [base/manifests.yaml, extra.yaml]
`)
	replace(t, filepath.Join(dir, "kustomization.yaml"), "resources:\n  - base\n", "generators:\n  - merge.yaml\nresources:\n")
	// Without the guard this build would succeed and print nothing.
	failed(t, kustomize(t, dir, "--enable-alpha-plugins")(), "meshpatch did not run")

	output := succeeded(t, kustomizeByExec(t, dir)())
	patched(t, output)
	wantField(t, output, "edge", "Service", "metadata", "labels", "team")
	wantField(t, output, "ingressgateway", "Service", "metadata", "labels", "istio")
}

func TestKustomizeGeneratesAFilterFromAContainer(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "kustomization.yaml"), "generators: [meshpatch.yaml]\nlabels: [{pairs: {team: edge}}]\n")
	write(t, filepath.Join(dir, "meshpatch.yaml"), `apiVersion: meshpatch.dev/v1alpha1
kind: RewriteAuthRedirects
metadata:
  name: api
`+functionAnnotation+`spec:
  hosts: [api.example.com]
  gateway: {namespace: istio-system, selector: {istio: ingressgateway}}
`)
	output := succeeded(t, kustomizeByContainer(t, dir)())
	wantField(t, output, "edge", "EnvoyFilter", "metadata", "labels", "team")
	if len(parse(t, output)) != 1 {
		t.Errorf("want only the EnvoyFilter, got:\n%s", output)
	}
}

func TestKustomizeCheck(t *testing.T) {
	dir := example(t, "kustomize")
	write(t, filepath.Join(dir, "meshpatch.yaml"), "apiVersion: meshpatch.dev/v1alpha1\nkind: Check\nmetadata:\n  name: check\n"+functionAnnotation)
	manifests := filepath.Join(dir, base)
	sameResources(t, read(t, manifests), succeeded(t, kustomizeByExec(t, dir)()))

	write(t, manifests, concatenate(t, filepath.Join(dir, "..", "demo", "manifests")))
	failed(t, kustomizeByExec(t, dir)(), "istio-system/login", "envoy.router")
}
