package targetistio

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
	"meshpatch.dev/meshpatch/internal/node"
)

var versionUnknown = declare(istio.Always, fn.Rule{
	Code: "istio-version-unknown", Severity: fn.Error,
	Summary: "No Istio version was given, and the input holds no istiod of a version that can be a target.",
	Effect:  "Nothing is checked against a version.",
	Advice:  "Set `version`, or give `meshpatch check` the flag `--istio`.",
})

var versionNewer = declare(istio.From(istio.Newest+1), fn.Rule{
	Code: "istio-version-newer", Severity: fn.Warning,
	Summary: "The target is newer than this meshpatch, which applies the rules of the newest Istio that it knows.",
	Effect:  "What changed since is not seen, and fields added since are reported as unknown.",
	Advice:  "Use a newer meshpatch.",
})

// farthest keeps a target inside what a Set can tell apart.
const farthest istio.Minor = 60

func (c *Config) newJob(pass *fn.Pass) (*job, bool) {
	planes := istiod.Find(pass.Set)
	if len(planes) == 0 && pass.Live != nil {
		planes = istiod.Find(pass.Live)
	}
	version := cmp.Or(c.Version, installedVersion(planes))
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
	j := &job{
		Pass:     pass,
		target:   envoy.Target{Minors: istio.Range{First: min(minors.First, farthest), Last: min(minors.Last, farthest)}.Set(), Oldest: oldest},
		root:     cmp.Or(c.RootNamespace, rootNamespace(planes)),
		pins:     map[string]pin{},
		refused:  map[*node.Node]bool{},
		reported: map[reportKey]*fn.Finding{},
	}
	var from istio.Set
	if minor, err := istio.ParseMinor(c.From); err == nil {
		from = istio.Only(min(minor, farthest)).Set()
	}
	j.readFilters(from)
	return j, true
}

// installedVersion spans every istiod, since a canary serves the same EnvoyFilters. It is "" if one's version is unknown.
func installedVersion(planes []istiod.ControlPlane) string {
	if len(planes) == 0 || slices.ContainsFunc(planes, func(p istiod.ControlPlane) bool { return p.Version == "" }) {
		return ""
	}
	byRelease := func(a, b istiod.ControlPlane) int {
		x, _ := istio.ParseRelease(a.Version)
		y, _ := istio.ParseRelease(b.Version)
		return cmp.Or(cmp.Compare(x.Minor, y.Minor), cmp.Compare(x.Patch, y.Patch))
	}
	return slices.MinFunc(planes, byRelease).Version + "-" + slices.MaxFunc(planes, byRelease).Version
}

func rootNamespace(planes []istiod.ControlPlane) string {
	if len(planes) == 0 {
		return istiod.DefaultNamespace
	}
	return planes[0].RootNamespace
}

func reportNoTarget(pass *fn.Pass, version string, err error) {
	cause := "no istiod in the input tells the Istio version"
	if version != "" {
		cause = "the version of the istiod in the input will not do: " + err.Error()
	}
	switch {
	case !pass.Checking:
		pass.Report(versionUnknown.Rule, fn.Place{}, "%s; set version, such as version=%s", cause, istio.Newest)
	case len(pass.Select(networking, "EnvoyFilter")) > 0:
		pass.Report(versionUnknown.Rule, fn.Place{}, "the EnvoyFilters were not checked, because %s; add --istio VERSION", cause).Severity = fn.Warning
	}
}
