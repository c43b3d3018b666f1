package generator

import (
	"fmt"
	"path"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pilot/pkg/networking/core"
)

// subsetsOf reads the labels behind each subset's cluster from the DestinationRule that istiod picks for the proxy.
func subsetsOf(node *model.Proxy, clusters []*clusterv3.Cluster) map[string]string {
	subsets := map[string]string{}
	for _, c := range clusters {
		direction, subset, host, port := model.ParseSubsetKey(c.GetName())
		// A waypoint has http/NAME and tcp/NAME.
		protocol, name := path.Split(subset)
		if name == "" || direction == model.TrafficDirectionInboundVIP && protocol == "" {
			continue
		}
		rule := node.SidecarScope.DestinationRule(direction, node, host).GetRule()
		for _, each := range core.CastDestinationRule(rule).GetSubsets() {
			if each.GetName() == name {
				subsets[c.GetName()] = fmt.Sprintf("%s|%d|%s|%s|%q", direction, port, protocol, host, each.GetLabels())
				break
			}
		}
	}
	return subsets
}
