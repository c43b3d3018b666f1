package fn

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// Verdict is how a resource fares on one Istio minor.
type Verdict int

// The verdicts. Where several hold, the last of them stands.
const (
	Works Verdict = iota
	Changes
	NotChecked
	Fixable
	NotApplied
	NeedsEdit
)

func (v Verdict) String() string {
	return [...]string{"works", "changes", "not checked", "fixable", "not applied", "needs a person"}[v]
}

// Verdict is what the finding means for its resource.
func (f *Finding) Verdict() Verdict {
	// What check only warns of may still stop the rewrite.
	isFault := f.Severity == Error || f.Rule.Severity == Error
	switch {
	case !isFault || f.Rule.Verdict == NotApplied || f.Rule.Verdict == Fixable:
		return f.Rule.Verdict
	case f.Fix != nil:
		return Fixable
	default:
		return NeedsEdit
	}
}

// But gives some minors another verdict than the finding's own, as when a rewrite suits each of them, and not the whole range.
func (f *Finding) But(verdict Verdict, minors istio.Set) *Finding {
	f.exceptions[verdict] |= minors
	return f
}

// VerdictOn is what the finding means on one minor. An error that names no minors holds on all.
func (f *Finding) VerdictOn(minor istio.Minor) Verdict {
	for verdict, minors := range slices.Backward(f.exceptions[:]) {
		if minors.Has(minor) {
			return Verdict(verdict)
		}
	}
	if !f.Minors.Has(minor) && (f.Minors != 0 || f.Severity != Error) {
		return Works
	}
	return f.Verdict()
}
