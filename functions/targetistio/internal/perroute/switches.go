package perroute

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var wrapperRemoved = rewrite.DeclareWithout(istio.FilterConfigWrapper, fn.Rule{
	Code: "route-config-wrapper", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Up to Istio 1.18 a per-route `FilterConfig` does not work.",
	Effect:  "Envoy rejects the routes, or ignores `disabled`.",
	Advice:  "Run `target-istio`, which writes the filter's own per-route message.",
})

var disabledOnHosts = rewrite.Declare(^istio.DisabledByDefault.Set&^byCanonicalName, fn.Rule{
	Code: "filter-disabled-on-hosts", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Up to Istio 1.19 a filter with `disabled: true` runs on every route.",
	Effect:  "istiod drops the field.",
	Advice:  "Run `target-istio`, which switches the filter off on every virtual host. Routes can still switch it on.",
	Source:  istio.DisabledByDefault.Source,
})

// switchOff gives the per-route entry that switches off a filter of the family, or nil if it has none.
func switchOff(family string) *node.Node {
	if message := envoy.Lookup(envoy.RouteConfigOf(family)); message != nil && message.Field("disabled") != nil {
		return envoy.Typed(message.Name, node.Entry("disabled", node.Bool(true)))
	}
	return nil
}

// PortSwitches rewrites the ways to switch a filter off that the target versions lack, where that needs no change of keys.
func PortSwitches(j *rewrite.Job) {
	j.EachPatch(wrapperRemoved, func(p rewrite.Patch) {
		p.Walk(func(o *envoy.Object) { unwrapEntry(p, o) })
	})
	disableOnHosts(j)
}

// disableOnHosts leaves Lua to the dispatcher, and what it cannot do to refuseDisabled. That includes any patch for an Envoy with
// only the canonical key, where the entry would switch off every filter of the type on the whole workload, seen in the input or not.
func disableOnHosts(j *rewrite.Job) {
	disabled := lists.Filter(j.Patches(), func(p rewrite.Patch) bool {
		return p.On(disabledOnHosts) != 0 && p.ApplyTo() == "HTTP_FILTER" && !p.Merges() && node.IsTrue(p.Value(), "disabled")
	})
	if len(disabled) == 0 {
		return
	}
	c, objects := j.EnvoyFilters.Chains(), indexOf(readRouteObjects(j))
	for _, p := range disabled {
		name, family := node.Text(p.Value(), "name"), envoy.Family(p.Config().Name)
		entry := switchOff(family)
		if _, expressible := p.MatchNode(); entry == nil || !expressible || family == envoy.LuaFilter || name == family ||
			len(c.Named(name, p.Scope)) > 1 || !onlyRoutesEnable(name, objects.Meeting(p.Scope)) ||
			!p.CanRewrite(node.Key(p.Value(), "disabled"), ^byCanonicalName) {
			continue
		}
		p.Report(disabledOnHosts, node.Key(p.Value(), "disabled"), "Istio %s lacks HttpFilter.disabled", p.On(disabledOnHosts)).
			Changed("an entry on every virtual host now switches the filter off")
		node.Delete(p.Value(), "disabled")
		p.InsertAfter(p.Node, mergePatch("VIRTUAL_HOST", p.Scope, node.Map(node.Entry(envoyfilter.PerRouteField, node.Map(node.Entry(name, entry))))))
	}
}

// onlyRoutesEnable reports whether the filter has entries, all on routes, and a merge reaches every virtual host.
func onlyRoutesEnable(name string, objects []*routeObject) bool {
	enabled := false
	for _, h := range objects {
		has := node.Get(h.ConfigMap(), name) != nil
		if h.Level < envoyfilter.RouteLevel && has || h.Level == envoyfilter.VirtualHostLevel && h.Origin != envoyfilter.MergedIntoMatch {
			return false
		}
		enabled = enabled || has
	}
	return enabled
}

// unwrapEntry takes the FilterConfig off an entry that it only wraps.
func unwrapEntry(p rewrite.Patch, o *envoy.Object) {
	for key, value := range node.Fields(envoy.Get(o.Node, envoyfilter.PerRouteField)) {
		packed := envoy.Unpack(value)
		config := node.Get(packed.Body, "config")
		inner := envoy.Unpack(config)
		needed := envoy.IsTrue(packed.Body, "disabled") || envoy.IsTrue(packed.Body, "is_optional") && !p.Target().HasType(inner.Name, inner.Opaque)
		if packed.Name == envoyfilter.FilterConfigType && inner.Name != "" && !needed {
			p.Report(wrapperRemoved, packed.URL, "Istio %s does not implement FilterConfig", p.On(wrapperRemoved)).Changed("took it off")
			node.Set(envoy.Get(o.Node, envoyfilter.PerRouteField), key, config)
		}
	}
}

// replaceSwitches writes a FilterConfig's "disabled" in the filter's own per-route message, where that has one.
func (g *group) replaceSwitches() bool {
	ok := true
	for _, e := range g.entries {
		minors := e.patch.On(wrapperRemoved)
		if e.Config != nil || minors == 0 {
			continue
		}
		native := switchOff(g.family)
		shared := e.Key == g.family && slices.ContainsFunc(g.instances(e.in), func(i *envoyfilter.HTTPFilter) bool { return i.Name != e.Key })
		if !e.SwitchedOff || shared || native == nil {
			ok = false
			e.mute()
			e.report(rewrite.KeyRefused, "Istio %s does not implement FilterConfig, and this filter has no per-route message that does the same; "+
				"remove the entry, or use Istio 1.19 or later", minors)
			continue
		}
		e.report(wrapperRemoved, "Istio %s does not implement FilterConfig", minors).Changed("wrote the filter's own disabled: true")
		e.Value, e.Config = native, native
		node.Set(e.ConfigMap(), e.Key, e.Value)
	}
	return ok
}
