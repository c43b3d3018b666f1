package idle

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// additions is what the patches of the mesh add, by name.
type additions struct {
	clusters map[string][]*envoyfilter.Patch
	// The others are filed under the workloads alone, whatever the context.
	reachingClusters, routes envoyfilter.Indexes[*envoyfilter.Patch]
	proxyProtocol            envoyfilter.Index[*envoyfilter.Patch]
}

func (c *checker) readAdditions() *additions {
	type indexes = envoyfilter.Indexes[*envoyfilter.Patch]
	a := &additions{clusters: map[string][]*envoyfilter.Patch{}, reachingClusters: indexes{}, routes: indexes{}}
	for _, p := range c.filters.Patches() {
		switch applyTo := p.ApplyTo(); {
		case applyTo == "CLUSTER" && p.Operation() != "REMOVE" || applyTo == "BOOTSTRAP":
			p.Walk(func(o *envoy.Object) {
				if name := node.Text(o.Node, "name"); o.Message == envoy.Cluster && name != "" {
					a.clusters[name] = append(a.clusters[name], p)
					a.reachingClusters.Add(name, p.Workloads, p)
				}
			})
		case applyTo == "HTTP_ROUTE" && p.Adds():
			a.routes.Add(node.Text(p.Value(), "name"), p.Scope, p)
		case len(addedProxyProtocol(p)) > 0:
			a.proxyProtocol.Add(p.Workloads, p)
		}
	}
	return a
}

// addedProxyProtocol returns the PROXY protocol filters that a patch adds to Istio's listeners.
func addedProxyProtocol(p *envoyfilter.Patch) []*node.Node {
	return lists.Filter(p.ProxyProtocolFilters(), func(filter *node.Node) bool {
		if filter == p.Value() {
			return p.ApplyTo() == "LISTENER_FILTER" && !p.Merges() && !p.TakesOut()
		}
		return p.ApplyTo() == "LISTENER" && p.Operation() == "MERGE"
	})
}
