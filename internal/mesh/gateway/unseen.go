package gateway

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Unseen is the shape of pods that only the selector of an Istio Gateway shows. They may be in any namespace.
const Unseen Shape = "Istio Gateway"

// FromSelector returns the pods that an Istio Gateway selects, for when the input does not define them.
func FromSelector(r *manifest.Resource) *Gateway {
	selector := node.TextMap(r.Root(), "spec", "selector")
	g := &Gateway{Shape: Unseen, Resource: r, Name: r.Name(), Selector: selector, PodLabels: selector}
	g.Role = roleOf(g, r.Labels())
	return g
}

// Title names the gateway as its owner does: by the Gateway resource where there is one.
func (g *Gateway) Title() string {
	if g.Shape == Unseen || g.Shape == GatewayAPI {
		return strings.TrimPrefix(g.Resource.Namespace()+"/"+g.Resource.Name(), "/")
	}
	return g.String()
}

// Covering returns as few of the gateways as it takes for their selectors to pick the pods of all.
func Covering(gateways []*Gateway) []*Gateway {
	widestFirst := slices.SortedStableFunc(slices.Values(gateways), func(a, b *Gateway) int { return len(a.Selector) - len(b.Selector) })
	selectors, kept := map[string]*match.Index[*Gateway]{}, map[*Gateway]bool{}
	for _, g := range widestFirst {
		inNamespace := lazy.Entry(selectors, g.Namespace, func() *match.Index[*Gateway] { return &match.Index[*Gateway]{} })
		// A Service may have more pods than those whose labels are known.
		labels := g.PodLabels
		if g.Shape == Service {
			labels = g.Selector
		}
		if len(inNamespace.Selecting(labels)) == 0 {
			inNamespace.Add(g.Selector, g)
			kept[g] = true
		}
	}
	return lists.Filter(lists.Unique(gateways), func(g *Gateway) bool { return kept[g] })
}
