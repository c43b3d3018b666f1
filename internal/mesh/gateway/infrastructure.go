package gateway

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The Gateway API's limits on spec.infrastructure.annotations.
const (
	fewAnnotations  = 8
	manyAnnotations = 16
)

// addedAnnotations is the room that a new map must leave: for a BackendConfig and for NEGs.
const addedAnnotations = 2

func (g *Gateway) readsInfrastructure() bool {
	return g.Minors == 0 || g.Minors.Within(istio.GatewayInfrastructure.Set)
}

// gatewayAnnotations finds what istiod copies to the Service: spec.infrastructure.annotations or, without that map, the Gateway's own.
// A new map is started only where the CRDs have the field, and room in it for the Gateway's own.
func (g *Gateway) gatewayAnnotations(spec *node.Node, api istio.GatewayAPI) (sources []annotationMap, limit int) {
	own := annotationMap{g.Resource, g.Resource.Root(), []string{"metadata", "annotations"}}
	stated := annotationMap{g.Resource, spec, []string{"infrastructure", "annotations"}}
	limit = fewAnnotations
	if istio.SixteenAnnotations.Holds(api, g.Minors) || len(node.TextMap(stated.get())) > fewAnnotations {
		limit = manyAnnotations
	}
	hasField := !node.IsNull(node.Get(spec, "infrastructure")) || istio.InfrastructureField.Holds(api, g.Minors) || !api.Known && g.Minors == 0
	switch {
	case g.readsInfrastructure() && !node.IsNull(stated.get()):
		return []annotationMap{stated}, limit
	case g.readsInfrastructure() && hasField && len(g.copiedAnnotations())+addedAnnotations <= limit:
		return []annotationMap{stated, own}, limit
	default:
		return []annotationMap{own}, 0
	}
}

// notForService matches the annotations of tools, and those that istiod reads but does not copy.
var notForService = lazy.NewRegexp(
	`^([a-z.]*config\.(kubernetes|k8s)\.io|[a-z.]*(helm\.sh|kpt\.dev)|kubectl\.kubernetes\.io|argocd\.argoproj\.io|meshpatch\.dev)/` +
		`|^gateway\.istio\.io/(name-override|service-account|controller-version)$`)

// copiedAnnotations returns the keys of the Gateway's own annotations that are meant for its Service.
func (g *Gateway) copiedAnnotations() []string {
	var keys []string
	for key := range node.Fields(g.Resource.Root(), "metadata", "annotations") {
		if !notForService().MatchString(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// editInfrastructure returns spec.infrastructure.annotations. Once that exists, istiod stops copying
// the Gateway's own annotations to the Service, so a new map starts with them.
func (g *Gateway) editInfrastructure(key string) (*node.Node, error) {
	target := g.annotations[0]
	isNew := node.IsNull(target.get())
	m, err := node.EnsureMap(target.parent, target.path...)
	if err != nil {
		return nil, err
	}
	if isNew {
		for _, name := range g.copiedAnnotations() {
			node.Set(m, name, node.String(g.Resource.Annotation(name)))
		}
		g.annotations = []annotationMap{target}
	}
	count := len(node.TextMap(m))
	if node.Get(m, key) == nil {
		count++
	}
	if count <= g.annotationLimit {
		return m, nil
	}
	since := ""
	if g.annotationLimit == fewAnnotations {
		since = " before Gateway API v1.6"
	}
	return nil, fmt.Errorf("spec.infrastructure.annotations would hold %d entries, and %d are allowed%s; list there only those that the Service needs",
		count, g.annotationLimit, since)
}
