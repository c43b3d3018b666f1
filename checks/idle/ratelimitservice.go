package idle

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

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
	for _, r := range c.Mesh.Mentioning("descriptors", mesh.Kind{Name: "ConfigMap"}) {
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
	if len(actions) == 0 || len(actions) > mostActions || envoy.Get(o.Node, "limit") != nil || c.rateLimits().parts[hasBucket].Any(sideScope(p)) {
		return
	}
	if !slices.ContainsFunc(s.descriptors, func(entries []*node.Node) bool { return produces(actions, entries) }) {
		c.report(rateLimitIdle, p.Filter, o.Node, "%s: no descriptor of its config in the input has the entries that these actions make; "+
			"nest one entry for each action, in order", harm)
	}
}
