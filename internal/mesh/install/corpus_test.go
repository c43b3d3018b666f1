//go:build corpus

package install_test

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCorpusControlPlanes(t *testing.T) {
	for file, want := range map[string]string{
		"kubeflow/istio-1.1.6-generated.yaml":        " default 1.1.6 istio-system",
		"kubeflow/asm-1.4.7-istiocontrolplane.yaml":  "istio-system default 1.4.7 istio-system",
		"kubeflow/gcp-v1.8.0-istiooperator-iap.yaml": "istio-system default  istio-system",
		"kubeflow/kubeflow-v1.10.2-example.yaml":     "istio-system default 1.26.1 istio-system",
		"istio/istio-1.14.6.yaml":                    "istio-system default 1.14.6 istio-system",
		"istio/istio-1.22.8-ns-kubeflow-dev.yaml":    "kubeflow-dev default 1.22.8 kubeflow-dev",
		"istio/istio-1.30.3.yaml":                    "istio-system default 1.30.3 istio-system",
		"istio/istio-1.14.6-legacy-ingress.yaml":     "",
		"knative/serving-core-v1.23.0.yaml":          "",
	} {
		if got := strings.Join(describe(t, fntest.Corpus(t, file)), "; "); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}
