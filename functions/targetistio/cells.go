package targetistio

import (
	"cmp"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/node"
)

// cell is routes that all get the same flags. A MERGE replaces the Lua namespace of a route's metadata whole,
// so where patches overlap, their intersection is a cell too, and it is written last with all that applies there.
type cell struct {
	scope scope
	// holders have entries or metadata that apply to every route of the cell.
	holders []*holder
	// flags is by filter name.
	flags map[string]string
	// own is the user's metadata in the Lua namespace, or nil.
	own *node.Node
	// home is the holder whose value takes the flags. If it is nil, they go in a new patch at the position.
	home     *holder
	position position
	item     *node.Node
}

// spareCells bounds the intersections, whose number can grow with the product of the patches.
const spareCells = 1000

func (d *dispatcher) planCells() bool {
	merges := keep(d.holders, func(h *holder) bool { return h.arrival == merged })
	for _, overlapping := range connected(merges, func(h *holder) []*holder {
		return keep(d.meeting(h), func(other *holder) bool { return other.arrival == merged })
	}) {
		cells, ok := intersections(overlapping)
		if !ok {
			overlapping[0].patch.report(luaNotDispatched, overlapping[0].patch.node, "this patch and %d others overlap in more than %d ways, which is the limit for the Lua dispatcher, "+
				"as each overlap needs a patch of its own; match each patch on both its virtual host and its route, so that fewer overlap", len(overlapping)-1, spareCells)
			return false
		}
		if !place(cells, nil) && !place(cells, overlapping) {
			first, second := overlapping[0], overlapping[len(overlapping)-1]
			first.patch.report(luaNotDispatched, first.patch.node, "this patch and others that may reach the same routes, such as that at %s, "+
				"would overwrite each other's flags for the Lua dispatcher; move them into one EnvoyFilter with one workloadSelector, or make their matches exclude each other; gateway ports do that only if the gateway's Service is in the input",
				second.patch.where(second.patch.node))
			return false
		}
		d.cells = append(d.cells, cells...)
	}
	for _, h := range d.holders {
		if h.arrival == created && h.level == routeLevel && !d.planCreated(h) {
			return false
		}
	}
	return !slices.ContainsFunc(d.cells, func(c *cell) bool { return !d.decide(c) })
}

// intersections gives the cells of overlapping merges, each after all that are broader.
func intersections(holders []*holder) ([]*cell, bool) {
	var cells []*cell
	add := func(s scope) {
		if !slices.ContainsFunc(cells, func(c *cell) bool { return c.scope.equal(s) }) {
			cells = append(cells, &cell{scope: s})
		}
	}
	for _, h := range holders {
		earlier := cells
		add(h.patch.scope)
		for _, c := range earlier {
			if c.scope.meets(h.patch.scope) {
				add(c.scope.and(h.patch.scope))
			}
		}
		if len(cells) > len(holders)+spareCells {
			return nil, false
		}
	}
	for _, c := range cells {
		c.holders = keep(holders, func(h *holder) bool { return h.patch.covers(c.scope) })
	}
	slices.SortStableFunc(cells, func(a, b *cell) int { return cmp.Compare(len(a.scope.conditions), len(b.scope.conditions)) })
	return cells, true
}

// planCreated makes a cell of a route that a patch adds, which no merge of flags will reach.
func (d *dispatcher) planCreated(route *holder) bool {
	c := &cell{scope: route.patch.scope, holders: d.meeting(route), home: route}
	for _, h := range c.holders {
		if !h.covers(route) {
			route.patch.report(luaNotDispatched, route.object.Node, "the Lua entries at %s need a dispatcher on the target, and reach only some copies of this route; "+
				"give this patch the same match for the virtual host", h.patch.where(h.entryMap()))
			return false
		}
	}
	d.cells = append(d.cells, c)
	return true
}

func (c *cell) metadata() *node.Node {
	metadata := node.Map()
	for key, value := range node.Fields(c.own) {
		node.Set(metadata, key, node.Detach(value))
	}
	for _, name := range slices.Sorted(maps.Keys(c.flags)) {
		node.Set(metadata, name, node.String(c.flags[name]))
	}
	return metadata
}
