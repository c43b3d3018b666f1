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
	// Check leaves out an Info rule without it.
	Unfixed Severity
	// Summary says in a sentence what was found or changed.
	Summary string
	// Effect says in a sentence what happens on the cluster if the fault stays.
	Effect string
	// Advice says what to do about it.
	Advice string
	// Symptoms are regular expressions for the errors that Envoy, istiod, kubectl or a GitOps tool
	// prints for this fault. They match without case.
	Symptoms []string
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
	Summary:  "The config aims at a resource that the input does not hold.",
	Effect:   "The resources would be applied without the patch.",
	Advice:   "Correct the target, or set `optional: true` if it may be absent.",
})

// Malformed is for a field that a function must read or edit and that has the wrong shape.
var Malformed = SharedRules.Add(Rule{
	Code:     "field-malformed",
	Severity: Error,
	Summary:  "A field has the wrong shape, such as a list where a map belongs.",
	Effect:   "The API server or the controller rejects the resource.",
	Advice:   "Correct the field. meshpatch does not overwrite what it cannot read.",
})

// AllRules returns the rules of the functions, then the shared ones.
func AllRules(definitions []*Definition) Rules {
	var all Rules
	for _, definition := range definitions {
		all = append(all, *definition.Rules...)
	}
	return append(all, SharedRules...)
}
