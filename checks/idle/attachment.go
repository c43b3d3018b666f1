package idle

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
)

var workloadUnmatched = rules.Add(fn.Rule{
	Code: "workload-unmatched", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary:  "An EnvoyFilter, a WasmPlugin or a TrafficExtension selects no workload in the input.",
	Effect:   "Unless the workload comes from elsewhere, no proxy gets the patches or the filter, and Istio reports no error.",
	Advice:   "Select by the labels of the pod template, from the workload's own namespace or the root namespace.",
	Symptoms: []string{doesNothing},
})

var proxyMissing = rules.Add(fn.Rule{
	Code: "workload-without-proxy", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary: "An EnvoyFilter does nothing, because its workload has no sidecar.",
	Effect:  "Requests reach the workload without passing the filter.",
	Advice:  "Label the namespace `istio-injection: enabled`, or move the filter to a gateway. In ambient mode, use an AuthorizationPolicy or a WasmPlugin on a waypoint.",
})

var waypointUnsupported = rules.Add(fn.Rule{
	Code: "waypoint-unpatched", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary:  "A patch does not reach a waypoint, where Istio does not support EnvoyFilters.",
	Effect:   "The waypoint serves requests without the patch.",
	Advice:   "Use an HTTPRoute, a policy or a WasmPlugin with `targetRefs`, or give the workload a sidecar.",
	Source:   istio.EnvoyFilterAttachesAsPolicy.Source,
	Symptoms: []string{`envoy ?filter.*\bwaypoint`, `\bwaypoint.*envoy ?filter`},
})

var missRules = map[policy.Cause]*fn.Rule{policy.NoWorkload: workloadUnmatched, policy.NoProxy: proxyMissing, policy.OnWaypoint: waypointUnsupported}

// checkAttachment returns false if the filter reaches nothing on any of the minors of its patches.
func (c *checker) checkAttachment(f *envoyfilter.Filter) bool {
	var minors istio.Set
	for _, p := range f.Patches {
		minors |= p.Minors
	}
	if minors == 0 || !c.checkTargetRefs(f, minors&istio.EnvoyFilterAttachesAsPolicy.Set) {
		return false
	}
	var faults []fault
	for _, r := range c.model.Reaches(f) {
		if !r.Minors.Meets(minors) || !onlyGuessed(f, r) {
			continue
		}
		miss := f.Attachment.WhyUnreached(r.Minors.First())
		if miss.Cause == 0 || len(r.Workloads) > 0 && miss.Cause == policy.NoWorkload && !miss.Proven {
			continue
		}
		rule := missRules[miss.Cause]
		if miss.Proven && doesAuth(f) {
			rule = authRules[rule]
		}
		faults = append(faults, fault{rule, f.Attachment.Field(), r.Minors & minors, miss.Why})
	}
	return c.reportFaults(f, faults, minors)
}

// onlyGuessed reports whether the workloads, if any, share no label with the selector, and are reached only because theirs are not all known.
func onlyGuessed(f *envoyfilter.Filter, r *xds.Reach) bool {
	return !r.Selected && !slices.ContainsFunc(r.Workloads, func(w *mesh.Workload) bool { return w.SharesLabel(f.Attachment.Selector) })
}

// checkTargetRefs reports the references that istiod never follows for an EnvoyFilter, and returns false if all are such.
func (c *checker) checkTargetRefs(f *envoyfilter.Filter, minors istio.Set) bool {
	a, dead := f.Attachment, 0
	for _, ref := range a.Targets {
		if miss := a.WhyNot(ref); miss.Never && minors != 0 {
			dead++
			c.report(neverMatches, f, ref.Node, "%s", miss.Why).Minors = minors
		}
	}
	return dead == 0 || dead < len(a.Targets)
}

const skipsAuth = "for an auth filter, where the input proves it"

// authRules holds the warnings that are errors if what they keep from working decides who gets through.
var authRules = map[*fn.Rule]*fn.Rule{
	workloadUnmatched:   workloadUnmatched.As(fn.Error, skipsAuth+", or for an extension whose `match` or `targetRefs` can never hold"),
	proxyMissing:        proxyMissing.As(fn.Error, skipsAuth),
	waypointUnsupported: waypointUnsupported.As(fn.Error, skipsAuth),
	patchUnmatched:      patchUnmatched.As(fn.Error, skipsAuth),
	clusterUnknown:      clusterUnknown.As(fn.Error, skipsAuth),
}

// doesAuth is for an EnvoyFilter or an extension.
func doesAuth(f *envoyfilter.Filter) bool {
	if mesh.KindOf(f.Resource) == mesh.EnvoyFilter {
		return slices.ContainsFunc(f.Patches, (*envoyfilter.Patch).AddsAuth)
	}
	return (&envoyfilter.HTTPFilter{Policy: f.Resource}).Authorizes()
}

// weigh gives the rule for a fault of a patch whose workload is in the input.
func (c *checker) weigh(rule *fn.Rule, p *envoyfilter.Patch) *fn.Rule {
	if p.AddsAuth() && !c.Mesh.IsPartial() {
		return cmp.Or(authRules[rule], rule)
	}
	return rule
}
