package values

import "meshpatch.dev/meshpatch/internal/yaml/manifest"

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
	// Name is Helm's .Release.Name, and Namespace its .Release.Namespace, or "" if that is unknown.
	Name, Namespace string
	// Chart is the chart's own name, without a path or an alias.
	Chart string
	// Repository is the URL that Chart is found under, or "" if the input does not show it.
	// RepositoryName is what the declaration calls it, such as the name of a HelmRepository.
	Repository, RepositoryName string
	// Version is a version or a range as it was written. A lock file's wins over a range.
	Version string
	// RepositoryAt and VersionAt are the places that state them, or zero.
	RepositoryAt, VersionAt Setting
	// Layers holds the values as this chart sees them, the weakest first, without the chart's defaults.
	Layers []Layer
	// Missing names each source of values or patches that the input lacks. What is not set is then unknown.
	Missing []string
}
