//go:build corpus

package yieldcontrollerfields

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCorpusCheck(t *testing.T) {
	for file, codes := range map[string]string{
		"knative/serving-v0.10.0.yaml":           "yield-replace-wipes yield-replace-wipes",
		"knative/serving-core-v1.23.0.yaml":      "yield-drop-has-cost yield-drop-has-cost",
		"knative/net-istio-v1.23.yaml":           "",
		"istio/istio-1.14.6.yaml":                "",
		"istio/istio-1.22.8.yaml":                "",
		"istio/istio-1.30.3.yaml":                "",
		"deploykf/v0.1.5-pipelines.yaml":         "",
		"kubeflow/kubeflow-v1.10.2-example.yaml": "yield-field-declared yield-drop-has-cost yield-drop-has-cost",
		"deploykf/v0.1.5-gateway-full.yaml":      "",
	} {
		t.Run(file, func(t *testing.T) {
			wantCodes(t, fntest.Check(t, Definition, fntest.Corpus(t, file), fn.CheckOptions{}), codes)
		})
	}
}

// Kubeflow ships twelve aggregated roles with rules: [], one empty caBundle, and Knative's two webhooks with rules.
func TestCorpusKubeflow(t *testing.T) {
	input := fntest.Corpus(t, "kubeflow/kubeflow-v1.10.2-example.yaml")
	result := fntest.Run(t, Definition, "{}", input)
	for line, want := range map[string]int{"\nrules: []\n": 12, `caBundle: ""`: 1, "\n  rules:\n": 2} {
		if got := strings.Count(input, line) - strings.Count(result.Output, line); got != want {
			t.Errorf("%q was dropped %d times, want %d", line, got, want)
		}
	}
	wantCodes(t, fntest.Check(t, Definition, result.Output, fn.CheckOptions{}), "")
	if again := fntest.Run(t, Definition, "{}", result.Output); again.Output != result.Output {
		t.Error("a second run changed the output")
	}
}
