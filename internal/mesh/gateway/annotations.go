package gateway

import (
	"errors"
	"fmt"
	"iter"
	"strconv"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// annotationMap is a map of annotations that ends up on the Service. It may not exist yet.
type annotationMap struct {
	resource *manifest.Resource
	parent   *node.Node
	path     []string
}

func (h annotationMap) get() *node.Node { return node.Get(h.parent, h.path...) }

// Annotation is one annotation of a gateway's Service, where the manifests state it.
type Annotation struct {
	Resource *manifest.Resource
	Value    *node.Node
}

// Annotation returns the annotation that the Service will have on the cluster.
func (g *Gateway) Annotation(key string) (Annotation, bool) {
	for _, source := range g.annotations {
		if value := node.Get(source.get(), key); value != nil {
			return Annotation{source.resource, value}, true
		}
	}
	return Annotation{}, false
}

// Annotations yields those that the Service will have on the cluster.
func (g *Gateway) Annotations() iter.Seq2[string, Annotation] {
	return func(yield func(string, Annotation) bool) {
		for _, source := range g.annotations {
			for key, value := range node.Fields(source.get()) {
				if strongest, _ := g.Annotation(key); strongest.Value == value && !yield(key, strongest) {
					return
				}
			}
		}
	}
}

// EditAnnotations returns the map in the gateway's own resource whose entries reach the Service
// and win over any others. It fails if the entry for key would not get there.
func (g *Gateway) EditAnnotations(key string) (*node.Node, error) {
	if len(g.annotations) == 0 {
		return nil, errors.New("the gateway's Service is not in the input")
	}
	if patch, found := g.annotationPatch(key); found {
		return nil, fmt.Errorf("%s would overwrite it; state that among the Service's other annotations instead", patch)
	}
	if g.annotationLimit > 0 {
		return g.editInfrastructure(key)
	}
	return node.EnsureMap(g.annotations[0].parent, g.annotations[0].path...)
}

// The annotations by which GKE makes a Service the backend of a load balancer.
// It reads the beta key only when the other is absent, and never merges the two.
const (
	BackendConfigKey     = "cloud.google.com/backend-config"
	BetaBackendConfigKey = "beta." + BackendConfigKey
	NEGKey               = "cloud.google.com/neg"
)

// Backends is the JSON of the backend-config annotation.
type Backends struct {
	Default string            `json:"default"`
	Ports   map[string]string `json:"ports"`
}

// Resolve returns the BackendConfig that GKE gives a port, or "" for none.
func (b Backends) Resolve(port Port) string {
	if key, ok := b.EntryFor(port); ok {
		return b.Ports[key]
	}
	return b.Default
}

// EntryFor returns the key under Ports that is in effect for a port: its name, or else its number.
func (b Backends) EntryFor(port Port) (string, bool) {
	for _, key := range []string{port.Name, strconv.Itoa(port.Number)} {
		if _, ok := b.Ports[key]; ok {
			return key, true
		}
	}
	return "", false
}
