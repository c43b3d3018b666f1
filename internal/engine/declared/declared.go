// Package declared joins the releases that a repository declares to the mesh: it adds to an input the resources
// that Istio's charts would render from them, so that functions and checks see them as they see rendered output.
package declared

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Read is for a stream. It does nothing to an input whose charts have been read.
func Read(in *fn.Input) {
	if in.Charts == nil {
		in.Charts = append([]*install.Chart{}, install.SailCharts(in.Set)...)
		Imply(in.Set, in.Charts, "")
	}
}

// Imply adds what the charts render to the set of a unit.
func Imply(set *manifest.Set, charts []*install.Chart, unit string) {
	for _, c := range charts {
		for _, implied := range c.Implied() {
			implied.AddTo(set, implied.Root, unit)
		}
	}
}

// Guard returns a function that reports each implied resource which has been edited since, as no output would hold that edit.
func Guard(set *manifest.Set) func() fn.Findings {
	var resources []*manifest.Resource
	var before []*node.Node
	for _, r := range set.All() {
		if r.Implied() != nil {
			resources, before = append(resources, r), append(before, node.Clone(r.Root()))
		}
	}
	return func() (findings fn.Findings) {
		for i, r := range resources {
			if !node.Equal(before[i], r.Root()) {
				findings = append(findings, &fn.Finding{
					Rule: fn.EditRefused, Severity: fn.EditRefused.Severity, Place: fn.At(r, nil), Subject: r.Identity(),
					Message: "this is rendered by a remote chart; run the function on the chart's output, as a post-renderer",
				})
			}
		}
		return findings
	}
}
