package mesh

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// RootKinds are the kinds that reach the whole mesh from the root namespace.
var RootKinds = []Kind{
	AuthorizationPolicy, RequestAuthentication, PeerAuthentication,
	EnvoyFilter, Sidecar, DestinationRule, ProxyConfig, Telemetry, WasmPlugin, TrafficExtension,
}

// Installs returns the revisions of Istio that the input declares or, if it declares none, those of the cluster.
func (m *Mesh) Installs() []*install.Install { return slices.Clone(m.installs()) }

func (m *Mesh) readInstalls() []*install.Install {
	for _, l := range m.layers {
		if installs := install.Find(l.set, l.operators()); len(installs) > 0 {
			for _, in := range installs {
				for _, c := range m.sources.Charts {
					c.Describe(in)
				}
			}
			return installs
		}
	}
	return nil
}

// Charts returns the declared releases of Istio's charts, those of the input first.
func (m *Mesh) Charts() []*install.Chart { return slices.Clone(m.sources.Charts) }

// Operators returns each stack of IstioOperators, those of the input first.
func (m *Mesh) Operators() []*install.Operator {
	return lists.FlatMap(m.layers, func(l *layer) []*install.Operator { return l.operators() })
}

// Istiods returns each install that a Deployment or only a Service shows, since a snapshot may hold no Deployments.
// An IstioOperator counts only when there is neither: it may be a mere overlay.
// For an istiod that only a Service shows, Version and RootNamespace are "".
func (m *Mesh) Istiods() []*install.Install {
	rendered := slices.DeleteFunc(m.Installs(), func(in *install.Install) bool { return !in.Rendered() })
	for _, r := range m.List(ServiceKind) {
		if in, ok := install.FromService(r); ok && !slices.ContainsFunc(rendered, in.Is) {
			rendered = append(rendered, in)
		}
	}
	if len(rendered) == 0 {
		return m.Installs()
	}
	return rendered
}

// ClusterDomain returns the DNS suffix of the cluster's Services.
func (m *Mesh) ClusterDomain() string {
	for _, in := range m.installs() {
		if in.Domain != "" {
			return in.Domain
		}
	}
	return install.DefaultDomain
}

// IstiodFlag returns the value that some istiod has for an environment variable, or "".
func (m *Mesh) IstiodFlag(name string) string {
	for _, in := range m.installs() {
		if value := in.Env(name); value != "" {
			return value
		}
	}
	return ""
}

// Version returns the version or range that the user gave, or else the range that spans every istiod,
// since a canary serves the same resources. It is "" if that is unknown, and may be older than istio.Oldest.
func (m *Mesh) Version() string {
	if m.sources.Version != "" {
		return m.sources.Version
	}
	var versions []string
	for _, in := range m.installs() {
		first, last := in.Versions()
		versions = append(versions, first, last)
	}
	if len(versions) == 0 || slices.Contains(versions, "") {
		return ""
	}
	return slices.MinFunc(versions, istio.Compare) + "-" + slices.MaxFunc(versions, istio.Compare)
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

// MinorsOrNewest is Minors, but takes an unknown version for the newest.
func (m *Mesh) MinorsOrNewest() istio.Set {
	if minors, known := m.Minors(); known {
		return minors
	}
	return istio.Only(istio.Newest).Set()
}

// MinorsOf is Minors for one proxy, whose own image counts unless the user gave a version.
func (m *Mesh) MinorsOf(w *Workload) (minors istio.Set, known bool) {
	if w.Minor != 0 && m.sources.Version == "" {
		return istio.Only(w.Minor).Set(), true
	}
	return m.Minors()
}

// RootNamespaces returns the namespaces whose EnvoyFilters and policies reach the whole mesh.
// There is one, unless the installs disagree.
func (m *Mesh) RootNamespaces() []string {
	if m.sources.RootNamespace != "" {
		return []string{m.sources.RootNamespace}
	}
	if len(m.installs()) == 0 {
		if configs := m.configs(); len(configs) == 1 {
			return []string{configs[0].RootNamespace()}
		}
		return []string{install.DefaultNamespace}
	}
	var roots []string
	for _, in := range m.installs() {
		roots = lists.AppendNew(roots, in.RootNamespace)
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
