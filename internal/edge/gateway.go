package edge

import (
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshpatch.dev/meshpatch/internal/fn"
)

// Gateway is the part of a config that says where a generated filter goes.
type Gateway struct {
	Namespace string            `json:"namespace,omitempty" doc:"The namespace of the gateway's pods."`
	Selector  map[string]string `json:"selector,omitempty" doc:"Labels of the gateway's pods."`
	Priority  *int              `json:"priority,omitempty" doc:"The EnvoyFilter's priority (Istio 1.11 and later); 0 writes none. Omitted means above the input's filters that compete for its place."`
}

// IsNamespace reports whether Kubernetes allows a namespace of this name.
func IsNamespace(name string) bool { return fn.IsDNSLabel(name) }

// Validate checks a config's gateway field, which may be nil.
func (g *Gateway) Validate() error {
	if g == nil {
		return nil
	}
	if g.Namespace != "" && !IsNamespace(g.Namespace) {
		return fn.Invalid("gateway.namespace", "%q is not a valid namespace", g.Namespace)
	}
	for _, key := range slices.Sorted(maps.Keys(g.Selector)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(g.Selector[key])) > 0 {
			return fn.Invalid("gateway.selector", "%q is not a valid label", key+"="+g.Selector[key])
		}
	}
	if g.Priority != nil && (*g.Priority > math.MaxInt32 || *g.Priority < math.MinInt32) {
		return fn.Invalid("gateway.priority", "%d does not fit in 32 bits", *g.Priority)
	}
	return nil
}
