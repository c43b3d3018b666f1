// Package install reads Istio's installs, from whichever declares them. The layers of each are merged once, as their tool merges them.
package install

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const (
	// DefaultNamespace is where Istio is installed, and its root namespace, unless the user says otherwise.
	DefaultNamespace = "istio-system"
	// DefaultRevision is the revision of an install that names none.
	DefaultRevision = "default"
	// DefaultDomain is the DNS suffix of a cluster that names none.
	DefaultDomain = "cluster.local"
	// RevisionLabel holds the revision on the resources of a control plane.
	RevisionLabel = "istio.io/rev"
)

// Install is one revision of Istio: an istiod, or a Pilot from before Istio 1.5.
type Install struct {
	// Resource is the Deployment or, if the input holds none, the IstioOperator that states the tag, or the last.
	Resource *manifest.Resource
	// Namespace is "" when the Deployment names none and the set has no default.
	Namespace string
	// Revision is never empty.
	Revision string
	// Version is such as "1.22.8" or "1.22", without a suffix like "-distroless". It is "" if unknown.
	Version string
	// RootNamespace is the namespace whose EnvoyFilters and policies reach the whole mesh.
	RootNamespace string
	// Domain is the cluster's DNS suffix as istiod is told it, or "".
	Domain string
	// Profile is that of the values or the IstioOperator, or "".
	Profile string
	// Chart is the release that declares the install, or nil.
	Chart *Chart
	// Values holds the values of istiod's chart. It is nil for rendered output.
	Values *values.Values
	// Flags maps the names of istiod's environment variables to their values.
	Flags *values.Values
}

// Rendered reports whether the input holds or implies istiod's own Deployment.
func (in *Install) Rendered() bool { return in.Resource.Kind() == "Deployment" }

// Versions returns the oldest and the newest version that the install may have, or "".
func (in *Install) Versions() (first, last string) {
	if in.Version == "" && in.Chart != nil && in.Chart.Minors != 0 {
		return in.Chart.Minors.First().String(), in.Chart.Minors.Last().String()
	}
	return in.Version, in.Version
}

// Env returns one of istiod's environment variables, or "" if it is not known to be set.
func (in *Install) Env(name string) string { return in.Flags.Text(name) }

// Is reports whether both are the same revision in the same namespace.
func (in *Install) Is(other *Install) bool {
	return in.Namespace == other.Namespace && in.Revision == other.Revision
}

// Find returns one install for each namespace and revision: Deployments first, in input order.
// It parses the Deployments that may be an istiod, and their mesh ConfigMaps.
func Find(set *manifest.Set, operators []*Operator) []*Install {
	found := fromDeployments(set)
	for _, o := range operators {
		if o.InstallsIstiod() {
			found = append(found, o.install())
		}
	}
	var installs []*Install
	for _, in := range found {
		i := slices.IndexFunc(installs, in.Is)
		if i < 0 {
			installs = append(installs, in)
			continue
		}
		installs[i].Version = cmp.Or(installs[i].Version, in.Version)
		installs[i].RootNamespace = cmp.Or(installs[i].RootNamespace, in.RootNamespace)
	}
	for _, in := range installs {
		// The charts make istiod's own namespace the root.
		in.RootNamespace = cmp.Or(in.RootNamespace, in.Namespace, DefaultNamespace)
	}
	return installs
}

// Revisioned gives the name that Istio's charts build from a base name, such as istiod-canary.
func Revisioned(base, revision string) string {
	if revision == "" || revision == DefaultRevision {
		return base
	}
	return base + "-" + revision
}
