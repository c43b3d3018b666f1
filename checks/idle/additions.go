package idle

import (
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// additions is what the patches of the mesh add and take away, by name.
type additions struct {
	clusters map[string][]*envoyfilter.Patch
	// The others are filed under the workloads alone, whatever the context.
	reachingClusters, routes, listenerFilters, removedFilters envoyfilter.Indexes[*envoyfilter.Patch]
}

func adds(p *envoyfilter.Patch) bool { return !p.Merges() && p.Operation() != "REMOVE" }

func (c *checker) readAdditions() *additions {
	type indexes = envoyfilter.Indexes[*envoyfilter.Patch]
	a := &additions{map[string][]*envoyfilter.Patch{}, indexes{}, indexes{}, indexes{}, indexes{}}
	for _, p := range c.filters.Patches() {
		applyTo, operation := p.ApplyTo(), istio.OperationAs(p.ApplyTo(), p.Operation())
		if p.Anchor() != nil && (operation == "REMOVE" || operation == "REPLACE") {
			a.removedFilters.Add(p.CanonicalAnchor(), p.Workloads, p)
		}
		switch {
		case applyTo == "CLUSTER" && operation != "REMOVE" || applyTo == "BOOTSTRAP":
			p.Walk(func(o *envoy.Object) {
				if name := node.Text(o.Node, "name"); o.Message == envoy.Cluster && name != "" {
					a.clusters[name] = append(a.clusters[name], p)
					a.reachingClusters.Add(name, p.Workloads, p)
				}
			})
		case applyTo == "HTTP_ROUTE" && adds(p):
			a.routes.Add(node.Text(p.Value(), "name"), p.Scope, p)
		}
		for _, filter := range listenerFiltersOf(p) {
			if envoyfilter.IsListenerFilter(filter, envoy.ProxyProtocol) {
				a.listenerFilters.Add(envoy.ProxyProtocol, p.Workloads, p)
			}
		}
	}
	return a
}

// listenerFiltersOf returns the listener filters that a patch adds to Istio's listeners.
func listenerFiltersOf(p *envoyfilter.Patch) []*node.Node {
	switch {
	case p.ApplyTo() == "LISTENER" && p.Operation() == "MERGE":
		return node.Items(envoy.Get(p.Value(), "listener_filters"))
	case p.ApplyTo() == "LISTENER_FILTER" && adds(p) && p.Operation() != "REPLACE" && p.Value() != nil:
		return []*node.Node{p.Value()}
	}
	return nil
}
