package idle

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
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
	var offered [][]*node.Node
	stage, _ := node.Number(limit, "stage")
	for _, other := range slices.Compact(c.rateLimits()[hasActions].Meeting(sideScope(p))) {
		other.Walk(func(o *envoy.Object) {
			if own, _ := node.Number(o.Node, "stage"); o.Message == limitAction && own == stage {
				offered = append(offered, node.Items(o.Node, "actions"))
			}
		})
	}
	var idle []*node.Node
	for _, descriptor := range node.Items(limit, "descriptors") {
		entries := node.Items(descriptor, "entries")
		mayMake := func(actions []*node.Node) bool { return len(actions) > mostActions || produces(actions, entries) }
		if !slices.ContainsFunc(offered, mayMake) {
			idle = append(idle, descriptor)
		} else {
			c.checkCapped(p, limit, descriptor)
		}
	}
	if len(idle) > 0 {
		keys := lists.Map(node.Items(idle[0], "entries"), func(entry *node.Node) string { return node.Text(entry, "key") })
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

// limitService is what the input's ConfigMaps give Envoy's rate limit service.
type limitService struct {
	domains []string
	// descriptors holds the entries on the way to each rate_limit.
	descriptors [][]*node.Node
}

// mostDescriptors bounds those that a list of actions is compared with.
const mostDescriptors = 1000

func (c *checker) readLimitService() *limitService {
	s := &limitService{}
	for _, r := range c.Mesh.Mentioning("descriptors", mesh.ConfigMap) {
		for _, text := range node.Fields(r.Root(), "data") {
			if !strings.Contains(node.Text(text), "descriptors") {
				continue
			}
			config, err := manifest.ParseText(text.Value)
			if err != nil || strings.Contains(text.Value, "${") || r.Partial() {
				return &limitService{}
			}
			if domain := node.Text(config, "domain"); domain != "" {
				s.domains = append(s.domains, domain)
				s.add(config, nil)
			}
		}
	}
	return s
}

func (s *limitService) add(parent *node.Node, entries []*node.Node) {
	for _, entry := range node.Items(parent, "descriptors") {
		if len(entries) > mostActions || len(s.descriptors) > mostDescriptors {
			return
		}
		path := append(slices.Clone(entries), entry)
		// A descriptor without a limit or further entries exempts its requests.
		if node.Get(entry, "rate_limit") != nil || node.Get(entry, "descriptors") == nil {
			s.descriptors = append(s.descriptors, path)
		}
		s.add(entry, path)
	}
}

// checkLimitService compares a global rate limit's domain, or a list of actions, with the service's config.
func (c *checker) checkLimitService(p *envoyfilter.Patch, o *envoy.Object) {
	s := c.limitService()
	if len(s.domains) == 0 || len(s.descriptors) > mostDescriptors || c.Mesh.IsPartial() {
		return
	}
	const harm = "the rate limit service lets every request pass"
	domain, actions := envoy.Get(o.Node, "domain"), node.Items(o.Node, "actions")
	if o.Message == globalLimit {
		if name := node.Text(domain); name != "" && !strings.Contains(name, "${") && !slices.Contains(s.domains, name) {
			c.report(rateLimitIdle, p.Filter, domain, "%s: its config in the input has no domain %q; it has %s", harm, name, strings.Join(s.domains, ", "))
		}
		return
	}
	// The actions may be for a local limit, or bring a limit of their own.
	if len(actions) == 0 || len(actions) > mostActions || envoy.Get(o.Node, "limit") != nil || c.rateLimits()[hasBucket].Any(sideScope(p)) {
		return
	}
	if !slices.ContainsFunc(s.descriptors, func(entries []*node.Node) bool { return produces(actions, entries) }) {
		c.report(rateLimitIdle, p.Filter, o.Node, "%s: no descriptor of its config in the input has the entries that these actions make; "+
			"nest one entry for each action, in order", harm)
	}
}
