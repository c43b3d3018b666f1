package mesh

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/gateway"
)

// Coverage tells how much of a cluster the input and its context hold. The zero value is for files of which that is unknown.
type Coverage int

const (
	// Whole means that every unit of the cluster was rendered in full, so what is not there is missing.
	Whole Coverage = iota + 1
	// Partial means that a unit failed or lacks a remote part.
	Partial
)

// Gaps is what the missing parts of a cluster could hold.
type Gaps struct {
	// Namespaces holds those that they go to, and "" if one may go to any.
	Namespaces map[string]bool
	// Gateways is true if one may run a gateway's pods.
	Gateways bool
	// Elsewhere is the coverage of all else.
	Elsewhere Coverage
}

// IsWhole reports whether the coverage is Whole.
func (m *Mesh) IsWhole() bool { return m.sources.Coverage == Whole }

// IsPartial reports whether the coverage is Partial.
func (m *Mesh) IsPartial() bool { return m.sources.Coverage == Partial }

// CoverageIn returns the coverage of one namespace, or for "" of all.
func (m *Mesh) CoverageIn(namespace string) Coverage {
	if gaps := m.sources.Gaps; gaps != nil && namespace != "" && !gaps.Namespaces[""] && !gaps.Namespaces[namespace] {
		return gaps.Elsewhere
	}
	return m.sources.Coverage
}

// HasAllGateways reports whether a gateway that is not in the input is missing from the cluster too.
func (m *Mesh) HasAllGateways() bool {
	gaps := m.sources.Gaps
	return m.IsWhole() || gaps != nil && !gaps.Gateways && gaps.Elsewhere == Whole
}

// HoldsBack reports whether a missing part keeps the checks from proving that something is absent from a namespace, or for "" from all.
func (m *Mesh) HoldsBack(namespace string) bool { return m.IsPartial() && m.CoverageIn(namespace) != 0 }

// bootstrapped are the namespaces that get pods and Services before any deployer runs.
var bootstrapped = []string{"kube-system", "argocd"}

// Owns reports whether what a namespace lacks in the input is missing from the mesh.
func (m *Mesh) Owns(namespace string) bool { return m.IsWhole() && m.Fills(namespace) }

// Fills reports whether the input runs pods in a namespace, and nothing else is likely to. It takes a missing part to keep to its own.
func (m *Mesh) Fills(namespace string) bool {
	if namespace == "" || m.CoverageIn(namespace) != Whole || m.RoutesAreGenerated() || m.PodsAreGenerated(namespace) {
		return false
	}
	type filled string
	return Remember(m, filled(namespace), func() bool {
		// Istio's own namespace often gets add-ons by hand.
		return !slices.Contains(bootstrapped, namespace) && !slices.Contains(m.RootNamespaces(), namespace) &&
			!m.spansClusters() && m.runsPodsIn(namespace)
	})
}

func (m *Mesh) runsPodsIn(namespace string) bool {
	return slices.ContainsFunc(m.WorkloadsSelectedBy(namespace, nil), func(w *Workload) bool { return w.Namespace == namespace })
}

// spansClusters reports whether other clusters may have further pods and Services of the same namespaces.
func (m *Mesh) spansClusters() bool {
	type spans struct{}
	return Remember(m, spans{}, func() bool {
		return slices.ContainsFunc(m.Gateways(), func(g *gateway.Gateway) bool { return g.Role == gateway.RoleEastWest })
	})
}

// OwnsGateways is Owns for Gateways and their pods. Who installs Istio in another way, as with Terraform, may well install those too.
func (m *Mesh) OwnsGateways() bool {
	return m.IsWhole() && len(m.Installs()) > 0 && !m.RoutesAreGenerated() && !slices.ContainsFunc(m.RootNamespaces(), m.PodsAreGenerated)
}
