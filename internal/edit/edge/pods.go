package edge

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var istioTooOld = fn.SharedRules.Add(fn.Rule{
	Code: "filter-istio-too-old", Severity: fn.Error,
	Summary: "The gateway's Istio is too old for the generated EnvoyFilter.",
	Effect:  "Istio would reject the filter or ignore it.",
	Advice:  "Upgrade Istio. Routes that you ship can be edited on any version.",
})

// Pods is the gateway pods that a generated EnvoyFilter goes on.
type Pods struct {
	// Title names the gateway in a message.
	Title    string
	Workload *mesh.Workload
	// Patches is the patches of the user's own EnvoyFilters that may reach the pods.
	Patches []*envoyfilter.Patch
	// VersionKnown is false if neither the config nor the input states the pods' Istio, so that Minors has each one that may be meant.
	VersionKnown bool
	// Inferred says why Minors leaves some out although the version is unknown, and Notes what the filter rests on
	// where the input does not show it. Both are for the end of a finding, and may be "".
	Inferred, Notes string

	// selected holds Workload, and then the other gateway pods that get the filter.
	selected []*mesh.Workload
	// foreign also has the patches that other functions than those of this package generated.
	foreign []*envoyfilter.Patch
	filters *envoyfilter.Set
	// labelAssumed is true if the selector rests on a version that the input does not show.
	labelAssumed bool
	// namespace is that of the EnvoyFilter, and suffix the end of its name.
	namespace, suffix string
	selector          match.Labels
	// ownNamespace is true if the patches must name the pods' namespace, since the selector picks another gateway's elsewhere.
	ownNamespace bool
	// unmatched is true if the selector seems to be a mistake.
	unmatched bool
	priority  *int
	// near is the resource beside which the EnvoyFilter is written, or nil.
	near *manifest.Resource
}

// edgeKinds are the configs whose filters neither let a request in nor keep one out.
var edgeKinds = []string{"SetRequestHeaders", "SetResponseHeaders", "RewriteAuthRedirects"}

func isEdgeFilter(r *manifest.Resource) bool {
	kind, _, _ := strings.Cut(r.Annotation(fn.GeneratedBy), "/")
	return slices.Contains(edgeKinds, kind)
}

func (l *Locator) podsOf(g *gateway.Gateway, wanted *Gateway) *Pods {
	selector, namespace := g.Selector, cmp.Or(wanted.Namespace, g.Namespace)
	if len(wanted.Selector) > 0 {
		selector = wanted.Selector
	}
	g = cmp.Or(l.waypoint(namespace, selector), g)
	w := *g.Pods()
	w.Namespace = namespace
	p := &Pods{Title: g.Title(), Workload: &w, namespace: namespace, selector: selector, priority: wanted.Priority}
	// The file of an operator's config goes to istioctl, not to the cluster.
	if g.Shape != gateway.Operator && g.Shape != gateway.ControlPlane {
		p.near = g.Resource
	}
	if g.Resource == nil {
		p.Title = "the pods with " + selector.String()
	}
	if g.Shape == gateway.Unseen && namespace == "" {
		// From there a selector reaches every namespace, as that of an Istio Gateway does.
		p.namespace = l.pass.Mesh.RootNamespaces()[0]
		p.Notes += "; its pods are not in the input, so the filter selects them from the root namespace, " + p.namespace
	}
	beside, elsewhere := l.alsoSelected(p)
	p.selected = append([]*mesh.Workload{p.Workload}, beside...)
	// A selector in the config means every gateway that has those labels.
	if len(wanted.Selector) > 0 {
		p.selected = append(p.selected, elsewhere...)
	} else if len(elsewhere) > 0 {
		p.ownNamespace = true
		p.Notes += "; the patches match the namespace too, since " + elsewhere[0].String() + " has the same labels"
	}
	minors := l.minorsOf(p, g)
	if minors == 0 {
		return nil
	}
	if !p.isWaypoint() && (g.Shape == gateway.Unseen || len(wanted.Selector) > 0) {
		l.checkSelector(p, g)
	}
	p.filters = envoyfilter.Shared(l.pass.Mesh, minors)
	p.readPatches()
	return p
}

// alsoSelected returns the other gateway pods that the selector picks in the pods' namespace, and those of other namespaces
// that it may pick from the root namespace. They may run another Istio, and have EnvoyFilters of their own.
func (l *Locator) alsoSelected(p *Pods) (beside, elsewhere []*mesh.Workload) {
	fromRoot := !p.isWaypoint() && p.Workload.Namespace != "" && l.pass.Mesh.IsRoot(p.namespace).Possible()
	for _, g := range l.pass.Mesh.Gateways() {
		near := match.SameNamespace(g.Namespace, p.Workload.Namespace).Possible()
		for _, w := range g.AllPods() {
			switch {
			case near && w.Pod != nil && w.Pod != p.Workload.Pod && w.Labels.Includes(p.selector):
				beside = lists.AppendNew(beside, w)
			case !near && fromRoot && w.SelectedBy(p.selector).Possible():
				elsewhere = lists.AppendNew(elsewhere, w)
			}
		}
	}
	return beside, elsewhere
}

func (p *Pods) readPatches() {
	var all []*envoyfilter.Patch
	for _, w := range p.selected {
		for _, context := range p.contexts() {
			all = append(all, p.filters.PatchesOnAnyMinor(w, context)...)
		}
	}
	p.foreign = lists.Filter(lists.Unique(all), func(patch *envoyfilter.Patch) bool { return !isEdgeFilter(patch.Resource) })
	p.Patches = lists.Filter(p.foreign, func(patch *envoyfilter.Patch) bool { return patch.Resource.Annotation(fn.GeneratedBy) == "" })
}

// minorsOf returns the minors that the filter must work on. If it cannot, it reports an error and returns none.
func (l *Locator) minorsOf(p *Pods, g *gateway.Gateway) istio.Set {
	_, p.VersionKnown = l.pass.Mesh.MinorsOf(p.Workload)
	minors, proof := l.pass.Mesh.PossibleMinors(p.Workload)
	for _, w := range p.selected {
		if theirs, known := l.pass.Mesh.MinorsOf(w); known {
			minors |= theirs
		}
	}
	labelled := istio.StandardGatewayNameLabel.Set
	byName := g.Shape == gateway.GatewayAPI && p.selector[workload.GatewayNameLabel] != "" && !minors.Within(labelled)
	switch {
	case minors.First() < istio.Oldest:
		l.pass.Report(istioTooOld, fn.Place{Resource: g.Resource}, "this needs a filter on the gateway, which needs Istio %s or later, not %s", istio.Oldest, minors.First())
		return 0
	case p.isWaypoint() || p.selector[managedLabel] == managedAsWaypoint:
		return l.waypointMinors(p, g, minors)
	case byName && p.VersionKnown:
		l.pass.Report(gatewayUnknown, fn.At(g.Resource, nil), "no filter would reach this gateway on all of Istio %s: its pods have the label %s up to %s, and %s from %s; "+
			"set a version that one of them covers, and no selector", minors, workload.OldGatewayNameLabel, istio.IstioGatewayNameLabel.Last(), workload.GatewayNameLabel, labelled.First())
		return 0
	case byName:
		p.labelAssumed = true
		p.Notes += "; the selector needs Istio " + labelled.First().String() + " or later, so set version for an older one"
		return minors & labelled
	case proof != nil:
		p.Inferred = "; the input uses " + proof.Identity().APIVersion + ", so this is written for Istio " + minors.First().String() + " or later"
	}
	return minors
}

// Minors returns the minors that the filter must work on.
func (p *Pods) Minors() istio.Set { return p.filters.Minors }

// OtherPatches returns the patches that may reach the pods, apart from those of this config.
func (p *Pods) OtherPatches(pass *fn.Pass) []*envoyfilter.Patch {
	patches := p.filters.PatchesOnAnyMinor(p.Workload, p.contexts()[0])
	return slices.DeleteFunc(patches, func(patch *envoyfilter.Patch) bool { return pass.Owns(patch.Resource) })
}

// Extensions returns the filters of the WasmPlugins and TrafficExtensions that may reach the pods, under each name that they have.
func (p *Pods) Extensions() []*envoyfilter.HTTPFilter {
	var found []*envoyfilter.HTTPFilter
	for _, w := range p.selected {
		for _, minor := range p.Minors().List() {
			for _, f := range p.filters.IstioFilters(envoyfilter.Proxy{Workload: w, Context: p.contexts()[0], Minor: minor}) {
				if _, isExtension := f.Rank(); isExtension {
					found = append(found, f)
				}
			}
		}
	}
	return lists.UniqueBy(found, func(f *envoyfilter.HTTPFilter) string { return f.Name })
}

// MayRun reports whether the pods may have an HTTP filter of one of the families, on any of their minors.
// One whose anchor is missing counts, since the anchor may come from outside the input.
func (p *Pods) MayRun(families ...string) bool {
	return slices.ContainsFunc(p.filters.Minors.List(), func(minor istio.Minor) bool {
		chain := p.filters.ChainOf(envoyfilter.Proxy{Workload: p.Workload, Context: p.contexts()[0], Minor: minor})
		for _, skipped := range chain.Skipped {
			chain.Filters = append(chain.Filters, skipped.HTTPFilters()...)
		}
		return slices.ContainsFunc(chain.Filters, func(f *envoyfilter.HTTPFilter) bool { return slices.Contains(families, f.Family) })
	})
}
