package targetistio

import (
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
