package gateway

import (
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The status port moved in Istio 1.6, when gateways stopped running as root.
const (
	statusPort    = 15021
	oldStatusPort = 15020
)

// stack is the layers of one gateway and the files of its installation, the strongest first.
type stack struct {
	layers []layer
	files  []*manifest.Resource
}

// inEntry returns the strongest value at keys below the gateway's component.
func (s stack) inEntry(keys ...string) *node.Node {
	for _, l := range s.layers {
		if n := node.Get(l.entry, keys...); !node.IsNull(n) {
			return n
		}
	}
	return nil
}

// inFile returns the strongest value at keys from the top of the files.
func (s stack) inFile(keys ...string) *node.Node {
	for _, r := range s.files {
		if n := node.Get(r.Root(), keys...); !node.IsNull(n) {
			return n
		}
	}
	return nil
}

func (s stack) enabled() bool {
	stated := cmp.Or(s.inEntry("enabled"), s.inFile(valuesPath("enabled")...), s.inFile("spec", "values", "gateways", "enabled"))
	feature := s.inFile("spec", "gateways", "enabled")
	return (stated == nil || node.IsTrue(stated)) && (feature == nil || node.IsTrue(feature))
}

func (s stack) gateway() *Gateway {
	top := s.layers[0]
	labels := map[string]string{"app": defaultName, "istio": "ingressgateway"}
	maps.Copy(labels, node.TextMap(s.inFile(valuesPath("labels")...)))
	maps.Copy(labels, node.TextMap(s.inEntry("label")))
	g := &Gateway{
		Shape: Shape(top.resource.Kind()), Resource: top.resource, Node: top.entry,
		Name: top.name, Selector: labels, PodLabels: labels,
		IstioMinor: istio.MinorIn(node.Text(cmp.Or(s.inEntry("tag"), s.inFile("spec", "tag")))),
	}
	if g.Shape == ControlPlane {
		g.IstioMinor = cmp.Or(g.IstioMinor, istio.ControlPlaneKind.Last())
	}
	g.Namespace, g.annotations = s.namespace(g.IstioMinor), s.annotations(g)
	g.Type = cmp.Or(node.Text(s.inEntry("k8s", "service", "type")), node.Text(s.inFile(valuesPath("type")...)), LoadBalancer)
	for _, l := range s.layers {
		g.patches = append(g.patches, overlayPatches(l.entry, g.Name)...)
	}
	if slices.ContainsFunc(g.patches, func(p patch) bool { return p.touches("spec.type") }) {
		g.Type = ""
	}
	g.Ports = defaultPorts(g.IstioMinor)
	if ports := cmp.Or(s.inEntry("k8s", "service", "ports"), s.inFile(valuesPath("ports")...)); len(node.Items(ports)) > 0 {
		g.Ports = readPorts(node.Items(ports), nil)
	}
	g.Role = roleOf(g, labels)
	return g
}

// namespace is "" where it depends on a version of Istio that the files do not state.
func (s stack) namespace(minor istio.Minor) string {
	own := cmp.Or(s.inEntry("namespace"), s.inFile("spec", "gateways", "components", "namespace"), s.inFile("spec", "defaultNamespace"))
	if node.Text(own) != "" {
		return node.Text(own)
	}
	current := cmp.Or(node.Text(s.inFile("spec", "values", "global", "istioNamespace")), istiod.DefaultNamespace)
	switch old := cmp.Or(node.Text(s.inFile("spec", "namespace")), current); {
	case old == current || !istio.OperatorNamespace.Has(minor):
		return current
	case minor != 0:
		return old
	default:
		return ""
	}
}

func (s stack) annotations(g *Gateway) annotations {
	var a annotations
	for _, l := range s.layers {
		if l.entry != nil && g.Shape == Operator {
			a.sources = append(a.sources, annotationMap{l.resource, l.entry, []string{"k8s", "serviceAnnotations"}})
		}
	}
	// Without an entry the Helm values are the target: a new entry could switch the gateway on.
	for _, r := range s.files {
		a.sources = append(a.sources, annotationMap{r, r.Root(), valuesPath("serviceAnnotations")})
	}
	a.target = a.sources[0]
	return a
}

// defaultPorts are those of Istio's ingress chart.
func defaultPorts(minor istio.Minor) []Port {
	if minor != 0 && istio.GatewayRunsAsRoot.Has(minor) {
		return []Port{
			{Name: statusPortName, Number: oldStatusPort, PodPort: oldStatusPort},
			{Name: "http2", Number: 80, PodPort: 80},
			{Name: "https", Number: 443, PodPort: 443},
		}
	}
	return []Port{
		{Name: statusPortName, Number: statusPort, PodPort: statusPort},
		{Name: "http2", Number: 80, PodPort: 8080},
		{Name: "https", Number: 443, PodPort: 8443},
	}
}
