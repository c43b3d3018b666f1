//go:build corpus

package enableiap_test

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

const (
	kubeflow   = "kubeflow/kubeflow-v1.10.2-example.yaml"
	iapIngress = "kubeflow/gcp-v1.8.0-iap-ingress.yaml"
	http2Entry = `{"ports":{"http2":"iap-backendconfig"}}`
)

// difference returns the lines of each text between those that both start and end with.
func difference(before, after string) (removed, added []string) {
	removed, added = strings.Split(before, "\n"), strings.Split(after, "\n")
	for len(removed) > 0 && len(added) > 0 && removed[0] == added[0] {
		removed, added = removed[1:], added[1:]
	}
	for len(removed) > 0 && len(added) > 0 && removed[len(removed)-1] == added[len(added)-1] {
		removed, added = removed[:len(removed)-1], added[:len(added)-1]
	}
	return removed, added
}

func TestCorpusOnlyTheAnnotationChanges(t *testing.T) {
	for _, name := range []string{
		"istio/istio-1.14.6.yaml", "istio/istio-1.14.6-legacy-ingress.yaml", "istio/istio-1.22.8.yaml", "istio/istio-1.30.3.yaml",
		"kubeflow/istio-1.1.6-generated.yaml", "kubeflow/asm-1.4.7-istiocontrolplane.yaml", kubeflow,
	} {
		t.Run(name, func(t *testing.T) {
			input := fntest.Corpus(t, name)
			result := run(t, "ports: http2", input)
			if got := annotationsIn(t, result.Output, currentKey); !slices.Equal(got, []string{http2Entry}) {
				t.Fatalf("got %s\n%s", got, result.Text())
			}
			removed, added := difference(input, result.Output)
			for _, line := range slices.Concat(removed, added) {
				if !strings.Contains(line, "nnotations:") && !strings.Contains(line, currentKey) && strings.TrimSpace(line) != "{}" {
					t.Fatalf("the change reaches %q", line)
				}
			}
		})
	}
}

func TestCorpusOtherEntriesSurvive(t *testing.T) {
	result := run(t, "ports: http2", fntest.Corpus(t, "istio/istio-1.30.3-gateway-existing-backendconfig.yaml"))
	const want = `{"ports":{"https":"other","http2":"iap-backendconfig"},"default":"base"}`
	if got := annotationsIn(t, result.Output, currentKey); !slices.Equal(got, []string{want}) {
		t.Errorf("got %s", got)
	}
}

func TestCorpusKubeflowsOverlayIsAlreadyRight(t *testing.T) {
	input := fntest.Corpus(t, "kubeflow/gcp-v1.8.0-istiooperator-iap.yaml") + "\n---\n" + fntest.Corpus(t, iapIngress)
	if result := run(t, "ports: http2, generate: true", input); result.Output != input {
		t.Errorf("changed:\n%s", result.Text())
	}
}

func TestCorpusGateways(t *testing.T) {
	for name, want := range map[string]string{
		kubeflow:                              "istio-system/istio-ingressgateway",
		"kubeflow/istio-1.1.6-generated.yaml": "istio-ingressgateway",
		"deploykf/v0.1.5-gateway-full.yaml":   "deploykf-istio-gateway/deploykf-gateway",
		"knative/net-istio-v1.23.yaml":        "",
		"knative/serving-v0.10.0.yaml":        "",
	} {
		if got := gateway.Names(gateway.Ingress(mesh.Of(fntest.Load(t, fntest.Corpus(t, name))).Gateways())); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

// Kubeflow skips its login for a request with an Authorization header, and then asks only for some verified token.
func TestCorpusAudienceWouldOpenKubeflow(t *testing.T) {
	result := run(t, "ports: http2, "+audience, fntest.Corpus(t, kubeflow))
	wantFaults(t, result, "error iap-token-competes, error iap-token-widens-policy")
	wantText(t, result.Text(), "istio-ingressgateway-require-jwt")
}

func TestCorpusCheckRaisesNoFalseAlarm(t *testing.T) {
	for _, pattern := range []string{"istio/*.yaml", "kubeflow/*.yaml", "deploykf/*.yaml", "knative/*.yaml"} {
		for _, name := range fntest.CorpusFiles(t, pattern) {
			t.Run(name, func(t *testing.T) { wantFaults(t, check(t, fntest.Corpus(t, name)), "") })
		}
	}
}

func TestCorpusCheckFindsTheMissingAnnotation(t *testing.T) {
	input := fntest.Corpus(t, "istio/istio-1.22.8.yaml") + "\n---\n" + fntest.Corpus(t, iapIngress)
	wantFaults(t, check(t, input), "error iap-annotation-set, warning iap-bypassed")
	wantFaults(t, check(t, fixed(t, input)), "warning iap-bypassed")
}

func TestCorpusFewDocumentsAreParsed(t *testing.T) {
	set := fntest.Load(t, fntest.Corpus(t, kubeflow))
	// Mentions is true of any word once a document is parsed.
	unparsed := slices.DeleteFunc(set.All(), func(r *manifest.Resource) bool { return r.Mentions("no-such-word") })
	steps := []fn.Step{{Definition: enableiap.Definition, Config: &enableiap.Config{Ports: []string{"http2"}}}}
	if _, err := fn.Run(steps, fn.Input{Set: set}); err != nil {
		t.Fatal(err)
	}
	parsed := slices.DeleteFunc(unparsed, func(r *manifest.Resource) bool { return !r.Mentions("no-such-word") })
	t.Logf("parsed %d of %d: %s", len(parsed), len(set.All()), parsed)
	if len(parsed) == 0 || len(parsed) > 10 {
		t.Errorf("parsed %d documents", len(parsed))
	}
}
