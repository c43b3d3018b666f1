package hosts

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// render runs a host. Stdout holds the resources that would reach the cluster, and Stderr all that a user is told.
type render func() harness.Result

// host is one way to run meshpatch, as an example ships it.
type host struct {
	name string
	// dir is the example, which holds meshpatch.yaml. manifests is its input, from there.
	dir, manifests string
	// prepare makes the changes to the example that the host's page describes.
	prepare func(t *testing.T, dir string) render
}

const (
	base          = "../kustomize/base/manifests.yaml"
	chartTemplate = "templates/manifests.yaml"
)

var hosts = []host{
	{"kpt by exec", "kpt", "manifests.yaml", kptByExec},
	{"kpt by image", "kpt", "manifests.yaml", kptByImage},
	{"kustomize by exec", "kustomize", base, kustomizeByExec},
	{"kustomize by container", "kustomize", base, kustomizeByContainer},
	{"kustomize legacy plugin", "kustomize", base, legacyPlugin("kustomize", "build")},
	{"kubectl legacy plugin", "kustomize", base, legacyPlugin("kubectl", "kustomize")},
	{"Helm 3", "helm", chartTemplate, helm3},
	{"Helm 4", "helm", chartTemplate, helm4},
	{"Argo CD kustomize", "argocd/overlay", "../" + base, argoApplication("kustomize.yaml")},
	{"Argo CD Helm", "helm", chartTemplate, argoApplication("helm.yaml")},
	{"Argo CD directory", "demo", "manifests/all.yaml", argoApplication("directory.yaml")},
	{"Config Sync exec", "configsync/exec", "../" + base, configSyncExec},
	{"Config Sync from CI", "configsync", base, renderScript(base)},
	{"Flux from CI", "flux", base, fluxFromCI},
}

func eachHost(t *testing.T, test func(t *testing.T, h host, dir string)) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) { test(t, h, example(t, h.dir)) })
	}
}

func succeeded(t *testing.T, result harness.Result) string {
	t.Helper()
	if result.ExitCode != 0 {
		t.Fatalf("exit %d:\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func TestExamplesRun(t *testing.T) {
	eachHost(t, func(t *testing.T, h host, dir string) {
		patched(t, succeeded(t, h.prepare(t, dir)()))
	})
}

// useConfig gives the example in dir the name and steps of another Pipeline, and keeps its annotations.
func useConfig(t *testing.T, dir, pipeline string) {
	t.Helper()
	path := filepath.Join(dir, "meshpatch.yaml")
	config, other := yaml.MustParse(read(t, path)), yaml.MustParse(pipeline)
	must(t, config.SetName(other.GetName()))
	must(t, config.PipeE(yaml.SetField("spec", other.Field("spec").Value)))
	write(t, path, config.MustString())
}

// useInput makes text all that the example in dir renders.
func useInput(t *testing.T, h host, dir, text string) {
	t.Helper()
	must(t, os.RemoveAll(filepath.Join(dir, "manifests")))
	write(t, filepath.Join(dir, h.manifests), text)
}

func TestEveryHostGivesTheSameResources(t *testing.T) {
	demo := filepath.Join(harness.Root(t), "examples", "demo")
	input := concatenate(t, filepath.Join(demo, "manifests"))
	want := shell(t, demo).Must(t, harness.Binary(t), "run", "-c", "meshpatch.yaml", "-f", "manifests").Stdout
	demoIsPatched(t, want)

	eachHost(t, func(t *testing.T, h host, dir string) {
		useInput(t, h, dir, input)
		useConfig(t, dir, read(t, filepath.Join(demo, "meshpatch.yaml")))
		sameResources(t, want, succeeded(t, h.prepare(t, dir)()))
	})
}

// demoIsPatched checks for the work of all three of the demo's steps.
func demoIsPatched(t *testing.T, stream string) {
	t.Helper()
	patched(t, stream)
	contains(t, stream, "name: envoy.filters.http.router")
}

// failsLate edits a route in its first step and fails in its second.
const failsLate = `
metadata: {name: fails-late}
spec:
  steps:
    - {kind: SetResponseHeaders, spec: {set: {x-frame-options: DENY}}}
    - {kind: EnableIAP, spec: {ports: [no-such-port]}}
`

func TestAFailingFunctionFailsEveryHost(t *testing.T) {
	eachHost(t, func(t *testing.T, h host, dir string) {
		useConfig(t, dir, failsLate)
		write(t, filepath.Join(dir, "rendered", "manifests.yaml"), "# from the last good run\n")
		render := h.prepare(t, dir)
		before := snapshot(t, dir)
		failed(t, render(), "no-such-port")
		if !maps.Equal(before, snapshot(t, dir)) {
			t.Error("the failed run changed the package")
		}
	})
}
