package edge

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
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

	others []*mesh.Workload
	// foreign also has the patches that other functions than those of this package generated.
	foreign []*envoyfilter.Patch
	filters *envoyfilter.Set
	// versionKnown is false if the filters are judged on every minor that may be meant.
	versionKnown bool
	// notes says what the filter rests on, where the input does not show it.
	notes    []string
	inferred string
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
		p.notes = append(p.notes, "its pods are not in the input, so the filter selects them from the root namespace, "+p.namespace)
	}
	p.others = l.besides(p)
	// A selector in the config means every gateway that has those labels.
	if elsewhere := l.elsewhere(p); len(wanted.Selector) > 0 {
		p.others = append(p.others, elsewhere...)
	} else if len(elsewhere) > 0 {
		p.ownNamespace = true
		p.notes = append(p.notes, "the patches match the namespace too, since "+elsewhere[0].String()+" has the same labels")
	}
	minors := l.minorsOf(p, g)
	if minors == 0 {
		return nil
	}
	if !p.isWaypoint() && (g.Shape == gateway.Unseen || len(wanted.Selector) > 0) {
		l.checkSelector(p, g)
	}
	p.filters = l.filtersOn(minors)
	p.readPatches()
	return p
}

func (l *Locator) filtersOn(minors istio.Set) *envoyfilter.Set {
	return lazy.Entry(l.filters, minors, func() *envoyfilter.Set { return envoyfilter.Read(l.pass.Mesh, minors) })
}

// besides returns the other gateway pods that the selector picks. They may run another Istio, and have EnvoyFilters of their own.
func (l *Locator) besides(p *Pods) []*mesh.Workload {
	var others []*mesh.Workload
	for _, g := range slices.Concat(l.gateways[:]...) {
		if !match.SameNamespace(g.Namespace, p.Workload.Namespace).Possible() {
			continue
		}
		for _, w := range g.AllPods() {
			if w.Pod != nil && w.Pod != p.Workload.Pod && w.Labels.Includes(p.selector) {
				others = lists.AppendNew(others, w)
			}
		}
	}
	return others
}

// elsewhere returns the gateway pods of other namespaces that the selector may pick from the root namespace.
func (l *Locator) elsewhere(p *Pods) []*mesh.Workload {
	if p.isWaypoint() || p.Workload.Namespace == "" || !l.pass.Mesh.IsRoot(p.namespace).Possible() {
		return nil
	}
	var found []*mesh.Workload
	for _, g := range l.pass.Mesh.Gateways() {
		if match.SameNamespace(g.Namespace, p.namespace).Possible() {
			continue
		}
		for _, w := range g.AllPods() {
			if w.SelectedBy(p.selector).Possible() && !slices.Contains(found, w) {
				found = append(found, w)
			}
		}
	}
	return found
}

func (p *Pods) readPatches() {
	seen := map[*envoyfilter.Patch]bool{}
	for _, w := range append([]*mesh.Workload{p.Workload}, p.others...) {
		for _, context := range p.contexts() {
			for _, patch := range p.filters.PatchesOnAnyMinor(w, context) {
				if seen[patch] || isEdgeFilter(patch.Resource) {
					continue
				}
				seen[patch] = true
				p.foreign = append(p.foreign, patch)
				if patch.Resource.Annotation(fn.GeneratedBy) == "" {
					p.Patches = append(p.Patches, patch)
				}
			}
		}
	}
}

// minorsOf returns the minors that the filter must work on. If it cannot, it reports an error and returns none.
func (l *Locator) minorsOf(p *Pods, g *gateway.Gateway) istio.Set {
	_, p.versionKnown = l.pass.Mesh.MinorsOf(p.Workload)
	minors, proof := l.pass.Mesh.PossibleMinors(p.Workload)
	for _, w := range p.others {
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
	case byName && p.versionKnown:
		l.pass.Report(gatewayUnknown, fn.At(g.Resource, nil), "no filter would reach this gateway on all of Istio %s: its pods have the label %s up to %s, and %s from %s; "+
			"set a version that one of them covers, and no selector", minors, workload.OldGatewayNameLabel, istio.IstioGatewayNameLabel.Last(), workload.GatewayNameLabel, labelled.First())
		return 0
	case byName:
		p.labelAssumed = true
		p.notes = append(p.notes, "the selector needs Istio "+labelled.First().String()+" or later, so set version for an older one")
		return minors & labelled
	case proof != nil:
		p.inferred = "; the input uses " + proof.Identity().APIVersion + ", so this is written for Istio " + minors.First().String() + " or later"
	}
	return minors
}

// Minors returns the minors that the filter must work on.
func (p *Pods) Minors() istio.Set { return p.filters.Minors }

// VersionKnown reports whether the config or the input states the pods' Istio.
func (p *Pods) VersionKnown() bool { return p.versionKnown }

// Inferred says, for the end of a finding, why Minors leaves some out although the version is unknown. It may be "".
func (p *Pods) Inferred() string { return p.inferred }

// Notes says, for the end of a finding, what the filter rests on.
func (p *Pods) Notes() string { return strings.Join(append([]string{""}, p.notes...), "; ") }

// OtherPatches returns the patches that may reach the pods, apart from those of this config.
func (p *Pods) OtherPatches(pass *fn.Pass) []*envoyfilter.Patch {
	patches := p.filters.PatchesOnAnyMinor(p.Workload, p.contexts()[0])
	return slices.DeleteFunc(patches, func(patch *envoyfilter.Patch) bool { return pass.Owns(patch.Resource) })
}

// Extensions returns the filters of the WasmPlugins and TrafficExtensions that may reach the pods, under each name that they have.
func (p *Pods) Extensions() []*envoyfilter.HTTPFilter {
	var found []*envoyfilter.HTTPFilter
	for _, w := range append([]*mesh.Workload{p.Workload}, p.others...) {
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
