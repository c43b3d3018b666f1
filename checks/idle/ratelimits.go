package idle

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rateLimitIdle = rules.Add(fn.Rule{
	Code: "ratelimit-never-applies", Severity: fn.Warning,
	Summary:  "A rate limit, or one of its descriptors, limits nothing.",
	Effect:   "Every request passes, and Envoy reports no error.",
	Advice:   "Give a local limit `filter_enabled` and `filter_enforced` with a `default_value` of 100 percent. Give a global one `rate_limits` with `actions` on a virtual host or a route.",
	Symptoms: []string{`rate[- ]?limit\w* .*(not (being )?(applied|working|work|enforced)|doesn't work|does nothing|no effect)`},
})

const (
	localLimit  = "envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit"
	globalLimit = "envoy.extensions.filters.http.ratelimit.v3.RateLimit"
	limitAction = "envoy.config.route.v3.RateLimit"
)

// Keys of rateLimits. A switch is filed under its field's name.
const (
	hasActions = "actions"
	hasBucket  = "bucket"
	hasFilter  = "filter"
)

var limitSwitches = []string{"filter_enabled", "filter_enforced"}

// rateLimits holds the patches by the parts of a rate limit that they give.
type rateLimits = envoyfilter.Indexes[*envoyfilter.Patch]

// sideScope leaves out what a patch matches within one side of a proxy.
func sideScope(p *envoyfilter.Patch) envoyfilter.Scope {
	if context := string(p.Context()); context != "" && context != "ANY" {
		return p.Workloads.With(map[string]string{"context": context})
	}
	return p.Workloads
}

func (c *checker) readRateLimits() rateLimits {
	l := rateLimits{}
	for _, p := range c.filters.Patches() {
		p.Walk(func(o *envoy.Object) {
			switch {
			case o.Message == limitAction:
				l.Add(hasActions, sideScope(p), p)
			case o.Message == globalLimit, o.Message == localLimit && !p.PatchesRoutes():
				l.Add(hasFilter, sideScope(p), p)
			}
			if o.Message != localLimit {
				return
			}
			if envoy.Get(o.Node, "token_bucket") != nil {
				l.Add(hasBucket, sideScope(p), p)
			}
			for _, name := range limitSwitches {
				if mergesIntoFilter(p) && envoy.Get(o.Node, name) != nil {
					l.Add(name, sideScope(p), p)
				}
			}
		})
	}
	return l
}

func mergesIntoFilter(p *envoyfilter.Patch) bool { return p.Merges() && p.ApplyTo() == "HTTP_FILTER" }

func (c *checker) checkRateLimits(p *envoyfilter.Patch) {
	if mergesIntoFilter(p) {
		return
	}
	lacks := func(part string) bool { return !c.rateLimits()[part].Any(sideScope(p)) }
	// The other half of a rate limit is often in another file, so it is missed only where the input holds the workload.
	whole, reportedActions := c.reachOf(p).Selected, false
	p.Walk(func(o *envoy.Object) {
		const nowhere = "no patch in the input gives these workloads"
		switch {
		case o.Message == globalLimit && whole && lacks(hasActions):
			c.report(rateLimitIdle, p.Filter, o.Node, "%s rate_limits with actions, so the filter never calls the rate limit service; merge them into a VIRTUAL_HOST or an HTTP_ROUTE", nowhere)
		case o.Message == limitAction && !reportedActions && whole && lacks(hasFilter):
			reportedActions = true
			c.report(rateLimitIdle, p.Filter, o.Node, "%s a rate limit filter in this context, so nothing reads these actions; insert one with an HTTP_FILTER patch", nowhere)
		case o.Message == globalLimit, o.Message == limitAction:
			c.checkLimitService(p, o)
		case o.Message != localLimit:
		case envoy.Get(o.Node, "token_bucket") == nil:
			if !p.PatchesRoutes() && whole && lacks(hasBucket) {
				c.report(rateLimitIdle, p.Filter, o.Node, "this local rate limit has no token_bucket, and %s one for a route; add token_bucket, filter_enabled and filter_enforced", nowhere)
			}
		default:
			// A per-route config takes the place of the filter's, so it needs both switches itself.
			off := slices.DeleteFunc(slices.Clone(limitSwitches), func(name string) bool {
				return envoy.Get(o.Node, name) != nil || !p.PatchesRoutes() && !lacks(name)
			})
			if len(off) > 0 {
				c.report(rateLimitIdle, p.Filter, o.Node, "without %s this local rate limit applies to 0%% of requests; set %s to {runtime_key: local_rate_limit, default_value: {numerator: 100}}",
					strings.Join(off, " and "), []string{"it", "each"}[len(off)-1])
			} else if descriptors := envoy.Key(o.Node, "descriptors"); len(node.Items(o.Node, "descriptors")) > 0 && lacks(hasActions) {
				c.report(rateLimitIdle, p.Filter, descriptors, "%s rate_limits with actions, so no request matches these descriptors; merge them into the same route", nowhere)
			} else {
				c.checkDescriptors(p, o.Node)
			}
		}
	})
}
