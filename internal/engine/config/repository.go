package config

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// RepositoryKind is the kind of the file that describes a source tree.
const RepositoryKind = "Repository"

// Repository settles what cannot be inferred about a source tree. Its paths start at its own directory.
type Repository struct {
	Exclude  []string  `json:"exclude" doc:"Globs of the files and directories to leave out, as for --exclude."`
	Clusters []Cluster `json:"clusters" doc:"The units that are deployed together."`

	exists func(path string) error
}

// Cluster is the units that are one another's context.
type Cluster struct {
	Name  string `json:"name" doc:"The name to show in the upgrade table. A cluster that Argo CD or Flux objects give under this name is the same one."`
	Istio string `json:"istio" doc:"Its Istio version, or a range such as 1.22-1.26. --istio wins over it."`
	Units []Unit `json:"units" doc:"What is deployed to it."`
}

// Unit is one kustomization, chart or directory of manifests.
type Unit struct {
	Path      string   `json:"path" doc:"Its directory."`
	Values    []string `json:"values" doc:"For a chart, its values files, the weakest first."`
	Namespace string   `json:"namespace" doc:"The namespace of the Helm release, and of resources that name none."`
}

// LoadRepository reads a .meshpatch.yaml. exists says what is wrong with a path, if anything.
func LoadRepository(path string, data []byte, exists func(path string) error) (*Repository, error) {
	roots, err := manifest.ParseFile(path, data)
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 {
		return nil, &manifest.Error{Path: path, Cause: "must hold one document, with apiVersion " + APIVersion + " and kind " + RepositoryKind}
	}
	repository := &Repository{exists: exists}
	return repository, DecodeSpec(path, roots[0], RepositoryKind, repository)
}

// Validate implements Spec.
func (r *Repository) Validate() error {
	for i := range r.Clusters {
		cluster, field := &r.Clusters[i], fmt.Sprintf("clusters[%d]", i)
		if cluster.Name == "" || slices.ContainsFunc(r.Clusters[:i], func(other Cluster) bool { return other.Name == cluster.Name }) {
			return fn.Invalid(field+".name", "each cluster needs a name of its own")
		}
		cluster.Istio = check.WithLatest(cluster.Istio)
		if _, err := istio.ParseRange(cluster.Istio); cluster.Istio != "" && err != nil {
			return fn.Invalid(field+".istio", "%v", err)
		}
		for j, unit := range cluster.Units {
			if err := unit.validate(fmt.Sprintf("%s.units[%d]", field, j), r.exists); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u Unit) validate(field string, exists func(path string) error) error {
	if u.Path == "" {
		return fn.Invalid(field+".path", "is required")
	}
	if err := exists(u.Path); err != nil {
		return fn.Invalid(field+".path", "%v", err)
	}
	for i, file := range u.Values {
		if err := exists(file); err != nil {
			return fn.Invalid(fmt.Sprintf("%s.values[%d]", field, i), "%v", err)
		}
	}
	if u.Namespace != "" && !fn.IsDNSLabel(u.Namespace) {
		return fn.Invalid(field+".namespace", "%q is no namespace", u.Namespace)
	}
	return nil
}
