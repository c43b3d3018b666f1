//go:build corpus

package retargetistiod

import (
	"slices"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCorpusMoveEqualsHelm(t *testing.T) {
	for from, to := range map[string]string{"kubeflow-dev": "kubeflow", "kubeflow": "kubeflow-dev"} {
		result := fntest.Run(t, Definition, "istiod: {namespace: "+to+"}", fntest.Corpus(t, "istio/istio-1.22.8-ns-"+from+".yaml"))
		if result.Output != fntest.Corpus(t, "istio/istio-1.22.8-ns-"+to+".yaml") {
			t.Errorf("%s moved to %s differs from Helm's render:\n%s", from, to, result.Text())
		}
	}
}

func TestCorpusHealthyInstallsStay(t *testing.T) {
	for _, file := range []string{
		"istio/istio-1.14.6.yaml", "istio/istio-1.22.8.yaml", "istio/istio-1.30.3.yaml",
		"istio/istio-1.22.8-ns-kubeflow.yaml", "istio/istio-1.22.8-ns-kubeflow-dev.yaml",
		"kubeflow/istio-1.1.6-generated.yaml", "kubeflow/kubeflow-v1.10.2-example.yaml",
	} {
		t.Run(file, func(t *testing.T) {
			input := fntest.Corpus(t, file)
			result := fntest.Run(t, Definition, "{}", input)
			if wantCodes(t, result, ""); result.Output != input {
				t.Error("the output differs")
			}
		})
	}
}

func TestCorpusCheckRaisesNoAlarm(t *testing.T) {
	for _, folder := range []string{"istio", "kubeflow", "deploykf", "knative"} {
		for _, file := range fntest.CorpusFiles(t, folder+"/*.yaml") {
			t.Run(file, func(t *testing.T) {
				wantCodes(t, fntest.Check(t, Definition, fntest.Corpus(t, file), fn.CheckOptions{}), "")
			})
		}
	}
}

func TestCorpusKubeflowKeepsItsDenyAll(t *testing.T) {
	result := fntest.Run(t, Definition, "istiod: {namespace: mesh}", fntest.Corpus(t, "kubeflow/kubeflow-v1.10.2-example.yaml"))
	if result.Failed() || !slices.Contains(result.Codes(), rootKept.Code) || slices.Contains(result.Codes(), rootMisdirected.Code) {
		t.Errorf("the root namespace should stay:\n%s", result.Text())
	}
	wantCodes(t, fntest.Check(t, Definition, result.Output, fn.CheckOptions{}), "")
}

func TestCorpusKubeflowWouldIsolateIstiod(t *testing.T) {
	result := fntest.Run(t, Definition, "istiod: {namespace: kubeflow}", fntest.Corpus(t, "kubeflow/kubeflow-v1.10.2-example.yaml"))
	if !slices.Contains(result.Codes(), isolated.Code) {
		t.Errorf("its NetworkPolicy should be named:\n%s", result.Text())
	}
}
