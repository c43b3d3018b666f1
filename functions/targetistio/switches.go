package targetistio

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

var wrapperRemoved = declare(envoy.UpTo(18), fn.Rule{
	Code: "route-config-wrapper", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A per-route `FilterConfig` becomes the filter's own per-route message.",
	Effect:  "Envoy does not implement the wrapper yet, and rejects the routes or ignores `disabled`.",
	Advice:  "Run `TargetIstio`.",
})

var disabledByDefault = declare(envoy.UpTo(19), fn.Rule{
	Code: "filter-disabled-by-default", Severity: fn.Error,
	Summary: "An HTTP filter has `disabled: true`, which the target lacks, and no dispatcher can stand in for it.",
	Effect:  "istiod drops the field, and the filter runs on every route.",
	Advice:  "Remove `disabled`, and switch the filter off with its own per-route entry on each virtual host.",
})

// unwrapEntry takes the FilterConfig off an entry that it only wraps.
func unwrapEntry(p *patch, o *envoy.Object) {
	for key, value := range node.Fields(envoy.Get(o.Node, entriesField)) {
		packed := envoy.Unpack(value)
		config := node.Get(packed.Body, "config")
		inner := envoy.Unpack(config)
		needed := node.IsTrue(packed.Body, "disabled") || node.IsTrue(envoy.Get(packed.Body, "is_optional")) && !p.target().HasType(inner.Name, inner.Opaque)
		if packed.Name == wrapperType && inner.Name != "" && !needed {
			p.report(wrapperRemoved, packed.URL, "Istio %s does not implement FilterConfig", p.on(wrapperRemoved)).Changed("took it off")
			node.Set(envoy.Get(o.Node, entriesField), key, config)
		}
	}
}

// replaceSwitches writes a FilterConfig's "disabled" in the filter's own per-route message, where that has one.
func (g *group) replaceSwitches() bool {
	ok := true
	for _, e := range g.entries {
		minors := e.patch.on(wrapperRemoved)
		if e.config != nil || minors == 0 {
			continue
		}
		message := envoy.Lookup(envoy.RouteConfigOf(g.family))
		shared := e.key == g.family && slices.ContainsFunc(g.instances(e.holder), func(i *instance) bool { return i.name != e.key })
		if !e.switchedOff || shared || message == nil || message.Field("disabled") == nil {
			ok = false
			e.mute()
			e.report(keyRefused, "Istio %s does not implement FilterConfig, and this filter has no per-route message that does the same; "+
				"remove the entry, or target 1.19 or later", minors)
			continue
		}
		e.report(wrapperRemoved, "Istio %s does not implement FilterConfig", minors).Changed("wrote %s with disabled: true", message.ShortName())
		e.value = envoy.Typed(message.Name, node.Entry("disabled", node.Bool(true)))
		e.config = e.value
		node.Set(e.entryMap(), e.key, e.value)
	}
	return ok
}

// refuseDisabled runs after the dispatcher has taken over what it can.
func refuseDisabled(p *patch, o *envoy.Object) {
	switch key := envoy.Key(o.Node, "disabled"); {
	case node.IsTrue(o.Node, "disabled"):
		p.report(disabledByDefault, key, "Istio %s lacks HttpFilter.disabled, so this filter would run on every route; remove the field, "+
			"and switch the filter off with a per-route entry on each virtual host", p.on(disabledByDefault))
	case key != nil:
		dropField(p, o, "disabled", "false is how the target behaves")
	}
}
