package plan

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// GetsOwnFile reports whether a resource that is generated beside one of a unit's file goes into a new file.
// It does not if the user named that file, or if a kustomization that is not rendered lists it.
func (p *Planner) GetsOwnFile(u *unit.Unit, f unit.File) bool {
	if p.Into != "" || u.NeedsRender() {
		return true
	}
	return f.Real != "" && !p.Tree.NoRender && len(f.Source.Builds) == 0 && p.Tree.IsNamed(filepath.Dir(f.Real))
}

// wasOwnFile reports whether a plain file is left empty by the removal of a generated resource, so that it can go.
func (a *attempt) wasOwnFile(u *unit.Unit, f unit.File, data []byte) bool {
	return !u.NeedsRender() && a.GetsOwnFile(u, f) && trace.IsEmpty(data) && slices.ContainsFunc(a.desired[u].Changes, func(c trace.Change) bool {
		return c.File == f.Real && c.After == nil && c.Generated
	})
}

// createApart plans the file of a generated resource that --into places, or whose origin is unknown or not rendered.
func (a *attempt) createApart(u *unit.Unit, change trace.Change) error {
	dir := a.Into
	switch {
	case dir != "":
		if !slices.ContainsFunc(a.Tree.Units, func(other *unit.Unit) bool { return a.readsInto(other) && mayMeet(u, other) }) {
			return fmt.Errorf("is in no cluster that %s goes to", a.Tree.Repository.Name(dir))
		}
	case change.Unplaced || change.File == "" && !u.IsRendered():
		return fmt.Errorf("has no place for the generated %s; name a directory that its cluster deploys with --into", node.Text(change.After, "kind"))
	case !u.NeedsRender():
		// Whoever deploys such a directory renders it, and would pass over the new file.
		if k, isChart := a.Tree.Layout.At(filepath.Dir(change.File)); (k != nil || isChart) && !u.Deployed {
			return fmt.Errorf("would get the generated %s beside %s, where nothing deploys it", node.Text(change.After, "kind"), a.Tree.Repository.Name(change.File))
		}
		return a.sources.CreateIn(filepath.Dir(change.File), nil, false, change)
	case change.Line == 0 && u.Spec.IsChart && !u.Deployed && slices.Contains(newScalars(nil, node.Get(change.After, "spec")), u.Spec.Release.Name):
		return fmt.Errorf("would select pods by the name of its release, which nothing declares; if that is %s, add --into %s",
			u.Spec.Release.Name, a.Tree.Repository.Name(u.Spec.Dir))
	case change.Line == 0:
		dir = u.Spec.Dir
	case u.Kustomization == nil:
		return errors.New("cannot be rendered, so the condition of the generated resource is unknown; name another unit with --into")
	default:
		dir = a.lister(u.Kustomization, change.File).Dir()
	}
	k, isChart := a.Tree.Layout.At(dir)
	return a.sources.CreateIn(dir, k, isChart, change)
}

// verifyHomes keeps a new file from the clusters that it is not for. No edit of another file shows who takes a whole directory.
func (a *attempt) verifyHomes() {
	meantFor := map[string][]*unit.Unit{}
	for u, desired := range a.desired {
		for _, change := range desired.Changes {
			if home := a.sources.Homes[change.After]; home != "" {
				meantFor[home] = append(meantFor[home], u)
			}
		}
	}
	for _, home := range slices.Sorted(maps.Keys(meantFor)) {
		name := a.Tree.Repository.Name(home)
		for _, u := range a.Tree.Units {
			switch isMeant := slices.ContainsFunc(meantFor[home], func(other *unit.Unit) bool { return mayMeet(u, other) }); {
			case slices.Contains(meantFor[home], u) && a.isPassedOver(u, home):
				a.disagree(u, "would lack "+name+", which its deployer does not read")
			case !isMeant && a.gains(u, home):
				a.disagree(u, "would gain "+name)
			}
		}
		for _, u := range a.takersOutside(home, meantFor[home]) {
			a.disagree(u, "would gain "+name+", and is not among the inputs")
		}
	}
}

// gains reports whether a unit gets a new file that is for another cluster. With --into, the user gives it to all that were run.
func (a *attempt) gains(u *unit.Unit, home string) bool {
	if _, ran := a.desired[u]; a.Into != "" && ran {
		return false
	}
	if u.Takes != nil && u.Takes(home) {
		return true
	}
	return a.Into != "" && u.NeedsRender() && a.Tree.LeavesOut(u) && a.readsInto(u)
}

// isPassedOver reports whether a unit's new file goes among plain manifests, where no deployer of its cluster would take it.
func (a *attempt) isPassedOver(u *unit.Unit, home string) bool {
	readers := []*unit.Unit{u}
	if a.Into != "" {
		readers = lists.Filter(a.Tree.Units, func(other *unit.Unit) bool { return a.readsInto(other) && mayMeet(u, other) })
	}
	return lists.All(readers, func(reader *unit.Unit) bool {
		return !reader.NeedsRender() && reader.Takes != nil && !reader.Takes(home)
	})
}

// takersOutside returns the units that the tree lacks, and that give a new file to another cluster than those of some units.
func (a *attempt) takersOutside(home string, units []*unit.Unit) []*unit.Unit {
	if slices.ContainsFunc(units, func(u *unit.Unit) bool { return u.Cluster == "" }) {
		return nil
	}
	siblings := lists.Filter(unit.InputsOf(a.Tree.Units), func(path string) bool { return filepath.Dir(path) == filepath.Dir(home) })
	return lists.Filter(a.Tree.OtherUnits(siblings), func(other *unit.Unit) bool {
		return other.Takes != nil && other.Takes(home) && !slices.ContainsFunc(units, func(u *unit.Unit) bool { return mayMeet(u, other) })
	})
}

func mayMeet(a, b *unit.Unit) bool {
	return a.Cluster == b.Cluster || a.Cluster == "" || b.Cluster == ""
}

func (a *attempt) lister(root *render.Kustomization, file string) *render.Kustomization {
	for _, k := range root.Closure() {
		if a.mayList(k.Dir()) && slices.Contains(k.Reads, render.Read{Path: file, Role: render.Resource}) {
			return k
		}
	}
	return root
}

// readsInto reports whether a unit gets what goes into the directory of --into.
func (p *Planner) readsInto(u *unit.Unit) bool {
	k, isChart := p.Tree.Layout.At(p.Into)
	switch {
	case k != nil:
		return slices.Contains(u.Inputs, k.File)
	case isChart:
		return slices.Contains(u.Inputs, filepath.Join(p.Into, render.ChartFile))
	}
	if u.Kustomization != nil && u.Kustomization.Generated {
		return u.Spec.Dir == p.Into || u.Takes != nil && u.Takes(filepath.Join(p.Into, "new.yaml"))
	}
	return !u.NeedsRender() && slices.ContainsFunc(u.Files, func(f unit.File) bool { return f.Real != "" && render.Within(p.Into, f.Real) })
}

// SetInto takes the path that --into names.
func (p *Planner) SetInto(path string) error {
	dir, err := p.Tree.Repository.Disk.Resolve(path)
	if p.Into = dir; err != nil || !slices.ContainsFunc(p.Tree.Units, p.readsInto) {
		return fmt.Errorf("--into %s: it is no kustomization, chart or directory of manifests among the inputs", path)
	}
	return nil
}
