package perroute

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// routeObject is a route table, virtual host, route or weighted cluster of the input, with the plan for its entries.
type routeObject struct {
	*envoyfilter.RouteObject
	patch   rewrite.Patch
	entries []*entry
}

// entry is one key of a typed_per_filter_config, with the keys that it is to get.
type entry struct {
	*envoyfilter.PerRouteConfig
	in    *routeObject
	patch rewrite.Patch
	// written is the minors on which the entry does what it should.
	written istio.Set
	// oldKeys and newKeys are where it goes before and from Istio 1.15.
	oldKeys, newKeys []string
}

func readRouteObjects(j *rewrite.Job) []*routeObject {
	var objects []*routeObject
	for _, p := range j.Patches() {
		for _, read := range p.RouteObjects() {
			h := &routeObject{RouteObject: read, patch: p}
			for _, c := range read.Configs {
				h.entries = append(h.entries, &entry{PerRouteConfig: c, in: h, patch: p, oldKeys: []string{c.Key}, newKeys: []string{c.Key}})
			}
			objects = append(objects, h)
		}
	}
	return objects
}

func indexOf(objects []*routeObject) *envoyfilter.Index[*routeObject] {
	index := &envoyfilter.Index[*routeObject]{}
	for _, h := range objects {
		index.Add(h.patch.Scope, h)
	}
	return index
}

func (h *routeObject) meets(other *routeObject) bool { return h.Meets(other.RouteObject) }

func (e *entry) report(r rewrite.Rule, format string, args ...any) *fn.Finding {
	return e.patch.Report(r, e.KeyNode, format, args...)
}

// mute keeps the API check off a FilterConfig that a refusal has explained.
func (e *entry) mute() {
	if e.Config == nil {
		node.Walk(e.Value, func(n *node.Node) { e.patch.Job.Explained[n] = istio.Always })
	}
}

// chains is the HTTP filters that the entries can be for.
type chains struct {
	*envoyfilter.Chains
	// ownMetadata holds, by filter name, the routes that have metadata under that name.
	ownMetadata envoyfilter.Indexes[*routeObject]
	// routeActions gives the actions of the routes of each name.
	routeActions func() map[string][]string
}

// OfFamily leaves out the filters that meshpatch generated.
func (c chains) OfFamily(family string, s envoyfilter.Scope) []*envoyfilter.HTTPFilter {
	return slices.DeleteFunc(c.Chains.OfFamily(family, s), func(f *envoyfilter.HTTPFilter) bool { return f.Patch != nil && generated(f.Patch) })
}

func describe(f *envoyfilter.HTTPFilter) string {
	switch {
	case f.Patch != nil:
		return f.Name + " (" + rewrite.Where(f.Patch, f.Node) + ")"
	case f.Policy != nil:
		return "Istio's own filter for " + f.Policy.String()
	default:
		return "Istio's own filter for every chain"
	}
}

// generated reports whether meshpatch generated the patch. Its filter is then meant for every route, so no entry is written for it.
func generated(p *envoyfilter.Patch) bool { return p.Resource.Annotation(fn.GeneratedBy) != "" }
