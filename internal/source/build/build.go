// Package build renders a kustomization or a Helm chart. It downloads nothing (but see ToDeploy), runs no program but helm,
// and reads nothing outside the repository.
package build

import (
	"context"
	"errors"

	"sigs.k8s.io/kustomize/api/types"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Spec says what to render.
type Spec struct {
	// Dir is the resolved directory of the kustomization or the chart.
	Dir     string
	IsChart bool
	// Release is for a chart. Its options also hold for the helmCharts of a kustomization.
	Release Release
	// Overrides is for a kustomization: what a GitOps tool sets in it before the build.
	Overrides types.Kustomization
	// Listed is for a directory without a kustomization: the resources of the one that Flux generates.
	Listed []string
}

// Renderer renders the directories of one repository. It is safe for concurrent use.
type Renderer struct {
	render.Repository
	// KubeVersion and APIVersions describe the cluster to Helm.
	KubeVersion string
	APIVersions []string
	// KeepSchemaText passes the schemas of CRDs around kustomize, which is faster. They keep their own layout.
	KeepSchemaText bool
	// InflateCharts lets a kustomization list helmCharts.
	InflateCharts bool
	// RootOnly keeps a kustomization from reading files above its own directory, as kustomize does by default.
	RootOnly bool
	// ToDeploy runs Helm as Argo CD does: it validates all values, even if that downloads a schema, and the caller limits its time.
	ToDeploy bool
	// Apply, if set, runs a meshpatch config that the kustomization in dir lists as a plugin.
	Apply func(config *node.Node, dir string, stream []byte) ([]byte, error)
	// Omit, if set, gets each part that cannot be had offline. The rest is then rendered without it.
	Omit func(Missing)
	// Warn, if set, gets what helm prints beside its output.
	Warn func(text string)
}

// Render returns the manifests as one stream.
func (r Renderer) Render(ctx context.Context, spec Spec) ([]byte, error) {
	if spec.IsChart {
		stream, err := r.helm(ctx, spec.Dir, spec.Release)
		if err != nil || len(spec.Release.PostRenderers) == 0 {
			return stream, err
		}
		return r.postRenderStream(ctx, spec.Release.PostRenderers, stream)
	}
	return r.kustomize(ctx, spec)
}

// The causes for which a caller may know a remedy. Each completes a sentence.
var (
	ErrRemote     = errors.New("is remote, and meshpatch downloads nothing")
	ErrNoHelm     = errors.New("helm is not on PATH")
	ErrPlugin     = errors.New("it needs a kustomize plugin, and meshpatch runs none")
	ErrDependency = errors.New("a dependency is not in charts/, and meshpatch downloads nothing")
	ErrNoInflate  = errors.New("it lists helmCharts, which need --enable-helm")
)
