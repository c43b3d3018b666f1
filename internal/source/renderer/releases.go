package renderer

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// readReleases adds those that a unit has whoever deploys it: the chart that it is, or the helmCharts of its kustomizations.
func (r *Renderer) readReleases(u *unit.Unit) {
	if r.read[u] || !u.NeedsRender() {
		return
	}
	r.read[u] = true
	reader := release.Reader{Files: r.Catalog.Repository, Opened: r.Opened}
	isOwn := func(each *values.Release) bool { return each.Dir == u.Spec.Dir }
	switch settings := u.Spec.Release; {
	case u.Kustomization != nil:
		u.Releases = slices.Concat(reader.HelmChartsBelow(u.Kustomization), u.Releases)
	case !slices.ContainsFunc(u.Releases, isOwn):
		own := reader.Chart(u.Spec.Dir, settings.Name, settings.Namespace, settings.ValuesFiles)
		u.Releases = slices.Concat(reader.WithDependencies(own), u.Releases)
	}
}

// noteMissing gives a unit the parts that its render left out. A dependency that the values switch off is none.
func noteMissing(u *unit.Unit, omitted []build.Missing, variables []string) {
	for _, part := range omitted {
		isEnabled := func(each *values.Release) bool { return build.MissingChart(each) == part }
		if part.Alias == "" || slices.ContainsFunc(u.Releases, isEnabled) {
			u.Lack(part)
		}
	}
	if u.Unfilled = variables; len(variables) > 0 {
		u.Lack(build.Missing{Kind: build.MissingSecret, Text: "the value of ${" + strings.Join(variables, "}, ${") + "}"})
	}
}
