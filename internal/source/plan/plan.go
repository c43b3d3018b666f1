// Package plan turns the desired output of units into edits of their sources, and verifies those by rendering again.
package plan

import (
	"bytes"
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Desired is what one unit is to be.
type Desired struct {
	// Contents holds the desired text of each of the unit's files, without the resources that get files of their own.
	Contents [][]byte
	// Changes holds what was done to each resource, those included.
	Changes []trace.Change
}

// Outputs holds the desired output of some units.
type Outputs map[*unit.Unit]Desired

// Planner finds the edits of a tree's sources.
type Planner struct {
	Tree *tree.Tree
	// Into is the resolved directory that gets the generated resources, or "" to put each beside its origin.
	Into string
	// Files holds the edits of the files that declare releases or give them values, which no render verifies.
	Files map[string]trace.Edit
	// Overrides is true if those edits keep out of the values that releases may share.
	Overrides bool
	// Config is the text of the job's config.
	Config string
	// Run runs the job again on some units that it ran on, or on one other, as their files are now. It returns nil if the job fails.
	Run func(...*unit.Unit) Outputs
	// Reviser is nil for a job that may edit only what the sources hold as it stands.
	Reviser Reviser

	// variants and readers are kept between attempts.
	variants map[variantKey]*variant
	readers  []*unit.Unit
	// fills holds the files from which rendering fills in what the job replaces, with only that edit.
	// shared says why such an edit was not made, or is "".
	fills  map[string][]byte
	shared string
	unseen []Unseen
}

// Plan is the edits of the source files, or else the reasons why there are none.
type Plan struct {
	Changes       []driver.Change
	Disagreements []Disagreement
	// Shared says that a value could not be edited where it is stated, since something else takes it from there too, or is "".
	Shared string
	// Unseen holds the variables that also change where no render shows what reads them.
	Unseen []Unseen
	// Unverified holds the units that read an edited file, and that did not render before either.
	Unverified []*unit.Unit
	// Homes holds the name of the file of each generated resource that gets one.
	Homes map[*node.Node]string
}

// Disagreement is a unit that would not render to its desired output.
type Disagreement struct {
	*unit.Unit
	// Why completes a sentence that starts with the unit's name.
	Why string
	// Generates is true if the unit was to get a new file.
	Generates bool
}

// Plan returns the source edits after which each unit renders to its desired output.
func (p *Planner) Plan(desired Outputs) (Plan, error) {
	p.mark(desired, p.Tree.Units)
	planned, err := p.place(desired)
	if err != nil || len(planned.Disagreements) == 0 || p.Reviser == nil {
		return planned, err
	}
	if left, restore := p.editFills(desired); left != nil {
		defer restore()
		planned, err = p.place(left)
		planned.Unseen = p.unseen
	}
	planned.Shared = p.shared
	return planned, err
}

// place puts each change into the source that holds its field.
func (p *Planner) place(desired Outputs) (Plan, error) {
	p.variants = map[variantKey]*variant{}
	// Further edits of those files start from these.
	repository := p.Tree.Repository
	repository.Edits = map[string][]byte{}
	for path, edit := range p.Files {
		repository.Edits[path] = edit.Data
	}
	var first []Disagreement
	for _, late := range []bool{false, true} {
		a := &attempt{Planner: p, desired: desired, sources: trace.NewSources(repository)}
		a.sources.Late, a.sources.MayList = late, p.mayList
		if err := a.propose(); err != nil {
			return Plan{}, err
		}
		if len(a.disagreements) == 0 {
			a.verify()
		}
		if len(a.disagreements) == 0 {
			return Plan{Changes: a.changes(), Unverified: a.unverified, Homes: a.homes()}, nil
		}
		if first == nil {
			first = a.disagreements
		}
	}
	return Plan{Disagreements: first}, nil
}

func (p *Planner) mayList(dir string) bool {
	return p.Tree.IsNamed(dir) && !p.isExcluded(dir) && !p.Tree.Repository.IsCached(dir)
}

// isExcluded goes by the file's name too, since the working directory may be behind a symlink.
func (p *Planner) isExcluded(path string) bool {
	return filepath.IsAbs(path) && (p.Tree.Exclude.Match(path) || p.Tree.Exclude.Match(p.Tree.Repository.Name(path)))
}

// attempt is one way to place the edits.
type attempt struct {
	*Planner
	desired Outputs
	sources *trace.Sources

	// edits holds each file that changes, by its resolved path or, for a stream, by its name.
	edits         map[string]trace.Edit
	taken         []*variant
	disagreements []Disagreement
	unverified    []*unit.Unit
}

func (a *attempt) disagree(u *unit.Unit, why string) {
	if !slices.ContainsFunc(a.disagreements, func(d Disagreement) bool { return d.Unit == u }) {
		generates := a.Into == "" && slices.ContainsFunc(a.desired[u].Changes, func(c trace.Change) bool { return c.OwnFile })
		a.disagreements = append(a.disagreements, Disagreement{u, why, generates})
	}
}

func (a *attempt) propose() (err error) {
	for _, u := range a.Tree.Units {
		if err := a.carry(u); err != nil {
			a.disagree(u, err.Error())
		}
	}
	if a.edits, err = a.sources.Apply(); err != nil {
		return err
	}
	a.takePlain()
	a.verifyHomes()
	all := a.withFiles()
	for _, path := range slices.Sorted(maps.Keys(all)) {
		switch name := a.Tree.Repository.Name(path); {
		case a.Tree.Repository.IsCached(path):
			a.disagree(a.editor(path), "needs a change in "+name+", which is a download")
		case a.isExcluded(path):
			a.disagree(a.editor(path), "needs a change in "+name+", which is excluded")
		case filepath.IsAbs(path) && encrypted().Match(all[path].Original):
			a.disagree(a.editor(path), "needs a change in "+name+", which SOPS has encrypted")
		}
	}
	return nil
}

// withFiles returns the edits together with the planner's Files.
func (a *attempt) withFiles() map[string]trace.Edit {
	all := maps.Clone(a.edits)
	for path, edit := range a.Files {
		if further, found := all[path]; found {
			edit.Data = further.Data
		}
		all[path] = edit
	}
	return all
}

// encrypted matches a file of SOPS, whose MAC covers all its documents.
var encrypted = lazy.NewRegexp(`\bmac["']?: *["']?ENC\[`)

// editor returns a unit for which a file is edited.
func (a *attempt) editor(path string) *unit.Unit {
	for _, reads := range []func(*unit.Unit) bool{
		func(u *unit.Unit) bool { return len(a.desired[u].Changes) > 0 && slices.Contains(u.Inputs, path) },
		func(u *unit.Unit) bool { return slices.Contains(u.Inputs, path) },
		func(u *unit.Unit) bool { return len(a.desired[u].Changes) > 0 },
	} {
		if i := slices.IndexFunc(a.Tree.Units, reads); i >= 0 {
			return a.Tree.Units[i]
		}
	}
	return a.Tree.Units[0]
}

// carry plans the edits for one unit.
func (a *attempt) carry(u *unit.Unit) error {
	var inPlace []trace.Change
	for _, change := range a.desired[u].Changes {
		var err error
		switch {
		case change.OwnFile && (a.Into != "" || !u.IsRendered() || change.Line == 0):
			err = a.createApart(u, change)
		case u.IsRendered():
			inPlace, err = append(inPlace, change), strayVariable(u, change)
		default:
			_, err = change.Literal()
		}
		if err != nil {
			return err
		}
	}
	if len(inPlace) == 0 {
		return nil
	}
	output := u.Output(a.sources, u.Files[0].Data)
	if err := cmp.Or(output.Carry(inPlace), a.sources.Lost()); err != nil {
		return err
	}
	return a.carryBranches(u, output.Branches())
}

// takePlain adds the edits of the files that are manifests as they stand. Of units that share one, the first to change it decides.
func (a *attempt) takePlain() {
	plain := lists.Filter(a.Tree.Units, func(u *unit.Unit) bool { return !u.IsRendered() })
	for _, u := range plain {
		for i, data := range a.desired[u].Contents {
			f := u.Files[i]
			path := cmp.Or(f.Real, f.Path)
			if other, found := a.edits[path]; !bytes.Equal(data, f.Data) && (!found || bytes.Equal(data, other.Data)) {
				a.edits[path] = trace.Edit{Original: f.Data, Data: data, Deletes: a.wasOwnFile(u, f, data)}
			}
		}
	}
	// Only now, since a unit may want a file to stay that a later one changes.
	for _, u := range plain {
		a.verifyPlain(u)
	}
}

func (a *attempt) homes() map[*node.Node]string {
	homes := map[*node.Node]string{}
	for root, path := range a.sources.Homes {
		homes[root] = a.Tree.Repository.Name(path)
	}
	return homes
}

// changes keeps the bytes that each edit was made from, so that a later save shows when it is written.
func (a *attempt) changes() []driver.Change {
	inputs := map[string]*manifest.File{}
	for _, f := range a.Tree.Input.Set.Files() {
		inputs[cmp.Or(a.Tree.Input.RealPath(f), f.Path)] = f
	}
	var changes []driver.Change
	all := a.withFiles()
	if a.Reviser != nil {
		a.reviseLines(all)
	}
	for _, path := range slices.Sorted(maps.Keys(all)) {
		edit := all[path]
		change := driver.SourceChange(a.Tree.Repository.Name(path), path, edit.Original, edit.Data)
		if f := inputs[path]; f != nil {
			change = a.Tree.Input.Change(f, edit.Data)
		}
		change.Original, change.Creates, change.Deletes = edit.Original, edit.Creates, edit.Deletes
		if !bytes.Equal(edit.Original, edit.Data) {
			changes = append(changes, change)
		}
	}
	return changes
}
