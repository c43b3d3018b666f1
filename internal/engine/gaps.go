package engine

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// This file says what was left unchecked, where that bears on Istio.

// meshWords matches a line that names Istio or the Gateway API outside a comment.
var meshWords = lazy.NewRegexp(`(?m)^[^#\n]*(istio|gateway\.networking\.k8s\.io)`)

func namesMesh(text []byte) bool {
	return (bytes.Contains(text, []byte("istio")) || bytes.Contains(text, []byte("gateway.networking"))) && meshWords().Match(text)
}

func (t *Tree) fileNamesMesh(path string) bool {
	data, err := t.Repository.Disk.ReadFile(path)
	// What cannot be read may be anything.
	return namesMesh(data) || err != nil && !errors.Is(err, fs.ErrNotExist)
}

func isMeshResource(r *manifest.Resource) bool {
	group := r.Identity().Group()
	return strings.HasSuffix(group, ".istio.io") || group == mesh.KubernetesGateway.Group
}

// failureBears reports whether a unit that cannot be rendered names Istio, or may be what deploys resources of Istio's.
func (t *Tree) failureBears(u *unit.Unit) bool {
	if u.IsRemote() {
		return namesMesh([]byte(u.Name + " " + u.Err.Error()))
	}
	return slices.ContainsFunc(t.ownFiles(u, u.Inputs), t.fileNamesMesh) || t.hidesMesh(u) ||
		isBroken(u) && slices.ContainsFunc(t.ownFiles(u, t.mayBeMeant(u)), t.fileNamesMesh) ||
		isBroken(u) && !errors.Is(u.Err, build.ErrNoHelm) && t.stopsMesh(u)
}

// stopsMesh reports whether a fault in a unit keeps resources of Istio's from the cluster.
// Flux applies all parts of a directory or none, as Argo CD does the sources of an Application.
func (t *Tree) stopsMesh(u *unit.Unit) bool {
	isOneBuild := u.Deployer != nil && slices.Contains([]string{"Kustomization", "Application"}, u.Deployer.Kind())
	return slices.ContainsFunc(t.Units, func(part *unit.Unit) bool {
		return (part == u || isOneBuild && part.Deployer == u.Deployer && part.Cluster == u.Cluster) && holdsMesh(part, t.charts[part])
	})
}

// ownFiles leaves out the file of a unit's deployer, which may list many.
func (t *Tree) ownFiles(u *unit.Unit, paths []string) []string {
	if u.Deployer == nil {
		return paths
	}
	declaredIn, _ := t.Repository.Disk.Resolve(u.Deployer.Home().Path) // stdin is no file
	return lists.Filter(paths, func(path string) bool { return path != declaredIn })
}

// hasUnplacedMesh reports whether there are resources of Istio's that nothing gives a cluster.
func (t *Tree) hasUnplacedMesh() bool {
	return slices.ContainsFunc(t.Units, func(u *unit.Unit) bool { return u.Cluster == "" && hasMeshResource(u) })
}

// secretWords matches the name of a generator such as ksops.
var secretWords = lazy.NewRegexp(`(?i)sops|secret`)

// gapBears reports whether what a partial unit lacks names Istio, or may change its resources of Istio's.
// A secret is left out on purpose, and a remote chart or base does not change the resources beside it.
// A file that does not parse has a finding of its own.
func gapBears(u *unit.Unit) bool {
	return slices.ContainsFunc(u.Missing, func(part build.Missing) bool {
		addsSecrets := part.Kind == build.MissingPlugin && secretWords().MatchString(part.Text)
		onlyAdds := (part.Kind == build.MissingRemote || addsSecrets) && !part.Changes || part.Remote.Chart != ""
		return mayAdd(part) && part.Kind != build.MissingFile && (strings.Contains(part.Text, "istio") || !onlyAdds && hasMeshResource(u))
	})
}

func hasMeshResource(u *unit.Unit) bool {
	return slices.ContainsFunc(u.Set.All(), func(r *manifest.Resource) bool { return isMeshResource(r) && r.Implied() == nil })
}

// ownLimits are the causes for which meshpatch cannot render a unit that its deployer may.
var ownLimits = []error{build.ErrRemote, build.ErrPlugin, build.ErrDependency, build.ErrLimit, render.ErrOutside}

// localFault matches the errors of kustomize and Helm for a file of the repository that is absent or does not parse.
var localFault = regexp.MustCompile(`^kustomize: .*(file does not exist|MalformedYAMLError|invalid Kustomization)|: parse error`)

// mayMend reports whether a unit might render if it had a missing part. A plugin may write any file first.
func mayMend(part build.Missing, err error) bool {
	return part.Kind == build.MissingPlugin && part.Changes || part.Kind != build.MissingSecret && !localFault.MatchString(err.Error())
}

// isBroken reports whether nobody can deploy a unit that failed, or whether it takes only helm to check it.
func isBroken(u *unit.Unit) bool {
	switch {
	case errors.Is(u.Err, build.ErrNoHelm):
		return true
	case slices.ContainsFunc(ownLimits, func(limit error) bool { return errors.Is(u.Err, limit) }):
		return false
	case slices.ContainsFunc(u.Missing, func(part build.Missing) bool { return mayMend(part, u.Err) }):
		return false
	case u.Kustomization != nil:
		return !u.Kustomization.IsComponent()
	case u.Spec.IsChart && strings.Contains(u.Err.Error(), " is repeated; "):
		// Helm and Argo CD take the last of a repeated key.
		return false
	}
	// Nothing tells which values an inferred chart gets, but no values mend its syntax.
	return u.Deployed || strings.Contains(u.Err.Error(), ": parse error")
}

// strays returns the patches and templates that no unit uses. One that is switched off is not deployed, so it is no gap.
func (t *Tree) strays() map[string]manifest.Source {
	strays := map[string]manifest.Source{}
	for path, source := range t.Strays {
		if t.Cluster == "" && !source.SwitchedOff {
			strays[path] = source
		}
	}
	return strays
}

// leftOut reports what no group covers, if that bears on Istio or all is set.
func (t *Tree) leftOut(all bool) fn.Findings {
	sources := t.strays()
	maps.DeleteFunc(sources, func(path string, _ manifest.Source) bool {
		return !all && !t.fileNamesMesh(path) && !t.holdsApplicationSet(path)
	})
	for _, u := range t.Units {
		if u.Unchanged || u.State() != unit.Partial || !all && !gapBears(u) && !t.mayDeployLeftOut(u) {
			continue
		}
		remedy := "to check all of it, pipe what your GitOps tool renders to meshpatch"
		if slices.ContainsFunc(u.Missing, isDownloadable) {
			remedy = "--download fetches what is remote"
		}
		sources[t.placeOf(u)] = manifest.Source{Unit: u.Name, Unrendered: u.Gap(), Remedy: remedy}
	}
	for _, u := range t.Units {
		if !u.Unchanged && t.isMislaid(u) {
			text := "deploys " + t.Repository.Name(u.Absent) + ", which does not exist, while files of Istio's that may be meant are not deployed"
			sources[t.placeOf(u)] = manifest.Source{Unit: u.Name, Unrendered: text, Remedy: "correct the path"}
		}
	}
	return fn.Unrendered.AtUnrendered(unrenderedSet(sources))
}

// mayDeployLeftOut reports whether a deployer that was not followed may give the chosen cluster resources of Istio's that nothing places.
func (t *Tree) mayDeployLeftOut(u *unit.Unit) bool {
	return u.Unfollowed && t.Cluster != "" && t.hasUnplacedMesh()
}

// unrenderedSet returns a set of nothing but files for findings to point at.
func unrenderedSet(sources map[string]manifest.Source) *manifest.Set {
	set := &manifest.Set{}
	set.SetSources(sources)
	return set
}

// holdsApplicationSet reports whether a file may deploy any unit with other values than it was checked with.
func (t *Tree) holdsApplicationSet(path string) bool {
	data, _ := t.Repository.Disk.ReadFile(path) // fileNamesMesh has seen to one that cannot be read
	return bytes.Contains(data, []byte("ApplicationSet"))
}

func isDownloadable(part build.Missing) bool { return part.Remote.URL != "" }

// placeOf returns the file that stands for a unit.
func (t *Tree) placeOf(u *unit.Unit) string {
	switch {
	case u.NeedsRender():
		return t.Repository.Name(u.Definition())
	case len(u.Files) > 0:
		return u.Files[0].Path
	case u.Deployer != nil:
		return u.Deployer.Home().Path
	case len(u.Inputs) > 0:
		return t.Repository.Name(u.Inputs[0])
	}
	return u.Name
}

// looseFaults reports the loose files that cannot be read or were taken for alternatives, if they bear on Istio or all is set.
func (t *Tree) looseFaults(all bool) fn.Findings {
	var findings fn.Findings
	for _, p := range t.Problems {
		if t.Cluster != "" && !p.GoesTo(t.Cluster) || !all && !t.problemBears(p) {
			continue
		}
		rule, message := fn.Unreadable, p.Cause
		if p.CopyOf != nil {
			rule, message = fn.LooseCopies, "is also at "+fn.At(p.CopyOf, nil).String()+", so the two files were judged apart"
		} else if t.Mode == tree.Edit {
			rule = fn.LeftUnread
		}
		findings = append(findings, rule.At(fn.Place{Resource: p.Resource, Line: p.Line}, "%s", message))
	}
	return findings
}

// problemBears heeds that a deployer applies nothing of a directory in which one manifest does not parse.
func (t *Tree) problemBears(p tree.Problem) bool {
	if p.CopyOf != nil {
		return isMeshResource(p.CopyOf)
	}
	return p.Resource == nil || p.IsOutside || t.fileNamesMesh(p.Resource.Path()) || t.problemHidesMesh(p) ||
		slices.ContainsFunc(p.Units, func(u *unit.Unit) bool { return p.Stops(u) && t.stopsMesh(u) })
}

func (t *Tree) coverage() check.Coverage {
	c := check.Coverage{UnrenderedFiles: len(t.strays()) + len(t.plainSources())}
	for _, p := range t.Problems {
		if p.CopyOf == nil && (t.Cluster == "" || p.GoesTo(t.Cluster)) {
			c.UnrenderedFiles++
		}
	}
	remotes := map[render.Remote]bool{}
	for _, u := range t.Units {
		if u.Elsewhere || t.IsPlain {
			continue
		}
		switch u.State() {
		case unit.Failed:
			c.UnrenderedUnits++
		case unit.Partial:
			c.Units, c.PartialUnits = c.Units+1, c.PartialUnits+1
		default:
			c.Units++
		}
		for _, part := range u.Missing {
			if isDownloadable(part) {
				remotes[part.Remote] = true
			}
		}
	}
	c.Downloads = len(remotes)
	return c
}
