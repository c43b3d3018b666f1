package route

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// DestinationRule is how callers connect to a host.
type DestinationRule struct {
	// Host is in full, and may be a wildcard.
	Host    string
	Subsets []string
	// traffic holds the rule's trafficPolicy, and then those of its subsets.
	traffic []*node.Node
	labels  []match.Labels
}

// ReadDestinationRule takes the cluster's domain.
func ReadDestinationRule(r *manifest.Resource, domain string) DestinationRule {
	spec := node.Get(r.Root(), "spec")
	rule := DestinationRule{Host: Qualify(node.Text(spec, "host"), r.Namespace(), domain), traffic: []*node.Node{node.Get(spec, "trafficPolicy")}}
	for _, subset := range node.Items(spec, "subsets") {
		rule.Subsets = append(rule.Subsets, node.Text(subset, "name"))
		rule.traffic = append(rule.traffic, node.Get(subset, "trafficPolicy"))
		rule.labels = append(rule.labels, node.TextMap(subset, "labels"))
	}
	return rule
}

// SetsTLS reports whether TLSOn may give something for some port.
func (r DestinationRule) SetsTLS() bool {
	return slices.ContainsFunc(r.traffic, func(n *node.Node) bool { return node.Get(n, "tls") != nil || node.Get(n, "portLevelSettings") != nil })
}

// TLSOn returns the TLS settings for a Service's port on pods with some labels: those of the subsets that have the pods, or else the rule's own.
func (r DestinationRule) TLSOn(port int, pods match.Labels) []*node.Node {
	var found []*node.Node
	for i, labels := range r.labels {
		if pods.Includes(labels) {
			found = append(found, cmp.Or(tlsOn(r.traffic[i+1], port), tlsOn(r.traffic[0], port)))
		}
	}
	if len(found) == 0 {
		found = append(found, tlsOn(r.traffic[0], port))
	}
	return slices.DeleteFunc(found, func(tls *node.Node) bool { return tls == nil })
}

// tlsOn reads a trafficPolicy. A port's own settings inherit nothing.
func tlsOn(traffic *node.Node, port int) *node.Node {
	for _, own := range node.Items(traffic, "portLevelSettings") {
		if number, _ := node.Number(own, "port", "number"); number == port {
			traffic = own
		}
	}
	if tls := node.Get(traffic, "tls"); node.IsMap(tls) {
		return tls
	}
	return nil
}
