package upgradeistio

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/changes"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

var refused = rules.Add(fn.Rule{
	Code: "upgrade-refused", Severity: fn.Error,
	Summary: "Istio was not upgraded: the step is not one that it supports, or it is unclear where it starts.",
	Effect:  "Nothing changes. Istio supports an upgrade in place by one minor, and no downgrade.",
	Advice:  "Take the version that the message names first, or set `skipMinors`. With several revisions, set `revision`.",
})

var manualStep = rules.Add(fn.Rule{
	Code: "upgrade-step-manual", Severity: fn.Warning,
	Summary: "The upgrade has a step that meshpatch cannot take.",
	Effect:  "Until it is taken, a part of the mesh stays on the old version or behaves differently.",
	Advice:  "Do what the message says before you merge.",
})

// job is one pass over the input.
type job struct {
	*fn.Pass
	*Config
	// from is 0 if the installed version is unknown.
	from, to istio.Minor
	// moves is true if the version is newer than the installed one, if only by a patch.
	moves bool
	// charts and operators declare the install, and istiods are its control planes in the input.
	charts    []*install.Chart
	operators []*install.Operator
	istiods   []*install.Install
	staying   upgrade.Staying
	// images holds the repositories that the input gives Istio's parts, and bareImages the names that it puts below hubs.
	images, bareImages, hubs []string
	// suspects holds the repositories that may well be Istio's, by where the input names them.
	suspects []string
}

// Run finds what the upgrade does before it changes a version, since the mesh is judged from the installed one.
func (c *Config) Run(pass *fn.Pass) {
	j := &job{Pass: pass, Config: c}
	j.readDeclarations()
	if !j.chooseInstall() || !j.chooseStep() {
		return
	}
	if j.from != j.to {
		j.stopAtLostSettings()
	}
	j.remedy(upgrade.Find(pass.Mesh, j.from, j.to, j.staying))
	if c.Version != "" {
		j.setVersions()
	}
	if j.from != j.to && !pass.Failed() {
		// Old proxies run on until their pods restart.
		c.port(pass, j.from.String()+"-"+j.to.String(), j.from.String())
	}
}

// declaringGroups hold the kinds that can declare a release.
var declaringGroups = []string{"argoproj.io", "helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io", "sailoperator.io"}

// readDeclarations has the pass report a field of the wrong type in any of them, since it may hide a release that would be left behind.
func (j *job) readDeclarations() {
	for _, r := range j.All() {
		if slices.Contains(declaringGroups, r.Identity().Group()) {
			r.Peek("spec")
		}
	}
}

func (j *job) chooseInstall() bool {
	revisions := lists.Unique(lists.Map(j.Mesh.Installs(), func(in *install.Install) string { return in.Revision }))
	switch {
	case j.Revision != "" && !slices.Contains(revisions, j.Revision):
		j.Report(fn.TargetMissing, fn.Place{}, "the input installs no revision %s", j.Revision)
		return false
	case j.Revision == "" && len(revisions) > 1 && j.Version != "":
		j.Report(refused, fn.Place{}, "the input installs the revisions %s; set revision to the one to upgrade", strings.Join(revisions, " and "))
		return false
	case j.Version != "" && !upgrade.SeesInstall(j.Mesh) && j.Mesh.Version() == "":
		j.Report(fn.TargetMissing, fn.Place{}, `the input declares no install of Istio; "meshpatch describe" shows what it finds`)
		return false
	}
	isOwn := func(revision string) bool { return len(revisions) < 2 || j.isChosen(revision) }
	j.istiods = slices.DeleteFunc(j.Mesh.Installs(), func(in *install.Install) bool { return !isOwn(in.Revision) })
	j.operators = slices.DeleteFunc(j.Mesh.Operators(), func(o *install.Operator) bool { return !isOwn(o.Revision()) })
	j.staying.Revisions = slices.DeleteFunc(slices.Clone(revisions), isOwn)
	for _, c := range j.Mesh.Charts() {
		isShared := c.Name == settings.Base || c.Name == settings.CNI
		if isShared && j.othersAdmit(c) || !isShared && isOwn(c.Revision()) {
			j.charts = append(j.charts, c)
		} else {
			j.staying.Charts = append(j.staying.Charts, c)
		}
	}
	return true
}

// isChosen reports whether the config leaves a revision or a tag in the upgrade.
func (j *job) isChosen(revision string) bool {
	in := j.Mesh.InstallOf(revision)
	return j.Revision == "" || in != nil && in.Revision == j.Revision
}

// staysWith returns a chart that keeps its version and reads a setting too, or nil.
func (j *job) staysWith(s values.Setting) *install.Chart {
	return lists.First(j.staying.Charts, func(c *install.Chart) bool { return c.Release.VersionAt.Node == s.Node || reads(c, s) })
}

// reads reports whether a setting is among the values of a chart.
func reads(c *install.Chart, s values.Setting) bool {
	return slices.ContainsFunc(c.Release.Layers, func(l values.Layer) bool {
		return l.Resource == s.Resource && l.Text == s.Text && setting.Twin(l.Root, s.Node) != nil
	})
}

// sharedGlobal says which chart around or beside Istio's reads a setting too, or is nil.
func (j *job) sharedGlobal(s values.Setting) error {
	whole, _ := s.Whole()
	at, _ := new(node.Locator).Locate(whole.Root, s.Node)
	if !at.Path.FirstItem().IsTop() {
		return nil // No keys lead to an item of a list.
	}
	for _, c := range lists.Filter(j.charts, func(c *install.Chart) bool { return reads(c, s) }) {
		if err := c.SharedGlobal(whole, at.Path.Keys()); err != nil {
			return err
		}
	}
	return nil
}

// othersAdmit reports whether a chart that serves every revision may get the new version beside those that stay.
func (j *job) othersAdmit(c *install.Chart) bool {
	for _, in := range j.Mesh.Installs() {
		minor := istio.MinorIn(in.Version)
		if !slices.Contains(j.istiods, in) && minor != 0 && j.Version != "" && !install.Skews[c.Name].Admits(istio.MinorIn(j.Version), minor) {
			j.Report(manualStep, fn.AtVersion(c.Release), "the %s chart stays, since it also serves the revision %s on %s; upgrade it once that is gone",
				c.Name, in.Revision, in.Version)
			return false
		}
	}
	return true
}

// installed returns the oldest version that the install has, or "".
func (j *job) installed() string {
	versions := lists.Map(j.istiods, func(in *install.Install) string { return in.Version })
	if len(j.istiods) == 0 {
		versions = lists.Map(j.charts, func(c *install.Chart) string { return c.Version })
	}
	versions = slices.DeleteFunc(versions, func(version string) bool { return version == "" })
	if len(versions) > 0 {
		return slices.MinFunc(versions, istio.Compare)
	}
	first, last := istio.Ends(j.Mesh.Version())
	if istio.MinorIn(first) != istio.MinorIn(last) {
		return ""
	}
	return first
}

func (j *job) chooseStep() bool {
	installed := j.installed()
	j.from = istio.MinorIn(installed)
	j.to = cmp.Or(istio.MinorIn(j.Version), j.from)
	j.moves = j.from != j.to || strings.Count(installed, ".") == 2 && istio.Compare(j.Version, installed) > 0
	var at fn.Place
	if len(j.istiods) > 0 {
		at = fn.At(j.istiods[0].Resource, nil)
		if c := j.istiods[0].Chart; c != nil {
			at = fn.AtVersion(c.Release)
		}
	}
	switch {
	case j.Version == "":
	case j.from == 0:
		j.Report(refused, at, "nothing says which minor is installed; pin its version or tag, or give the cluster's istio in .meshpatch.yaml")
	case j.to < j.from || strings.Count(installed, ".") == 2 && istio.Compare(j.Version, installed) < 0:
		j.Report(refused, at, "%s is older than the installed %s; to go back, revert the upgrade", j.Version, installed)
	case j.to > j.from+1 && !j.SkipMinors:
		j.Report(refused, at, "Istio does not support going from %s to %s in place; take the last release of %s first, or set skipMinors",
			j.from, j.to, j.from+1)
	case j.from+1 < changes.FirstWithNotes && j.from != j.to:
		j.Report(manualStep, at, "meshpatch knows Istio's upgrade notes from %s on; read the earlier ones", changes.FirstWithNotes)
	}
	return !j.Failed()
}

// unreadSetting is the code of the check's finding, and the entry of accept that leaves such a setting as it is.
const unreadSetting = "setting-unread"

// stopAtLostSettings does not move a misplaced or misspelt mesh setting, since that would turn on what has never been in force.
func (j *job) stopAtLostSettings() {
	for _, lost := range j.lost(j.Pass) {
		switch {
		case j.isOfAnotherInstall(lost.Resource):
		case slices.Contains(j.Accept, unreadSetting):
			j.Report(noted, lost.Place, "%s; you accepted that", lost.Message)
		default:
			j.Report(undecided, lost.Place, "%s; correct it, which puts it in force, or delete it; to go on as it is, set accept=%s",
				lost.Message, unreadSetting)
		}
	}
}
