package route

import (
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// DestinationRule is how callers connect to a host.
type DestinationRule struct {
	// Host is in full, and may be a wildcard.
	Host    string
	Subsets []string
	traffic *node.Node
}

// ReadDestinationRule takes the cluster's domain.
func ReadDestinationRule(r *manifest.Resource, domain string) DestinationRule {
	spec := node.Get(r.Root(), "spec")
	rule := DestinationRule{Host: Qualify(node.Text(spec, "host"), r.Namespace(), domain), traffic: node.Get(spec, "trafficPolicy")}
	for _, subset := range node.Items(spec, "subsets") {
		rule.Subsets = append(rule.Subsets, node.Text(subset, "name"))
	}
	return rule
}

// SetsTLS reports whether TLSOn may give something for some port.
func (r DestinationRule) SetsTLS() bool {
	return node.Get(r.traffic, "tls") != nil || node.Get(r.traffic, "portLevelSettings") != nil
}

// TLSOn returns the TLS settings for a Service's port, or nil. A port's own settings inherit nothing.
func (r DestinationRule) TLSOn(port int) *node.Node {
	traffic := r.traffic
	for _, own := range node.Items(r.traffic, "portLevelSettings") {
		if number, _ := node.Number(own, "port", "number"); number == port {
			traffic = own
		}
	}
	if tls := node.Get(traffic, "tls"); node.IsMap(tls) {
		return tls
	}
	return nil
}
