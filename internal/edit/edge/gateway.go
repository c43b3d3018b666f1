package edge

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Gateway is the part of a config that says where a generated filter goes.
type Gateway struct {
	Name      string            `json:"name,omitempty" doc:"The name of the gateway's Gateway, of either API, or of its Service or Deployment."`
	Namespace string            `json:"namespace,omitempty" doc:"The namespace of the gateway's pods or, with name, of that resource."`
	Selector  map[string]string `json:"selector,omitempty" doc:"Labels of the gateway's pods."`
	Priority  *int              `json:"priority,omitempty" doc:"The EnvoyFilter's priority (Istio 1.11 and later); 0 writes none. Omitted means above the input's filters that compete for its place."`
}

// All stands for every ingress gateway in a config's gateways field.
const All = "all"

// Picks reports whether the field, which may be nil, says which gateway is meant.
func (g *Gateway) Picks() bool {
	return g != nil && (g.Name != "" || g.Namespace != "" || len(g.Selector) > 0)
}

// Validate checks a config's fields gateways, gateway and version.
func Validate(gateways []string, g *Gateway, version string) error {
	for i, entry := range gateways {
		if namespace, name, _ := strings.Cut(entry, "/"); entry != All && (!fn.IsDNSLabel(namespace) || !fn.IsDNSSubdomain(name)) {
			return fn.Invalid(fmt.Sprintf("gateways[%d]", i), "%q is neither all nor NAMESPACE/NAME", entry)
		}
	}
	if len(gateways) > 0 && g.Picks() {
		return fn.Invalid("gateway", "gateways already says which gateways are meant; keep one of them")
	}
	if _, err := istio.ParseRange(version); version != "" && err != nil {
		return fn.Invalid("version", "%v", err)
	}
	if g == nil {
		return nil
	}
	if g.Name != "" && !fn.IsDNSSubdomain(g.Name) {
		return fn.Invalid("gateway.name", "%q is not a valid name; a namespace goes in gateway.namespace", g.Name)
	}
	if g.Namespace != "" && !fn.IsDNSLabel(g.Namespace) {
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

// Guess returns what a gateway from Locator.Suggest assumes. It is nil, and no guess, when the input has only one.
func (g *Gateway) Guess() string {
	if g == nil {
		return ""
	}
	return "the gateway that it names serves these hosts; if another does, change gateway"
}
