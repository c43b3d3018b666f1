// Package charts compares meshpatch's output with what Helm renders from Istio's own charts.
package charts

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/functions/retargetistiod"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

type install struct{ namespace, revision string }

// render runs Helm on the charts of the istio.io/istio module.
func render(t *testing.T, at install, istioNamespace string, settings ...string) string {
	t.Helper()
	var run harness.Command
	run.Must(t, "go", "mod", "download", "istio.io/istio")
	module := strings.TrimSpace(run.Must(t, "go", "list", "-m", "-f", "{{.Dir}}", "istio.io/istio").Stdout)
	settings = append(settings, "global.istioNamespace="+istioNamespace, "defaultRevision="+at.revision, "base.enableCRDTemplates=false")
	if at.revision != "default" {
		settings = append(settings, "revision="+at.revision)
	}
	var stream string
	for _, chart := range []string{"base", "istio-control/istio-discovery"} {
		stream += run.Must(t, harness.Tool(t, "helm"), "template", "istio", filepath.Join(module, "manifests", "charts", chart),
			"--namespace", at.namespace, "--kube-version", "1.34.0", "--set", strings.Join(settings, ",")).Stdout
	}
	return stream
}

// sameValues compares two streams, less the ConfigMap that only records how Helm was called.
func sameValues(t *testing.T, got, want string) {
	t.Helper()
	gotSet, wantSet := fntest.Load(t, got), fntest.Load(t, want)
	if len(gotSet.All()) != len(wantSet.All()) {
		t.Errorf("got %d resources, want %d", len(gotSet.All()), len(wantSet.All()))
	}
	for _, wanted := range wantSet.All() {
		switch found := gotSet.Namesake(wanted.Root()); {
		case found == nil:
			t.Errorf("%s is missing", wanted)
		case !isRecord(wanted) && !node.Equal(found.Root(), wanted.Root()):
			t.Errorf("%s differs from Helm's", wanted)
		}
	}
}

func isRecord(r *manifest.Resource) bool { return r.Peek("data", "merged-values") != nil }

func TestMoveEqualsFreshRender(t *testing.T) {
	settings := []string{"revisionTags={stable,default}", "experimental.stableValidationPolicy=true", "global.networkPolicy.enabled=true", "autoscaleMin=2"}
	installs := []install{{"istio-system", "default"}, {"kubeflow", "default"}, {"kubeflow", "blue"}, {"istio-system", "1-30-0"}}
	rendered := map[install]string{}
	for _, at := range installs {
		rendered[at] = render(t, at, at.namespace, settings...)
	}
	for _, from := range installs {
		for _, to := range installs {
			t.Run(fmt.Sprint(from, "to", to), func(t *testing.T) {
				spec := fmt.Sprintf("istiod: {namespace: %s, revision: %s}", to.namespace, to.revision)
				result := fntest.Run(t, retargetistiod.Definition, spec, rendered[from])
				if result.Failed() {
					t.Fatal(result.Text())
				}
				sameValues(t, result.Output, rendered[to])
			})
		}
	}
}

func TestRenderWithoutIstioNamespaceIsRepaired(t *testing.T) {
	at := install{"kubeflow", "default"}
	broken := render(t, at, "istio-system")
	if !fntest.Check(t, retargetistiod.Definition, broken, fn.CheckOptions{}).Failed() {
		t.Error("check found no error")
	}
	// A repair keeps names, so that it orphans nothing.
	want := strings.Replace(render(t, at, at.namespace), "istio-validator-kubeflow", "istio-validator-istio-system", 1)
	sameValues(t, fntest.Run(t, retargetistiod.Definition, "{}", broken).Output, want)
}
