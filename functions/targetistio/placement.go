package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/node"
)

// place finds for each cell a patch that istiod applies after those of all broader cells. It prefers the patch that
// held the entries. Given holders to gather, it uses only the first of their EnvoyFilters for each workload.
func place(cells []*cell, gather []*holder) bool {
	for n, c := range cells {
		broader := keep(cells[:n], func(other *cell) bool { return other.scope.covers(c.scope) })
		workload := c.scope.workloadOnly()
		selects := func(h *holder) bool { return h.patch.workload.equal(workload) }
		candidates := keep(c.holders, selects)
		if gather != nil {
			if candidates = keep(gather, selects); len(candidates) > 0 {
				first := candidates[0].patch.filter
				candidates = keep(candidates, func(h *holder) bool { return h.patch.filter == first })
			}
		}
		if !c.placeAmong(candidates, broader, n) {
			return false
		}
	}
	return true
}

func (c *cell) placeAmong(candidates []*holder, broader []*cell, serial int) bool {
	fits := func(at position) bool {
		return !slices.ContainsFunc(broader, func(other *cell) bool { return !other.position.before(at) })
	}
	for _, h := range candidates {
		if h.level == routeLevel && h.patch.equal(c.scope) && fits(h.patch.position()) {
			c.home, c.position = h, h.patch.position()
			return true
		}
	}
	_, expressible := c.scope.matchNode()
	for _, h := range candidates {
		if end := (position{h.patch.filter, len(h.patch.list().Content) + serial}); expressible && fits(end) {
			c.home, c.position = nil, end
			return true
		}
	}
	return false
}

// writeCells puts the flags on the routes. The user's own keys in the Lua namespace go along with them.
func (d *dispatcher) writeCells() {
	homes := map[*holder]bool{}
	for _, c := range d.cells {
		homes[c.home] = true
		if len(c.flags) == 0 && (c.own == nil || c.home != nil && c.home.arrival == created) {
			continue
		}
		route, f := node.Map(), c.position.filter
		if c.home != nil {
			route, c.item, f = c.home.object.Node, c.home.patch.node, c.home.patch.filter
		} else {
			c.item = mergePatch("HTTP_ROUTE", c.scope, route)
			node.Append(f.list(), c.item)
		}
		namespaces, err := envoy.Ensure(route, "metadata", "filter_metadata")
		if err != nil {
			f.malformed(route, "%v", err)
			continue
		}
		node.Set(namespaces, d.family, c.metadata())
	}
	for _, h := range d.holders {
		if !homes[h] && h.metadata(d.family) != nil {
			h.removeMetadata(d.family)
		}
	}
}

func (h *holder) removeMetadata(namespace string) {
	h.patch.report(luaAlongside, h.metadata(namespace), "this metadata would overwrite the dispatcher's flags").Changed("it is now written together with them")
	metadata := envoy.Get(h.object.Node, "metadata")
	namespaces := envoy.Get(metadata, "filter_metadata")
	if node.Delete(namespaces, namespace); len(namespaces.Content) == 0 {
		envoy.Delete(metadata, "filter_metadata")
	}
	if len(metadata.Content) == 0 {
		envoy.Delete(h.object.Node, "metadata")
	}
	h.patch.removeIfEmpty(h.patch.node)
}

// mergePatch is a patch that merges a value into the routes or virtual hosts of a scope.
func mergePatch(applyTo string, s scope, value *node.Node) *node.Node {
	match, _ := s.matchNode()
	if len(match.Content) == 0 {
		match = nil
	}
	return node.Map(
		node.Entry("applyTo", node.String(applyTo)),
		node.Entry("match", match),
		node.Entry("patch", node.Map(node.Entry("operation", node.String("MERGE")), node.Entry("value", value))),
	)
}
