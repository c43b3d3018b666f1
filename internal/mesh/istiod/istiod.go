// Package istiod finds the Istio control planes that a set of manifests installs.
package istiod

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

const (
	// DefaultNamespace is where Istio is installed, and its root namespace, unless the user says otherwise.
	DefaultNamespace = "istio-system"
	// DefaultRevision is the revision of an install that names none.
	DefaultRevision = "default"
	// RevisionLabel holds the revision on the resources of a control plane.
	RevisionLabel = "istio.io/rev"
)

// ControlPlane is one istiod, or one Pilot from before Istio 1.5.
type ControlPlane struct {
	// Resource is the Deployment or, if the input holds none, the IstioOperator.
	Resource *manifest.Resource
	// Namespace is "" when the Deployment names none and the set has no default.
	Namespace string
	// Revision is never empty.
	Revision string
	// Version is such as "1.22.8" or "1.22", without a suffix like "-distroless". It is "" if unknown.
	Version string
	// RootNamespace is the namespace whose EnvoyFilters and policies reach the whole mesh. It is never empty.
	RootNamespace string
}

// Rendered reports whether the input holds the control plane's own Deployment.
func (c ControlPlane) Rendered() bool { return c.Resource.Kind() == "Deployment" }

// Find returns one control plane for each namespace and revision: Deployments first, in input order.
// It parses the Deployments that may be an istiod, their mesh ConfigMaps and the IstioOperators.
func Find(set *manifest.Set) []ControlPlane {
	var planes []ControlPlane
	for _, found := range slices.Concat(fromDeployments(set), fromOperators(set)) {
		i := slices.IndexFunc(planes, func(known ControlPlane) bool {
			return known.Namespace == found.Namespace && known.Revision == found.Revision
		})
		if i < 0 {
			planes = append(planes, found)
			continue
		}
		planes[i].Version = cmp.Or(planes[i].Version, found.Version)
		planes[i].RootNamespace = cmp.Or(planes[i].RootNamespace, found.RootNamespace)
	}
	for i, plane := range planes {
		// The charts make istiod's own namespace the root.
		planes[i].RootNamespace = cmp.Or(plane.RootNamespace, plane.Namespace, DefaultNamespace)
	}
	return planes
}

// Revisioned gives the name that Istio's charts build from a base name, such as istiod-canary.
func Revisioned(base, revision string) string {
	if revision == "" || revision == DefaultRevision {
		return base
	}
	return base + "-" + revision
}
