package targetistio

import (
	"errors"
	"fmt"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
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

// port applies the rule table. It fails if the target versions are not known.
func (c *Config) port(pass *fn.Pass) error {
	version := pass.Mesh.Version()
	minors, err := istio.ParseRange(version)
	if version == "" && pass.Rivals() != "" {
		return fmt.Errorf("the repository has %s, and does not tell which serves this; if one is rendered from the other, render it again",
			pass.Rivals())
	}
	if version == "" {
		return errors.New("no istiod in the input tells the Istio version")
	}
	if err != nil {
		return fmt.Errorf("the version of the istiod in the input will not do: %w", err)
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
	j := rewrite.New(pass, envoy.Target{Minors: target.Set(), Oldest: oldest}, from)
	for _, phase := range phases {
		j.RunPhase(phase)
	}
	return nil
}
