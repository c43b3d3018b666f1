package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// holder is a map of annotations that ends up on the Service. It may not exist yet.
type holder struct {
	resource *manifest.Resource
	parent   *node.Node
	path     []string
}

func (h holder) get() *node.Node { return node.Get(h.parent, h.path...) }

type annotations struct {
	// target is where to write. sources is where to read, the strongest first.
	target  holder
	sources []holder
	// patches are the IstioOperator overlay patches on the rendered Service.
	patches []*node.Node
}

// Annotation is one annotation of a gateway's Service, where the manifests state it.
type Annotation struct {
	Resource *manifest.Resource
	Value    *node.Node
}

// Annotation returns the annotation that the Service will have on the cluster.
func (g *Gateway) Annotation(key string) (Annotation, bool) {
	for _, source := range g.annotations.sources {
		if value := node.Get(source.get(), key); value != nil {
			return Annotation{source.resource, value}, true
		}
	}
	return Annotation{}, false
}

// EditAnnotations returns the map in the gateway's own resource whose entries reach the Service
// and win over any others. It fails if the entry for key would not get there.
func (g *Gateway) EditAnnotations(key string) (*node.Node, error) {
	if g.Shape == Workload {
		return nil, errors.New("the gateway's Service is not in the input")
	}
	if path := g.patchOf(key); path != "" {
		return nil, fmt.Errorf("the patch of %s under k8s.overlays would overwrite it; move that to k8s.serviceAnnotations", path)
	}
	if g.Shape == GatewayAPI {
		return g.editInfrastructure(key)
	}
	return node.EnsureMap(g.annotations.target.parent, g.annotations.target.path...)
}

// patchOf returns the path of an overlay patch that sets the annotation, or "".
func (g *Gateway) patchOf(key string) string {
	_, name, _ := strings.Cut(key, "/")
	for _, patch := range g.annotations.patches {
		path := node.Text(patch, "path")
		if slices.Contains([]string{"metadata", "metadata.annotations"}, path) ||
			strings.HasPrefix(path, "metadata.annotations.") && strings.Contains(path, name) {
			return path
		}
	}
	return ""
}
