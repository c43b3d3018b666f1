package mesh

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/gateway"
)

// DeployedGateways returns the gateways and waypoints whose Deployment and Service istiod makes.
func (m *Mesh) DeployedGateways() []*gateway.Gateway {
	resources := m.List(KubernetesGateway)
	if len(resources) == 0 {
		return nil
	}
	gateways := slices.DeleteFunc(m.Gateways(), func(g *gateway.Gateway) bool { return g.Shape != gateway.GatewayAPI })
	return append(gateways, gateway.WaypointGateways(resources, m.gatewayVersions())...)
}
