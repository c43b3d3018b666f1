//go:build corpus

package cluster

import (
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

func TestCorpusMergedKubeflowServiceIsAccepted(t *testing.T) {
	s := server(t)
	for _, file := range []string{"kubeflow/istio-1.1.6-generated.yaml", "istio/istio-1.14.6-legacy-ingress.yaml"} {
		both := fntest.Corpus(t, file) + "\n---\n" + fntest.Corpus(t, "kubeflow/istio-1.1.6-duplicate.yaml")
		for _, policy := range []string{"first", "last"} {
			output := harness.Command{Stdin: both}.Must(t, harness.Binary(t), "run", "merge-duplicates", "onConflict="+policy, "-n", "istio-system").Stdout
			accept(t, s, pick(t, output, func(r *manifest.Resource) bool { return r.Is("", "Service") && r.Name() == "istio-ingressgateway" }))
		}
	}
}

func TestCorpusGatewaysWithIAPAreAccepted(t *testing.T) {
	s := serverForIAP(t)
	for _, file := range []string{"istio/istio-1.14.6.yaml", "istio/istio-1.22.8.yaml", "istio/istio-1.30.3.yaml"} {
		output := harness.Command{Stdin: fntest.Corpus(t, file)}.Must(t, harness.Binary(t), "run", "enable-iap",
			"ports=http2", "generate=true", "neg=true", "audience=/projects/1/global/backendServices/2").Stdout
		written := pick(t, output, func(r *manifest.Resource) bool {
			return r.Annotation(fn.GeneratedBy) != "" || r.Annotation(gateway.BackendConfigKey) != ""
		})
		if count := len(fntest.Load(t, written).All()); count != 4 {
			t.Errorf("%s: %d resources, want the Service, the BackendConfig and two policies", file, count)
		}
		accept(t, s, written)
	}
}
