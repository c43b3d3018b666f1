package gateway

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
)

// Role is the traffic that a gateway is for.
type Role string

// RoleLocal is for traffic that starts inside the cluster, as with Knative's local gateway.
const (
	RoleIngress  Role = "ingress"
	RoleEgress   Role = "egress"
	RoleEastWest Role = "east-west"
	RoleLocal    Role = "cluster-local"
	RoleWaypoint Role = "waypoint"
)

const (
	componentLabel = "operator.istio.io/component"
	networkLabel   = "topology.istio.io/network"
)

// Istio installs all of these from one chart, so only their names tell them apart.
var (
	egressName   = lazy.NewRegexp(`\begress|egressgateway`)
	eastWestName = lazy.NewRegexp(`east-?west|cross-?network|ilbgateway`)
	localName    = lazy.NewRegexp(`(cluster|knative)-?local|\blocal-?gateway`)
)

// meshPorts carry traffic between clusters: the tunnel, istiod, its webhook and mTLS passthrough.
var meshPorts = []int{15008, 15012, 15017, 15443}

// roleOf judges a gateway by its name, its ports, its pods' labels and the labels of its resource.
func roleOf(g *Gateway, labels map[string]string) Role {
	names := namesOf(g)
	switch {
	case localName().MatchString(names):
		return RoleLocal
	case egressName().MatchString(names) || labels[componentLabel] == "EgressGateways":
		return RoleEgress
	case eastWestName().MatchString(names) || hasOnlyMeshPorts(g) || labels[networkLabel] != "" && !isNamedIngress(g):
		return RoleEastWest
	default:
		return RoleIngress
	}
}

func namesOf(g *Gateway) string { return g.Name + " " + g.Selector["istio"] + " " + g.Selector["app"] }

func isNamedIngress(g *Gateway) bool { return strings.Contains(namesOf(g), "ingress") }

func hasOnlyMeshPorts(g *Gateway) bool {
	isMesh := func(p Port) bool { return slices.Contains(meshPorts, p.Number) }
	isTraffic := func(p Port) bool { return !isMesh(p) && !p.IsStatus() }
	return slices.ContainsFunc(g.Ports, isMesh) && !slices.ContainsFunc(g.Ports, isTraffic)
}
