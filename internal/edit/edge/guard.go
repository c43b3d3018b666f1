package edge

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var bypassed = fn.SharedRules.Add(fn.Rule{
	Code: "filter-bypassed", Severity: fn.Error,
	Summary: "A forged header could reach an auth filter or a backend.",
	Effect:  "A client could forge a header that the config removes or overwrites.",
	Advice:  "Change the EnvoyFilter that the finding points at. From Istio 1.22, `gateways` without `hosts` does not depend on the order of filters.",
})

var listenerMissed = fn.SharedRules.Add(fn.Rule{
	Code: "filter-listener-missed", Severity: fn.Warning,
	Summary: "Some responses do not get the headers.",
	Advice:  "Add the generated filter to the list of HTTP filters in the EnvoyFilter that the finding points at.",
})

// escape is a way around a generated patch.
type escape struct {
	place fn.Place
	cause string
}

func (p *Pods) refuse(pass *fn.Pass, escapes []escape) {
	if p.labelAssumed {
		pass.Report(selectorUnmatched, fn.At(p.Workload.Resource, nil), "before Istio %s the filter would miss this gateway's pods and a forged header would pass, "+
			"and the input shows no version; set version", istio.StandardGatewayNameLabel.First())
	}
	if p.unmatched {
		escapes = append(escapes, escape{cause: "the selector picks no gateway of the input; correct it, or add the gateway to --live"})
	}
	for _, e := range escapes {
		pass.Report(bypassed, e.place, "a forged header could get past %s: %s", p.Title, e.cause)
	}
}

// GuardEarlyMutation reports an error unless every request passes the patch that MutateEarly makes.
func (p *Pods) GuardEarlyMutation(pass *fn.Pass) {
	escapes := p.ownManagers(false)
	for _, theirs := range p.foreign {
		if theirs.ApplyTo() == networkFilter && theirs.Merges() && theirs.Operation() != merge {
			if list := envoy.Get(theirs.Config().Body, earlyMutations); list != nil {
				escapes = append(escapes, escape{fn.At(theirs.Resource, list), "this replaces the list that holds the generated edit; use MERGE"})
			}
		}
	}
	p.refuse(pass, escapes)
}

// GuardFirst makes the Lua filter of this name the first that every request passes, or reports an error.
// The highest priority puts it ahead of the EnvoyFilters that the input does not show, too.
func (p *Pods) GuardFirst(pass *fn.Pass, name string) {
	p.priority = cmp.Or(p.priority, new(math.MaxInt32))
	escapes := slices.Concat(p.ownManagers(true), p.switchedOff(name))
	switch minors := p.Minors(); {
	case p.VersionKnown && !minors.Within(istio.PriorityOrders.Set):
		escapes = append(escapes, escape{cause: "before Istio " + istio.PriorityOrders.First().String() + " any newer EnvoyFilter can go ahead of the generated one; upgrade Istio"})
	case p.Workload.Namespace != p.namespace && !minors.Within(istio.PrioritySpansRoot.Set):
		escapes = append(escapes, escape{cause: "the input does not show the namespace of its pods, and before Istio " + istio.PrioritySpansRoot.First().String() +
			" any EnvoyFilter there goes ahead of one in the root namespace; add the gateway's Service or Deployment, or set version"})
	}
	for _, theirs := range p.foreign {
		if theirs.ApplyTo() != httpFilter {
			continue
		}
		place, anchor, operation := fn.At(theirs.Resource, theirs.Node), node.Text(theirs.Anchor()), theirs.Operation()
		switch {
		case anchor == name && operation != insertAfter:
			escapes = append(escapes, escape{place, "this " + operation + " acts on the generated filter; give it another anchor"})
		case anchor == "" && theirs.Merges():
			escapes = append(escapes, escape{place, "this merges into every HTTP filter, the generated one too; name its filter in subFilter"})
		case theirs.InsertsAt(envoyfilter.Slot{}) && theirs.Priority >= *p.priority:
			escapes = append(escapes, escape{place, "this filter may run before the generated one; lower its priority, and leave gateway.priority out"})
		}
	}
	p.refuse(pass, escapes)
}

// switchedOff finds the per-route configs that the Lua filter of this name obeys.
func (p *Pods) switchedOff(name string) []escape {
	var escapes []escape
	for _, c := range lists.FlatMap(p.foreign, (*envoyfilter.Patch).RouteConfigs) {
		if c.Key == name {
			escapes = append(escapes, escape{fn.At(c.Patch.Resource, c.Value), "this switches the generated filter off on its routes; remove it"})
		} else if minors := c.Patch.Minors & envoyfilter.KeyReaches(c.Key, name, envoy.LuaFilter); minors != 0 {
			escapes = append(escapes, escape{fn.At(c.Patch.Resource, c.Value), "on Istio " + minors.String() +
				" this also switches the generated Lua filter off on its routes; key it by its own filter's name, or set version"})
		}
	}
	slices.SortStableFunc(escapes, func(a, b escape) int {
		return cmp.Compare(a.place.String()+a.place.Field.String(), b.place.String()+b.place.Field.String())
	})
	return escapes
}

// WarnOfOwnManagers reports the responses that no generated HTTP filter sees.
func (p *Pods) WarnOfOwnManagers(pass *fn.Pass) {
	for _, e := range p.ownManagers(true) {
		pass.Report(listenerMissed, e.place, "some responses of %s do not get the headers: %s", p.Title, e.cause)
	}
}

// ownManagers finds the HTTP connection managers that a generated patch does not match and, with filterLists,
// the lists of HTTP filters that take the place of a manager's own.
func (p *Pods) ownManagers(filterLists bool) []escape {
	var escapes []escape
	for _, theirs := range p.foreign {
		add := func(n *node.Node, cause string) { escapes = append(escapes, escape{fn.At(theirs.Resource, n), cause}) }
		name, anchor := node.Text(theirs.Value(), "name"), theirs.CanonicalAnchor()
		sameName := name == envoy.ConnectionManager ||
			theirs.Minors.Within(istio.OldNamesMatch.Set) && envoy.Canonical(envoy.NetworkFilter, name) == envoy.ConnectionManager
		mergesIntoManager := theirs.ApplyTo() == networkFilter && theirs.Merges() && (anchor == "" || anchor == envoy.ConnectionManager)
		if mergesIntoManager && name != "" && !sameName {
			add(node.Get(theirs.Value(), "name"), "this renames the connection manager, so later patches miss it; leave the name out")
		}
		theirs.Walk(func(o *envoy.Object) {
			if !strings.HasSuffix(o.Message, ".HttpConnectionManager") {
				return
			}
			if theirs.ApplyTo() != networkFilter || !theirs.Merges() && !sameName {
				add(o.Node, "istiod applies no patch to this connection manager; serve its port with a Gateway instead")
			}
			for _, upgrade := range node.Items(envoy.Get(o.Node, "upgrade_configs")) {
				if filters := node.Get(upgrade, "filters"); filterLists && len(node.Items(filters)) > 0 {
					add(filters, "upgrade requests pass only these filters; leave the list out")
				}
			}
		})
	}
	return escapes
}
