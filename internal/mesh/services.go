package mesh

import (
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Service is a Kubernetes Service.
type Service struct {
	Resource *manifest.Resource
	// Selector is empty if the Service picks no pods.
	Selector match.Labels
}

// Ports returns the TCP ports, with named target ports resolved on the pods, which may be nil.
func (s *Service) Ports(pods *Workload) []gateway.Port {
	return gateway.PortsOn(s.Resource.Root(), pods)
}

type serviceIndex struct {
	bySelector match.Namespaced[*Service]
}

// ServicesOf returns the Services that are known to select a workload.
func (m *Mesh) ServicesOf(w *Workload) []*Service {
	return m.services().bySelector.Selecting(w.Namespace, w.Labels)
}

func (m *Mesh) readServices() *serviceIndex {
	x := &serviceIndex{}
	for _, r := range m.List(ServiceKind) {
		if s := (&Service{r, node.TextMap(r.Peek("spec", "selector"))}); len(s.Selector) > 0 {
			x.bySelector.Add(r.Namespace(), s.Selector, s)
		}
	}
	return x
}
