package hosts

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
)

// kpt runs kpt in the package. Stdout holds the package's cluster objects, if it succeeds.
func kpt(t *testing.T, dir string, args ...string) harness.Result {
	t.Helper()
	result := shell(t, dir).Run(t, harness.Tool(t, "kpt"), args...)
	if result.ExitCode != 0 {
		return result
	}
	for name, text := range snapshot(t, dir) {
		if filepath.Base(name) != "Kptfile" && name != "meshpatch.yaml" {
			result.Stdout += "---\n" + text
		}
	}
	return result
}

func kptByExec(t *testing.T, dir string) render {
	return func() harness.Result { return kpt(t, dir, "fn", "render", "--allow-exec") }
}

func kptByImage(t *testing.T, dir string) render {
	replace(t, filepath.Join(dir, "Kptfile"), "exec: meshpatch", "image: "+image(t))
	return func() harness.Result { return kpt(t, dir, "fn", "render", "--image-pull-policy=never") }
}

const localSettings = `apiVersion: v1
kind: ConfigMap
metadata:
  name: setters # for another function
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  replicas: "2"
`

func TestKptPackageKeepsItsShape(t *testing.T) {
	dir := example(t, "kpt")
	write(t, filepath.Join(dir, "settings", "local.yaml"), localSettings)
	before := snapshot(t, dir)
	succeeded(t, kptByExec(t, dir)())
	after := snapshot(t, dir)

	const generated = "istio-system/backendconfig_iap-backendconfig.yaml"
	want := []string{"Kptfile", generated, "manifests.yaml", "meshpatch.yaml", "settings/local.yaml"}
	if got := slices.Sorted(maps.Keys(after)); !slices.Equal(got, want) {
		t.Errorf("the package now holds %v", got)
	}
	wantField(t, after[generated], "istio-system", "BackendConfig", "metadata", "namespace")
	for _, name := range []string{"meshpatch.yaml", "settings/local.yaml"} {
		if after[name] != before[name] {
			t.Errorf("%s changed:\n%s", name, after[name])
		}
	}
	// Later versions of kpt append a status.
	contains(t, after["Kptfile"], before["Kptfile"])
	if strings.Contains(after["manifests.yaml"]+after[generated], "config.k") {
		t.Errorf("kpt's own annotations reached the file:\n%s", after["manifests.yaml"])
	}

	must(t, os.Rename(filepath.Join(dir, generated), filepath.Join(dir, "moved.yaml")))
	after = snapshot(t, dir)
	succeeded(t, kptByExec(t, dir)())
	if !maps.Equal(after, snapshot(t, dir)) {
		t.Error("a second render changed the package")
	}
}

// The usual way to patch a package that is fetched from upstream: from a parent package.
func TestKptPatchesASubpackageInPlace(t *testing.T) {
	dir := example(t, "kpt")
	write(t, filepath.Join(dir, "upstream", "Kptfile"), "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: upstream\n")
	must(t, os.Rename(filepath.Join(dir, "manifests.yaml"), filepath.Join(dir, "upstream", "manifests.yaml")))
	patched(t, succeeded(t, kptByExec(t, dir)()))
	contains(t, read(t, filepath.Join(dir, "upstream", "manifests.yaml")), "x-frame-options", "cloud.google.com/backend-config")
}

func TestKptRemovesWhatAStepNoLongerGenerates(t *testing.T) {
	dir := example(t, "kpt")
	patched(t, succeeded(t, kptByExec(t, dir)()))
	replace(t, filepath.Join(dir, "meshpatch.yaml"), "generate: true", "generate: true, backendConfig: renamed")
	wantField(t, succeeded(t, kptByExec(t, dir)()), "renamed", "BackendConfig", "metadata", "name")
}

func TestKptConfigMap(t *testing.T) {
	dir := example(t, "kpt")
	replace(t, filepath.Join(dir, "Kptfile"), "  validators:", `    - exec: meshpatch
      configMap:
        function: set-response-headers
        name: build
        set.x-build: "0123"
  validators:`)
	output := succeeded(t, kptByExec(t, dir)())
	patched(t, output)
	wantField(t, output, "0123", "VirtualService", "spec", "http", "0", "headers", "response", "set", "x-build")
}

func TestKptEval(t *testing.T) {
	t.Run("image and config file", func(t *testing.T) {
		patched(t, succeeded(t, kpt(t, example(t, "kpt"),
			"fn", "eval", "--image", image(t), "--image-pull-policy=never", "--fn-config", "meshpatch.yaml")))
	})
	t.Run("exec and pairs", func(t *testing.T) {
		output := succeeded(t, kpt(t, example(t, "kpt"),
			"fn", "eval", "--exec", "meshpatch", "--", "function=enable-iap", "ports=http2", "backendConfig=mine"))
		contains(t, field(t, output, "Service", "metadata", "annotations", "cloud.google.com/backend-config"), `"http2"`, `"mine"`)
	})
}

func TestKptDoc(t *testing.T) {
	result := shell(t, t.TempDir()).Must(t, harness.Tool(t, "kpt"), "fn", "doc", "--image", image(t))
	contains(t, result.Stdout, "functionConfig", "meshpatch.dev/v1alpha1", "kpt fn eval", "enable-iap", "target-istio")
}

func TestKptValidatorNamesFileAndField(t *testing.T) {
	dir, results := example(t, "kpt"), t.TempDir()
	// No step of this package's Pipeline repairs the demo's filters.
	for _, name := range []string{"filters.yaml", "istiod.yaml"} {
		write(t, filepath.Join(dir, "mesh", name), read(t, filepath.Join(dir, "..", "demo", "manifests", name)))
	}
	before := snapshot(t, dir)
	failed(t, kpt(t, dir, "fn", "render", "--allow-exec", "--results-dir", results), "envoy.router")
	if !maps.Equal(before, snapshot(t, dir)) {
		t.Error("the failed render changed the package")
	}

	var report struct {
		Items []struct{ Results []framework.Result }
	}
	text := read(t, filepath.Join(results, "results.yaml"))
	must(t, yaml.Unmarshal([]byte(text), &report))
	if len(report.Items) != 2 || !slices.ContainsFunc(report.Items[1].Results, func(r framework.Result) bool {
		return r.Severity == framework.Error && r.File != nil && r.File.Path == "mesh/filters.yaml" &&
			r.Field != nil && strings.Contains(r.Field.Path, "subFilter") && r.ResourceRef.Name == "login"
	}) {
		t.Errorf("the validator gave no error with the file and field of the old filter name:\n%s", text)
	}
}
