package gateway

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The status port moved in Istio 1.6, when gateways stopped running as root.
const (
	statusPort    = 15021
	oldStatusPort = 15020
)

func fromOperator(declared *install.Gateway) *Gateway {
	component, labels := declared.Component, declared.Labels()
	g := &Gateway{
		Shape: Shape(declared.Resource.Kind()), Resource: declared.Resource, Node: declared.Entry,
		Name: declared.Name, Namespace: declared.Namespace(), Selector: labels, PodLabels: declared.PodLabels(), podMinor: declared.Minor(),
		Type: cmp.Or(component.Text("k8s", "service", "type"), declared.Values.Text("type"), LoadBalancer),
	}
	for _, entry := range slices.Backward(component.Layers) {
		g.patches = append(g.patches, overlayPatches(entry.Root, g.Name)...)
		if g.Shape == Operator {
			g.annotations = append(g.annotations, annotationMap{entry.Resource, entry.Root, []string{"k8s", "serviceAnnotations"}})
		}
	}
	// Without an entry the Helm values are the target: a new entry could switch the gateway on.
	for _, r := range slices.Backward(append(slices.Clone(declared.Operator.Files), g.Resource)) {
		g.annotations = append(g.annotations, annotationMap{r, r.Root(), install.GatewayValues("serviceAnnotations")})
	}
	if slices.ContainsFunc(g.patches, func(p patch) bool { return p.touches("spec.type") }) {
		g.Type = ""
	}
	g.Ports = defaultPorts(g.podMinor)
	if ports := node.Items(cmp.Or(component.Get("k8s", "service", "ports"), declared.Values.Get("ports"))); len(ports) > 0 {
		g.Ports = readPorts(ports, nil)
	}
	g.Role = roleOf(g, labels)
	g.podAnnotations = declared.PodAnnotations()
	return g
}

// defaultPorts are those of Istio's ingress chart.
func defaultPorts(minor istio.Minor) []Port {
	status, http, https := statusPort, 8080, 8443
	if minor != 0 && istio.GatewayRunsAsRoot.Has(minor) {
		status, http, https = oldStatusPort, 80, 443
	}
	return []Port{
		{Name: statusPortName, Number: status, PodPort: status},
		{Name: "http2", Number: 80, PodPort: http},
		{Name: "https", Number: 443, PodPort: https},
	}
}
