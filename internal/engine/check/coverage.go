package check

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Coverage says how much of the input a check judged.
type Coverage struct {
	Resources int
	// UnrenderedFiles counts the patches, kustomizations and templates.
	UnrenderedFiles int
	// UncheckedEnvoyFilters counts the EnvoyFilters when the Istio version is unknown.
	UncheckedEnvoyFilters int
	// Units counts those of a source tree that were checked, and UnrenderedUnits those that could not be rendered.
	Units, UnrenderedUnits int
	// PartialUnits counts those of Units that lack a part, and Downloads the parts that --download could fetch.
	PartialUnits, Downloads int
	// OldErrors and OldWarnings count the findings that --since left out.
	OldErrors, OldWarnings int
	// UnreadablePast says why the tree at the ref of --since could not be judged, or is "".
	UnreadablePast string
	// Only holds the topics and codes that were asked for, if not all.
	Only []string
}

// coverageOf takes every finding: ignoring a code hides its findings, but not the gap.
func (c *Config) coverageOf(in fn.Input, findings fn.Findings) Coverage {
	written := slices.DeleteFunc(in.Set.All(), func(r *manifest.Resource) bool { return r.Implied() != nil })
	coverage := Coverage{Resources: len(written), UnrenderedFiles: len(in.Set.Unrendered()), Only: c.Only}
	if slices.ContainsFunc(findings, func(f *fn.Finding) bool {
		return f.Resource == nil && f.Topic == fn.EnvoyFilters && f.Rule.Verdict == fn.NotChecked
	}) {
		coverage.UncheckedEnvoyFilters = len(in.Set.Select(mesh.EnvoyFilter.Group, mesh.EnvoyFilter.Name))
	}
	return coverage
}
