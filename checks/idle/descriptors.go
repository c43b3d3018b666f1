package idle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// defaultKeys gives the key of the descriptor entry that each kind of action makes, where it has no descriptor_key.
var defaultKeys = map[string]string{
	"source_cluster": "source_cluster", "destination_cluster": "destination_cluster", "remote_address": "remote_address",
	"masked_remote_address": "masked_remote_address", "generic_key": "generic_key", "header_value_match": "header_match",
	"query_parameter_value_match": "query_match", "request_headers": "", "query_parameters": "", "metadata": "", "dynamic_metadata": "",
}

// produces reports whether a list of actions may make a descriptor with these entries. Each action makes one entry, in order.
func produces(actions, entries []*node.Node) bool {
	if len(actions) == 0 {
		return len(entries) == 0
	}
	for kind, settings := range node.Fields(actions[0]) {
		key, known := defaultKeys[envoy.Snake(kind)]
		if !known {
			return true
		}
		if node.IsTrue(envoy.Get(settings, "skip_if_absent")) && produces(actions[1:], entries) {
			return true
		}
		if len(entries) == 0 || node.Text(entries[0], "key") != cmp.Or(node.Text(envoy.Get(settings, "descriptor_key")), key) {
			return false
		}
		// An empty value or a * stands for any, and a value with % is filled in from the request.
		made, wanted := node.Text(envoy.Get(settings, "descriptor_value")), node.Text(entries[0], "value")
		if made != "" && wanted != "" && made != wanted && !strings.Contains(made, "%") && !strings.Contains(wanted, "*") {
			return false
		}
	}
	return len(entries) > 0 && produces(actions[1:], entries[1:])
}

// mostActions bounds the lists that produces is tried on, since each optional action doubles its work.
const mostActions = 12

// checkDescriptors is for a local rate limit that is switched on, and whose workloads have some actions.
func (c *checker) checkDescriptors(p *envoyfilter.Patch, limit *node.Node) {
	var lists [][]*node.Node
	stage, _ := node.Number(limit, "stage")
	for _, other := range slices.Compact(c.rateLimits().parts[hasActions].Meeting(sideScope(p))) {
		other.Walk(func(o *envoy.Object) {
			if own, _ := node.Number(o.Node, "stage"); o.Message == limitAction && own == stage {
				lists = append(lists, node.Items(o.Node, "actions"))
			}
		})
	}
	var idle []*node.Node
	for _, descriptor := range node.Items(limit, "descriptors") {
		entries := node.Items(descriptor, "entries")
		if !slices.ContainsFunc(lists, func(actions []*node.Node) bool { return len(actions) > mostActions || produces(actions, entries) }) {
			idle = append(idle, descriptor)
		} else {
			c.checkCapped(p, limit, descriptor)
		}
	}
	if len(idle) > 0 {
		var keys []string
		for _, entry := range node.Items(idle[0], "entries") {
			keys = append(keys, node.Text(entry, "key"))
		}
		c.report(rateLimitIdle, p.Filter, idle[0], "no list of actions of its stage makes this descriptor, with the keys [%s], "+
			"so its bucket is never used: one list makes one descriptor, with an entry for each action; "+
			"give each descriptor a list with just its keys, in order",
			strings.Join(keys, ", "))
	}
}

// checkCapped is for a descriptor whose requests also take from the default bucket, as they do unless that is turned off.
// It is silent on an Istio that lacks the field for that.
func (c *checker) checkCapped(p *envoyfilter.Patch, limit, descriptor *node.Node) {
	const field = "always_consume_default_token_bucket"
	always, hasField := envoy.Get(limit, field), envoy.Lookup(localLimit).Field(field).Istiod
	if always != nil && !node.IsTrue(always) || !p.Minors.Meets(hasField) {
		return
	}
	size, rate := capacity(envoy.Get(limit, "token_bucket"))
	ownSize, ownRate := capacity(envoy.Get(descriptor, "token_bucket"))
	if rate > 0 && ownSize > size && ownRate >= rate {
		c.report(rateLimitIdle, p.Filter, descriptor, "this descriptor allows %d requests at once, but each also takes from the default bucket of %d, "+
			"which runs out first; raise that, or set always_consume_default_token_bucket: false", ownSize, size)
	}
}

// capacity gives a token bucket's size, and the tokens that it gains in a second.
func capacity(bucket *node.Node) (size int, rate float64) {
	size, _ = node.Number(envoy.Get(bucket, "max_tokens"))
	fill, _ := node.Number(envoy.Get(bucket, "tokens_per_fill"))
	interval, err := time.ParseDuration(node.Text(envoy.Get(bucket, "fill_interval")))
	if err != nil || interval <= 0 {
		return size, 0
	}
	return size, float64(max(fill, 1)) / interval.Seconds()
}
