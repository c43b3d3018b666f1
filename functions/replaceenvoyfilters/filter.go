package replaceenvoyfilters

import (
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// readFilter does what all HTTP filters need: it finds the filter's config, and sees that the filter is in its chains today.
func (p *plan) readFilter() {
	if p.filter == nil {
		return
	}
	value := p.patch.Value()
	p.only(value, "name", "typed_config", "config_discovery", "is_optional", "disabled")
	switch {
	case p.patch.Inserts() == "":
		p.refuse(nil, "only a named filter that INSERT_BEFORE, INSERT_AFTER or INSERT_FIRST adds can be replaced, and this is %s", p.patch.Operation())
	case p.filter.Disabled():
		p.refuse(envoy.Key(value, "disabled"), "%s cannot be off until a route switches it on", p.purpose.api)
	case envoy.Get(value, "config_discovery") != nil:
		p.discoverConfig(envoy.Get(value, "config_discovery"))
	case envoy.Get(value, "typed_config") == nil:
		p.refuse(nil, "the filter has no typed_config; run TargetIstio first")
	}
	if message := envoy.ConfigIn(p.filter.Node).Name; envoy.Successor(message) != "" {
		p.refuse(nil, "the filter's type is of Envoy's v2 API; run TargetIstio first")
	}
	for _, proxy := range p.reached {
		p.findInChain(proxy)
	}
	for _, other := range p.neighbours(p.reached) {
		if other.ApplyTo() != "HTTP_FILTER" && other.ApplyTo() != "EXTENSION_CONFIG" && len(other.HTTPFilters()) > 0 {
			p.refuse(nil, "%s gives the proxy HTTP filters of its own making, among which istiod puts no replacement", other.Resource)
		}
	}
}

func (p *plan) discoverConfig(discovery *node.Node) {
	p.only(discovery, "config_source", "type_urls")
	p.only(envoy.Get(discovery, "config_source"), "ads", "initial_fetch_timeout", "resource_api_version")
	configs := slices.DeleteFunc(p.neighbours(p.reached), func(other *envoyfilter.Patch) bool {
		return other.ApplyTo() != "EXTENSION_CONFIG" || node.Text(other.Value(), "name") != p.filter.Name
	})
	if len(configs) != 1 || configs[0].Operation() != "ADD" || !p.followsEverywhere(configs[0]) {
		p.refuse(discovery, "no single EXTENSION_CONFIG patch adds the config %s on all of its proxies", p.filter.Name)
		return
	}
	p.take(configs[0])
	p.filter = configs[0].ReadHTTPFilter(configs[0].Value())
	if !slices.Contains(node.Texts(envoy.Get(discovery, "type_urls")), envoy.TypeURL(envoy.ConfigIn(p.filter.Node).Name)) {
		p.refuse(discovery, "the config %s is not of a type that type_urls lists", p.filter.Name)
	}
}

func (p *plan) findInChain(proxy envoyfilter.Proxy) {
	chain, anchor := p.chainOf(proxy).Filters, node.Text(p.patch.Anchor())
	at := p.indexIn(chain)
	named := func(name string) int {
		return slices.IndexFunc(chain, func(f *envoyfilter.HTTPFilter) bool { return f.Name == name })
	}
	switch {
	case at < 0:
		p.refuse(p.patch.Anchor(), "it is not in the chain of %s on Istio %s, so a replacement would start to run where nothing does today", describe(proxy.Workload), proxy.Minor)
	case at > named(envoy.Router):
		p.refuse(nil, "it does not come before the router on %s, so Envoy rejects it today", describe(proxy.Workload))
	case len(chain[at].Merges) > 0:
		p.refuse(nil, "%s merges more settings into it", chain[at].Merges[0].Resource)
	case anchor == envoy.RBACFilter && p.amidRBACFilters(proxy):
		p.differs(authOrder, "on %s it runs among the RBAC filters of several kinds of policy, and would run before or after them all", describe(proxy.Workload))
	case anchor != "" && p.patch.Operation() != "INSERT_FIRST" && named(anchor) >= 0:
		f := chain[named(anchor)]
		onSameListeners := f.Patch != nil && f.Patch.Port() == p.port && f.Patch.Reaches(proxy) == match.Yes
		if f.Present < p.patch.Reaches(proxy) && !onSameListeners {
			p.differs(anchorPresence, "it would also run where %s lacks the filter %s, and so skips the patch today", describe(proxy.Workload), anchor)
		}
	}
}

// amidRBACFilters is for what the chain does not show: istiod adds an RBAC filter for each action, dry runs included, and a patch finds the first.
func (p *plan) amidRBACFilters(proxy envoyfilter.Proxy) bool {
	actions := map[policy.Action]bool{}
	for _, a := range policy.Authorizations(p.view, proxy.Workload) {
		if a.Action == policy.Custom && a.DryRun {
			return true
		}
		actions[a.Action] = true
	}
	return p.patch.Slot().After && len(actions) > 1 && !actions[policy.Custom]
}

func (p *plan) indexIn(chain []*envoyfilter.HTTPFilter) int {
	return slices.IndexFunc(chain, func(f *envoyfilter.HTTPFilter) bool { return f.Patch == p.patch })
}

// readsKey reports whether the per-route configs under a key may be meant for the filter.
func (p *plan) readsKey(key string) bool { return p.isKeyOf(p.patch.Inserts(), p.filter.Family, key) }

func (j *job) isKeyOf(name, family, key string) bool {
	return key == name || envoy.Canonical(envoy.HTTPFilter, key) == family && !j.minors.Within(istio.KeyIsFilterName.Set)
}

// refusePerRouteConfigs is for a filter that becomes an extension, whose name no route knows.
func (p *plan) refusePerRouteConfigs() {
	name := p.patch.Inserts()
	for _, other := range p.neighbours(p.reached) {
		for _, route := range other.RouteObjects() {
			// A script falls back on the metadata under the canonical name, whatever its filter is called.
			hasMetadata := name != envoy.LuaFilter && route.Metadata(name) != nil
			if hasMetadata || slices.ContainsFunc(route.Configs, func(c *envoyfilter.PerRouteConfig) bool { return p.readsKey(c.Key) }) {
				p.refuse(nil, "%s configures it for some routes, which %s cannot do", other.Resource, p.purpose.api)
			}
		}
	}
}

// noteClusters looks for the names of added clusters in a script or in a module's settings, which are not edited.
func (p *plan) noteClusters(code string) {
	for _, other := range p.neighbours(p.proxies) {
		if name := addedClusterName(other); name != "" && mentions(code, name) {
			p.differs(clusterStays, "it calls the cluster %s, so the patch in %s that adds that would have to stay", name, other.Resource)
		}
	}
}

func addedClusterName(p *envoyfilter.Patch) string {
	if p.ApplyTo() != "CLUSTER" || p.Operation() != "ADD" {
		return ""
	}
	return node.Text(p.Value(), "name")
}

func mentions(code, name string) bool {
	return strings.Contains(code, name) && regexp.MustCompile(`(^|\W)`+regexp.QuoteMeta(name)+`(\W|$)`).MatchString(code)
}

func (p *plan) noteStatPrefix() {
	if prefix := node.Text(envoy.Get(p.filter.Config, "stat_prefix")); prefix != "" {
		p.differs(statNames, "its Envoy statistics would lose the prefix %s", prefix)
	}
}
