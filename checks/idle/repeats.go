package idle

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var filterRepeated = rules.Add(fn.Rule{
	Code: "filter-installed-twice", Severity: fn.Warning,
	Summary:  "A patch adds a filter that the proxy already has.",
	Effect:   "The filter runs twice. A second PROXY protocol filter waits for a second preamble, so every connection fails.",
	Advice:   "Delete the patch, or turn off the setting that makes Istio add the filter.",
	Source:   istio.TopologyProxyProtocol.Source,
	Symptoms: []string{`failed to read proxy protocol`, `proxy[- _]?protocol.*\btwice`},
})

// checkRepeats looks for the filters that do harm or nothing the second time. A second Lua or RBAC filter has work of its own.
func (c *checker) checkRepeats(p *envoyfilter.Patch) {
	for _, filter := range addedProxyProtocol(p) {
		if !c.chains().TakeOut(envoy.ProxyProtocol, p.Workloads) {
			c.checkProxyProtocol(p, filter)
		}
	}
	if p.ApplyTo() != "HTTP_FILTER" || p.Merges() || p.TakesOut() {
		return
	}
	added := p.ReadHTTPFilter(p.Value())
	hasSettings := false
	for key := range node.Fields(added.Config) {
		hasSettings = hasSettings || key != "@type"
	}
	always := slices.ContainsFunc(istio.HTTPFilters, func(own istio.HTTPFilter) bool { return own.Name == added.Family && own.Need == istio.NeedsNothing })
	if always && !hasSettings && !c.chains().TakeOut(added.Family, p.Workloads) {
		c.report(filterRepeated, p.Filter, p.Value(), "istiod already puts %s in every HTTP filter chain; delete this patch", added.Family)
	}
}

func (c *checker) checkProxyProtocol(p *envoyfilter.Patch, filter *node.Node) {
	const harm = "so it expects the PROXY preamble twice"
	r := c.reachOf(p)
	if r.Selected && p.HasContext(envoyfilter.Gateway) && p.Minors.Meets(istio.TopologyProxyProtocol.Set) {
		for _, w := range r.In(envoyfilter.Gateway) {
			if setting, from := c.Mesh.ProxySetting(w, "gatewayTopology", "proxyProtocol"); !node.IsNull(setting) {
				c.report(filterRepeated, p.Filter, filter, "%s already gets this filter from gatewayTopology.proxyProtocol in %s, %s; keep one of the two", w, from, harm)
				return
			}
		}
	}
	for _, other := range c.additions().proxyProtocol.Meeting(p.Workloads) {
		if other == p {
			return // The later of the two is reported.
		}
		sameListeners := other.Workloads.Equal(p.Workloads) && node.Equal(other.Match(), p.Match())
		if other.Minors.Meets(p.Minors) && (sameListeners || r.Selected && r.Together(p, other)) {
			c.report(filterRepeated, p.Filter, filter, "%s already gives the listener this filter, %s; keep one of the two", other.Resource, harm)
			return
		}
	}
}
