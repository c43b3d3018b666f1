package edge

import (
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var gatewayUnknown = fn.SharedRules.Add(fn.Rule{
	Code: "filter-gateway-unknown", Severity: fn.Error,
	Summary: "No filter was generated, because it is unclear which gateway is meant.",
	Effect:  "Istio ignores an EnvoyFilter whose namespace or selector misses the gateway, and reports nothing.",
	Advice:  "Set `gateways` to `all` or to a list of `NAMESPACE/NAME`. For a gateway outside the input, set `gateway.namespace` and `gateway.selector` to those of its pods.",
})

// Locator finds the gateway for a filter.
type Locator struct {
	// MaySkip, if set, picks the gateways outside the input that get a warning, and do not make a config with no gateway ambiguous.
	MaySkip func(*gateway.Gateway, route.Addresses) bool

	pass *fn.Pass
	// gateways has those of the input, and then those that only the cluster has.
	gateways [2][]*gateway.Gateway
	unseen   func() []*gateway.Gateway
}

// NewLocator reads the gateways.
func NewLocator(pass *fn.Pass) *Locator {
	onlyLive := lists.Filter(pass.Mesh.Gateways(), func(g *gateway.Gateway) bool { return !pass.Mesh.InInput(g.Resource) })
	return &Locator{
		pass: pass, gateways: [2][]*gateway.Gateway{pass.Mesh.InputGateways(), onlyLive},
		unseen: sync.OnceValue(func() []*gateway.Gateway { return route.UnseenGateways(pass.Mesh) }),
	}
}

// locate returns the one set of pods that fits the config's gateway field and serves the addresses.
// After an error finding it returns nil.
func (l *Locator) locate(wanted *Gateway, addresses route.Addresses) *Pods {
	var found []*gateway.Gateway
	if wanted.Name != "" {
		found = gateway.Covering(l.pass.Mesh.GatewaysNamed(wanted.Namespace, wanted.Name))
	} else {
		found = l.unnamed(wanted, addresses)
	}
	switch {
	case len(found) == 1 && wanted.Name != "":
		return l.podsOf(found[0], &Gateway{Selector: wanted.Selector, Priority: wanted.Priority})
	case len(found) == 1:
		return l.podsOf(found[0], wanted)
	case wanted.Namespace != "" && len(wanted.Selector) > 0:
		return l.podsOf(&gateway.Gateway{PodLabels: wanted.Selector}, wanted)
	case len(found) > 1:
		l.pass.Report(gatewayUnknown, fn.Place{}, "the filter could go on several gateways (%s); "+
			"set gateways=all, or list some of them in gateways", titles(found))
	case wanted.Name != "":
		l.reportNameUnknown(strings.TrimPrefix(wanted.Namespace+"/"+wanted.Name, "/"))
	default:
		l.pass.Report(gatewayUnknown, fn.Place{}, "the input holds no ingress gateway that fits the config and its targets; name the gateway's pods, "+
			"as in gateway.namespace=istio-system gateway.selector.istio=ingressgateway").Absent()
	}
	return nil
}

// unnamed returns the gateways that a config without a gateway's name may mean.
func (l *Locator) unnamed(wanted *Gateway, addresses route.Addresses) []*gateway.Gateway {
	found := l.candidates(l.gateways[0], wanted, addresses.Via)
	if len(found) == 0 {
		found = l.candidates(l.gateways[1], wanted, addresses.Via)
	}
	if wanted.Picks() && len(found) > 0 || wanted.Namespace != "" && len(wanted.Selector) > 0 {
		return found
	}
	others := lists.Filter(gateway.Ingress(l.unseen()), func(g *gateway.Gateway) bool {
		mayBe := func(known *gateway.Gateway) bool {
			return known.Shape != gateway.GatewayAPI && known.Pods().SelectedBy(g.Selector).Possible()
		}
		return g.SelectedBy(wanted.Selector) && serves(g.Resource, addresses) && !slices.ContainsFunc(found, mayBe)
	})
	if len(found) == 1 && l.MaySkip != nil && lists.All(others, func(g *gateway.Gateway) bool { return l.MaySkip(g, addresses) }) {
		for _, g := range gateway.Covering(others) {
			l.pass.Report(selectorUnmatched, fn.At(g.Resource, nil), "this Gateway gets no filter, only %s does; set gateways=all for both, or gateways=%[1]s", found[0].Title())
		}
		return found
	}
	return append(found, gateway.Covering(others)...)
}

// serves reports whether an Istio Gateway takes requests for some of the addresses.
func serves(r *manifest.Resource, addresses route.Addresses) bool {
	if len(addresses.Via) > 0 {
		return slices.ContainsFunc(addresses.Via, func(b route.Parent) bool { return b.Names(r) })
	}
	return overlap(route.HTTPHosts(r), addresses)
}

func overlap(hosts []string, addresses route.Addresses) bool {
	return slices.ContainsFunc(hosts, func(host string) bool {
		return slices.ContainsFunc(addresses.Scopes, func(s route.Scope) bool { return route.Narrower(strings.ToLower(host), s.Host) != "" })
	})
}

func (l *Locator) candidates(gateways []*gateway.Gateway, wanted *Gateway, via []route.Parent) []*gateway.Gateway {
	found := lists.Filter(gateways, func(g *gateway.Gateway) bool { return match.SameNamespace(wanted.Namespace, g.Namespace).Possible() })
	if len(wanted.Selector) > 0 {
		return gateway.DistinctPods(lists.Filter(found, func(g *gateway.Gateway) bool { return g.SelectedBy(wanted.Selector) }))
	}
	found = lists.Filter(found, func(g *gateway.Gateway) bool { return g.Role == gateway.RoleIngress })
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
func (l *Locator) serving(b route.Parent, gateways []*gateway.Gateway) []*gateway.Gateway {
	if b.Kind == mesh.KubernetesGateway {
		return lists.Filter(gateways, func(g *gateway.Gateway) bool { return g.Shape == gateway.GatewayAPI && b.Names(g.Resource) })
	}
	named := b.In(l.pass.Mesh)
	if len(named) == 0 {
		return gateways
	}
	selector := route.SelectorOf(named[0])
	return lists.Filter(gateways, func(g *gateway.Gateway) bool { return g.SelectedBy(selector) })
}

// Suggest returns the gateway field for a config that check suggests, which must run on the input alone.
// It is nil if the input tells. The note is for the finding, and says so when the gateway is a guess.
func (l *Locator) Suggest(via []route.Parent) (suggested *Gateway, note string) {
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
	return &Gateway{Namespace: install.DefaultNamespace, Selector: map[string]string{"istio": "ingressgateway"}},
		" (the input does not tell which gateway: confirm the one in the suggested config)"
}

// Unrouted reports whether an Istio Gateway takes the addresses only by a wildcard, and nothing in the input routes them there.
func (l *Locator) Unrouted(g *gateway.Gateway, addresses route.Addresses) bool {
	m := l.pass.Mesh
	named := slices.DeleteFunc(route.HTTPHosts(g.Resource), func(host string) bool { return strings.HasPrefix(host, "*") })
	everyHost := slices.ContainsFunc(addresses.Scopes, func(s route.Scope) bool { return s.Host == route.AnyHost })
	if len(addresses.Via) > 0 || everyHost || overlap(named, addresses) || m.RoutesAreGenerated() {
		return false
	}
	return !slices.ContainsFunc(m.Select(mesh.VirtualService), func(r *manifest.Resource) bool {
		return overlap(node.Texts(r.Root(), "spec", "hosts"), addresses) && route.Read(r).Reaches(m, g.Pods()) == match.Yes
	})
}

// WithoutLogin reports whether the input gives a gateway no auth filter.
func (l *Locator) WithoutLogin(g *gateway.Gateway, _ route.Addresses) bool {
	minors, _ := l.pass.Mesh.PossibleMinors(g.Pods())
	filters := envoyfilter.Shared(l.pass.Mesh, minors)
	return !slices.ContainsFunc(minors.List(), func(minor istio.Minor) bool {
		chain := filters.ChainOf(envoyfilter.Proxy{Workload: g.Pods(), Context: envoyfilter.Gateway, Minor: minor})
		return slices.ContainsFunc(chain.Filters, func(f *envoyfilter.HTTPFilter) bool { return f.Authorizes() && f.Present == match.Yes })
	})
}
