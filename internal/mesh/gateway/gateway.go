// Package gateway finds Istio's gateways in a set of manifests, in whatever shape they come.
package gateway

import (
	"cmp"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Shape is the kind of resource that defines a gateway.
type Shape string

// A Workload is a Deployment or DaemonSet whose Service is not in the input.
const (
	Service      Shape = "Service"
	Workload     Shape = "workload"
	Operator     Shape = "IstioOperator"
	ControlPlane Shape = "IstioControlPlane"
	GatewayAPI   Shape = "Gateway"
)

// The Service types that a gateway can have.
const (
	ClusterIP    = "ClusterIP"
	LoadBalancer = "LoadBalancer"
)

// APIGroup is the group of the Gateway API.
const APIGroup = "gateway.networking.k8s.io"

// Gateway is one definition of a gateway. Copies of a Service and overlays of an operator are one each.
type Gateway struct {
	Shape Shape
	Role  Role
	// Resource defines the gateway, at Node if it can define several.
	Resource *manifest.Resource
	Node     *node.Node
	// Name and Namespace are those of the Service on the cluster. Namespace is "" if it is unknown.
	Name, Namespace string
	// Selector picks the gateway's pods. PodLabels holds all that is known of their labels.
	Selector, PodLabels match.Labels
	// Type is the type of the Service, or "" if it is unknown.
	Type  string
	Ports []Port
	// Minors holds, for a Gateway API Gateway, each Istio that may deploy it.
	Minors istio.Set

	pods *workload.Workload
	// selected holds every set of pods that a Service picks.
	selected []*workload.Workload
	// podMinor and podAnnotations are for pods that are not in the input. The minor is 0 unless the manifests tell just one.
	podMinor       istio.Minor
	podAnnotations *node.Node
	// annotations are the maps to read, the strongest first. That one is also the one to write.
	annotations []annotationMap
	// annotationLimit is the most entries that it may hold if it is spec.infrastructure.annotations, and else 0.
	annotationLimit int
	patches         []patch
}

// Port is a port of a gateway's Service.
type Port struct {
	Name   string
	Number int
	// PodPort is 0 if the Service names a container port that is not in the input.
	PodPort int
	// NodePort is 0 unless the manifest pins it.
	NodePort int
}

const statusPortName = "status-port"

// IsStatus reports whether the port answers health checks. It carries no traffic.
func (p Port) IsStatus() bool {
	return p.Name == statusPortName || p.PodPort == statusPort || p.PodPort == oldStatusPort
}

// String gives the name and the number, as in "http2 (80)".
func (p Port) String() string {
	if p.Name == "" {
		return strconv.Itoa(p.Number)
	}
	return p.Name + " (" + strconv.Itoa(p.Number) + ")"
}

// Key is the name of the port, or its number if it has none.
func (p Port) Key() string { return cmp.Or(p.Name, strconv.Itoa(p.Number)) }

// Port finds a port by its name or its number on the Service.
func (g *Gateway) Port(key string) (Port, bool) {
	return lists.Find(g.Ports, func(p Port) bool { return key != "" && (p.Name == key || strconv.Itoa(p.Number) == key) })
}

// StatusPort returns the port that answers health checks.
func (g *Gateway) StatusPort() (Port, bool) {
	if port, ok := g.Port(statusPortName); ok {
		return port, true
	}
	return lists.Find(g.Ports, Port.IsStatus)
}

// SelectedBy reports whether the gateway's pods are known to have every label of selector.
func (g *Gateway) SelectedBy(selector match.Labels) bool { return g.PodLabels.Includes(selector) }

// String gives "namespace/name", or the name alone.
func (g *Gateway) String() string { return strings.TrimPrefix(g.Namespace+"/"+g.Name, "/") }

// Names lists the gateways for a message, each once.
func Names(gateways []*Gateway) string {
	return strings.Join(lists.Distinct(lists.Map(gateways, (*Gateway).String)), ", ")
}
