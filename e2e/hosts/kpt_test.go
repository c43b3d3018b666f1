package hosts

import (
	"maps"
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
		if name != "Kptfile" && name != "meshpatch.yaml" {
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

func TestKptPackageKeepsItsShape(t *testing.T) {
	dir := example(t, "kpt")
	before := snapshot(t, dir)
	succeeded(t, kptByExec(t, dir)())
	after := snapshot(t, dir)

	if got := slices.Sorted(maps.Keys(after)); !slices.Equal(got, []string{"Kptfile", "manifests.yaml", "meshpatch.yaml"}) {
		t.Errorf("the package now holds %v", got)
	}
	// The new resource sits in the file of the Service that uses it.
	wantField(t, after["manifests.yaml"], "istio-system", "BackendConfig", "metadata", "namespace")
	if after["meshpatch.yaml"] != before["meshpatch.yaml"] {
		t.Errorf("the config changed:\n%s", after["meshpatch.yaml"])
	}
	// Later versions of kpt append a status.
	contains(t, after["Kptfile"], before["Kptfile"])
	if strings.Contains(after["manifests.yaml"], "config.k") {
		t.Errorf("kpt's own annotations reached the file:\n%s", after["manifests.yaml"])
	}

	succeeded(t, kptByExec(t, dir)())
	if !maps.Equal(after, snapshot(t, dir)) {
		t.Error("a second render changed the package")
	}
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
	contains(t, result.Stdout, "enable-iap", "target-istio")
}

func TestKptValidatorNamesFileAndField(t *testing.T) {
	dir, results := example(t, "kpt"), t.TempDir()
	// No step of this package's Pipeline repairs the demo's filters.
	for _, name := range []string{"filters.yaml", "istiod.yaml"} {
		write(t, filepath.Join(dir, "mesh", name), read(t, filepath.Join(dir, "..", "demo", "manifests", name)))
	}
	before := snapshot(t, dir)
	failed(t, kpt(t, dir, "fn", "render", "--allow-exec", "--results-dir", results), "portal.identity")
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
			r.Field != nil && strings.Contains(r.Field.Path, "typed_per_filter_config") && r.ResourceRef.Name == "portal-routes"
	}) {
		t.Errorf("the validator gave no error with the file and field of the per-route entry:\n%s", text)
	}
}
