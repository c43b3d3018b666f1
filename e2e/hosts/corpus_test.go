//go:build corpus

package hosts

import (
	"path/filepath"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// The demo's three steps on Istio 1.14.6 and the deployKF gateway that it cannot take.
func TestCorpusEveryHostGivesTheSameResources(t *testing.T) {
	const pipeline = `
apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
metadata: {name: real}
spec:
  steps:
    - {kind: EnableIAP, spec: {service: {name: istio-ingressgateway, namespace: istio-system}, ports: [http2], generate: true, neg: true}}
    - {kind: SetResponseHeaders, spec: {set: {x-frame-options: DENY}}}
    - {kind: TargetIstio}
`
	input := fntest.Corpus(t, "istio/istio-1.14.6.yaml") + "\n---\n" + fntest.Corpus(t, "deploykf/v0.1.2-gateway-full.yaml")
	config := filepath.Join(t.TempDir(), "meshpatch.yaml")
	write(t, config, pipeline)
	want := harness.Command{Stdin: input}.Must(t, harness.Binary(t), "run", "-c", config).Stdout
	contains(t, want, "kind: BackendConfig", "x-frame-options: DENY", "filter_metadata")

	eachHost(t, func(t *testing.T, h host, dir string) {
		text := input
		if h.manifests == chartTemplate {
			// Istio's injection templates are not Helm's to expand.
			text = strings.ReplaceAll(input, "{{", "{{`{{`}}")
		}
		useInput(t, h, dir, text)
		useConfig(t, dir, pipeline)
		sameResources(t, want, succeeded(t, h.prepare(t, dir)()))
	})
}
