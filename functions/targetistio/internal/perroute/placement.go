package perroute

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// place finds for each overlap a patch that istiod applies after those of all broader overlaps. It prefers the patch that
// held the entries. Given objects to gather, it uses only the first of their EnvoyFilters for each workload.
func place(overlaps []*overlap, gather []*routeObject) bool {
	for n, c := range overlaps {
		broader := lists.Filter(overlaps[:n], func(other *overlap) bool { return other.scope.Covers(c.scope) })
		workload := c.scope.WorkloadsOnly()
		selects := func(h *routeObject) bool { return h.patch.Workloads.Equal(workload) }
		candidates := lists.Filter(c.objects, selects)
		if gather != nil {
			if candidates = lists.Filter(gather, selects); len(candidates) > 0 {
				first := candidates[0].patch.Filter
				candidates = lists.Filter(candidates, func(h *routeObject) bool { return h.patch.Filter == first })
			}
		}
		if !c.placeAmong(candidates, broader, n) {
			return false
		}
	}
	return true
}

func (c *overlap) placeAmong(candidates []*routeObject, broader []*overlap, serial int) bool {
	fits := func(at rewrite.Patch) bool {
		return lists.All(broader, func(other *overlap) bool { return other.position.Before(at.Patch) })
	}
	for _, h := range candidates {
		if h.Level == envoyfilter.RouteLevel && h.patch.Equal(c.scope) && fits(h.patch) {
			c.home, c.position = h, h.patch
			return true
		}
	}
	_, expressible := c.scope.MatchNode()
	for _, h := range candidates {
		end := h.patch.Job.Patch(&envoyfilter.Patch{Filter: h.patch.Filter, Index: len(h.patch.Patches) + serial})
		if expressible && fits(end) {
			c.home, c.position = nil, end
			return true
		}
	}
	return false
}

// writeOverlaps puts the flags on the routes. The user's own keys in the Lua namespace go along with them.
func (d *dispatcher) writeOverlaps() {
	homes := map[*routeObject]bool{}
	for _, c := range d.overlaps {
		homes[c.home] = true
		if len(c.flags) == 0 && (c.own == nil || c.home != nil && c.home.Origin == envoyfilter.AddedByPatch) {
			continue
		}
		route, f := node.Map(), c.position
		if c.home != nil {
			route, c.item, f = c.home.Object.Node, c.home.patch.Node, c.home.patch
		} else {
			c.item = mergePatch("HTTP_ROUTE", c.scope, route)
			node.Append(f.List(), c.item)
		}
		namespaces, err := envoy.Ensure(route, "metadata", "filter_metadata")
		if err != nil {
			f.Malformed(route, "%v", err)
			continue
		}
		node.Set(namespaces, d.family, c.metadata())
	}
	for _, h := range d.objects {
		if !homes[h] && h.Metadata(d.family) != nil {
			h.removeMetadata(d.family)
		}
	}
}

func (h *routeObject) removeMetadata(namespace string) {
	h.patch.Report(luaAlongside, h.Metadata(namespace), "this metadata would overwrite the dispatcher's flags").Changed("it is now written together with them")
	metadata := envoy.Get(h.Object.Node, "metadata")
	namespaces := envoy.Get(metadata, "filter_metadata")
	if node.Delete(namespaces, namespace); len(namespaces.Content) == 0 {
		envoy.Delete(metadata, "filter_metadata")
	}
	if len(metadata.Content) == 0 {
		envoy.Delete(h.Object.Node, "metadata")
	}
	removeIfEmpty(h.patch, h.patch.Node)
}

// mergePatch is a patch that merges a value into the routes or virtual hosts of a scope.
func mergePatch(applyTo string, s envoyfilter.Scope, value *node.Node) *node.Node {
	match, _ := s.MatchNode()
	if len(match.Content) == 0 {
		match = nil
	}
	return envoyfilter.NewPatch(applyTo, "MERGE", match, value)
}
