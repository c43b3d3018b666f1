//go:build corpus

package krm_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCorpusBothPathsGiveTheSameValues(t *testing.T) {
	for _, name := range []string{"kubeflow/kubeflow-v1.10.2-example.yaml", "istio/istio-1.14.6.yaml", "deploykf/v0.1.2-gateway-full.yaml"} {
		resources, err := (&kio.ByteReader{Reader: strings.NewReader(fntest.Corpus(t, name))}).Read()
		if err != nil {
			t.Fatal(err)
		}
		var list strings.Builder
		err = kio.ByteWriter{
			Writer: &list, KeepReaderAnnotations: true, WrappingKind: kio.ResourceListKind, WrappingAPIVersion: kio.ResourceListAPIVersion,
			FunctionConfig: yaml.MustParse(`
apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
spec:
  steps:
  - kind: EnableIAP
  - {kind: SetResponseHeaders, spec: {set: {x-frame-options: DENY}, optional: true}}
  - {kind: TargetIstio, spec: {version: "1.17"}}
`),
		}.Write(resources)
		if err != nil {
			t.Fatal(err)
		}
		if output, err := bothWays(t, list.String()); err != nil || !strings.Contains(output, "iap-backendconfig") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
