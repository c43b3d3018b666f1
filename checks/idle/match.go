package idle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var neverMatches = rules.Add(fn.Rule{
	Code: "patch-never-applies", Severity: fn.Error, Verdict: fn.NotApplied,
	Summary:  "A patch is never applied, whatever else is on the cluster.",
	Effect:   "Istio accepts the EnvoyFilter, and the proxy's config stays as it is.",
	Advice:   "Use the context that the workload has: `GATEWAY` for a gateway, and `SIDECAR_INBOUND` or `SIDECAR_OUTBOUND` for a sidecar. Put HTTP filters under the connection manager.",
	Symptoms: []string{doesNothing},
})

var patchUnmatched = rules.Add(fn.Rule{
	Code: "patch-unmatched", Severity: fn.Warning, Verdict: fn.NotApplied,
	Summary:  "A patch is skipped: it matches no listener, route or cluster of its workloads.",
	Effect:   "Istio reports no error. Only a resource outside the input could give the patch something to match.",
	Advice:   "Match a context, port or name that the proxy has, or leave that clause out. `istioctl proxy-config` lists those of a running proxy.",
	Symptoms: []string{doesNothing},
})

// checkMatch returns false if the patch matches nothing on any of its minors.
func (c *checker) checkMatch(p *envoyfilter.Patch) bool {
	if name := p.Match("listener", "filter_chain", "filter", "name"); p.ApplyTo() == "HTTP_FILTER" && !p.InConnectionManager() {
		return c.reportFaults(p.Filter, []fault{{neverMatches, name, p.Minors, fmt.Sprintf(
			"%s holds no HTTP filters, so this patch matches nothing; name %s here, and an HTTP filter under subFilter", name.Value, envoy.ConnectionManager)}}, p.Minors)
	}
	var faults []fault
	for _, r := range c.model.Reaches(p.Filter) {
		if !r.Selected || !r.Minors.Meets(p.Minors) || p.ApplyTo() == "EXTENSION_CONFIG" || p.ApplyTo() == "BOOTSTRAP" {
			continue
		}
		if found := c.whyUnmatched(p, r); found.rule != nil && !hasMatchingTwin(p, r) {
			found.minors, found.at = cmp.Or(found.minors, r.Minors&p.Minors), cmp.Or(found.at, p.Match(), p.Node)
			found.rule = c.weigh(found.rule, p)
			faults = append(faults, found)
		}
	}
	return c.reportFaults(p.Filter, append(faults, c.onUnseenGateways(p)...), p.Minors)
}

// onUnseenGateways is for a patch of routes whose gateway the input shows only by its Gateways. It takes a near miss to be a fault.
func (c *checker) onUnseenGateways(p *envoyfilter.Patch) []fault {
	if !p.PatchesRoutes() || p.Context() != envoyfilter.Gateway || len(c.reachOf(p).Workloads) > 0 {
		return nil
	}
	r := c.model.Unseen(p.Filter)
	if r == nil {
		return nil
	}
	miss := r.Miss(p, r.ContextsFor(p))
	if miss == nil || miss.Mistake == "" && spell.Related(node.Text(miss.Clause), miss.Real) == "" {
		return nil
	}
	text := fmt.Sprintf("no %s on the pods of %s%s", miss.Lacks, r.Workloads[0].Title(), advice(miss, p, r))
	return []fault{{patchUnmatched, cmp.Or(miss.Clause, p.Match()), miss.Minors, text}}
}

// hasMatchingTwin reports whether a neighbour makes the same change in another context, where it does match.
// Charts write both, to serve gateways and sidecars with one template.
func hasMatchingTwin(p *envoyfilter.Patch, r *xds.Reach) bool {
	const within = 8
	return slices.ContainsFunc(p.Patches[max(0, p.Index-within):min(len(p.Patches), p.Index+within)], func(other *envoyfilter.Patch) bool {
		return other.ApplyTo() == p.ApplyTo() && other.Context() != p.Context() && len(r.ContextsFor(p)) == 0 &&
			node.Equal(other.Value(), p.Value()) && r.Matches(other, r.ContextsFor(other)...)
	})
}

func (c *checker) whyUnmatched(p *envoyfilter.Patch, r *xds.Reach) fault {
	a, contexts := p.Attachment, r.ContextsFor(p)
	// A filter for the whole mesh is also for the workloads that the input lacks.
	openEnded := a.MayBeMeshWide() && !c.Mesh.SnapshotLists(mesh.Kind{Group: "apps", Name: "Deployment"})
	switch wanted := lists.Filter(xds.Contexts, p.HasContext); {
	case len(wanted) == 0, openEnded && len(contexts) < len(wanted):
		return fault{}
	case len(contexts) == 0:
		return c.wrongContext(p, r)
	}
	if found := c.onWaypoints(p, r); found.rule != nil {
		return found
	}
	miss := r.Miss(p, contexts)
	// A patch for every TCP or HTTP filter chain, such as Istio's own for telemetry, waits for the first port of that kind.
	if miss == nil || !a.Selects() && miss.ProtocolOnly || openEnded && miss.Mistake == "" && p.HasContext(envoyfilter.SidecarInbound) {
		return fault{}
	}
	return fault{patchUnmatched, miss.Clause, miss.Minors, fmt.Sprintf("no %s on %s%s", miss.Lacks, proxies(r, contexts), advice(miss, p, r))}
}

func (c *checker) wrongContext(p *envoyfilter.Patch, r *xds.Reach) fault {
	w, context := r.Workloads[0], p.Match("context")
	is, meant := "has a sidecar", "SIDECAR_INBOUND or SIDECAR_OUTBOUND"
	switch w.Proxy {
	case workload.Gateway:
		is, meant = "is a gateway", "GATEWAY"
	case workload.Waypoint:
		is, meant = "is a waypoint", "SIDECAR_INBOUND"
	case workload.UnknownProxy:
		is = "is no gateway"
	}
	if p.Attachment.Selects() {
		rule := neverMatches
		if w.SelectedOn(p.Attachment.Selector, r.Minors.First()) != match.Yes || w.Proxy == workload.UnknownProxy || w.Pod == nil && !w.ByIstiod {
			rule = patchUnmatched
		}
		return fault{rule: rule, at: context, text: fmt.Sprintf("%s %s, so a patch for the context %s never applies to it; write %s", w.Title(), is, context.Value, meant)}
	}
	if w.Proxy == workload.Gateway && !c.Mesh.Namespace(w.Namespace).Known || w.Proxy != workload.Gateway && len(c.gateways()) == 0 {
		return fault{}
	}
	text := fmt.Sprintf("no workload of the input that this EnvoyFilter reaches has the context %s", context.Value)
	if w.Proxy == workload.Gateway {
		return fault{rule: patchUnmatched, at: context, text: fmt.Sprintf("%s; %s %s, so write %s", text, w.Title(), is, meant)}
	}
	return fault{rule: patchUnmatched, at: context, text: fmt.Sprintf("%s; to patch the gateway %s, move the EnvoyFilter to its namespace", text, c.gateways()[0])}
}

// onWaypoints is for a patch of routes that reaches only waypoints.
func (c *checker) onWaypoints(p *envoyfilter.Patch, r *xds.Reach) fault {
	if !p.PatchesRoutes() || slices.ContainsFunc(r.Workloads, func(w *mesh.Workload) bool { return w.Proxy != workload.Waypoint }) {
		return fault{}
	}
	if routed := c.model.RoutedBy(r.Workloads[0]); routed != nil {
		return fault{rule: waypointUnsupported, at: envoy.Get(p.Node, "apply_to"),
			text: fmt.Sprintf("%s is a waypoint, and istiod applies no patch to the routes that it builds there from %s", r.Workloads[0], routed)}
	}
	return fault{}
}

// proxies names the workloads that have the contexts.
func proxies(r *xds.Reach, contexts []envoyfilter.Context) string {
	workloads, side := r.In(contexts[0]), ""
	if len(contexts) == 1 {
		side = map[envoyfilter.Context]string{envoyfilter.SidecarInbound: "the inbound side of ", envoyfilter.SidecarOutbound: "the outbound side of "}[contexts[0]]
	} else {
		workloads = r.Workloads
	}
	if len(workloads) == 1 {
		return side + workloads[0].String()
	}
	return fmt.Sprintf("%sthe input's %d workloads, such as %s", side, len(workloads), workloads[0])
}

func advice(miss *xds.Miss, p *envoyfilter.Patch, r *xds.Reach) string {
	if miss.Mistake != "" {
		return ": " + miss.Mistake
	}
	for _, other := range xds.Contexts {
		if !p.HasContext(other) && len(r.In(other)) > 0 && r.Matches(p, other) {
			return fmt.Sprintf("; the match fits the context %s", other)
		}
	}
	return realValues(miss)
}

func realValues(miss *xds.Miss) string {
	if len(miss.Real) == 0 {
		return ""
	}
	values := slices.Clone(miss.Real)
	for i, value := range values {
		if _, err := strconv.Atoi(value); err != nil {
			values[i] = strconv.Quote(value)
		}
	}
	return "; the input gives it " + strings.Join(values, ", ")
}
