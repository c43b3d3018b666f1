package fn

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Check is the rules of one subject. It reads the mesh as it was given, edits nothing, and sees no other's findings.
type Check struct {
	// Title names it in the docs, in the form of a kind.
	Title string
	// Summary says in one line what it finds.
	Summary string
	// Page is its page below docs, such as "check.md".
	Page string
	// Topic is that of its findings, unless their rule has another.
	Topic Topic
	// Rules holds every rule that it reports.
	Rules *Rules
	Run   func(*Pass, CheckOptions)
	// NextStep is the command that "meshpatch explain" gives for finding its faults, if a plain "meshpatch check" does not.
	NextStep string

	// function is set for a function's dry run.
	function *Definition
}

// Name is the title in kebab case, as "meshpatch explain" takes it.
func (c *Check) Name() string { return kebab(c.Title) }

// CheckOptions is what the user told "meshpatch check".
type CheckOptions struct {
	// Istio is a version or a range, or "" for that of the istiod in the input.
	Istio string
	// Ambient is true if pods are to be judged as if their sidecars were gone.
	Ambient bool
}

// Catalog is all that a program can run.
type Catalog struct {
	Functions []*Definition
	Checks    []*Check
	// Skips, if set, picks the checks and dry runs that Check leaves out.
	Skips func(*Check) bool
}

// AllChecks returns the dry run of each function, and then the checks.
func (c Catalog) AllChecks() []*Check {
	var all []*Check
	for _, d := range c.Functions {
		all = append(all, &Check{
			Title: d.Kind, Summary: d.Summary, Page: "functions/" + d.Name() + ".md", Topic: d.Topic, Rules: d.Rules,
			Run: d.Check, NextStep: d.NextStep, function: d,
		})
	}
	return append(all, c.Checks...)
}

// Rules returns the rules of the functions and the checks, then the shared ones.
func (c Catalog) Rules() Rules {
	all := lists.FlatMap(c.AllChecks(), func(check *Check) Rules { return *check.Rules })
	return append(all, SharedRules...)
}

// Check reports each fault as it stands unrepaired, and leaves the input as it was.
func (c Catalog) Check(in Input, options CheckOptions) (Findings, error) {
	in.Definitions = c.Functions
	findings := Unrendered.AtUnrendered(in.Set)
	types := in.checkAllTypes()
	repeats := exactRepeats(in.Set)
	given := mesh.Given{Version: options.Istio}
	// The checks come after the dry runs and edit nothing, so they can share the answers of one view.
	shared := in.Mesh(given)
	for _, check := range c.AllChecks() {
		if check.Run == nil || c.Skips != nil && c.Skips(check) {
			continue
		}
		pass := in.pass(Step{Definition: cmp.Or(check.function, &Definition{Topic: check.Topic})}, given)
		pass.Checking = check.function != nil
		run := func() { check.Run(pass, options) }
		// The cluster holds one copy of a resource, so a repeat is a fault of its own and causes no other.
		hidden := repeats
		if check.Topic == Duplicates {
			hidden = nil
		}
		if check.function != nil {
			in.Set.Without(hidden, func() { in.Set.Try(run) })
		} else {
			pass.Mesh = shared
			in.Set.Without(hidden, run)
		}
		if err := in.Err(); err != nil {
			return nil, err
		}
		findings = append(findings, pass.faults()...)
	}
	return in.hideSecrets(types.addTo(findings)), nil
}

// exactRepeats returns the resources that say just what an earlier one of the same origin does.
func exactRepeats(set *manifest.Set) []*manifest.Resource {
	var repeats []*manifest.Resource
	first := map[manifest.Identity]*manifest.Resource{}
	for _, r := range set.All() {
		switch earlier := first[r.Identity()]; {
		case earlier == nil:
			first[r.Identity()] = r
		case earlier.Namespace() == r.Namespace() && earlier.Source().Unit == r.Source().Unit && node.Equal(earlier.Root(), r.Root()):
			repeats = append(repeats, r)
		}
	}
	return repeats
}

// faults gives the findings as check shows them: as faults that nothing has repaired, without the records of changes.
func (p *Pass) faults() Findings {
	for _, f := range p.findings {
		f.Message += f.Caution
		f.Change, f.Severity = "", cmp.Or(f.Rule.Unfixed, f.Severity)
	}
	return slices.DeleteFunc(p.findings, func(f *Finding) bool { return f.Severity == Info && f.Rule.Unfixed != Info })
}
