package idle

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/xds"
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
	if name := p.Match("route_configuration", "vhost", "route", "name"); p.ApplyTo() == "HTTP_ROUTE" && adds(p) && operation != "ADD" && node.Text(name) != "" {
		r, scope := c.reachOf(p), p.Workloads
		if inserts := without(c.additions().routes[name.Value].Meeting(scope), p); len(inserts) > 0 && !r.Matches(p, r.ContextsFor(p)...) {
			c.checkOrder(p, name, inserts)
		}
		return true
	}
	anchor := p.Anchor()
	if !p.NeedsAnchor() {
		return true
	}
	if loss := c.chains().LossOf(p); loss.To != nil && operation != "REMOVE" {
		if loss.Unsettled {
			c.report(orderUnsettled, p.Filter, anchor, "%s takes %s out of the chain, and istiod applies that first if it is the older of the two; "+
				"set priority: %d in this EnvoyFilter's spec", loss.To.Resource, loss.To.Anchor().Value, loss.To.Priority-1)
		}
		return loss.Unsettled || loss.Partly || !p.Minors.Within(loss.Minors)
	}
	name, r := p.CanonicalAnchor(), c.reachOf(p)
	policyKind := envoyfilter.KindCallingFor(name)
	needsPolicy := p.ApplyTo() == "HTTP_FILTER" && policyKind != "" && policyKind != "Service"
	if p.Minors.Within(c.chains().FromIstio(p)) && (!needsPolicy || c.istioGives(p, r, name)) {
		if needsPolicy {
			c.checkEveryChain(p, nil)
		}
		return true
	}
	inserts, _ := c.chains().InsertedBy(p)
	if seen := r.Selected && len(r.ContextsFor(p)) > 0 && !isForWholeMesh(p); seen && operation != "REMOVE" {
		var why string
		switch {
		case len(inserts) == 0 && needsPolicy:
			why = fmt.Sprintf("istiod adds that only for a fitting %s, and the input has none for it", policyKind)
			if !p.HasContext(envoyfilter.Gateway) && !p.HasContext(envoyfilter.SidecarInbound) {
				why = "istiod adds that only to gateways and to the inbound side"
			}
		case len(inserts) > 0 && !slices.ContainsFunc(inserts, func(other *envoyfilter.Patch) bool { return other.ApplyTo() != p.ApplyTo() || r.Together(p, other) }):
			why = fmt.Sprintf("%s inserts it, but only elsewhere", inserts[0].Resource)
		}
		if why != "" {
			text := fmt.Sprintf("no matched filter chain has the filter %q on %s: %s", anchor.Value, proxies(r, r.ContextsFor(p)), why)
			return c.reportFaults(p.Filter, []fault{{c.weigh(patchUnmatched, p), anchor, p.Minors, text}}, p.Minors)
		}
	}
	// istiod merges into filters after it has inserted them all.
	if len(inserts) > 0 && !p.Merges() {
		c.checkOrder(p, anchor, inserts)
	}
	if needsPolicy || len(inserts) > 0 {
		c.checkEveryChain(p, inserts)
	}
	return true
}

// checkEveryChain finds a workload that an auth filter leaves open, because no policy or insert puts the anchor in that one's chain.
// Any other filter may be meant for just the workloads that have the anchor.
func (c *checker) checkEveryChain(p *envoyfilter.Patch, inserts []*envoyfilter.Patch) {
	isNested := func(other *envoyfilter.Patch) bool { return other.ApplyTo() != "HTTP_FILTER" }
	if isNested(p) || slices.ContainsFunc(inserts, isNested) || !strings.HasPrefix(p.Operation(), "INSERT_") || !p.AddsAuth() || c.Mesh.IsPartial() {
		return
	}
	var having, lacking *mesh.Workload
	anchor := p.Anchor()
	for _, w := range p.Attachment.Picked() {
		for _, proxy := range envoyfilter.ProxiesOf(w, istio.Only(p.Minors.Last()).Set()) {
			if proxy.Context == envoyfilter.SidecarOutbound || p.Reaches(proxy) != match.Yes {
				continue
			}
			chain := c.filters.ChainOf(proxy)
			// An insert whose own anchor comes later is a matter of order.
			isEarly := func(other *envoyfilter.Patch) bool { return other != p && chain.Has(node.Text(other.Anchor())) }
			if chain.Has(anchor.Value) || slices.ContainsFunc(chain.Skipped, isEarly) {
				having = w
			} else if slices.Contains(chain.Skipped, p) {
				lacking = w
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
	if having == nil && (!isForWholeMesh(p) || c.Mesh.IsWhole()) {
		rule = c.weigh(rule, p)
	}
	c.report(rule, p.Filter, anchor, "requests reach %s without this filter, because nothing in the input puts %s in that chain; "+
		"insert it before the router, or select only the workloads that it is for", lacking.Title(), anchor.Value)
}

func isForWholeMesh(p *envoyfilter.Patch) bool {
	a := p.Attachment
	return len(a.Selector) == 0 && len(a.Targets) == 0 && a.InRoot.Possible()
}

// istioGives reports whether a policy makes istiod give one of the patch's proxies the filter, or may.
func (c *checker) istioGives(p *envoyfilter.Patch, r *xds.Reach, name string) bool {
	if len(r.ContextsFor(p)) == 0 {
		return c.policiesCallFor(name, p.Workloads)
	}
	for _, context := range r.ContextsFor(p) {
		for _, w := range r.In(context) {
			own := c.filters.IstioFilters(envoyfilter.Proxy{Workload: w, Context: context, Minor: p.Minors.Last()})
			if slices.ContainsFunc(own, func(f *envoyfilter.HTTPFilter) bool { return f.Name == name }) {
				return true
			}
		}
	}
	return false
}

func (c *checker) policiesCallFor(name string, scope envoyfilter.Scope) bool {
	return slices.ContainsFunc(c.chains().OfFamily(name, scope), func(f *envoyfilter.HTTPFilter) bool { return f.Policy != nil })
}

// checkOrder is for a patch that needs one of the inserts to come first.
func (c *checker) checkOrder(p *envoyfilter.Patch, anchor *node.Node, inserts []*envoyfilter.Patch) {
	minors := p.Minors
	if !c.versionKnown {
		minors = istio.Only(minors.Last()).Set()
	}
	if slices.ContainsFunc(inserts, func(other *envoyfilter.Patch) bool {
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
	c.report(orderUnsettled, p.Filter, anchor, "%s comes from %s, %s; %s", anchor.Value, other.Resource, when, fix)
}
