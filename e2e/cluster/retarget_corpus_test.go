//go:build corpus

package cluster

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func TestCorpusStaleValidator(t *testing.T) {
	showStaleValidator(t, fntest.Corpus(t, "istio/istio-1.22.8-ns-kubeflow-dev.yaml"), fntest.Corpus(t, "istio/istio-1.22.8-ns-kubeflow.yaml"))
}
