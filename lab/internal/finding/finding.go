// Package finding declares what the lab reports.
package finding

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
)

// Rules holds each of the lab's rules.
var Rules fn.Rules

// The lab's rules.
var (
	ResourceRejected = Rules.Add(fn.Rule{
		Code: "resource-rejected", Severity: fn.Error,
		Summary: "Istio rejects the resource, so none of it applies.",
		Advice:  "Correct what Istio's message names.",
	})
	ResourceSuspect = Rules.Add(fn.Rule{
		Code: "resource-suspect", Severity: fn.Warning,
		Summary: "Istio accepts the resource, but warns about it.",
		Advice:  "Correct what Istio's message names.",
	})
	PatchChangesNothing = Rules.Add(fn.Rule{
		Code: "patch-changes-nothing", Severity: fn.Error,
		Summary: "The patch has no effect: each proxy gets the same config without it.",
		Advice:  "Compare its match with the names that `inspect --config-dump` prints.",
	})
	ConfigRejected = Rules.Add(fn.Rule{
		Code: "config-rejected", Severity: fn.Error,
		Summary: "Envoy rejects the config, so a running proxy keeps its old one and a new pod lacks it.",
		Advice:  "Correct what Envoy's message names.",
	})
	FilterNotRun = Rules.Add(fn.Rule{
		Code: "filter-not-run", Severity: fn.Warning,
		Summary: "A filter was not checked, because it needs something outside this machine.",
		Advice:  "Give its file under `files` in a Test, or pass `--trust-lua` for a script that you trust.",
	})
	EnvoyMissing = Rules.Add(fn.Rule{
		Code: "envoy-missing", Severity: fn.Warning,
		Summary: "No Envoy loaded the config, because none was found.",
		Advice:  "Name one with `--envoy`.",
	})
	CaseFailed = Rules.Add(fn.Rule{
		Code: "case-failed", Severity: fn.Error,
		Summary: "A request did not get the answer that its case expects.",
		Advice:  "Read Envoy's reason in the message.",
	})
	AnswerChanged = Rules.Add(fn.Rule{
		Code: "answer-changed", Severity: fn.Error,
		Summary: "A request gets another answer after the change.",
		Advice:  "Undo the change, unless that is what you meant.",
	})
	ChangeNotReached = Rules.Add(fn.Rule{
		Code: "change-not-reached", Severity: fn.Error,
		Summary: "Auth or routing has changed, and no request shows whether an answer does.",
		Advice:  "Review that change by hand, or add what the message says is missing.",
	})
	ChangeNotFullyTried = ChangeNotReached.As(fn.Warning, "for requests past the limit, and for a unit that renders on neither side")
)

// New returns a finding of the rule.
func New(rule *fn.Rule, at fn.Place, format string, args ...any) *fn.Finding {
	f := &fn.Finding{Rule: rule, Severity: rule.Severity, Place: at, Message: fmt.Sprintf(format, args...)}
	if at.Resource != nil {
		f.Subject = at.Resource.Identity()
	}
	return f
}

// Some keeps a list short enough for a message.
func Some(names []string) string {
	const shown = 5
	return lists.Abridge(names, shown)
}
