package values

import (
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Deployer is the tool that installs a release.
type Deployer string

// Helm stands for a dependency of a chart that no other deployer names.
const (
	Flux      Deployer = "Flux"
	ArgoCD    Deployer = "Argo CD"
	Kustomize Deployer = "kustomize"
	Helmfile  Deployer = "helmfile"
	Helm      Deployer = "Helm"
)

// Release is a Helm release as a repository declares it. Its chart need not be at hand.
type Release struct {
	Deployer Deployer
	// Resource is the document that declares the release.
	Resource *manifest.Resource
	// File is the resolved path of Resource's file, unless that is a manifest.
	File string
	// Node is the map in it that does: a HelmRelease's spec, an Application's source, or an item of a list.
	// ValuesKeys lead from there to its inline values. A dependency has none.
	Node       *node.Node
	ValuesKeys []string
	// Parent is the release of the chart that has this one as a dependency, under the key Alias, or is nil.
	Parent *Release
	Alias  string
	// Name is Helm's .Release.Name, and Namespace its .Release.Namespace, or "" if that is unknown.
	Name, Namespace string
	// Chart is the chart's own name, without a path or an alias.
	Chart string
	// Repository is the URL that Chart is found under, or "" if the input does not show it.
	// RepositoryName is what the declaration calls it, such as the name of a HelmRepository.
	Repository, RepositoryName string
	// Version is a version or a range as it was written. A lock file's wins over a range.
	Version string
	// Locked is true if a lock file lists the chart.
	Locked bool
	// RepositoryAt and VersionAt are the places that state them, or zero.
	RepositoryAt, VersionAt Setting
	// Parameters holds those of a generator that stand in Node as the very nodes that give them, so that an edit goes there.
	Parameters []Setting
	// Dir is the resolved directory of a chart that is at hand, and Packed its archive in a parent's charts/.
	Dir, Packed string
	// Metadata is its Chart.yaml, if it is in the repository.
	Metadata *node.Node
	// Templates returns the text of the chart's files. It is set only for a chart with dependencies, and for those.
	Templates func() (string, error)
	// Rendered is true if its output is among the resources.
	Rendered bool

	// Layers holds the values as this chart sees them, the weakest first, without the chart's defaults.
	Layers []Layer
	// Missing names each source of values or patches that the input lacks. What is not set is then unknown.
	Missing []string
	// Broken is a fault that keeps the deployer from installing it, or nil.
	Broken error
	// Inputs holds the resolved paths of the files that give values and are no layer's File.
	Inputs []string

	// PostRenderers holds the maps of kustomize's patches and images that its output passes through, in order.
	PostRenderers []Setting
	// Images holds the entries of their images, as they are written.
	Images []Setting
	Options
	// Subchart is set where the release stands for one dependency of its chart. Layers are then seen from that key.
	Subchart string
}

// Options are the settings of Helm that change what a chart renders to.
type Options struct {
	KubeVersion string
	APIVersions []string

	WithoutCRDs, WithoutHooks, WithoutTests, WithoutSchema bool
	// WithoutDefaults leaves out the chart's values.yaml.
	WithoutDefaults bool
}

// ArgoSources returns the sources that count in the spec of an Argo CD Application.
func ArgoSources(spec *node.Node) []*node.Node {
	if dry := node.Get(spec, "sourceHydrator", "drySource"); dry != nil {
		return []*node.Node{dry}
	}
	if sources := node.Items(spec, "sources"); len(sources) > 0 {
		return sources
	}
	return []*node.Node{node.Get(spec, "source")}
}
