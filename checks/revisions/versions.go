package revisions

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
)

var skewed = rules.Add(fn.Rule{
	Code: "chart-version-skew", Severity: fn.Warning,
	Summary: "The version of one of Istio's charts does not fit that of istiod.",
	Effect:  "Old CRDs drop the fields that they do not know. Istio tests its other components only within one minor of istiod.",
	Advice:  "Upgrade in Istio's order, one minor at a time: `base`, `istiod`, `cni`, `ztunnel`, then the gateways.",
})

func checkVersions(pass *fn.Pass) {
	istiods := lists.Map(pass.Mesh.Installs(), func(in *install.Install) istio.Minor { return istio.MinorIn(in.Version) })
	if len(istiods) == 0 || slices.Contains(istiods, 0) {
		return
	}
	for _, c := range pass.Mesh.Charts() {
		skew, bounded := install.Skews[c.Name]
		own := istio.MinorIn(c.Version)
		if !bounded || own == 0 {
			continue
		}
		// A component goes with any one revision, and the CRDs have to serve them all.
		against := istiods
		if skew.Shared {
			against = []istio.Minor{slices.Max(istiods)}
		}
		if !slices.ContainsFunc(against, func(istiod istio.Minor) bool { return skew.Admits(own, istiod) }) {
			at := fn.At(c.Release.Resource, nil)
			if c.Release.VersionAt.Stated() {
				at = fn.AtSetting(c.Release.VersionAt)
			}
			pass.Report(skewed, at, "%s: the chart %s is at %s, and istiod at %s; give it istiod's version", skew.Harm, c.Name, c.Version, slices.Max(against))
		}
	}
}
