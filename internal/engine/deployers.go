package engine

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// groupsFor returns the groups that a job runs on. One that only writes ignore rules gets all units at once,
// since an Application is seldom in the unit that it deploys.
func (t *Tree) groupsFor(job *config.Job) []group {
	groups := t.groups()
	if t.IsPlain || slices.ContainsFunc(job.Steps, func(step fn.Step) bool { return !step.EditsDeployers() }) || !slices.ContainsFunc(groups, group.isDeployed) {
		return groups
	}
	var joint group
	var context []*manifest.Resource
	var apart []group
	taken := map[string]bool{}
	for _, g := range groups {
		// An input holds each path once, so a second render of one chart or overlay stays apart.
		var again []*unit.Unit
		for _, u := range g.units {
			if slices.ContainsFunc(u.Files, func(f unit.File) bool { return taken[f.Path] }) {
				again = append(again, u)
				continue
			}
			for _, f := range u.Files {
				taken[f.Path] = true
			}
			joint.units = append(joint.units, u)
		}
		context = distinct(append(context, g.context.All()...))
		if g.units = again; len(again) > 0 {
			apart = append(apart, g)
		}
	}
	joint.context = manifest.View(context)
	return append([]group{joint}, apart...)
}

// isDeployed reports whether an Argo CD or Flux object of the tree deploys one of the units.
func (g group) isDeployed() bool {
	return slices.ContainsFunc(g.units, func(u *unit.Unit) bool { return u.Deployer != nil })
}
