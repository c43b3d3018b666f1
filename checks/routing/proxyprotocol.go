package routing

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var proxyProtocolOneSided = rules.Add(fn.Rule{
	Code: "proxy-protocol-one-sided", Severity: fn.Warning,
	Summary:  "A gateway and its load balancer disagree about the PROXY protocol.",
	Effect:   "Every request fails: with 400 or a failed handshake if only the load balancer uses it, and with a reset if only the gateway does.",
	Advice:   "Turn it on at both ends or at neither. On the gateway, set `gatewayTopology.proxyProtocol` in the annotation `proxy.istio.io/config`.",
	Symptoms: []string{`failed to read proxy protocol`, `HPE_INVALID_METHOD`, `broken header`},
})

// loadBalancers has the start of all of a provider's annotations, and the ends of those that tell its controller to send PROXY headers.
var loadBalancers = map[string][]string{
	"service.beta.kubernetes.io/aws-load-balancer-":   {"proxy-protocol", "proxy-protocol-per-target-group", "target-group-attributes"},
	"service.beta.kubernetes.io/do-loadbalancer-":     {"enable-proxy-protocol"},
	"service.beta.kubernetes.io/scw-loadbalancer-":    {"proxy-protocol-v1", "proxy-protocol-v2"},
	"service.beta.kubernetes.io/linode-loadbalancer-": {"default-proxy-protocol", "proxy-protocol"},
	"service.beta.kubernetes.io/vultr-loadbalancer-":  {"proxy-protocol"},
	"load-balancer.hetzner.cloud/":                    {"uses-proxyprotocol"},
	"loadbalancer.openstack.org/":                     {"proxy-protocol"},
}

func turnsOn(key, value string) bool {
	if strings.HasSuffix(key, "-attributes") {
		return strings.Contains(strings.ReplaceAll(value, " ", ""), "proxy_protocol_v2.enabled=true")
	}
	return !slices.Contains([]string{"", "false", "none"}, strings.ToLower(value))
}

// checkProxyProtocol says nothing of a load balancer that no annotation shows, which may be set up anywhere.
func (c *checker) checkProxyProtocol() {
	// One of several Services for the same pods may be the one with the protocol.
	sends := map[*mesh.Workload]bool{}
	silent := map[*gateway.Gateway]gateway.Annotation{}
	gateways := c.Mesh.Gateways()
	for _, g := range gateways {
		for key, annotation := range g.Annotations() {
			for prefix, switches := range loadBalancers {
				name, own := strings.CutPrefix(key, prefix)
				switch {
				case !own || g.Type != gateway.LoadBalancer:
				case slices.Contains(switches, name) && turnsOn(key, node.Text(annotation.Value)):
					sends[g.Pods()] = true
					c.checkTaken(g, annotation)
				case silent[g].Value == nil:
					silent[g] = annotation
				}
			}
		}
	}
	for _, g := range gateways {
		if at := silent[g]; at.Value != nil && !sends[g.Pods()] && c.filters.DemandsProxyProtocol(g.Pods()) {
			c.report(proxyProtocolOneSided, at.Resource, at.Value, "%s waits for a PROXY header on every connection, "+
				"and no annotation tells its load balancer to send one; turn the protocol on there, or off on the gateway", g)
		}
	}
}

func (c *checker) checkTaken(g *gateway.Gateway, annotation gateway.Annotation) {
	w := g.Pods()
	if selected := c.Mesh.WorkloadsSelectedBy(g.Namespace, g.Selector); w.Pod == nil && len(selected) > 0 {
		w = selected[0]
	}
	// The setting may be in an annotation of the pods.
	seen := w.Pod != nil || g.Shape != gateway.Service
	if seen && !c.Mesh.IsPartial() && !c.filters.TakesProxyProtocol(w) {
		c.report(proxyProtocolOneSided, annotation.Resource, annotation.Value, "the load balancer starts each connection with a PROXY header, "+
			"and nothing in the input has %s read one; set gatewayTopology.proxyProtocol for its pods, or remove this annotation", g)
	}
}
