package edge

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

var istioTooOld = fn.SharedRules.Add(fn.Rule{
	Code: "filter-istio-too-old", Severity: fn.Error,
	Summary: "The gateway runs an Istio older than any that the generated EnvoyFilter is written for.",
	Effect:  "Istio would reject the filter or ignore it.",
	Advice:  "Upgrade Istio. Routes that you ship can be edited on any version.",
})

// Pods is the gateway pods that a generated EnvoyFilter goes on.
type Pods struct {
	Workload *mesh.Workload
	// Patches is the patches of the user's own EnvoyFilters that may reach the pods.
	Patches []*envoyfilter.Patch

	filters *envoyfilter.Set
	// versionKnown is false if the filters are judged on every supported minor.
	versionKnown bool
	selector     match.Labels
	priority     *int
	// near is the resource beside which the EnvoyFilter is written, or nil.
	near *manifest.Resource
}

func podsOf(pass *fn.Pass, g *gateway.Gateway, wanted *Gateway) *Pods {
	w := *g.Pods()
	w.Namespace = cmp.Or(wanted.Namespace, g.Namespace)
	p := &Pods{Workload: &w, selector: g.Selector, priority: wanted.Priority}
	if len(wanted.Selector) > 0 {
		p.selector = wanted.Selector
	}
	// The file of an operator's config goes to istioctl, not to the cluster.
	if g.Shape != gateway.Operator && g.Shape != gateway.ControlPlane {
		p.near = g.Resource
	}
	var minors istio.Set
	if minors, p.versionKnown = pass.Mesh.MinorsOf(&w); minors.First() < istio.Oldest {
		pass.Report(istioTooOld, fn.Place{Resource: g.Resource}, "this needs a filter on the gateway, which needs Istio %s or later, not %s", istio.Oldest, minors.First())
		return nil
	}
	p.filters = envoyfilter.Read(pass.Mesh, minors)
	p.Patches = slices.DeleteFunc(p.filters.PatchesOnAnyMinor(&w, envoyfilter.Gateway), func(patch *envoyfilter.Patch) bool {
		return patch.Resource.Annotation(fn.GeneratedBy) != ""
	})
	return p
}

// MayRun reports whether the pods may have an HTTP filter of one of the families, on any of their minors.
// One whose anchor is missing counts, since the anchor may come from outside the input.
func (p *Pods) MayRun(families ...string) bool {
	return slices.ContainsFunc(p.filters.Minors.List(), func(minor istio.Minor) bool {
		chain := p.filters.ChainOf(envoyfilter.Proxy{Workload: p.Workload, Context: envoyfilter.Gateway, Minor: minor})
		for _, skipped := range chain.Skipped {
			chain.Filters = append(chain.Filters, skipped.HTTPFilters()...)
		}
		return slices.ContainsFunc(chain.Filters, func(f *envoyfilter.HTTPFilter) bool { return slices.Contains(families, f.Family) })
	})
}
