package fn

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// CommandFailed stands in a results file for an error that ended the command with exit code 2.
var CommandFailed = SharedRules.Add(Rule{
	Code:     "command-failed",
	Severity: Error,
	Summary:  "meshpatch stopped at a bad flag or config, unreadable input, or output that it could not write.",
	Effect:   "The resources were neither checked nor patched.",
	Advice:   "Correct the flag, config or file, and try again.",
})

// Place is where a finding points. The zero Place is the config, or the input as a whole.
type Place struct {
	Resource *manifest.Resource
	Field    node.Path
	// Line counts from the top of the resource's file. It is 0 under kpt and kustomize.
	Line int
}

// At points at a key or value of a resource, or with nil at the resource itself.
// Call it while n is still in the tree: a removed node has no field path.
func At(r *manifest.Resource, n *node.Node) Place {
	if n == nil {
		return Place{Resource: r, Line: r.Line()}
	}
	found, ok := r.Locate(n)
	if !ok {
		found.Line = n.Line
	}
	return Place{Resource: r, Field: found.Path, Line: r.FileLine(found.Line)}
}

// AtSetting points at the place that states a setting.
func AtSetting(s values.Setting) Place {
	field, line := s.Locate()
	return Place{Resource: s.Resource, Field: field, Line: line}
}

// AtVersion points at the place that states the version of a release, or else at its declaration.
func AtVersion(r *values.Release) Place {
	if r.VersionAt.Stated() {
		return AtSetting(r.VersionAt)
	}
	return At(r.Resource, nil)
}

// InText points at a line, counted from 1, inside the string n, such as a Lua script.
// Only a literal block keeps its lines in the file; for other styles it points at the string.
func InText(r *manifest.Resource, n *node.Node, line int) Place {
	place := At(r, n)
	if n.Line > 0 && place.Line > 0 && node.IsLiteral(n) {
		place.Line = r.FileLine(n.Line + line)
	}
	return place
}

// Origin is the file and line that a person would edit. For a rendered resource, that is in its source.
func (p Place) Origin() manifest.Origin {
	if p.Resource == nil {
		return manifest.Origin{}
	}
	return p.Resource.Origin(p.Line, p.Field)
}

// String gives file and line as far as they are known, for naming a second place in a message.
func (p Place) String() string {
	switch origin := p.Origin(); {
	case p.Resource == nil:
		return ""
	case origin.Line > 0:
		return fmt.Sprintf("%s:%d", origin.Path, origin.Line)
	case origin.Path != "":
		return origin.Path
	default:
		return p.Resource.String()
	}
}

// Finding is one thing that a function or check found or changed.
type Finding struct {
	Rule     *Rule
	Severity Severity
	// Topic is "" for a fault of the input as a whole.
	Topic Topic
	Place
	// Subject names the resource as it was when the finding was made.
	Subject manifest.Identity
	// Message states the fact and, if a person has to act, what to do.
	Message string
	// Change says what the function did about a fault. Check leaves it out, since it changes nothing.
	Change string
	// Caution says what to know before making the change. Only check shows it, at the end of the message.
	Caution string
	// Fix is the step that repairs the fault. Only check sets it.
	Fix *Step
	// Try is a step that check shows with --diff and never suggests, since nothing is broken without it.
	Try *Step
	// AboutAuth is set by check on a fault in an EnvoyFilter that decides who gets through, which is listed first.
	AboutAuth bool
	// Minors is the Istio minors on which it holds. It is empty if the rule does not judge by version.
	// The upgrade table has a row for each resource with such a finding.
	Minors istio.Set
	// IstioChange is the ID of the change in Istio that causes it, or "". Package changes has the list.
	IstioChange string
	// Setting names the value, flag or release that it is about, which then has a row of its own in the upgrade table.
	Setting string
	// SupportedAPI names the API of Istio's that could replace an EnvoyFilter, for the upgrade table.
	SupportedAPI string
	// Units names the units of a source tree that have the fault.
	Units []string

	// exceptions holds the minors for each verdict that But gave.
	exceptions [NeedsEdit + 1]istio.Set
	absent     bool
	by         *Definition
}

// At returns a finding of the rule, for what reports outside a pass.
func (r *Rule) At(at Place, format string, args ...any) *Finding {
	f := &Finding{Rule: r, Severity: r.Severity, Topic: r.Topic, Place: at, Message: fmt.Sprintf(format, args...)}
	if at.Resource != nil {
		f.Subject = at.Resource.Identity()
	}
	return f
}

// Changed records what the function did about the fault that the message states.
func (f *Finding) Changed(format string, args ...any) *Finding {
	f.Change = fmt.Sprintf(format, args...)
	return f
}

// On records the minors on which the finding holds.
func (f *Finding) On(minors istio.Set) *Finding {
	f.Minors = minors
	return f
}

// Absent records that the error is only that the input lacks the config's target, which another unit of a source tree may hold.
func (f *Finding) Absent() *Finding {
	f.absent = true
	return f
}

// LacksTarget reports whether the finding says no more than that.
func (f *Finding) LacksTarget() bool { return f.absent || f.Rule == TargetMissing && f.Resource == nil }

// FixWith names the config of this function that repairs the fault, for check to suggest.
func (f *Finding) FixWith(config Function) *Finding {
	f.Fix = &Step{Definition: f.by, Config: config}
	return f
}

// TryWith names the config of this function that a user may want to try.
func (f *Finding) TryWith(config Function) { f.Try = &Step{Definition: f.by, Config: config} }

// Text is the message together with the change.
func (f *Finding) Text() string {
	if f.Change == "" {
		return f.Message
	}
	return f.Message + "; " + f.Change
}

// Findings is what a run reported, in order.
type Findings []*Finding

// Count returns the number of findings of one severity.
func (findings Findings) Count(severity Severity) int {
	count := 0
	for _, finding := range findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// Problems returns the errors and warnings. After a failure the rest tell of changes that were discarded.
func (findings Findings) Problems() Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(f *Finding) bool { return f.Severity == Info })
}
