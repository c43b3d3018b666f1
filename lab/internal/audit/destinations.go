package audit

import (
	"cmp"
	"slices"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	tcpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

// destination is a cluster that gets a share of the traffic. Its route is nil for a TCP proxy.
type destination struct {
	cluster string
	route   *route.Route
}

// deadEnds reads the routes, since a request would show only one of their weighted clusters.
func deadEnds(part, whole *proxyconfig.Config) []destination {
	exists := map[string]bool{"": true, invalidBackend: true}
	for _, c := range whole.Clusters {
		exists[c.GetName()] = true
	}
	var missing []destination
	add := func(cluster string, r *route.Route) {
		if !exists[cluster] && !slices.Contains(sandbox.BootstrapClusters, cluster) {
			missing = append(missing, destination{cluster, r})
		}
	}
	tables := slices.Clone(part.Routes)
	for _, l := range part.Listeners {
		for _, chain := range proxyconfig.FilterChains(l) {
			tables = append(tables, proxyconfig.Manager(chain).GetRouteConfig())
			for _, filter := range chain.GetFilters() {
				var proxy tcpproxy.TcpProxy
				if filter.GetTypedConfig().UnmarshalTo(&proxy) != nil {
					continue
				}
				add(proxy.GetCluster(), nil)
				for _, share := range proxy.GetWeightedClusters().GetClusters() {
					add(share.GetName(), nil)
				}
			}
		}
	}
	for _, table := range tables {
		for _, host := range table.GetVirtualHosts() {
			if isForMissingPort(table, host, whole) {
				continue
			}
			for _, r := range host.GetRoutes() {
				add(r.GetRoute().GetCluster(), r)
				for _, share := range r.GetRoute().GetWeightedClusters().GetClusters() {
					add(share.GetName(), r)
				}
			}
		}
	}
	return missing
}

// isForMissingPort is true of the virtual host that istiod gives each VirtualService on a sidecar's port 80, even if its Service
// has no such port. No client calls it.
func isForMissingPort(table *route.RouteConfiguration, host *route.VirtualHost, whole *proxyconfig.Config) bool {
	name, isOn80 := strings.CutSuffix(host.GetName(), ":80")
	if !isOn80 || table.GetName() != "80" || proxyconfig.Named(whole.Clusters, "outbound|80||"+name) != nil {
		return false
	}
	return slices.ContainsFunc(whole.Clusters, func(c *clusterv3.Cluster) bool { return hostOf(c.GetName()) == name })
}

// invalidBackend is the cluster of a Gateway API backend that istiod cannot resolve. The route's status says why.
const invalidBackend = "UnknownService"

func (a *audit) sourceOfRoute(r *route.Route) *manifest.Resource {
	virtualService, rule := proxyconfig.RouteMarks(r)
	return cmp.Or(a.byMark[virtualService], a.byMark[rule])
}

func (a *audit) checkDestinations(p *proxyconfig.Proxy, part, whole *proxyconfig.Config) error {
	for _, to := range deadEnds(part, whole) {
		r := a.sourceOfRoute(to.route)
		if a.isKnown("destination", to.cluster, describe(r)) {
			continue
		}
		isAbsent := a.lacksHost(to.cluster) || lacksDestinationRule(whole, to.cluster)
		at := fn.Place{}
		if r != nil {
			at = fn.At(r, destinationIn(r, to.cluster))
		}
		if r == nil || !isAbsent && len(p.Patches) > 0 {
			search := &blame.Search{Deployment: a.d, Proxy: p}
			find := search.Patch
			if r == nil {
				find = search.Any
			}
			isSame := func(other destination) bool { return other.cluster == to.cluster }
			cause, err := find(func(config *proxyconfig.Config) (bool, error) {
				return slices.ContainsFunc(deadEnds(config, a.withoutAssumed(config)), isSame), nil
			})
			if err != nil {
				return err
			}
			at = cmp.Or(cause.Place, at)
		}
		const message = "%s sends traffic to the cluster %s, which it does not have; check the host, the port and the subset"
		if isAbsent {
			a.reportAbsence(finding.RequestUnserved, at, namespacesIn(to.cluster), message, p.Name, to.cluster)
		} else if at.Resource != nil {
			a.report(finding.RequestUnserved, at, message, p.Name, to.cluster)
		}
	}
	return nil
}

// lacksDestinationRule is true of a subset's cluster if the host's own has no DestinationRule.
func lacksDestinationRule(config *proxyconfig.Config, cluster string) bool {
	parts := strings.Split(cluster, "|")
	if len(parts) != 4 || parts[2] == "" {
		return false
	}
	return !slices.ContainsFunc(config.Clusters, func(c *clusterv3.Cluster) bool {
		return hostOf(c.GetName()) == parts[3] && proxyconfig.MarkIn(c.GetMetadata()) != ""
	})
}

// destinationIn returns the first destination of a VirtualService that may stand for the cluster, or nil.
func destinationIn(r *manifest.Resource, cluster string) (found *node.Node) {
	node.Walk(r.Root(), func(n *node.Node) {
		to := node.Get(n, "destination")
		subset, host := node.Text(to, "subset"), node.Text(to, "host")
		if found == nil && host != "" && strings.Contains(cluster+".", subset+"|"+host+".") {
			found = to
		}
	})
	return found
}
