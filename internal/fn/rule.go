package fn

import "sigs.k8s.io/kustomize/kyaml/fn/framework"

// Severity is the weight of a finding.
type Severity = framework.Severity

// An Error fails the run. A Warning fails it under --strict. Info records a change.
const (
	Error   = framework.Error
	Warning = framework.Warning
	Info    = framework.Info
)

// Rule is one kind of finding. "meshpatch explain" and docs/findings.md show its text.
type Rule struct {
	// Code is a stable name in kebab case, unique across functions.
	Code string
	// Severity is that of a finding when the function runs.
	Severity Severity
	// Unfixed is for a rule that repairs a fault: the severity under check, where nothing is repaired.
	// Check leaves out an Info rule without it. Info here marks advice that check shows, and that fails nothing.
	Unfixed Severity
	// UnderCheck is the severity under check of a rule that repairs nothing, if that differs.
	// Info leaves the finding out, as for a side effect of a repair, which check does not make.
	UnderCheck Severity
	// Summary is the title of the finding: a short sentence that states the harm, or for Info what was changed.
	Summary string
	// Effect says in a sentence what happens on the cluster if the fault stays.
	Effect string
	// Advice says what to do about it.
	Advice string
	// Symptoms are regular expressions for the errors that Envoy, istiod, kubectl or a GitOps tool
	// prints for this fault. They match without case.
	Symptoms []string
	// Topic is for a rule whose topic is not that of its function or check.
	Topic Topic
	// Verdict is NotApplied if the fault leaves config without effect, and NotChecked for a warning that something was out of sight.
	// It is Changes for a warning of new behavior, and Fixable for a fault that another function repairs.
	// Otherwise the verdict follows from a finding's severity and fix.
	Verdict Verdict
	// IstioChange is that of each of its findings.
	IstioChange string
	// Versions names the Istio versions on which the fault can arise, or is "" for all.
	Versions string
	// Source links the upstream release note or code that shows it, for a rule about a version.
	Source string
	// Variants holds what As returned. When is set on each of them.
	Variants []*Rule
	When     string
}

// As declares that the code has another severity in one case, which when describes, as in "inside `pcall`".
// It returns the rule to report in that case. A finding's severity is never set by hand, so the documented one is the printed one.
func (r *Rule) As(severity Severity, when string) *Rule {
	variant := *r
	variant.Severity, variant.When, variant.Variants = severity, when, nil
	r.Variants = append(r.Variants, &variant)
	return &variant
}

// OnlyInRun returns the rule to report where check has nothing to say.
func (r *Rule) OnlyInRun() *Rule {
	variant := *r
	variant.Unfixed, variant.UnderCheck = "", Info
	return &variant
}

// With returns the rule to report for the same code with another verdict.
func (r *Rule) With(verdict Verdict) *Rule {
	variant := *r
	variant.Verdict = verdict
	return &variant
}

// Rules collects a function's rules, so that each can be declared beside the code that reports it.
type Rules []*Rule

// Add declares a rule.
func (r *Rules) Add(rule Rule) *Rule {
	*r = append(*r, &rule)
	return &rule
}

// SharedRules are those that any function may report.
var SharedRules Rules

// TargetMissing is for a config whose target matches nothing and is not optional.
var TargetMissing = SharedRules.Add(Rule{
	Code:     "target-missing",
	Severity: Error,
	Summary:  "Nothing was patched: the config names a resource that is not in the input.",
	Effect:   "The resources would be applied without the patch.",
	Advice:   "Correct the target, or set `optional: true` if it may be absent.",
})

// Malformed is for a field that a function must read or edit and that has the wrong shape.
var Malformed = SharedRules.Add(Rule{
	Code:     "field-malformed",
	Severity: Error,
	Summary:  "A field has the wrong type, such as a list where a map belongs.",
	Effect:   "The API server or the controller rejects the resource.",
	Advice:   "Write the field with the type that the resource's API gives it. A wrong indentation is the usual cause.",
})

// Topic groups the rules that one person in a team would look after.
type Topic string

// The topics that "check --only" takes.
const (
	EnvoyFilters Topic = "envoyfilter"
	IAP          Topic = "iap"
	Headers      Topic = "headers"
	Duplicates   Topic = "duplicates"
	Webhooks     Topic = "webhooks"
	Drift        Topic = "drift"
	Install      Topic = "install"
	Upgrade      Topic = "upgrade"
	Policy       Topic = "policy"
	Routing      Topic = "routing"
)

// Topics is in the order of harm: what can break traffic or auth comes first.
var Topics = []Topic{Policy, EnvoyFilters, IAP, Upgrade, Install, Routing, Headers, Duplicates, Webhooks, Drift}

// Housekeeping reports whether the topic's faults trouble the applier and leave requests alone.
func (t Topic) Housekeeping() bool { return t == Webhooks || t == Drift }
