package mesh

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
