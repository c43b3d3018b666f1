package perroute

import (
	"cmp"
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// A flag's value says which script a filter runs. Without a flag it runs its default.
const (
	flagOff     = "off"
	flagDefault = "default"
	flagNamed   = "name/"
	flagInline  = "route/"
)

// decide works out what each filter runs in the overlap.
func (d *dispatcher) decide(c *overlap) bool {
	c.flags = map[string]string{}
	chosen := map[string]string{}
	for _, i := range d.chains.OfFamily(d.family, c.scope) {
		flag, ok := d.flagOf(i, c)
		if !ok {
			return false
		}
		if other, seen := chosen[i.Name]; seen && other != flag {
			d.job.Patch(i.Patch).Report(luaNotDispatched, i.Node, "another Lua filter has this name and needs a different flag for the dispatcher; rename one of them")
			return false
		}
		if chosen[i.Name] = flag; flag != "" {
			c.flags[i.Name] = flag
		}
	}
	own, ok := last(lists.Filter(c.objects, func(h *routeObject) bool { return h.Metadata(d.family) != nil }),
		func(h *routeObject) *node.Node { return h.Metadata(d.family) })
	if own != nil {
		c.own = own.Metadata(d.family)
	}
	return ok
}

// flagOf follows Envoy's lookup on the source version. It gives "" if no entry bears on the filter.
func (d *dispatcher) flagOf(i *envoyfilter.HTTPFilter, c *overlap) (string, bool) {
	own, ownOK := d.standing(i.Name, c)
	shared, sharedOK := d.standing(d.family, c)
	switch {
	case !ownOK || !sharedOK:
		return "", false
	case len(own) == 0 && i.Disabled():
		return "", true
	case len(own) > 0 && own[0].SwitchedOff:
		return flagOff, true
	}
	for _, e := range slices.Concat(own, lists.Filter(shared, func(e *entry) bool { return e.fallsBack(e.written) })) {
		if e.Config != nil {
			return d.flagFor(e, i), true
		}
	}
	if len(own) > 0 {
		return flagDefault, true
	}
	return "", true
}

func (d *dispatcher) flagFor(e *entry, i *envoyfilter.HTTPFilter) string {
	name := node.Text(e.Config, "name")
	script := e.patch.Script(envoyfilter.ScriptOf(envoy.Get(e.Config, "source_code")))
	switch {
	case envoy.IsTrue(e.Config, "disabled"):
		return flagOff
	case name == globalName && e.meansDefault() && !hasScript(i, name), name == "" && script.Node == nil:
		return flagDefault
	case name != "":
		return flagNamed + name
	}
	at := slices.IndexFunc(d.inline, func(known rewrite.Script) bool { return known.Readable && script.Readable && known.Text == script.Text })
	if at < 0 {
		at, d.inline = len(d.inline), append(d.inline, script)
	}
	return flagInline + strconv.Itoa(at+1)
}

// standing gives the entry under a key that is left at each level once all merges are done, the most specific first.
func (d *dispatcher) standing(key string, c *overlap) ([]*entry, bool) {
	var entries []*entry
	for at := envoyfilter.RouteLevel; at >= envoyfilter.RouteTableLevel; at-- {
		byObject := map[*routeObject]*entry{}
		for _, e := range d.under(key, c.objects) {
			byObject[e.in] = e
		}
		winner, ok := last(lists.Filter(c.objects, func(h *routeObject) bool { return h.Level == at && byObject[h] != nil }),
			func(h *routeObject) *node.Node { return byObject[h].Value })
		if !ok {
			return nil, false
		}
		if winner != nil {
			entries = append(entries, byObject[winner])
		}
	}
	return entries, true
}

// last gives the route object whose value stays after all are merged. It fails if that depends on the Istio version, or on which was created first.
func last(objects []*routeObject, value func(*routeObject) *node.Node) (*routeObject, bool) {
	var winner *routeObject
	for _, h := range objects {
		switch {
		case slices.ContainsFunc(objects, func(other *routeObject) bool { return other.replacesOnSourceToo(h) }):
		case winner != nil && !node.Equal(value(winner), value(h)) && (h.Replaces(winner.RouteObject) || winner.Replaces(h.RouteObject)):
			h.patch.Report(luaNotDispatched, value(h), "this and %s set one key on the same routes, and which of them wins depends on the Istio version; "+
				"set from, or put both in one EnvoyFilter", rewrite.Where(winner.Patch, value(winner)))
			return nil, false
		case winner != nil && !node.Equal(value(winner), value(h)):
			h.patch.Report(luaNotDispatched, value(h), "this and %s set one key on the same routes, and whichever was created last wins, "+
				"so no dispatcher can do the same; give the EnvoyFilters different priorities, or merge them", rewrite.Where(winner.Patch, value(winner)))
			return nil, false
		default:
			winner = h
		}
	}
	return winner, true
}

// replacesOnSourceToo is Replaces, if the order also holds on the version that the input was written for.
// Where that is unknown, it can be any that reads priority.
func (h *routeObject) replacesOnSourceToo(other *routeObject) bool {
	return h.Replaces(other.RouteObject) &&
		(h.Patch.Filter == other.Patch.Filter || other.Patch.PrecedesOn(h.Patch.Filter, cmp.Or(h.patch.From, istio.PriorityOrders.Set)))
}
