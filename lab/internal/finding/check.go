package finding

import "meshpatch.dev/meshpatch/internal/fn"

// The rules that only check reports.
var (
	ConfigDropped = Rules.Add(fn.Rule{
		Code: "config-dropped", Severity: fn.Error,
		Summary: "Istio drops part of this resource, cannot resolve it, or turns it into a denial.",
		Advice:  "Correct what Istio's message names.",
	})
	ResourceChangesNothing = Rules.Add(fn.Rule{
		Code: "resource-changes-nothing", Severity: fn.Error,
		Summary: "The resource has no effect: each proxy gets the same config without it.",
		Advice:  "Correct its namespace, selector, target or match, or delete it.",
	})
	RequestUnserved = Rules.Add(fn.Rule{
		Code: "request-unserved", Severity: fn.Error,
		Summary: "A request that a route is there for never reaches its backend.",
		Advice:  "Correct the destination, or the patch that the finding points at.",
	})
	RequestLuaError = Rules.Add(fn.Rule{
		Code: "request-lua-error", Severity: fn.Error,
		Summary: "A Lua script fails on a request, and Envoy then lets the request through.",
		Advice:  "Correct the script at the line in Envoy's message.",
	})
	RequestCallFails = Rules.Add(fn.Rule{
		Code: "request-call-fails", Severity: fn.Error,
		Summary: "The proxy cannot call a filter's server, so each request is refused or passes unchecked.",
		Advice:  "Name a cluster that this proxy has. For gRPC, start the name of the Service's port with `grpc`.",
	})
	RequestAlwaysDenied = Rules.Add(fn.Rule{
		Code: "request-always-denied", Severity: fn.Error,
		Summary: "A policy denies requests that it was not written to deny, whatever they hold.",
		Advice:  "Give a DENY rule its ports, or match the issuer of a RequestAuthentication.",
	})
	PreflightDenied = Rules.Add(fn.Rule{
		Code: "request-preflight-denied", Severity: fn.Warning,
		Summary: "A route has a CORS policy, but a browser's preflight is denied, since it carries no credentials.",
		Advice:  "Allow the method OPTIONS on these paths.",
	})
	NotFinished = Rules.Add(fn.Rule{
		Code: "lab-not-finished", Severity: fn.Warning,
		Summary: "The lab could not judge all of a cluster.",
		Advice:  "Correct what the message names, or run `meshpatch-lab inspect` on the same input.",
	})
	Assumed = Rules.Add(fn.Rule{
		Code: "lab-assumed", Severity: fn.Info,
		Summary: "The lab stood in for what the input does not show.",
		Advice:  "To have these judged, check all that one cluster gets, or add a snapshot with `--live`.",
	})
)

// doubted holds the warning that takes the place of each error.
var doubted = func() map[*fn.Rule]*fn.Rule {
	variants := map[*fn.Rule]*fn.Rule{}
	for _, rule := range []*fn.Rule{
		ResourceRejected, PatchChangesNothing, ConfigRejected, ConfigDropped, ResourceChangesNothing,
		RequestUnserved, RequestLuaError, RequestCallFails, RequestAlwaysDenied,
	} {
		variants[rule] = rule.As(fn.Warning, "when it rests on something that the lab assumed")
	}
	return variants
}()

// Unless returns the rule, or its warning if there is doubt.
func Unless(doubt bool, rule *fn.Rule) *fn.Rule {
	if doubt && doubted[rule] != nil {
		return doubted[rule]
	}
	return rule
}
