package engine

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/plan"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Run runs a job on each unit, and returns the changes of source files after which every unit renders as the job wants it.
// There are none if a finding is an error. into is the path that gets generated resources, or "".
func (t *Tree) Run(job *config.Job, into string) (fn.Findings, []driver.Change, error) {
	if err := t.RequireManifests(); err != nil {
		return nil, nil, err
	}
	groups := t.groupsFor(job)
	planner, err := t.newPlanner(job, groups, into)
	if err != nil {
		return nil, nil, err
	}
	wanted, err := t.desiredOf(job, groups, planner, t.Units)
	var samples fn.Findings
	for err == nil && (t.dropMalformedSamples(wanted.findings, &samples) || t.dropUnfilledCharts(job, wanted.findings)) {
		wanted, err = t.desiredOf(job, groups, planner, t.Units)
	}
	if err == nil && wanted.sharesValues && !t.IsPlain {
		planner.Overrides = true
		wanted, err = t.desiredOf(job, groups, planner, t.Units)
	}
	if err != nil {
		return nil, nil, unit.AtSource(t.Units, err)
	}
	findings := slices.Concat(t.failedDownloads(nil), t.leftOut(false), t.looseFaults(false), samples, wanted.findings)
	if findings.Count(fn.Error) > 0 {
		return findings, nil, nil
	}
	if refusal := t.spareOthers(job, wanted.files); refusal != nil {
		return append(findings, refusal), nil, nil
	}
	planner.Files = wanted.files
	return t.write(job, planner, wanted.outputs, findings)
}

// dropMalformedSamples leaves out the plain files that have a value of a wrong type, and that nothing deploys. It notes each in dropped.
func (t *Tree) dropMalformedSamples(findings fn.Findings, dropped *fn.Findings) bool {
	before, s := len(*dropped), t.newScale(false)
	for _, f := range findings {
		if f.Rule != fn.Malformed || f.Resource == nil || !s.isUndeployed(group{}, f) {
			continue
		}
		u := s.byName[f.Resource.Source().Unit]
		isOwn := func(file unit.File) bool { return file.Path == f.Resource.Path() }
		if u != nil && !u.NeedsRender() && slices.ContainsFunc(u.Files, isOwn) {
			u.Files = slices.DeleteFunc(slices.Clone(u.Files), isOwn)
			f.Severity, f.Message = fn.Warning, f.Message+"; the file was left as it is"+undeployedNote
			*dropped = append(*dropped, f)
		}
	}
	return len(*dropped) > before
}

// dropUnfilledCharts keeps an upgrade from stopping at a field that a chart leaves empty for want of its values.
// Such a chart then counts as one that cannot be rendered.
func (t *Tree) dropUnfilledCharts(job *config.Job, findings fn.Findings) (dropped bool) {
	if slices.ContainsFunc(job.Steps, func(step fn.Step) bool { return step.Definition.Topic != fn.Upgrade }) {
		return false
	}
	for _, f := range findings {
		if f.Rule != fn.Malformed || f.Resource == nil {
			continue
		}
		u := lists.First(t.Units, unitNamed(f.Resource.Source().Unit))
		if u != nil && u.IsRendered() && lacksValues(u) && len(t.withoutUnknown(group{units: []*unit.Unit{u}}, fn.Findings{f})) == 0 {
			u.Err, u.Files = fmt.Errorf("%s of %s needs values that are not in the repository", f.Field, f.Resource), nil
			dropped = true
		}
	}
	return dropped
}

// Patch runs a job on a tree that was opened to print, and returns the patched resources.
func (t *Tree) Patch(job *config.Job) (fn.Findings, *manifest.Set, error) {
	if err := t.RequireManifests(); err != nil {
		return nil, nil, err
	}
	findings, err := job.Run(t.plainInput())
	return findings, t.Input.Set, err
}

// outcome is a job's run on one group.
type outcome struct {
	group
	set      *manifest.Set
	findings fn.Findings
	// before holds each resource that was there from the start, with a copy as it was then.
	before map[*manifest.Resource]*manifest.Resource
	order  []*manifest.Resource
	// skipped holds, for each step that was left out, the findings that say which target the group lacks.
	skipped map[int]fn.Findings
	// borrows is true if the group has no gateway, and is taken to go with those of the repository's only install.
	borrows bool
	// edits holds those of the declarations that set does not hold.
	edits []setting.Edit
}

// result is a job's run on some groups.
type result struct {
	findings fn.Findings
	outputs  plan.Outputs
	// files holds the edits of values files and of other declarations that are no manifests.
	files map[string]trace.Edit
	// sharesValues is true if it failed because releases that share values need different ones.
	sharesValues bool
}

// desiredOf sees to it that no release of the readers gets values that it is not meant to.
func (t *Tree) desiredOf(job *config.Job, groups []group, planner *plan.Planner, readers []*unit.Unit) (result, error) {
	var outcomes []outcome
	findings, scale := newCollector(), t.newScale(false)
	for _, g := range groups {
		o, err := t.runOn(job, g, planner.Overrides)
		if err != nil {
			return result{}, err
		}
		o.findings = slices.DeleteFunc(o.findings, scale.isFailureApart)
		outcomes = append(outcomes, o)
	}
	generateOnce(outcomes)
	for _, o := range outcomes {
		findings.add(o.group, o.findings)
	}
	r := result{findings: append(findings.findings, skippedSteps(job, outcomes)...), outputs: plan.Outputs{}}
	if r.findings.Count(fn.Error) > 0 {
		return r, nil
	}
	edits, refusal := joinEdits(outcomes, readers)
	if r.sharesValues = refusal != nil; refusal == nil {
		outcomes = t.withDeclarers(job, outcomes, edits)
		r.files, refusal = t.takeEdits(outcomes, edits)
	}
	if refusal != nil {
		r.findings = append(r.findings, refusal)
		return r, nil
	}
	for _, o := range outcomes {
		if err := o.addDesired(r.outputs, planner); err != nil {
			return r, err
		}
	}
	return r, nil
}

// runOn leaves out the steps whose targets the group lacks, since a config is for the whole tree.
func (t *Tree) runOn(job *config.Job, g group, override bool) (outcome, error) {
	o, err := t.runSteps(job, job.Steps, g, override)
	if err != nil || t.IsPlain && g.isCommon || !o.onlyLacksTargets() {
		return o, err
	}
	var kept []fn.Step
	skipped := map[int]fn.Findings{}
	for i, step := range job.Steps {
		if len(job.Steps) > 1 {
			if o, err = t.runSteps(job, append(slices.Clone(kept), step), g, override); err != nil {
				return o, err
			}
		}
		if o.onlyLacksTargets() && !o.holdsOutputOf(step) {
			skipped[i] = slices.DeleteFunc(o.findings, func(f *fn.Finding) bool { return !f.LacksTarget() })
		} else {
			kept = append(kept, step)
		}
	}
	o, err = t.runSteps(job, kept, g, override)
	o.skipped = skipped
	return o, err
}

func (t *Tree) runSteps(job *config.Job, steps []fn.Step, g group, override bool) (outcome, error) {
	in, err := t.input(g)
	if err != nil {
		return outcome{}, err
	}
	o := outcome{group: g, set: in.Set, order: in.Set.All(), before: map[*manifest.Resource]*manifest.Resource{}}
	o.borrows = t.onlyInstall.hasLentGateways(in, g)
	// Only a rendered unit's changes are read from the copies.
	pristine := o.order
	if slices.ContainsFunc(g.units, (*unit.Unit).IsRendered) {
		pristine = in.Set.Copy().All()
	}
	for i, r := range o.order {
		o.before[r] = pristine[i]
	}
	part := *job
	part.Steps, in.Version = steps, g.cluster.Istio
	o.findings, o.edits, err = part.Edit(in, override)
	return o, err
}

func (o outcome) onlyLacksTargets() bool {
	return o.findings.Count(fn.Error) > 0 && !slices.ContainsFunc(o.findings, func(f *fn.Finding) bool {
		return f.Severity == fn.Error && !f.LacksTarget()
	})
}

// holdsOutputOf reports whether the group has something that such a step generated, which a Pipeline without the step would remove.
func (o outcome) holdsOutputOf(step fn.Step) bool {
	return slices.ContainsFunc(o.order, func(r *manifest.Resource) bool {
		return strings.HasPrefix(r.Annotation(fn.GeneratedBy), step.Definition.Kind+"/")
	})
}

// skippedSteps reports a target that no group has as the error that it is, and one that only some have as a note.
func skippedSteps(job *config.Job, outcomes []outcome) fn.Findings {
	var findings fn.Findings
	for i, step := range job.Steps {
		var units []string
		var missing fn.Findings
		ran, lost := false, false
		for _, o := range outcomes {
			if o.skipped[i] == nil {
				ran = ran || len(o.order) > 0
				continue
			}
			lost = lost || len(job.Steps) > 1 && step.EditsDeployers() && o.isDeployed()
			if units = append(units, namesOf(o.units)...); missing == nil {
				missing = o.skipped[i]
			}
		}
		switch {
		case !ran:
			findings = append(findings, missing...)
		case lost:
			missing[0].Message += "; in a source tree it is in another unit, so run " + step.Definition.Kind + " by itself and not in this Pipeline"
			findings = append(findings, missing[0])
		case missing != nil:
			note := fn.UnitSkipped.At(fn.Place{}, "%s left some units as they are. For them: %s", step.Definition.Kind, missing[0].Message)
			note.Units, findings = units, append(findings, note)
		}
	}
	return findings
}
