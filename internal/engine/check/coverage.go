package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
)

// Coverage says how much of the input a check judged.
type Coverage struct {
	Resources int
	// UnrenderedFiles counts the patches, kustomizations and templates.
	UnrenderedFiles int
	// UncheckedEnvoyFilters counts the EnvoyFilters when the Istio version is unknown.
	UncheckedEnvoyFilters int
	// Units counts those of a source tree that were checked, UnrenderedUnits those that could not be rendered,
	// and UnchangedUnits those that --since left out.
	Units, UnrenderedUnits, UnchangedUnits int
	// Only holds the topics and codes that were asked for, if not all.
	Only []string
}

const versionUnknown = "istio-version-unknown"

// RunWithCoverage is Run, and also says what was not checked. Ignoring a code hides its findings, but not the gap.
func (c *Config) RunWithCoverage(definitions []*fn.Definition, in fn.Input) (fn.Findings, Coverage, error) {
	ignoringNothing := *c
	ignoringNothing.Ignore, ignoringNothing.Only = nil, nil
	findings, err := ignoringNothing.Run(definitions, in)
	coverage := Coverage{Resources: len(in.Set.All()), UnrenderedFiles: len(in.Set.Unrendered()), Only: c.Only}
	if slices.ContainsFunc(findings, func(f *fn.Finding) bool { return f.Rule.Code == versionUnknown }) {
		coverage.UncheckedEnvoyFilters = len(in.Set.Select("networking.istio.io", "EnvoyFilter"))
	}
	return slices.DeleteFunc(findings, c.leavesOut), coverage, err
}
