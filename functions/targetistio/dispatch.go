package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var luaDispatched = declare(istio.Always, fn.Rule{
	Code: "lua-route-key", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "The target cannot give a per-route Lua entry to one filter alone. A run makes it a flag in the route's metadata.",
	Effect: "Up to Istio 1.14 Envoy rejects every route of the listener over a key that is a filter's own name. " +
		"Later it gives the entry to other filters, or drops it.",
	Advice: "Run `TargetIstio`. Do not just rename the key to `envoy.filters.http.lua`: " +
		"every Lua filter on the route would then skip or replace its script, the one that sets the user's identity included.",
	Symptoms: []string{
		`Didn't find a registered implementation for name: '[^']*lua[^']*'`,
		`envoy\.filters\.http\.lua\S+.*(doesn't|does not) support virtual host`,
	},
})

var luaAlongside = declare(istio.Always, fn.Rule{
	Code: "lua-dispatcher", Severity: fn.Info,
	Summary: "A Lua filter's scripts, and the other entries that choose between them, move into one dispatcher that reads the route's flag.",
})

var luaNotDispatched = declare(istio.Always, fn.Rule{
	Code: "lua-dispatch-refused", Severity: fn.Error,
	Summary: "Per-route Lua entries need a dispatcher on the target, and none can be built that does the same.",
	Effect:  "Envoy rejects the routes, or a route runs the wrong script.",
	Advice:  "The message says what stands in the way. Renaming the key instead would replace the script of every Lua filter on the route.",
})

// needsDispatcher gives the Lua entries that no choice of keys makes right, each with the cause.
func (g *group) needsDispatcher() map[*entry]string {
	causes := map[*entry]string{}
	spreads := len(g.wrongOn(byEitherName))+len(g.wrongOn(byInstanceName)) > 0
	for _, e := range g.entries {
		minors, text := e.patch.minors, ""
		readers, sure := g.readers(e, e.written)
		switch {
		case e.key != g.family && minors.Meets(byCanonicalName):
			text = "Istio " + (minors & byCanonicalName).String() + " rejects all routes over the per-route key " + e.key
		case !g.rightOn(e, byCanonicalName) || g.leaks(e) && len(readers) > 0:
			text = "on Istio " + (minors &^ byInstanceName).String() + " this entry would reach every Lua filter"
		case spreads && !sure:
			text = "from Istio 1.21 no filter falls back to this entry"
		case len(readers) == 0:
		case e.config == nil && minors.Meets(wrapperRemoved.targets):
			text = "Istio " + e.patch.on(wrapperRemoved).String() + " does not implement FilterConfig"
		case e.level == tableLevel && !e.patch.target().HasField(e.object, entriesField):
			text = "the target has no per-route entries on a RouteConfiguration"
		case g.usesGlobal(e) && !e.meansDefault() && minors.Meets(byCanonicalName):
			text = "on Istio " + (minors & byCanonicalName).String() + " the name GLOBAL would run the default script"
		case slices.ContainsFunc(g.instances(e.holder), func(i *instance) bool {
			return i.name == e.key && i.disabled() && !i.patch.minors.Within(istio.DisabledByDefault.Set)
		}):
			text = "the target lacks HttpFilter.disabled, which this entry overrides"
		}
		if text != "" {
			causes[e] = text
		}
	}
	return causes
}

// dispatcher is the plan for one group. Nothing is edited until all of it is known to work.
type dispatcher struct {
	*group
	instances []*instance
	// inline numbers the distinct scripts that entries bring along.
	inline []source
	cells  []*cell
}

func (g *group) dispatch(causes map[*entry]string) {
	d := &dispatcher{group: g, instances: g.allInstances()}
	if !d.admissible() || !d.planCells() {
		d.muteLaterRules()
		return
	}
	scripts, ok := d.planScripts()
	if !ok || !d.redirectsPossible() {
		d.muteLaterRules()
		return
	}
	for _, e := range g.entries {
		const change = "it is now a flag in the route's metadata"
		switch cause, caused := causes[e]; {
		case g.unread(e) && !slices.ContainsFunc(g.instances(e.holder), (*instance).disabled):
			e.reportRevived()
		case caused:
			e.report(luaDispatched, "%s", cause).Changed(change)
		default:
			e.report(luaAlongside, "this entry shares a filter or a route with one that needs the dispatcher").Changed(change)
		}
		e.oldKeys, e.newKeys = nil, nil
	}
	d.writeCells()
	d.coverRedirects()
	for _, s := range scripts {
		s.install()
	}
}

// muteLaterRules keeps the API check from reporting again what the dispatcher would have removed.
func (d *dispatcher) muteLaterRules() {
	for _, e := range d.entries {
		d.job.refused[envoy.Key(e.object.Node, entriesField)] = true
		e.mute()
	}
}

// admissible refuses the shapes that a flag on a route cannot express.
func (d *dispatcher) admissible() bool {
	ok := true
	refuse := func(p *patch, at *node.Node, format string, args ...any) {
		ok = false
		p.report(luaNotDispatched, at, "the per-route Lua entries of this workload need a dispatcher on the target, but "+format, args...)
	}
	for _, h := range d.holders {
		switch {
		case h.level == clusterLevel:
			refuse(h.patch, h.entryMap(), "a script cannot see which weighted cluster was chosen; move the entry to the route")
		case h.arrival == nested:
			refuse(h.patch, h.object.Node, "it is not known which other patches reach this route or host; set this in an HTTP_ROUTE patch instead")
		}
		for _, i := range d.instances {
			if flag := node.Get(h.metadata(d.family), i.name); flag != nil && !i.dispatches() {
				refuse(h.patch, flag, "its flag %s is taken; rename this key", i.name)
			}
		}
	}
	for _, e := range d.entries {
		if len(d.group.instances(e.holder)) == 0 {
			refuse(e.patch, e.keyNode, "the filter that this entry is for is not in the input; add the EnvoyFilter that inserts it")
		}
		if context := envoy.Key(e.config, "filter_context"); context != nil {
			refuse(e.patch, context, "that cannot hand a script its filter_context; put the values in the route's metadata")
		}
	}
	for _, i := range d.instances {
		for _, p := range d.chains.merged[d.family].meeting(i.scope) {
			refuse(p, p.value(), "this MERGE would overwrite it; put the change into the patch that inserts the filter")
		}
		for _, h := range d.chains.ownMetadata[i.name].meeting(i.scope) {
			refuse(h.patch, h.metadata(i.name), "from Istio 1.27 this namespace hides its flags; move these keys under %s", d.family)
		}
		if i.dispatches() {
			refuse(i.patch, i.node, "this filter has one from an earlier run; run TargetIstio on the original manifests, with the new entries")
		}
		if i.config == nil {
			refuse(i.patch, i.node, "this filter has no config to put it in; give it a script")
		}
		if i.patch.applyTo() == "EXTENSION_CONFIG" && slices.ContainsFunc(d.chains.byName[i.name].meeting(i.scope), (*instance).disabled) {
			refuse(i.patch, i.node, "this filter is disabled where it is inserted; insert it with its typed_config instead")
		}
	}
	return ok
}
