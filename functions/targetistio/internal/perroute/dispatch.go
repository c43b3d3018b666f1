package perroute

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var luaDispatched = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-route-key", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A per-route Lua config breaks the routes, or reaches the wrong Lua filters.",
	Effect: "Up to Istio 1.14 Envoy rejects every route of the listener over a key that is a filter's own name. " +
		"Later it gives the entry to other filters, or drops it.",
	Advice: "Run `target-istio`, which makes it a flag in the route's metadata. " +
		"Do not just rename the key to `envoy.filters.http.lua`: every Lua filter on the route would then skip or replace its script, the one that sets the user's identity included.",
	Symptoms: []string{
		`Didn't find a registered implementation for name: '[^']*lua[^']*'`,
		`envoy\.filters\.http\.lua\S+.*(doesn't|does not) support virtual host`,
	},
	Source: istio.KeyIsCanonicalName.Source,
})

var luaAlongside = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-dispatcher", Severity: fn.Info,
	Summary: "A Lua filter's scripts, and the other entries that choose between them, move into one dispatcher that reads the route's flag.",
})

var luaNotDispatched = rewrite.Declare(istio.Always, fn.Rule{
	Code: "lua-dispatch-refused", Severity: fn.Error,
	Summary: "Per-route Lua configs cannot be rewritten to do the same on this Istio version.",
	Effect:  "Envoy rejects the routes, or a route runs the wrong script.",
	Advice: "Move the choice of script into the filter's own script, or use Istio 1.21 or later. " +
		"Renaming the key would replace the script of every Lua filter on the route.",
	Source: istio.KeyIsCanonicalName.Source,
})

// cause is why no choice of keys makes a Lua entry right on some minors.
type cause struct {
	text   string
	minors istio.Set
}

// needsDispatcher gives the Lua entries that have a cause, and all the minors on which one has.
func (g *group) needsDispatcher() (causes map[*entry]cause, needed istio.Set) {
	causes = map[*entry]cause{}
	spreads := g.wrongOn() &^ byCanonicalName
	for _, e := range g.entries {
		add := func(holds bool, minors istio.Set, format string, named istio.Set) {
			if minors &= e.patch.Minors; holds && minors != 0 {
				text := strings.Replace(format, "%s", (named & e.patch.Minors).String(), 1)
				causes[e], needed = cause{cmp.Or(causes[e].text, text), causes[e].minors | minors}, needed|minors
			}
		}
		readers, sure := g.readers(e, e.written)
		add(e.Key != g.family, byCanonicalName, "Istio %s rejects all routes over the per-route key "+e.Key, byCanonicalName)
		add(!g.rightOn(e, byCanonicalName), byCanonicalName, "on Istio %s this entry would reach every Lua filter", ^byInstanceName)
		add(g.leaks(e) && len(readers) > 0, byEitherName, "on Istio %s this entry would reach every Lua filter", ^byInstanceName)
		add(!sure, spreads, "from Istio 1.21 no filter falls back to this entry", 0)
		if len(readers) == 0 {
			continue
		}
		add(e.Config == nil, wrapperRemoved.Targets, "Istio %s does not implement FilterConfig", wrapperRemoved.Targets)
		if e.Level == envoyfilter.RouteTableLevel {
			lacking := e.patch.Target().Lacks(e.Object, envoyfilter.PerRouteField)
			add(true, lacking, "Istio %s has no per-route entries on a RouteConfiguration", istio.Only(lacking.First()).Set())
		}
		add(g.usesGlobal(e) && !e.meansDefault(), byCanonicalName, "on Istio %s the name GLOBAL would run the default script", byCanonicalName)
		isDisabled := func(i *envoyfilter.HTTPFilter) bool {
			return i.Name == e.Key && i.Disabled() && !i.Patch.Minors.Within(istio.DisabledByDefault.Set)
		}
		lacking := ^istio.DisabledByDefault.Set
		add(slices.ContainsFunc(g.instances(e.in), isDisabled), lacking, "Istio %s lacks HttpFilter.disabled, which this entry overrides", lacking)
	}
	return causes, needed
}

// dispatcher is the plan for one group. Nothing is edited until all of it is known to work.
type dispatcher struct {
	*group
	instances []*envoyfilter.HTTPFilter
	// inline numbers the distinct scripts that entries bring along.
	inline   []rewrite.Script
	overlaps []*overlap
	scripts  []*dispatchScript
}

func (g *group) dispatch(causes map[*entry]cause, needed istio.Set) bool {
	d := &dispatcher{group: g, instances: g.allInstances()}
	var ok bool
	g.job.On(needed, func() { ok = d.admissible() && d.planOverlaps() && d.planScripts() && d.redirectsPossible() })
	if !ok {
		// The API check need not report again what the dispatcher would have removed.
		for _, e := range g.entries {
			g.job.Explained[envoy.Key(e.Object.Node, envoyfilter.PerRouteField)] = istio.Always
			e.mute()
		}
		return false
	}
	for _, e := range g.entries {
		const change = "it is now a flag in the route's metadata"
		switch cause, caused := causes[e]; {
		case g.unread(e) && !slices.ContainsFunc(g.instances(e.in), (*envoyfilter.HTTPFilter).Disabled):
			e.reportRevived(needed | g.wrongOn(e))
		case caused:
			e.report(luaDispatched, "%s", cause.text).Changed(change).On(cause.minors | g.failsOn(e))
		case g.failsOn(e)&^needed != 0:
			e.report(luaDispatched, "on Istio %s this entry would not do what it was written for", g.failsOn(e)&^needed).Changed(change)
		default:
			e.report(luaAlongside, "this entry shares a filter or a route with one that needs the dispatcher").Changed(change)
		}
		e.oldKeys, e.newKeys = nil, nil
	}
	d.writeOverlaps()
	d.coverRedirects()
	for _, s := range d.scripts {
		s.install()
	}
	return true
}

// admissible refuses the shapes that a flag on a route cannot express.
func (d *dispatcher) admissible() bool {
	ok := true
	refuse := func(p *envoyfilter.Patch, at *node.Node, format string, args ...any) {
		ok = false
		d.job.Patch(p).Report(luaNotDispatched, at, "the per-route Lua entries of this workload need a dispatcher on Istio %s, but %s", d.job.Target.Minors, fmt.Sprintf(format, args...))
	}
	for _, h := range d.objects {
		switch {
		case h.Level == envoyfilter.WeightedClusterLevel:
			refuse(h.Patch, h.ConfigMap(), "a script cannot see which weighted cluster was chosen; move the entry to the route")
		case h.Origin == envoyfilter.NestedInValue:
			refuse(h.Patch, h.Object.Node, "it is not known which other patches reach this route or host; set this in an HTTP_ROUTE patch instead")
		}
		for _, i := range d.instances {
			if flag := node.Get(h.Metadata(d.family), i.Name); flag != nil && !dispatches(i) {
				refuse(h.Patch, flag, "its flag %s is taken; rename this key", i.Name)
			}
		}
	}
	for _, e := range d.entries {
		if len(d.group.instances(e.in)) == 0 {
			refuse(e.Patch, e.KeyNode, "the filter that this entry is for is not in the input; add the EnvoyFilter that inserts it")
		}
		if context := envoy.Key(e.Config, "filter_context"); context != nil {
			refuse(e.Patch, context, "that cannot hand a script its filter_context; put the values in the route's metadata")
		}
	}
	for _, i := range d.instances {
		if !d.job.Mesh.InInput(i.Patch.Resource) {
			refuse(i.Patch, i.Node, "this filter is only on the cluster; add its EnvoyFilter to the input")
		}
		for _, p := range d.chains.MergesInto(d.family, i.Patch.Scope) {
			refuse(p, p.Value(), "this MERGE would overwrite it; put the change into the patch that inserts the filter")
		}
		for _, h := range d.chains.ownMetadata[i.Name].Meeting(i.Patch.Scope) {
			refuse(h.Patch, h.Metadata(i.Name), "from Istio 1.27 this namespace hides its flags; move these keys under %s", d.family)
		}
		if dispatches(i) {
			refuse(i.Patch, i.Node, "this filter already has one; run TargetIstio on the original manifests, with the new entries")
		}
		if i.Config == nil {
			refuse(i.Patch, i.Node, "this filter has no config to put it in; give it a script")
		}
		if i.Patch.ApplyTo() == "EXTENSION_CONFIG" && slices.ContainsFunc(d.chains.Named(i.Name, i.Patch.Scope), (*envoyfilter.HTTPFilter).Disabled) {
			refuse(i.Patch, i.Node, "this filter is disabled where it is inserted; insert it with its typed_config instead")
		}
	}
	return ok
}
