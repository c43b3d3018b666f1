//go:build corpus

package mergeduplicates

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func ingressGateway(t *testing.T, stream string) *node.Node {
	t.Helper()
	found := slices.DeleteFunc(fntest.Load(t, stream).Select("", "Service"), func(r *manifest.Resource) bool {
		return r.Name() != "istio-ingressgateway"
	})
	if len(found) != 1 {
		t.Fatalf("%d gateway Services, want 1", len(found))
	}
	return found[0].Root()
}

func TestCorpusKubeflowDuplicate(t *testing.T) {
	for file, conflicts := range map[string][]string{
		"kubeflow/istio-1.1.6-generated.yaml": {
			"spec.ports[3].name", "spec.ports[4].name", "spec.ports[5].name", "spec.ports[6].name",
		},
		"istio/istio-1.14.6-legacy-ingress.yaml": {
			"metadata.labels.release", "spec.ports[1].targetPort", "spec.ports[2].targetPort", "spec.ports[0].name", "spec.type",
		},
	} {
		t.Run(file, func(t *testing.T) {
			generated := fntest.Corpus(t, file)
			input := generated + "\n---\n" + fntest.Corpus(t, "kubeflow/istio-1.1.6-duplicate.yaml")
			in := fntest.Namespace("istio-system")

			refused := fntest.Run(t, Definition, "{}", input, in)
			var listed []string
			for _, finding := range refused.Findings {
				listed = append(listed, finding.Field.String())
			}
			if !refused.Failed() || !slices.Equal(listed, conflicts) {
				t.Errorf("want the conflicts %v:\n%s", conflicts, refused.Text())
			}
			if checked := fntest.Check(t, Definition, input, fn.CheckOptions{}, in); !checked.Failed() {
				t.Error("check passed the duplicate")
			}

			result := fntest.Run(t, Definition, "onConflict: first", input, in)
			wantCodes(t, result, slices.Repeat([]string{"merge-value-dropped"}, len(conflicts))...)
			merged := ingressGateway(t, result.Output)
			for i, port := range node.Items(ingressGateway(t, generated), "spec", "ports") {
				if got := node.Items(merged, "spec", "ports")[i]; !contains(got, port) {
					t.Errorf("port %s became %s", node.JSON(port), node.JSON(got))
				}
			}
			if got := node.Text(merged, "metadata", "annotations", "beta.cloud.google.com/backend-config"); got != `{"ports": {"http2":"iap-backendconfig"}}` {
				t.Errorf("the annotation is %q", got)
			}
			if again := fntest.Run(t, Definition, "onConflict: first", result.Output, in); again.Output != result.Output {
				t.Error("a second run changed the output")
			}
		})
	}
}

func TestCorpusHasNoFalseDuplicates(t *testing.T) {
	for _, pattern := range []string{"istio/*.yaml", "kubeflow/*.yaml", "knative/*.yaml", "deploykf/*.yaml"} {
		for _, file := range fntest.CorpusFiles(t, pattern) {
			input := fntest.Corpus(t, file)
			if result := fntest.Run(t, Definition, "{}", input); result.Output != input || len(result.Findings) > 0 {
				t.Errorf("%s: %v\n%s", file, result.Err, result.Text())
			}
		}
	}
}

func TestCorpusTwiceOverFoldsToOnce(t *testing.T) {
	once := fntest.Corpus(t, "istio/istio-1.30.3.yaml")
	result := fntest.Run(t, Definition, "{}", once+"---\n"+once)
	wantCodes(t, result)
	if got, want := len(fntest.Load(t, result.Output).All()), len(fntest.Load(t, once).All()); got != want || !strings.HasPrefix(result.Output, once) {
		t.Errorf("%d resources, want the first %d unchanged", got, want)
	}
}
