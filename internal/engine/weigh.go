package engine

import (
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/deploy"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// undeployedNote ends the message of a finding that was made lighter.
const undeployedNote = " (nothing in the repository deploys it)"

// deployersOwn matches the API groups of what goes with a deployer, such as its project and its source.
var deployersOwn = regexp.MustCompile(`^argoproj\.io$|\.toolkit\.fluxcd\.io$`)

// scale weighs findings by what their units are to the deployers.
type scale struct {
	*Tree
	byName map[string]*unit.Unit
	// deployersKnown is true if deployers take units from the repository, and each of them could be followed.
	deployersKnown bool
	// entries holds the files and streams that have a deployer, which somebody has applied by hand, and those that the user named.
	entries map[string]bool
	// allGaps keeps the failures that do not bear on Istio, as warnings.
	allGaps bool
}

func (t *Tree) newScale(allGaps bool) scale {
	s := scale{Tree: t, allGaps: allGaps, byName: map[string]*unit.Unit{}, entries: map[string]bool{}}
	for _, u := range t.Units {
		s.byName[u.Name] = u
		s.deployersKnown = s.deployersKnown || t.isDeployedFromHere(u)
	}
	isUnfollowed := func(u *unit.Unit) bool { return u.Unfollowed || t.hidesMesh(u) }
	s.deployersKnown = s.deployersKnown && !slices.ContainsFunc(t.Units, isUnfollowed) && !slices.ContainsFunc(t.Problems, t.problemHidesMesh)
	if !s.deployersKnown {
		return s
	}
	for _, u := range t.Units {
		for _, f := range u.Files {
			// A deployed file that does not parse is in no unit's resources.
			if u.Deployed && f.Real != "" && f.Data == nil {
				s.entries[f.Path] = true
			}
		}
		if u.Deployed || u.Set == nil {
			continue
		}
		for _, f := range u.Files {
			s.entries[f.Path] = f.Path == driver.StdinName || t.IsNamedFile(f.Real)
		}
		for _, r := range u.Set.All() {
			s.entries[r.Path()] = s.entries[r.Path()] || deploy.IsDeployer(r)
		}
	}
	for _, p := range t.Problems {
		if p.Resource != nil && (len(p.Units) > 0 || p.IsOutside) {
			s.entries[p.Resource.Path()] = true
		}
	}
	return s
}

// isDeployedFromHere reports whether a deployer takes a unit from the repository. A .meshpatch.yaml need not list all that is deployed.
func (t *Tree) isDeployedFromHere(u *unit.Unit) bool {
	listed := len(t.clusterNamed(u.Cluster).Units) > 0
	// An app of apps says nothing of the rest, if what it lists is in other repositories.
	onlyDeployers := u.Err == nil && u.Set != nil && !slices.ContainsFunc(u.Set.All(), func(r *manifest.Resource) bool {
		return !deploy.IsDeployer(r) && !deployersOwn.MatchString(r.Identity().Group())
	})
	return u.Deployed && !u.IsRemote() && !onlyDeployers && !t.Repository.IsCached(u.Spec.Dir) && (u.Deployer != nil || !listed)
}

// isUndeployed reports whether it is known that nothing deploys what a finding is about. One on no resource is about its group.
func (s scale) isUndeployed(g group, f *fn.Finding) bool {
	if !s.deployersKnown {
		return false
	}
	if f.Resource == nil {
		return len(g.units) > 0 && !slices.ContainsFunc(g.units, func(u *unit.Unit) bool {
			return u.Deployed || slices.ContainsFunc(u.Set.All(), func(r *manifest.Resource) bool { return s.entries[r.Path()] && isMeshResource(r) })
		})
	}
	path := f.Resource.Path()
	if by := f.Resource.Implied(); by != nil {
		path = by.By.Path()
	}
	switch u := s.byName[f.Resource.Source().Unit]; {
	case u == nil:
		// The snapshot and the deployers in the context have no unit either.
		return f.Resource.Source().Unrendered != "" && !s.entries[path] || f.Rule == fn.LooseCopies
	case u.NeedsRender():
		return !u.Deployed && !slices.ContainsFunc(u.Files, func(f unit.File) bool { return s.entries[f.Path] }) && !s.mayDeploy(u)
	default:
		return !u.Deployed && !s.entries[path]
	}
}

// mayDeploy reports whether a unit that cannot be rendered has a deployer among its files.
func (t *Tree) mayDeploy(u *unit.Unit) bool {
	return u.Err != nil && t.Mentions(u, "argoproj.io/v1alpha1", "toolkit.fluxcd.io/")
}

// weigh leaves out the failures of units that do not bear on Istio, and makes the findings on what nothing deploys one step lighter.
func (s scale) weigh(g group, findings fn.Findings) fn.Findings {
	var kept fn.Findings
	for _, f := range findings {
		var u *unit.Unit
		if f.Resource != nil {
			u = s.byName[f.Resource.Source().Unit]
		}
		switch failed := u != nil && u.Err != nil; {
		case u != nil && f.Rule == fn.Unrendered && s.isMislaid(u):
			f.Rule, f.Severity = fn.Broken, fn.Broken.Severity
		case !failed:
		case f.Rule == fn.Unrendered && !s.failureBears(u):
			if !s.allGaps {
				continue
			}
		case f.Rule == fn.Unrendered && isBroken(u):
			f.Rule, f.Severity = fn.Broken, fn.Broken.Severity
		case f.Severity == fn.Error && f.Topic != fn.Duplicates && hasPatches(u):
			f.Severity, f.Message = fn.Warning, f.Message+" (unless a patch that was not applied changes that)"
		}
		if s.lighten(g, f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// lighten takes a finding on what nothing deploys one step down, and reports whether anything is left of it.
func (s scale) lighten(g group, f *fn.Finding) bool {
	if !s.isUndeployed(g, f) {
		return true
	}
	f.Severity = map[fn.Severity]fn.Severity{fn.Error: fn.Warning, fn.Warning: fn.Info}[f.Severity]
	// That is a template to fill in. Whoever applies it by hand is told at once.
	if f.Rule == fn.Malformed && f.Severity == fn.Warning && s.Mode == tree.Check {
		f.Severity = fn.Info
	}
	f.Message += undeployedNote
	return f.Severity != ""
}

// isFailureApart reports whether a finding is only that a unit which does not bear on Istio cannot be rendered.
func (s scale) isFailureApart(f *fn.Finding) bool {
	if f.Rule != fn.Unrendered {
		return false
	}
	u := s.byName[f.Resource.Source().Unit]
	return u != nil && u.Err != nil && !s.failureBears(u)
}

func hasPatches(u *unit.Unit) bool {
	return u.Kustomization != nil && slices.ContainsFunc(u.Kustomization.Closure(), func(k *render.Kustomization) bool { return len(k.Applies) > 0 })
}
