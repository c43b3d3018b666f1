package perroute

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var luaRedirectProfile = rewrite.DeclareWithout(istio.LuaMetadataOnRedirects, fn.Rule{
	Code: "lua-redirect-profile", Severity: fn.Warning, UnderCheck: fn.Info,
	Summary: "Some Lua filters are skipped on redirect and direct-response routes.",
	Effect: "Up to Istio 1.11 scripts see no metadata there, so the dispatcher picks a script by a `LuaPerRoute` name. A Lua filter from outside the input, " +
		"or one that meshpatch generated, lacks that name. Those routes reach no backend.",
	Advice: "Add the VirtualServices to the input, so that routes which forward are left out.",
})

const profilePrefix = "meshpatch-"

// actionsWithoutMetadata lists the actions of the overlap's routes on which an old Envoy hides the flags.
func (c chains) actionsWithoutMetadata(o *overlap) []string {
	if len(o.flags) == 0 || !o.scope.Minors.Meets(luaRedirectProfile.Targets) {
		return nil
	}
	actions := []string{"REDIRECT", "DIRECT_RESPONSE"}
	switch action := o.scope.Conditions[envoyfilter.RouteActionKey]; {
	case o.home != nil && o.home.Origin == envoyfilter.AddedByPatch:
		if envoy.Get(o.home.Object.Node, "route") != nil {
			return nil
		}
	case action != "":
		return lists.Filter(actions, func(each string) bool { return each == action })
	default:
		if known, ok := c.routeActions()[o.scope.Conditions[envoyfilter.RouteNameKey]]; ok {
			return lists.Filter(actions, func(each string) bool { return slices.Contains(known, each) })
		}
	}
	return actions
}

// readRouteActions gives the actions of the named routes in the mesh's VirtualServices.
func readRouteActions(m *mesh.Mesh) map[string][]string {
	actions := map[string][]string{}
	for _, rule := range lists.FlatMap(m.Select(mesh.VirtualService), route.Rules) {
		if name := node.Text(rule, "name"); name != "" && node.Get(rule, "delegate") == nil {
			actions[name] = append(actions[name], route.ActionOf(rule))
		}
	}
	return actions
}

// proxyVersion gives that of the patches which the overlap comes from. A match can hold only one.
func (c *overlap) proxyVersion() envoyfilter.ProxyVersion {
	for _, h := range c.objects {
		if h.patch.ProxyVersion.Text != "" {
			return h.patch.ProxyVersion
		}
	}
	return envoyfilter.ProxyVersion{Minors: istio.Always}
}

func (d *dispatcher) redirectsPossible() bool {
	for _, c := range d.overlaps {
		added := c.home != nil && c.home.Origin == envoyfilter.AddedByPatch
		if len(d.chains.actionsWithoutMetadata(c)) > 0 && (added || c.proxyVersion().Partial) {
			h := cmp.Or(c.home, c.objects[0])
			h.patch.Report(luaNotDispatched, h.Object.Node, "the Lua dispatcher cannot see a flag on a route that does not forward on Istio %s; "+
				"define the route in a VirtualService, match it without a patch release in proxyVersion, or use Istio 1.12 or later", h.patch.On(luaRedirectProfile))
			return false
		}
	}
	return true
}

// coverRedirects follows each overlap's patch with ones that name a profile, for proxies that cannot see the flags.
func (d *dispatcher) coverRedirects() {
	for _, c := range d.overlaps {
		actions := d.chains.actionsWithoutMetadata(c)
		if len(actions) == 0 {
			continue
		}
		profile := fmt.Sprintf("%s%08x", profilePrefix, crc32.ChecksumIEEE([]byte(node.JSON(node.StringMap(c.flags)))))
		for _, action := range slices.Backward(actions) {
			entry := envoy.Typed(envoy.LuaPerRouteType, node.Entry("name", node.String(profile)))
			item := mergePatch("HTTP_ROUTE", c.scope.With(match.Labels{envoyfilter.RouteActionKey: action}), node.Map(node.Entry(envoyfilter.PerRouteField, node.Map(node.Entry(d.family, entry)))))
			narrow(item, c.proxyVersion(), luaRedirectProfile.Targets)
			c.position.InsertAfter(c.item, item)
		}
		for _, i := range d.chains.OfFamily(d.family, c.scope) {
			if script := d.script(i, c.flags[i.Name]); script.Node != nil {
				d.addScript(i, profile, script.Script)
			}
		}
		c.position.Report(luaRedirectProfile, nil, "on Istio %s, redirect and direct-response routes choose their scripts by name, "+
			"so Lua filters that are generated or outside the input are skipped on those with a flag", d.job.Target.Minors&luaRedirectProfile.Targets)
	}
}

// coversRedirects reports whether coverRedirects wrote the object's patch.
func coversRedirects(h *routeObject) bool {
	return strings.HasPrefix(node.Text(envoy.Get(h.patch.Value(), envoyfilter.PerRouteField), envoy.LuaFilter, "name"), profilePrefix)
}

// checkRedirectsCovered refuses a dispatcher that TargetIstio wrote earlier for newer proxies only.
func (c chains) checkRedirectsCovered(objects []*routeObject) {
	profiles := indexOf(lists.Filter(objects, coversRedirects))
	for _, h := range objects {
		flagged := &overlap{scope: h.patch.Scope, home: h, flags: node.TextMap(h.Metadata(envoy.LuaFilter))}
		maps.DeleteFunc(flagged.flags, func(name, _ string) bool {
			return !slices.ContainsFunc(c.Named(name, flagged.scope), dispatches)
		})
		if len(c.actionsWithoutMetadata(flagged)) > 0 && !profiles.Any(flagged.scope) {
			h.patch.Report(luaNotDispatched, h.Metadata(envoy.LuaFilter), "on Istio %s the dispatcher that is already here cannot see this flag on a route "+
				"that does not forward; run TargetIstio on the original manifests", h.patch.On(luaRedirectProfile))
		}
	}
}
