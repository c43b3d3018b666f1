package plan

import (
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file is about the Flux Kustomizations for which no render shows what an edit does.

// Unseen is a variable that an edit changes for Flux Kustomizations whose content is out of sight, wholly or in part.
type Unseen struct {
	Variable string
	Readers  []*manifest.Resource
}

// unseenReaders returns the variables that some new contents change out of sight, if all are plainly the job's own.
// Otherwise stray names what else may change.
func (f *fillSearch) unseenReaders(contents map[string][]byte) (unseen []Unseen, stray string) {
	var changing []*manifest.Resource
	for u, d := range f.desired {
		if len(d.Changes) > 0 && u.Deployer != nil {
			changing = append(changing, u.Deployer)
		}
	}
	readers := map[string][]*manifest.Resource{}
	for _, u := range slices.Concat(f.Tree.Units, f.readers) {
		if !isDeployedByFlux(u) || !isOutOfSight(u, changing) || !readsAny(u, contents, maxVariableDepth) {
			continue
		}
		isIt := func(r *manifest.Resource) bool { return r.Identity() == u.Deployer.Identity() }
		reader := "the Flux " + u.Deployer.String() + ", whose content is out of sight"
		deployer := f.reread(unit.Object{Resource: u.Deployer, Unit: u.DeclaredIn}, contents, maxVariableDepth-1)
		for _, field := range []string{"patches", "images"} {
			before, after := node.Get(u.Deployer.Peek("spec"), field), node.Get(deployer.Peek("spec"), field)
			if !node.Equal(before, after) && !slices.ContainsFunc(changing, isIt) {
				return nil, "spec." + field + " of " + reader
			}
		}
		if u.Variables == nil {
			continue
		}
		after := f.redeclared(u, contents, maxVariableDepth).Variables
		for _, name := range slices.Sorted(maps.Keys(u.Variables.Known)) {
			switch value := u.Variables.Known[name]; {
			case value == after.Known[name] || slices.ContainsFunc(readers[name], isIt):
			case f.Reviser.Owns(name, value):
				readers[name] = append(readers[name], u.Deployer)
			default:
				return nil, "${" + name + "} to " + reader
			}
		}
	}
	return lists.Map(slices.Sorted(maps.Keys(readers)), func(name string) Unseen { return Unseen{name, readers[name]} }), ""
}

func isDeployedByFlux(u *unit.Unit) bool {
	return u.Deployer != nil && u.Deployer.Is("kustomize.toolkit.fluxcd.io", "Kustomization")
}

// isOutOfSight reports whether Flux may substitute in more than a unit renders to. It does not in the chart of a HelmRelease.
// A path of another source than those of the changing Kustomizations may be in this repository only by chance.
func isOutOfSight(u *unit.Unit, changing []*manifest.Resource) bool {
	addsResources := func(part build.Missing) bool {
		return part.Kind == build.MissingRemote && part.Remote.Chart == "" || part.Kind == build.MissingPlugin
	}
	sharesSource := func(r *manifest.Resource) bool {
		return node.Text(r.Peek("spec"), "sourceRef", "name") == node.Text(u.Deployer.Peek("spec"), "sourceRef", "name")
	}
	return u.Err != nil || slices.ContainsFunc(u.Missing, addsResources) || len(changing) > 0 && !slices.ContainsFunc(changing, sharesSource)
}
