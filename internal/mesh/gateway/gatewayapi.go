package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/node"
)

const (
	istioController = "istio.io/gateway-controller"
	// WaypointClass is the GatewayClass of waypoints.
	WaypointClass = "istio-waypoint"
	// maxAnnotations is the Gateway API's limit on spec.infrastructure.annotations.
	maxAnnotations = 16
)

// fromGatewayAPI returns the Gateways for which istiod creates a Deployment and a Service.
func fromGatewayAPI(found candidates, istiodMinor func(revision string) istio.Minor) []*Gateway {
	istioClasses := []string{"istio"}
	for _, class := range found.classes {
		if node.Text(class.Root(), "spec", "controllerName") == istioController {
			istioClasses = append(istioClasses, class.Name())
		}
	}
	var gateways []*Gateway
	for _, r := range found.gateways {
		spec := node.Get(r.Root(), "spec")
		if !slices.Contains(istioClasses, node.Text(spec, "gatewayClassName")) || !isDeployedByIstiod(spec) {
			continue
		}
		g := readGateway(r, spec, istiodMinor(cmp.Or(r.Labels()[istiod.RevisionLabel], istiod.DefaultRevision)))
		if name := node.Text(spec, "infrastructure", "parametersRef", "name"); name != "" {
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

// Waypoints returns the pods that istiod deploys for those of the Gateway API Gateways that are waypoints.
func Waypoints(resources []*manifest.Resource) []*workload.Workload {
	var waypoints []*workload.Workload
	for _, r := range resources {
		if spec := node.Get(r.Root(), "spec"); node.Text(spec, "gatewayClassName") == WaypointClass {
			pods := readGateway(r, spec, 0).Pods()
			pods.Name, pods.Proxy = r.Name(), workload.Waypoint
			waypoints = append(waypoints, pods)
		}
	}
	return waypoints
}

// hasParameters reports whether a ConfigMap may change what istiod deploys for the Gateway.
func hasParameters(r *manifest.Resource) bool {
	return node.Get(r.Root(), "spec", "infrastructure", "parametersRef") != nil
}

// isDeployedByIstiod is false for a Gateway whose addresses point at a Service that already exists.
func isDeployedByIstiod(spec *node.Node) bool {
	addresses := node.Items(spec, "addresses")
	return len(addresses) == 0 ||
		len(addresses) == 1 && cmp.Or(node.Text(addresses[0], "type"), "IPAddress") == "IPAddress"
}

func readGateway(r *manifest.Resource, spec *node.Node, minor istio.Minor) *Gateway {
	infrastructure := node.Get(spec, "infrastructure")
	g := &Gateway{
		Shape: GatewayAPI, Resource: r, Namespace: r.Namespace(),
		Name:     cmp.Or(r.Annotation("gateway.istio.io/name-override"), r.Name()+"-"+node.Text(spec, "gatewayClassName")),
		Selector: map[string]string{workload.GatewayNameLabel: r.Name()}, PodLabels: r.Labels(),
		Ports: listenerPorts(node.Items(spec, "listeners")), IstioMinor: minor,
		Type: cmp.Or(r.Annotation("networking.istio.io/service-type"), LoadBalancer),
	}
	if !node.IsNull(node.Get(infrastructure, "labels")) {
		g.PodLabels = node.TextMap(infrastructure, "labels")
	}
	maps.Copy(g.PodLabels, g.Selector)
	own := annotationMap{r, r.Root(), []string{"metadata", "annotations"}}
	switch stated := (annotationMap{r, spec, []string{"infrastructure", "annotations"}}); {
	case !g.readsInfrastructure():
		g.annotations = annotations{own, []annotationMap{own}}
	case node.IsNull(stated.get()):
		g.annotations = annotations{stated, []annotationMap{stated, own}}
	default:
		g.annotations = annotations{stated, []annotationMap{stated}}
	}
	return g
}

func (g *Gateway) readsInfrastructure() bool {
	return g.IstioMinor == 0 || istio.GatewayInfrastructure.Has(g.IstioMinor)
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

// notForService matches the annotations of tools, and those that istiod reads but does not copy.
var notForService = regexp.MustCompile(
	`^([a-z.]*config\.(kubernetes|k8s)\.io|[a-z.]*(helm\.sh|kpt\.dev)|kubectl\.kubernetes\.io|argocd\.argoproj\.io|meshpatch\.dev)/` +
		`|^gateway\.istio\.io/(name-override|service-account|controller-version)$`)

// editInfrastructure returns spec.infrastructure.annotations. Once that exists, istiod stops copying
// the Gateway's own annotations to the Service, so a new map starts with them.
func (g *Gateway) editInfrastructure(key string) (*node.Node, error) {
	target := g.annotations.target
	isNew := node.IsNull(target.get())
	m, err := node.EnsureMap(target.parent, target.path...)
	if err != nil {
		return nil, err
	}
	if isNew {
		for name, value := range node.Fields(g.Resource.Root(), "metadata", "annotations") {
			if !notForService.MatchString(name) {
				node.Set(m, name, node.String(node.Text(value)))
			}
		}
		g.annotations.sources = []annotationMap{target}
	}
	count := len(node.TextMap(m))
	if node.Get(m, key) == nil {
		count++
	}
	if count > maxAnnotations {
		return nil, fmt.Errorf("spec.infrastructure.annotations would hold %d entries, and %d are allowed; list there only those that the Service needs",
			count, maxAnnotations)
	}
	return m, nil
}
