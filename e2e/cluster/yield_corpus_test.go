//go:build corpus

package cluster

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// controlledObjects returns the objects of a release that controllers write into.
func controlledObjects(t *testing.T, release string) string {
	t.Helper()
	return pick(t, release, func(r *manifest.Resource) bool {
		return strings.HasSuffix(r.Kind(), "WebhookConfiguration") || r.Kind() == "Secret" && strings.HasSuffix(r.Name(), "webhook-certs") ||
			r.Kind() == "ClusterRole" && r.Peek("aggregationRule") != nil
	})
}

func TestCorpusYieldCurrentKnative(t *testing.T) {
	release := fntest.Corpus(t, "knative/serving-core-v1.23.0.yaml") + "\n---\n" + fntest.Corpus(t, "knative/net-istio-v1.23.yaml")
	provesYield(t, controlledObjects(t, release), "rules")
}

func TestCorpusYieldCurrentIstio(t *testing.T) {
	provesYield(t, controlledObjects(t, fntest.Corpus(t, "istio/istio-1.30.3.yaml")), "failurePolicy")
}

// The server no longer serves this release's v1beta1 webhooks, so they are lifted to v1, which also demands sideEffects.
func TestCorpusYieldKnative010(t *testing.T) {
	s := server(t)
	objects := controlledObjects(t, fntest.Corpus(t, "knative/serving-v0.10.0.yaml"))
	if result := s.Kubectl(t, objects, "create", "--dry-run=server", "-f", "-"); !strings.Contains(result.Stderr, "no matches for kind") {
		t.Fatalf("the server still serves v1beta1:\n%s", result.Stderr)
	}
	lifted := strings.NewReplacer("k8s.io/v1beta1", "k8s.io/v1", `"failurePolicy"`, `"sideEffects":"None","failurePolicy"`).Replace(objects)
	provesYield(t, lifted, "rules")

	// The reported outage: omission does not survive a replace, and the function says so.
	result := yielded(t, lifted, "createOnly=true")
	create := []string{"create"}
	if lost, _ := applyAround(t, s, result.Stdout, create, []string{"replace"}); !slices.Equal(lost, []string{"caBundle", "path", "rules"}) {
		t.Errorf("a replace lost %v", lost)
	}
	if !strings.Contains(result.Stderr, "kubectl create") {
		t.Errorf("no remedy was named:\n%s", result.Stderr)
	}
	if lost, second := applyAround(t, s, result.Stdout, create, create); len(lost) > 0 || !strings.Contains(second.Stderr, "AlreadyExists") {
		t.Errorf("a second create lost %v\n%s", lost, second.Stderr)
	}
}
