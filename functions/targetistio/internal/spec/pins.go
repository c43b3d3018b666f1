package spec

import (
	"errors"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

var pinnedAway = rewrite.Declare(istio.Always, fn.Rule{
	Code: "proxy-version-excludes", Severity: fn.Warning,
	Summary: "`proxyVersion` gives the patch to the wrong Istio versions.",
	Effect:  "The workload runs without the patch. Or the pattern lacks a `^`, and matches a later release by accident.",
	Advice:  "Correct `proxyVersion` and check again, or delete the patch.",
})

var patchStops = rewrite.Declare(istio.Always, fn.Rule{
	Code: "patch-stops-applying", Severity: fn.Error, Verdict: fn.NotApplied,
	Summary: "The upgrade drops this patch: `proxyVersion` stops matching, and no other patch takes its place.",
	Effect:  "istiod reports no error. If the patch adds an auth filter, requests skip it.",
	Advice:  "Widen `proxyVersion`, or add a patch for the other versions. If they do not need it, delete it once no older proxy is left.",
})

var proxyVersionTooLarge = rewrite.Declare(istio.Always, fn.Rule{
	Code: "proxy-version-too-large", Severity: fn.Error,
	Summary: "A `proxyVersion` is too large to check.",
	Effect: "It has more than 1,024 characters, or those of the input compile to more than 5,000 instructions together. " +
		"Istio 1.31 gives a patch with a longer pattern to no proxy.",
	Advice: "Write a short pattern such as `^1\\.2[0-4]\\.`, without large counts of repetition.",
})

// checkPins reports each patch that stops applying, and otherwise warns once for each EnvoyFilter.
// Istio's own, which come in a set for several versions, are left out.
func checkPins(j *rewrite.Job) {
	gaps, start := j.EnvoyFilters.Gaps(), j.From|istio.Only(j.Target.Minors.First()).Set()
	for _, f := range j.Filters {
		var strayed, warned bool
		for _, p := range f.Patches {
			at, version, gap := p.Match("proxy", "proxy_version"), p.ProxyVersion, gaps[p]
			if version.Stray != "" && !strayed {
				strayed = true
				f.Report(pinnedAway, at, `this also matches Istio %s, for which the patch was not checked; start it with "^"`, version.Stray)
			}
			switch later := gap.Open & istio.From(version.Minors.First()); {
			case errors.Is(version.Err, envoyfilter.ErrTooLarge):
				f.Report(proxyVersionTooLarge, at, "%v; write a shorter one", version.Err)
			case install.ChartFilter(f.Resource.Name()) != "":
			case gap.Certain != 0 && version.Minors.Meets(start):
				f.Report(patchStops, at, "this patch applies on Istio %s and not on %s, where no other takes its place; widen proxyVersion, or add a patch for those versions",
					(version.Minors & start).First(), gap.Certain)
			case later != 0 && !warned:
				warned = true
				f.Report(pinnedAway, at, "this keeps the patch off Istio %s, and no other takes its place; widen it, or delete the patch", later)
			}
		}
	}
}
