package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var versionUnknown = rewrite.Declare(istio.Always, fn.Rule{
	Code: "istio-version-unknown", Severity: fn.Error, Verdict: fn.NotChecked,
	Summary: "EnvoyFilters or Lua scripts were not checked: the Istio version is unknown.",
	Effect:  "A filter that your Istio skips or rejects goes unnoticed.",
	Advice:  "Give `check` the flag `--istio 1.28`, or `target-istio` the field `version=1.28`, with your own version.",
})

var versionNewer = rewrite.Declare(istio.From(istio.Newest+1), fn.Rule{
	Code: "istio-version-newer", Severity: fn.Warning,
	Summary: "This Istio version is newer than meshpatch knows.",
	Effect:  "The rules of the newest known version are used. What changed since is not seen, and newer fields are reported as unknown.",
	Advice:  "Use a newer meshpatch.",
})

// start fails if the target versions are not known.
func (c *Config) start(pass *fn.Pass) (*rewrite.Job, bool) {
	version := pass.Mesh.Version()
	minors, err := istio.ParseRange(version)
	if err != nil {
		reportNoTarget(pass, version, err)
		return nil, false
	}
	if minors.Last > istio.Newest {
		pass.Report(versionNewer.Rule, fn.Place{}, "Istio %s is newer than this meshpatch, so it gets the rules of %s", minors.Last, istio.Newest)
	}
	first, _ := istio.Ends(version)
	oldest, _ := istio.ParseRelease(first) // ParseRange has read it.
	target := istio.Range{First: min(minors.First, envoyfilter.Farthest), Last: min(minors.Last, envoyfilter.Farthest)}
	var from istio.Set
	if minor, err := istio.ParseMinor(c.From); err == nil {
		from = istio.Only(min(minor, envoyfilter.Farthest)).Set()
	}
	return rewrite.New(pass, envoy.Target{Minors: target.Set(), Oldest: oldest}, from), true
}

func reportNoTarget(pass *fn.Pass, version string, err error) {
	cause := "no istiod in the input tells the Istio version"
	if version != "" {
		cause = "the version of the istiod in the input will not do: " + err.Error()
	}
	switch {
	case !pass.Checking:
		pass.Report(versionUnknown.Rule, fn.Place{}, "%s; set version, such as version=%s", cause, istio.Newest)
	case len(pass.Select(mesh.EnvoyFilter.Group, mesh.EnvoyFilter.Name)) > 0,
		slices.ContainsFunc(pass.Select(mesh.TrafficExtension.Group, mesh.TrafficExtension.Name), func(r *manifest.Resource) bool { return envoyfilter.ExtensionScript(r) != nil }):
		pass.Report(versionUnknown.Rule, fn.Place{}, "%s", cause)
	}
}
