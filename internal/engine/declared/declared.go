// Package declared joins the releases that a repository declares to the mesh: it adds to an input the resources
// that Istio's charts would render from them, so that functions and checks see them as they see rendered output.
package declared

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Read is for a stream. It does nothing to an input whose charts have been read.
func Read(in *fn.Input) {
	if in.Charts == nil {
		in.Releases = release.In(in.Set.All())
		in.Charts = Charts(in.Set, in.Releases, in.Releases)
		Imply(in.Set, in.Charts, "")
	}
}

// Charts returns those of a unit's releases that are Istio's, and those of the Sail operator. It is never nil.
// All holds every release of the repository.
func Charts(set *manifest.Set, releases, all []*values.Release) []*install.Chart {
	return append(append([]*install.Chart{}, install.Charts(releases, all)...), install.SailCharts(set)...)
}

// Imply adds what the charts render to the set of a unit, unless it holds their real output.
func Imply(set *manifest.Set, charts []*install.Chart, unit string) {
	for _, c := range charts {
		if c.Release.Rendered {
			continue
		}
		implied := c.Implied()
		for _, root := range postRendered(c.Release, implied) {
			// A patch may have renamed the resource.
			at := slices.IndexFunc(implied, func(i *install.Implied) bool { return sameName(i.Root, root) })
			implied[max(at, 0)].AddTo(set, root, unit)
		}
	}
}

func sameName(a, b *node.Node) bool {
	return node.Text(a, "kind") == node.Text(b, "kind") && node.Text(a, "metadata", "name") == node.Text(b, "metadata", "name")
}

// postRendered leaves the patches out, and says so, if they need a field that is not implied.
func postRendered(r *values.Release, implied []*install.Implied) []*node.Node {
	const unapplied = "its post-render patches"
	roots := lists.Map(implied, func(i *install.Implied) *node.Node { return i.Root })
	if len(r.PostRenderers) == 0 {
		return roots
	}
	patched, err := build.PostRender(r, roots)
	if err != nil {
		if !slices.Contains(r.Missing, unapplied) {
			r.Missing = append(slices.Clip(r.Missing), unapplied)
		}
		return roots
	}
	for i := range patched {
		patched[i] = node.Detach(patched[i])
	}
	return patched
}
