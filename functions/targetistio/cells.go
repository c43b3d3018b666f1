package targetistio

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/node"
)

// A flag's value says which script a filter runs. Without a flag it runs its default.
const (
	flagOff     = "off"
	flagDefault = "default"
	flagNamed   = "name/"
	flagInline  = "route/"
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
		if !ok || !place(cells, nil) && !place(cells, overlapping) {
			first, second := overlapping[0], overlapping[len(overlapping)-1]
			first.patch.report(luaNotDispatched, first.patch.node, "this patch and others that may reach the same routes, such as that at %s, "+
				"would overwrite each other's flags for the Lua dispatcher; move them into one EnvoyFilter with one workloadSelector, or make their matches exclude each other",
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

// decide works out what each filter runs in the cell.
func (d *dispatcher) decide(c *cell) bool {
	c.flags = map[string]string{}
	chosen := map[string]string{}
	for _, i := range d.chains.byFamily[d.family].meeting(c.scope) {
		flag, ok := d.flagOf(i, c)
		if !ok {
			return false
		}
		if other, seen := chosen[i.name]; seen && other != flag {
			i.patch.report(luaNotDispatched, i.node, "another Lua filter has this name and needs a different flag for the dispatcher; rename one of them")
			return false
		}
		if chosen[i.name] = flag; flag != "" {
			c.flags[i.name] = flag
		}
	}
	own, ok := last(keep(c.holders, func(h *holder) bool { return h.metadata(d.family) != nil }),
		func(h *holder) *node.Node { return h.metadata(d.family) })
	if own != nil {
		c.own = own.metadata(d.family)
	}
	return ok
}

// flagOf follows Envoy's lookup on the source version. It gives "" if no entry bears on the filter.
func (d *dispatcher) flagOf(i *instance, c *cell) (string, bool) {
	own, ownOK := d.standing(i.name, c)
	shared, sharedOK := d.standing(d.family, c)
	switch {
	case !ownOK || !sharedOK:
		return "", false
	case len(own) == 0 && i.disabled():
		return "", true
	case len(own) > 0 && own[0].switchedOff:
		return flagOff, true
	}
	for _, e := range slices.Concat(own, keep(shared, func(e *entry) bool { return e.fallsBack(e.written) })) {
		if e.config != nil {
			return d.flagFor(e, i)
		}
	}
	if len(own) > 0 {
		return flagDefault, true
	}
	return "", true
}

func (d *dispatcher) flagFor(e *entry, i *instance) (string, bool) {
	name := node.Text(e.config, "name")
	script, brought := sourceAt(e.patch, e.config, "source_code")
	switch {
	case node.IsTrue(e.config, "disabled"):
		return flagOff, true
	case name == globalName && e.meansDefault() && !i.hasScript(name), name == "" && !brought:
		return flagDefault, true
	case name != "":
		return flagNamed + name, true
	}
	at := slices.IndexFunc(d.inline, func(known source) bool { return known.readable && known.text == script.text })
	if at < 0 {
		at, d.inline = len(d.inline), append(d.inline, script)
	}
	return flagInline + strconv.Itoa(at+1), true
}

// standing gives the entry under a key that is left at each level once all merges are done, the most specific first.
func (d *dispatcher) standing(key string, c *cell) ([]*entry, bool) {
	var entries []*entry
	for at := routeLevel; at >= tableLevel; at-- {
		byHolder := map[*holder]*entry{}
		for _, e := range d.under(key, c.holders) {
			byHolder[e.holder] = e
		}
		winner, ok := last(keep(c.holders, func(h *holder) bool { return h.level == at && byHolder[h] != nil }),
			func(h *holder) *node.Node { return byHolder[h].value })
		if !ok {
			return nil, false
		}
		if winner != nil {
			entries = append(entries, byHolder[winner])
		}
	}
	return entries, true
}

// last gives the holder whose value stays after all are merged. It fails if that depends on which was created first.
func last(holders []*holder, value func(*holder) *node.Node) (*holder, bool) {
	var winner *holder
	for _, h := range holders {
		switch {
		case slices.ContainsFunc(holders, func(other *holder) bool { return other.replaces(h) }):
		case winner != nil && !node.Equal(value(winner), value(h)):
			h.patch.report(luaNotDispatched, value(h), "this and %s set one key on the same routes, and whichever was created last wins, "+
				"so no dispatcher can do the same; give the EnvoyFilters different priorities, or merge them", winner.patch.where(value(winner)))
			return nil, false
		default:
			winner = h
		}
	}
	return winner, true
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
