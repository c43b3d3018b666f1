package mesh

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// ControlPlanes returns the istiods of the input or, if it has none, those of the cluster.
func (m *Mesh) ControlPlanes() []istiod.ControlPlane { return slices.Clone(m.planes()) }

func (m *Mesh) readControlPlanes() []istiod.ControlPlane {
	for _, l := range m.layers {
		if planes := istiod.Find(l.set); len(planes) > 0 {
			return planes
		}
	}
	return nil
}

// Version returns the version or range that the user gave, or else the range that spans every istiod,
// since a canary serves the same resources. It is "" if that is unknown, and may be older than istio.Oldest.
func (m *Mesh) Version() string {
	if m.sources.Version != "" {
		return m.sources.Version
	}
	planes := m.planes()
	if len(planes) == 0 || slices.ContainsFunc(planes, func(p istiod.ControlPlane) bool { return p.Version == "" }) {
		return ""
	}
	byRelease := func(a, b istiod.ControlPlane) int {
		x, _ := istio.ParseRelease(a.Version) // istiod.Find gives only versions that parse.
		y, _ := istio.ParseRelease(b.Version)
		return cmp.Or(cmp.Compare(x.Minor, y.Minor), cmp.Compare(x.Patch, y.Patch))
	}
	return slices.MinFunc(planes, byRelease).Version + "-" + slices.MaxFunc(planes, byRelease).Version
}

// Minors returns the minors of Version. If that is unknown, it returns every supported minor and false.
func (m *Mesh) Minors() (minors istio.Set, known bool) {
	firstText, lastText := istio.Ends(m.Version())
	first, firstErr := istio.ParseMinor(firstText)
	last, lastErr := istio.ParseMinor(lastText)
	if firstErr != nil || lastErr != nil {
		return istio.Supported.Set(), false
	}
	return istio.Range{First: first, Last: last}.Set(), true
}

// MinorsOf is Minors for one proxy, whose own image counts unless the user gave a version.
func (m *Mesh) MinorsOf(w *Workload) (minors istio.Set, known bool) {
	if w.Minor != 0 && m.sources.Version == "" {
		return istio.Only(w.Minor).Set(), true
	}
	return m.Minors()
}

// RootNamespaces returns the namespaces whose EnvoyFilters and policies reach the whole mesh.
// There is one, unless the control planes disagree.
func (m *Mesh) RootNamespaces() []string {
	if m.sources.RootNamespace != "" {
		return []string{m.sources.RootNamespace}
	}
	if len(m.planes()) == 0 {
		if configs := m.configs(); len(configs) == 1 {
			return []string{cmp.Or(node.Text(configs[0].Get("rootNamespace")), istiod.DefaultNamespace)}
		}
		return []string{istiod.DefaultNamespace}
	}
	var roots []string
	for _, plane := range m.planes() {
		if !slices.Contains(roots, plane.RootNamespace) {
			roots = append(roots, plane.RootNamespace)
		}
	}
	return roots
}

// IsRoot tells whether a namespace, which may be "", is the root namespace.
func (m *Mesh) IsRoot(namespace string) match.Answer {
	roots := m.RootNamespaces()
	if namespace == "" || len(roots) > 1 && slices.Contains(roots, namespace) {
		return match.Unknown
	}
	return match.Is(namespace == roots[0])
}
