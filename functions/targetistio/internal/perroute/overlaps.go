package perroute

import (
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// overlap is routes that all get the same flags. A MERGE replaces the Lua namespace of a route's metadata whole,
// so where patches overlap, their intersection is an overlap too, and it is written last with all that applies there.
type overlap struct {
	scope envoyfilter.Scope
	// objects have entries or metadata that apply to every route of the overlap.
	objects []*routeObject
	// flags is by filter name.
	flags map[string]string
	// own is the user's metadata in the Lua namespace, or nil.
	own *node.Node
	// home is the route object whose value takes the flags. If it is nil, they go in a new patch at the position.
	home     *routeObject
	position rewrite.Patch
	item     *node.Node
}

// maxExtraOverlaps bounds the intersections, whose number can grow with the product of the patches.
const maxExtraOverlaps = 1000

func (d *dispatcher) planOverlaps() bool {
	merges := lists.Filter(d.objects, func(h *routeObject) bool { return h.Origin == envoyfilter.MergedIntoMatch })
	for _, overlapping := range rewrite.Connected(merges, func(h *routeObject) []*routeObject {
		return lists.Filter(d.meeting(h), func(other *routeObject) bool { return other.Origin == envoyfilter.MergedIntoMatch })
	}) {
		overlaps, ok := intersections(overlapping)
		if !ok {
			overlapping[0].patch.Report(luaNotDispatched, overlapping[0].patch.Node, "this patch and %d others overlap in more than %d ways, which is the limit for the Lua dispatcher, "+
				"as each overlap needs a patch of its own; match each patch on both its virtual host and its route, so that fewer overlap", len(overlapping)-1, maxExtraOverlaps)
			return false
		}
		if !place(overlaps, nil) && !place(overlaps, overlapping) {
			first, second := overlapping[0], overlapping[len(overlapping)-1]
			first.patch.Report(luaNotDispatched, first.patch.Node, "this patch and others that may reach the same routes, such as that at %s, "+
				"would overwrite each other's flags for the Lua dispatcher; move them into one EnvoyFilter with one workloadSelector, or make their matches exclude each other; gateway ports do that only if the gateway's Service is in the input",
				rewrite.Where(second.Patch, second.patch.Node))
			return false
		}
		d.overlaps = append(d.overlaps, overlaps...)
	}
	for _, h := range d.objects {
		if h.Origin == envoyfilter.AddedByPatch && h.Level == envoyfilter.RouteLevel && !d.planAddedRoute(h) {
			return false
		}
	}
	return lists.All(d.overlaps, d.decide)
}

// intersections gives the overlaps of overlapping merges, each after all that are broader.
func intersections(objects []*routeObject) ([]*overlap, bool) {
	var overlaps []*overlap
	add := func(s envoyfilter.Scope) {
		if !slices.ContainsFunc(overlaps, func(c *overlap) bool { return c.scope.Equal(s) }) {
			overlaps = append(overlaps, &overlap{scope: s})
		}
	}
	for _, h := range objects {
		earlier := overlaps
		add(h.patch.Scope)
		for _, c := range earlier {
			if c.scope.Meets(h.patch.Scope) {
				add(c.scope.And(h.patch.Scope))
			}
		}
		if len(overlaps) > len(objects)+maxExtraOverlaps {
			return nil, false
		}
	}
	for _, c := range overlaps {
		c.objects = lists.Filter(objects, func(h *routeObject) bool { return h.patch.Covers(c.scope) })
	}
	slices.SortStableFunc(overlaps, func(a, b *overlap) int { return cmp.Compare(len(a.scope.Conditions), len(b.scope.Conditions)) })
	return overlaps, true
}

// planAddedRoute makes an overlap of a route that a patch adds, which no merge of flags will reach.
func (d *dispatcher) planAddedRoute(route *routeObject) bool {
	c := &overlap{scope: route.patch.Scope, objects: d.meeting(route), home: route}
	for _, h := range c.objects {
		if !h.Covers(route.RouteObject) {
			route.patch.Report(luaNotDispatched, route.Object.Node, "the Lua entries at %s need a dispatcher on Istio %s, and reach only some copies of this route; "+
				"give this patch the same match for the virtual host", rewrite.Where(h.Patch, h.ConfigMap()), d.job.Target.Minors)
			return false
		}
	}
	d.overlaps = append(d.overlaps, c)
	return true
}

func (c *overlap) metadata() *node.Node {
	metadata := node.Map()
	for key, value := range node.Fields(c.own) {
		node.Set(metadata, key, node.Detach(value))
	}
	for _, name := range slices.Sorted(maps.Keys(c.flags)) {
		node.Set(metadata, name, node.String(c.flags[name]))
	}
	return metadata
}
