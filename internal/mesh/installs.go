package mesh

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
)

// RootKinds are the kinds that reach the whole mesh from the root namespace.
var RootKinds = []Kind{
	AuthorizationPolicy, RequestAuthentication, PeerAuthentication,
	EnvoyFilter, Sidecar, DestinationRule, {"networking.istio.io", "ProxyConfig"}, Telemetry, WasmPlugin, TrafficExtension,
}

// Installs returns each istiod that a Deployment or only a Service shows, since a snapshot may hold no Deployments.
// An IstioOperator counts only when there is neither: it may be a mere overlay.
// For an istiod that only a Service shows, Version and RootNamespace are "".
func (m *Mesh) Installs() []istiod.ControlPlane {
	rendered := slices.DeleteFunc(m.ControlPlanes(), func(p istiod.ControlPlane) bool { return !p.Rendered() })
	for _, r := range m.List(ServiceKind) {
		plane, ok := istiod.FromService(r)
		if ok && !slices.ContainsFunc(rendered, func(p istiod.ControlPlane) bool {
			return p.Namespace == plane.Namespace && p.Revision == plane.Revision
		}) {
			rendered = append(rendered, plane)
		}
	}
	if len(rendered) == 0 {
		return m.ControlPlanes()
	}
	return rendered
}

// PodTemplates returns the input's workloads that may mention one of the words, for a function to edit.
// It reads them as they are now, parses no others, and does not settle whether they are injected.
func (m *Mesh) PodTemplates(words ...string) []*Workload {
	var found []*Workload
	for _, r := range m.sources.Input.All() {
		if !workload.RunsPods(r) || !slices.ContainsFunc(words, r.Mentions) || r.LocalConfig() {
			continue
		}
		if w := workload.Read(r); w != nil {
			found = append(found, w)
		}
	}
	return found
}
