package idle

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var orderUnsettled = rules.Add(fn.Rule{
	Code: "anchor-order-unsettled", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary:  "A patch is skipped if its EnvoyFilter was created before the one that inserts its anchor, or after the one that removes it.",
	Effect:   "It works on one cluster and not on the next, or stops working when the other EnvoyFilter is created again.",
	Advice:   "Give this EnvoyFilter a `priority` that settles the order, or put both patches in one EnvoyFilter.",
	Source:   istio.PriorityOrders.Source,
	Symptoms: []string{doesNothing, `\bIST015[15]\b`, `does not have a priority and has a relative patch`},
})

// checkAnchor returns false if the filter that the patch is relative to is not there. TargetIstio reports one that nothing inserts,
// or that a patch takes out.
func (c *checker) checkAnchor(p *envoyfilter.Patch) bool {
	operation := p.Operation()
	if name := p.Match("route_configuration", "vhost", "route", "name"); p.ApplyTo() == "HTTP_ROUTE" && p.Adds() && operation != "ADD" && node.Text(name) != "" {
		inserts := lists.Filter(c.additions().routes[name.Value].Meeting(p.Workloads), func(other *envoyfilter.Patch) bool { return other != p })
		if r := c.reachOf(p); len(inserts) > 0 && !r.Matches(p, r.ContextsFor(p)...) {
			c.checkOrder(p, name, inserts, p.Minors)
		}
		return true
	}
	if !p.NeedsAnchor() {
		return true
	}
	var lost istio.Set
	var late []envoyfilter.Anchoring
	for _, a := range c.chains().Anchorings(p) {
		switch {
		case a.State == envoyfilter.MayBeLate || a.State == envoyfilter.TooLate:
			late = append(late, a)
		case operation == "REMOVE":
		case a.State == envoyfilter.MayBeTakenOut:
			c.report(orderUnsettled, p.Filter, p.Anchor(), "%s takes %s out of the chain, and istiod applies that first if it is the older of the two; "+
				"set priority: %d in this EnvoyFilter's spec", a.By[0].Resource, a.By[0].Anchor().Value, a.By[0].Priority-1).On(a.Minors)
			c.judged &^= a.Minors
		case a.State == envoyfilter.TakenOut && !a.Partly, a.State == envoyfilter.InsertSkipped && a.IsMissing():
			lost |= a.Minors
		}
	}
	defer func() { c.judged = p.Minors &^ lost }()
	if c.judged &^= lost; c.judged == 0 {
		return lost != p.Minors
	}
	if why := c.whyNoChainHasAnchor(p); why != "" {
		r := c.reachOf(p)
		text := fmt.Sprintf("no matched filter chain has the filter %q on %s: %s", p.Anchor().Value, proxies(r, r.ContextsFor(p)), why)
		return c.reportFaults(p.Filter, []fault{{c.weigh(patchUnmatched, p), p.Anchor(), c.judged, text}}, p.Minors)
	}
	for _, a := range late {
		c.checkOrder(p, p.Anchor(), a.By, a.Minors)
	}
	c.checkEveryChain(p)
	return true
}

// whyNoChainHasAnchor is for workloads that the input holds, with all their policies and listeners.
func (c *checker) whyNoChainHasAnchor(p *envoyfilter.Patch) (why string) {
	r := c.reachOf(p)
	if !r.Selected || p.Attachment.MayBeMeshWide() || p.Operation() == "REMOVE" {
		return ""
	}
	together := func(other *envoyfilter.Patch) bool { return other.ApplyTo() != p.ApplyTo() || r.Together(p, other) }
	for _, context := range r.ContextsFor(p) {
		for _, w := range r.In(context) {
			switch a := c.chains().AnchoringAt(p, envoyfilter.Proxy{Workload: w, Context: context, Minor: c.judged.Last()}); {
			case a.State == envoyfilter.Absent && a.UnlessPolicy && context == envoyfilter.SidecarOutbound:
				why = cmp.Or(why, "istiod adds that only to gateways and to the inbound side")
			case a.State == envoyfilter.Absent && a.UnlessPolicy:
				why = fmt.Sprintf("istiod adds that only for a fitting %s, and the input has none for it", p.PolicyForAnchor())
			case len(a.By) == 0 || a.State == envoyfilter.TakenOut || slices.ContainsFunc(a.By, together):
				return ""
			default:
				why = fmt.Sprintf("%s inserts it, but only elsewhere", a.By[0].Resource)
			}
		}
	}
	return why
}

// checkEveryChain finds a workload that an auth filter leaves open, because no policy or insert puts the anchor in that one's chain.
// Any other filter may be meant for just the workloads that have the anchor.
func (c *checker) checkEveryChain(p *envoyfilter.Patch) {
	alwaysThere := p.PolicyForAnchor() == "" && p.Minors.Within(c.chains().FromIstio(p))
	if alwaysThere || p.Inserts() == "" || !p.AddsAuth() || c.Mesh.IsPartial() {
		return
	}
	var having, lacking *mesh.Workload
	for _, w := range p.Attachment.Picked() {
		for _, proxy := range envoyfilter.ProxiesOf(w, istio.Only(c.judged.Last()).Set()) {
			if proxy.Context == envoyfilter.SidecarOutbound || p.Reaches(proxy) != match.Yes {
				continue
			}
			switch a := c.chains().AnchoringAt(p, proxy); {
			case a.UnlessPolicy || a.State == envoyfilter.InsertSkipped || a.State == envoyfilter.Elsewhere:
				lacking = w
			case a.State != envoyfilter.Absent:
				having = w
			}
		}
		if having != nil && lacking != nil {
			break
		}
	}
	if lacking == nil {
		return
	}
	rule := patchUnmatched
	if having == nil && (!p.Attachment.MayBeMeshWide() || c.Mesh.IsWhole()) {
		rule = c.weigh(rule, p)
	}
	c.report(rule, p.Filter, p.Anchor(), "requests reach %s without this filter, because nothing in the input puts %s in that chain; "+
		"insert it before the router, or select only the workloads that it is for", lacking.Title(), p.Anchor().Value)
}

// checkOrder is for a patch that needs one of the inserts to come first.
func (c *checker) checkOrder(p *envoyfilter.Patch, anchor *node.Node, inserts []*envoyfilter.Patch, minors istio.Set) {
	if !c.versionKnown {
		minors &= istio.Only(p.Minors.Last()).Set()
	}
	if minors == 0 || slices.ContainsFunc(inserts, func(other *envoyfilter.Patch) bool {
		return other.ApplyTo() != p.ApplyTo() || other.Filter == p.Filter && other.Index < p.Index || other.Filter != p.Filter && other.PrecedesOn(p.Filter, minors)
	}) {
		return
	}
	other := inserts[0]
	when := "which istiod applies first only if it is the older of the two"
	if other.Filter == p.Filter || p.PrecedesOn(other.Filter, minors) {
		when = "which istiod applies too late"
	}
	fix := fmt.Sprintf("set priority: %d in this EnvoyFilter's spec", max(other.Priority, p.Priority)+1)
	switch rootFirst := p.InRoot() && !other.InRoot() && !minors.Within(istio.PrioritySpansRoot.Set); {
	case other.Filter == p.Filter:
		fix = "put this patch after that one"
	case rootFirst || !minors.Within(istio.PriorityOrders.Set) || other.Priority >= math.MaxInt32:
		fix = "move this patch there, as no priority can settle the order"
	}
	c.report(orderUnsettled, p.Filter, anchor, "%s comes from %s, %s; %s", anchor.Value, other.Resource, when, fix).On(minors)
}
