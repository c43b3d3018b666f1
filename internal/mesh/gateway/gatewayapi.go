package gateway

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	istioController = "istio.io/gateway-controller"
	// IstioClass is the GatewayClass that istiod creates for gateways.
	IstioClass = "istio"
	// WaypointClass is the GatewayClass of waypoints.
	WaypointClass = "istio-waypoint"
)

// Versions tells what a Gateway API Gateway is deployed by.
type Versions struct {
	// Istio gives the minors that a revision may run, or none if that is unknown.
	Istio func(revision string) istio.Set
	API   func() istio.GatewayAPI
}

// ClassOf returns the gatewayClassName of a Gateway API Gateway.
func ClassOf(g *manifest.Resource) string { return node.Text(g.Peek("spec"), "gatewayClassName") }

// IstioClasses names IstioClass, and those of the GatewayClasses whose controller is istiod.
func IstioClasses(classes []*manifest.Resource) []string {
	names := []string{IstioClass}
	for _, class := range classes {
		if node.Text(class.Root(), "spec", "controllerName") == istioController {
			names = append(names, class.Name())
		}
	}
	return names
}

// fromGatewayAPI returns the Gateways for which istiod creates a Deployment and a Service.
func fromGatewayAPI(found candidates, versions Versions) []*Gateway {
	istioClasses := IstioClasses(found.classes)
	var gateways []*Gateway
	for _, r := range found.gateways {
		spec := node.Get(r.Root(), "spec")
		if !slices.Contains(istioClasses, node.Text(spec, "gatewayClassName")) || !isDeployedByIstiod(spec) {
			continue
		}
		g := readGateway(r, spec, versions)
		if name := node.Text(ParametersRef(r), "name"); name != "" {
			if configMap := found.configMaps[manifest.Identity{Namespace: r.Namespace(), Name: name}]; configMap != nil {
				g.applyParameters(configMap)
			} else {
				g.Type = "" // the parameters may set any
			}
		}
		g.Role = roleOf(g, r.Labels())
		gateways = append(gateways, g)
	}
	return gateways
}

// WaypointGateways returns those of the Gateway API Gateways that are waypoints.
func WaypointGateways(resources []*manifest.Resource, versions Versions) []*Gateway {
	var waypoints []*Gateway
	for _, r := range resources {
		if spec := node.Get(r.Root(), "spec"); node.Text(spec, "gatewayClassName") == WaypointClass {
			g := readGateway(r, spec, versions)
			g.Name, g.Role = r.Name(), RoleWaypoint
			g.Pods().Proxy = workload.Waypoint
			waypoints = append(waypoints, g)
		}
	}
	return waypoints
}

// ClassDefaultsLabel marks a ConfigMap whose overlays apply to every Gateway of a class.
const ClassDefaultsLabel = "gateway.istio.io/defaults-for-class"

// ParametersRef returns the reference to the ConfigMap that changes what istiod deploys for the Gateway, or nil.
func ParametersRef(r *manifest.Resource) *node.Node {
	return node.Get(r.Root(), "spec", "infrastructure", "parametersRef")
}

// isDeployedByIstiod is false for a Gateway whose addresses point at a Service that already exists.
func isDeployedByIstiod(spec *node.Node) bool {
	addresses := node.Items(spec, "addresses")
	return len(addresses) == 0 ||
		len(addresses) == 1 && cmp.Or(node.Text(addresses[0], "type"), "IPAddress") == "IPAddress"
}

// AddressedServices returns the namespace and name of each Service that the addresses of a Gateway API Gateway name.
// Their pods serve a Gateway that istiod does not deploy. It follows extractGatewayServices in istiod.
func AddressedServices(g *manifest.Resource) []manifest.Identity {
	var services []manifest.Identity
	for _, address := range node.Items(g.Root(), "spec", "addresses") {
		if parts := append(strings.Split(node.Text(address, "value"), "."), g.Namespace()); node.Text(address, "type") == "Hostname" {
			services = append(services, manifest.Identity{Namespace: parts[1], Name: parts[0]})
		}
	}
	return services
}

func readGateway(r *manifest.Resource, spec *node.Node, versions Versions) *Gateway {
	g := &Gateway{
		Shape: GatewayAPI, Resource: r, Name: r.Name(), Namespace: r.Namespace(), PodLabels: r.Labels(),
		Ports:  listenerPorts(node.Items(spec, "listeners")),
		Type:   cmp.Or(r.Annotation("networking.istio.io/service-type"), LoadBalancer),
		Minors: versions.Istio(cmp.Or(r.Labels()[install.RevisionLabel], install.DefaultRevision)),
	}
	if len(g.Minors.List()) == 1 {
		g.podMinor = g.Minors.First()
	}
	if g.Minors == 0 || g.Minors.Meets(istio.GatewayNamedWithClass.Set) {
		g.Name += "-" + node.Text(spec, "gatewayClassName")
	}
	g.Name = cmp.Or(r.Annotation("gateway.istio.io/name-override"), g.Name)
	if labels := node.Get(spec, "infrastructure", "labels"); !node.IsNull(labels) && g.readsInfrastructure() {
		g.PodLabels = node.TextMap(labels)
	}
	g.podAnnotations = node.Get(r.Root(), "metadata", "annotations")
	if annotations := node.Get(spec, "infrastructure", "annotations"); !node.IsNull(annotations) && g.readsInfrastructure() {
		g.podAnnotations = annotations
	}
	g.addNameLabels()
	g.annotations, g.annotationLimit = g.gatewayAnnotations(spec, versions.API())
	return g
}

// addNameLabels gives the pods each label that holds the Gateway's name on some minor, and selects by one that does on all, if there is one.
func (g *Gateway) addNameLabels() {
	name, minors := g.Resource.Name(), cmp.Or(g.Minors, istio.Only(istio.Newest).Set())
	if minors.Meets(istio.StandardGatewayNameLabel.Set) {
		g.PodLabels[workload.GatewayNameLabel] = name
	}
	if minors.Meets(istio.IstioGatewayNameLabel.Set) {
		g.PodLabels[workload.OldGatewayNameLabel] = name
	}
	g.Selector = match.Labels{workload.GatewayNameLabel: name}
	if !minors.Within(istio.StandardGatewayNameLabel.Set) && minors.Within(istio.IstioGatewayNameLabel.Set) {
		g.Selector = match.Labels{workload.OldGatewayNameLabel: name}
	}
}

// listenerPorts names each port after its first listener, as istiod does.
func listenerPorts(listeners []*node.Node) []Port {
	const maxName = 63
	ports := []Port{{Name: statusPortName, Number: statusPort, PodPort: statusPort}}
	for _, listener := range listeners {
		number, _ := node.Number(listener, "port")
		if !slices.ContainsFunc(ports, func(p Port) bool { return p.Number == number }) {
			name := strings.ReplaceAll(node.Text(listener, "name"), ".", "-")
			ports = append(ports, Port{Name: name[:min(len(name), maxName)], Number: number, PodPort: number})
		}
	}
	return ports
}
