package edge

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/routing"
)

var gatewayUnknown = fn.SharedRules.Add(fn.Rule{
	Code: "filter-gateway-unknown", Severity: fn.Error,
	Summary: "The input does not tell which gateway pods a generated EnvoyFilter belongs on.",
	Effect:  "Istio ignores an EnvoyFilter whose namespace or selector misses the gateway, and reports nothing.",
	Advice:  "Set `gateway.namespace` and `gateway.selector` to the namespace and labels of the gateway's pods.",
})

// Locator finds the gateway for a filter.
type Locator struct {
	pass *fn.Pass
	// gateways has those of the input, and then those that only the cluster has.
	gateways [2][]*gateway.Gateway
}

// NewLocator reads the gateways.
func NewLocator(pass *fn.Pass) *Locator {
	onlyLive := keep(pass.Mesh.Gateways(), func(g *gateway.Gateway) bool { return !pass.Mesh.InInput(g.Resource) })
	return &Locator{pass, [2][]*gateway.Gateway{pass.Mesh.InputGateways(), onlyLive}}
}

// Locate returns the pods that fit the config's gateway field and serve the bindings.
// After an error finding it returns nil.
func (l *Locator) Locate(wanted *Gateway, via []routing.Binding) *Pods {
	wanted = cmp.Or(wanted, &Gateway{})
	var found []*gateway.Gateway
	for _, gateways := range l.gateways {
		if found = l.candidates(gateways, wanted, via); len(found) > 0 {
			break
		}
	}
	switch {
	case len(found) == 1:
		return podsOf(l.pass, found[0], wanted)
	case wanted.Namespace != "" && len(wanted.Selector) > 0:
		return podsOf(l.pass, &gateway.Gateway{PodLabels: wanted.Selector}, wanted)
	case len(found) == 0:
		l.pass.Report(gatewayUnknown, fn.Place{}, "the input holds no ingress gateway that fits the config and its targets; name the gateway's pods, "+
			"as in gateway.namespace=istio-system gateway.selector.istio=ingressgateway")
	default:
		l.pass.Report(gatewayUnknown, fn.Place{}, "the filter could go on several gateways (%s); "+
			"pick one with gateway.namespace and gateway.selector, in one config for each", gateway.Names(found))
	}
	return nil
}

func keep(gateways []*gateway.Gateway, fits func(*gateway.Gateway) bool) []*gateway.Gateway {
	return slices.DeleteFunc(slices.Clone(gateways), func(g *gateway.Gateway) bool { return !fits(g) })
}

func (l *Locator) candidates(gateways []*gateway.Gateway, wanted *Gateway, via []routing.Binding) []*gateway.Gateway {
	found := keep(gateways, func(g *gateway.Gateway) bool { return match.SameNamespace(wanted.Namespace, g.Namespace).Possible() })
	if len(wanted.Selector) > 0 {
		return gateway.DistinctPods(keep(found, func(g *gateway.Gateway) bool { return g.SelectedBy(wanted.Selector) }))
	}
	found = keep(found, func(g *gateway.Gateway) bool { return g.Role == gateway.RoleIngress })
	if len(via) == 0 {
		return gateway.DistinctPods(found)
	}
	var serving []*gateway.Gateway
	for _, binding := range via {
		bound := l.serving(binding, found)
		if len(bound) == 0 {
			return nil
		}
		serving = append(serving, bound...)
	}
	return gateway.DistinctPods(serving)
}

// serving keeps the gateways that may serve the binding.
func (l *Locator) serving(b routing.Binding, gateways []*gateway.Gateway) []*gateway.Gateway {
	if b.GatewayAPI {
		return keep(gateways, func(g *gateway.Gateway) bool { return g.Shape == gateway.GatewayAPI && binds(b, g.Resource) })
	}
	named := l.pass.Mesh.Named(mesh.IstioGateway, b.Namespace, b.Name)
	if len(named) == 0 {
		return gateways
	}
	selector := node.TextMap(named[0].Root(), "spec", "selector")
	return keep(gateways, func(g *gateway.Gateway) bool { return g.SelectedBy(selector) })
}

func binds(b routing.Binding, r *manifest.Resource) bool {
	return r.Name() == b.Name && match.SameNamespace(r.Namespace(), b.Namespace).Possible()
}

// Suggest returns the gateway field for a config that check suggests, which must run on the input alone.
// It is nil if the input tells. The note is for the finding, and says so when the gateway is a guess.
func (l *Locator) Suggest(via []routing.Binding) (suggested *Gateway, note string) {
	for i, gateways := range l.gateways {
		found := l.candidates(gateways, &Gateway{}, via)
		if len(found) != 1 {
			continue
		}
		if i == 0 && len(l.candidates(gateways, &Gateway{}, nil)) == 1 {
			return nil, ""
		}
		if found[0].Namespace != "" {
			return &Gateway{Namespace: found[0].Namespace, Selector: found[0].Selector}, ""
		}
	}
	return &Gateway{Namespace: istiod.DefaultNamespace, Selector: map[string]string{"istio": "ingressgateway"}},
		" (the input does not tell which gateway: confirm the one in the suggested config)"
}
