// Package ambient finds what stops applying to pods that have no sidecar: those of an ambient namespace or, if asked, all.
package ambient

import (
	"fmt"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Ambient",
	Summary: "Find what stops applying without sidecars (check only)",
	Page:    "ambient.md",
	Topic:   fn.Policy,
	Rules:   &rules,
	Run:     check,

	NextStep: "meshpatch check --ambient -f DIR",
}

var authLost = rules.Add(fn.Rule{
	Code: "ambient-auth-lost", Severity: fn.Error, Verdict: fn.NotApplied,
	Summary: "In ambient mode this auth check does not run, so requests get through unchecked.",
	Effect:  "ztunnel does not read HTTP, and a waypoint takes only what names it, or one of its Services, in `targetRefs`.",
	Advice:  "Give the Service a waypoint, and attach the check to the Service with `targetRefs`. For an EnvoyFilter, use `meshpatch run replace-envoy-filters accept=waypoint -f DIR --diff`.",
})

var trafficDenied = rules.Add(fn.Rule{
	Code: "ambient-traffic-denied", Severity: fn.Error,
	Summary: "In ambient mode this policy denies requests that it lets through on a sidecar.",
	Effect:  "ztunnel cannot test HTTP fields. It drops an ALLOW rule that has them, and applies a DENY rule by its other fields.",
	Advice:  "Give the Service a waypoint, and move the HTTP rules to a policy that names the Service in `targetRefs`.",
})

var configLost = rules.Add(fn.Rule{
	Code: "ambient-config-lost", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary: "In ambient mode this filter or route does nothing until a waypoint runs it.",
	Effect:  "ztunnel passes connections on without reading HTTP, and has none of Envoy's filters.",
	Advice:  "Label the Service with `istio.io/use-waypoint`. Routes then apply again; an extension also needs the Service in `targetRefs`.",
})

var unchecked = rules.Add(fn.Rule{
	Code: "ambient-unchecked", Severity: fn.Warning,
	Summary: "This resource stops applying in ambient mode unless its pods are a gateway, and they are not in the input.",
	Effect:  "If the pods have a sidecar today, its rules or filters are lost with the sidecar.",
	Advice:  "Add the workloads to the input, or give them with `--live`.",
})

type checker struct {
	*fn.Pass
	// everywhere is true if pods that have a sidecar are judged as if they had lost it.
	everywhere bool
	minors     istio.Set
	askers     func() map[*manifest.Resource]askers
}

func check(pass *fn.Pass, options fn.CheckOptions) {
	if !options.Ambient && !usesAmbient(pass.Mesh) {
		return
	}
	minors := pass.Mesh.MinorsOrNewest()
	c := checker{Pass: pass, everywhere: options.Ambient, minors: minors}
	c.askers = sync.OnceValue(c.readAskers)
	c.checkEnvoyFilters(envoyfilter.Shared(pass.Mesh, minors))
	c.checkExtensions()
	c.checkPolicies()
	c.checkRoutes()
}

func usesAmbient(m *mesh.Mesh) bool {
	return len(m.Mentioning("ambient", mesh.NamespaceKind)) > 0 ||
		slices.ContainsFunc(m.Workloads(), func(w *mesh.Workload) bool { return w.Ambient == match.Yes })
}

// loss is the pods without a sidecar that a resource picks.
type loss struct {
	pods []*mesh.Workload
	// certain is true if pods that the input lacks cannot all be gateways.
	certain bool
}

func (c checker) lacksSidecar(w *mesh.Workload) bool {
	return w.Ambient == match.Yes || c.everywhere && (w.Proxy == workload.Sidecar || w.Proxy == workload.UnknownProxy)
}

func (c checker) isAmbient(namespace string) bool {
	return c.everywhere || namespace != "" && c.Mesh.Namespace(namespace).Ambient()
}

// lossOf is for a resource without targetRefs.
func (c checker) lossOf(a *policy.Attachment) (loss, bool) {
	picked := slices.DeleteFunc(slices.Clone(a.Candidates()), func(w *mesh.Workload) bool { return w.SelectedBy(a.Selector) != match.Yes })
	// With no selector, a waypoint or another namespace's pods do not show that there are no others.
	seen := slices.ContainsFunc(picked, func(w *mesh.Workload) bool {
		return len(a.Selector) > 0 || a.InRoot != match.Yes && w.Proxy != workload.Waypoint
	})
	l := loss{slices.DeleteFunc(picked, func(w *mesh.Workload) bool { return !c.lacksSidecar(w) }), len(a.Selector) == 0}
	return l, len(a.Targets) == 0 && (len(l.pods) > 0 || !seen && c.isAmbient(a.Namespace))
}

// Report files a finding under the topic of its resource.
func (c checker) Report(rule *fn.Rule, at fn.Place, format string, args ...any) {
	finding := c.Pass.Report(rule, at, format, args...)
	switch mesh.KindOf(at.Resource) {
	case mesh.EnvoyFilter, mesh.WasmPlugin, mesh.TrafficExtension:
		finding.Topic = fn.EnvoyFilters
		if !c.everywhere {
			finding.Minors, _ = c.Mesh.Minors()
		}
	case mesh.VirtualService, mesh.DestinationRule, mesh.HTTPRoute, mesh.GRPCRoute:
		finding.Topic = fn.Routing
	}
}

// report gives the rule's finding if the pods are known, and otherwise says that the resource was not checked.
func (c checker) report(rule *fn.Rule, at fn.Place, l loss, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	switch {
	case len(l.pods) > 1:
		c.Report(rule, at, "without a sidecar on %s and %d more, %s", l.pods[0], len(l.pods)-1, message)
	case len(l.pods) == 1:
		c.Report(rule, at, "without a sidecar on %s, %s", l.pods[0], message)
	case l.certain:
		c.Report(rule, at, "without sidecars, %s", message)
	default:
		c.Report(unchecked, at, "its pods are not in the input; unless they are a gateway, in ambient mode %s", message)
	}
}
