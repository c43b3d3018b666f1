package fn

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
