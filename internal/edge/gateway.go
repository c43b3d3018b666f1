package edge

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/gateway"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var gatewayUnknown = fn.SharedRules.Add(fn.Rule{
	Code: "filter-gateway-unknown", Severity: fn.Error,
	Summary: "The input does not tell which gateway pods a generated EnvoyFilter belongs on.",
	Effect:  "Istio ignores an EnvoyFilter whose namespace or selector misses the gateway, and reports nothing.",
	Advice:  "Set `gateway.namespace` and `gateway.selector` to the namespace and labels of the gateway's pods.",
})

// Gateway is the part of a config that says where a generated filter goes.
type Gateway struct {
	Namespace string            `json:"namespace,omitempty" doc:"The namespace of the gateway's pods."`
	Selector  map[string]string `json:"selector,omitempty" doc:"Labels of the gateway's pods."`
	Priority  *int              `json:"priority,omitempty" doc:"The EnvoyFilter's priority (Istio 1.11 and later); 0 writes none. Omitted means above the input's filters that compete for its place."`
}

var (
	namespacePattern  = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	labelKeyPattern   = regexp.MustCompile(`^([a-z0-9.-]+/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	labelValuePattern = regexp.MustCompile(`^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$`)
)

// IsNamespace reports whether Kubernetes allows a namespace of this name.
func IsNamespace(name string) bool { return namespacePattern.MatchString(name) }

// Validate checks a config's gateway field, which may be nil.
func (g *Gateway) Validate() error {
	if g == nil {
		return nil
	}
	if g.Namespace != "" && !IsNamespace(g.Namespace) {
		return fn.Invalid("gateway.namespace", "%q is not a valid namespace", g.Namespace)
	}
	for _, key := range slices.Sorted(maps.Keys(g.Selector)) {
		if !labelKeyPattern.MatchString(key) || !labelValuePattern.MatchString(g.Selector[key]) {
			return fn.Invalid("gateway.selector", "%q is not a valid label", key+"="+g.Selector[key])
		}
	}
	if g.Priority != nil && (*g.Priority > math.MaxInt32 || *g.Priority < math.MinInt32) {
		return fn.Invalid("gateway.priority", "%d does not fit in 32 bits", *g.Priority)
	}
	return nil
}

// Binding names a Gateway resource that routes are attached to.
type Binding struct {
	// GatewayAPI tells a gateway.networking.k8s.io Gateway from one of Istio's own.
	GatewayAPI      bool
	Namespace, Name string
}

// site is the pods that a filter goes on.
type site struct {
	namespace string
	selector  map[string]string
	// labels is all that is known of the pods' labels.
	labels map[string]string
	// istioMinor is 0 if it is unknown.
	istioMinor int
	near       *manifest.Resource
}

// Inputs returns the sets to look things up in, the input first.
func Inputs(pass *fn.Pass) []*manifest.Set {
	if pass.Live == nil {
		return []*manifest.Set{pass.Set}
	}
	return []*manifest.Set{pass.Set, pass.Live}
}

func locate(pass *fn.Pass, wanted *Gateway, via []Binding) (site, bool) {
	wanted = cmp.Or(wanted, &Gateway{})
	var found []*gateway.Gateway
	for _, set := range Inputs(pass) {
		if found = candidates(pass, set, wanted, via); len(found) > 0 {
			break
		}
	}
	switch {
	case len(found) == 1:
		return siteOf(found[0], wanted), true
	case wanted.Namespace != "" && len(wanted.Selector) > 0:
		return site{namespace: wanted.Namespace, selector: wanted.Selector, labels: wanted.Selector}, true
	case len(found) == 0:
		pass.Report(gatewayUnknown, fn.Place{}, "the input holds no ingress gateway that fits the config and its targets; name the gateway's pods, "+
			"as in gateway.namespace=istio-system gateway.selector.istio=ingressgateway")
	default:
		pass.Report(gatewayUnknown, fn.Place{}, "the filter could go on several gateways (%s); "+
			"pick one with gateway.namespace and gateway.selector, in one config for each", gateway.Names(found))
	}
	return site{}, false
}

func siteOf(g *gateway.Gateway, wanted *Gateway) site {
	s := site{namespace: cmp.Or(wanted.Namespace, g.Namespace), selector: g.Selector, labels: g.PodLabels, istioMinor: g.IstioMinor}
	if len(wanted.Selector) > 0 {
		s.selector = wanted.Selector
	}
	// The file of an operator's config goes to istioctl, not to the cluster.
	if g.Shape != gateway.Operator && g.Shape != gateway.ControlPlane {
		s.near = g.Resource
	}
	return s
}

func candidates(pass *fn.Pass, set *manifest.Set, wanted *Gateway, via []Binding) []*gateway.Gateway {
	found := slices.DeleteFunc(gateway.Find(set), func(g *gateway.Gateway) bool {
		if !gateway.SameNamespace(wanted.Namespace, g.Namespace) {
			return true
		}
		if len(wanted.Selector) > 0 {
			return !g.SelectedBy(wanted.Selector)
		}
		return g.Role != gateway.RoleIngress
	})
	if len(wanted.Selector) > 0 || len(via) == 0 {
		return gateway.DistinctPods(found)
	}
	var serving []*gateway.Gateway
	for _, binding := range via {
		bound := binding.servedBy(pass, found)
		if len(bound) == 0 {
			return nil
		}
		serving = append(serving, bound...)
	}
	return gateway.DistinctPods(serving)
}

// servedBy keeps the gateways that may serve the binding.
func (b Binding) servedBy(pass *fn.Pass, gateways []*gateway.Gateway) []*gateway.Gateway {
	keep := func(fits func(*gateway.Gateway) bool) []*gateway.Gateway {
		return slices.DeleteFunc(slices.Clone(gateways), func(g *gateway.Gateway) bool { return !fits(g) })
	}
	if b.GatewayAPI {
		return keep(func(g *gateway.Gateway) bool { return g.Shape == gateway.GatewayAPI && b.names(g.Resource) })
	}
	for _, set := range Inputs(pass) {
		for _, r := range set.Select(istioGroup, "Gateway") {
			if b.names(r) {
				selector := node.TextMap(r.Root(), "spec", "selector")
				return keep(func(g *gateway.Gateway) bool { return g.SelectedBy(selector) })
			}
		}
	}
	return gateways
}

func (b Binding) names(r *manifest.Resource) bool {
	return r.Name() == b.Name && gateway.SameNamespace(r.Namespace(), b.Namespace)
}

// SuggestGateway returns the gateway field for a config that check suggests, which must run on the input alone.
// It is nil if the input tells. The note is for the finding, and says so when the gateway is a guess.
func SuggestGateway(pass *fn.Pass, via []Binding) (suggested *Gateway, note string) {
	for _, set := range Inputs(pass) {
		found := candidates(pass, set, &Gateway{}, via)
		if len(found) != 1 {
			continue
		}
		if set == pass.Set && len(candidates(pass, set, &Gateway{}, nil)) == 1 {
			return nil, ""
		}
		if found[0].Namespace != "" {
			return &Gateway{Namespace: found[0].Namespace, Selector: found[0].Selector}, ""
		}
	}
	return &Gateway{Namespace: rootNamespace, Selector: map[string]string{"istio": "ingressgateway"}},
		" (the input does not tell which gateway: confirm the one in the suggested config)"
}
