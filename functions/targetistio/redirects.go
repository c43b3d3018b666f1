package targetistio

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

var luaRedirectProfile = declare(^istio.LuaMetadataOnRedirects.Set, fn.Rule{
	Code: "lua-redirect-profile", Severity: fn.Warning,
	Summary: "Scripts see no metadata on redirect and direct-response routes, so there the dispatcher's choice is made by a `LuaPerRoute` name that each Lua filter is given.",
	Effect:  "A Lua filter from outside the input, or one that meshpatch generated, lacks the name and is skipped on those routes. They reach no backend.",
	Advice:  "Add the VirtualServices to the input, so that routes which forward are left out.",
})

const profilePrefix = "meshpatch-"

// blindActions lists the actions of the cell's routes on which an old Envoy hides the flags.
func (j *job) blindActions(c *cell) []string {
	if len(c.flags) == 0 || !c.scope.minors.Meets(luaRedirectProfile.targets) {
		return nil
	}
	actions := []string{"REDIRECT", "DIRECT_RESPONSE"}
	switch action := c.scope.value(actionKey); {
	case c.home != nil && c.home.arrival == created:
		if envoy.Get(c.home.object.Node, "route") != nil {
			return nil
		}
	case action != "":
		return keep(actions, func(blind string) bool { return blind == action })
	default:
		if known, ok := j.routeActions()[c.scope.value(routeNameKey)]; ok {
			return keep(actions, func(blind string) bool { return slices.Contains(known, blind) })
		}
	}
	return actions
}

// routeActions gives the actions of the named routes in the input's VirtualServices.
func (j *job) routeActions() map[string][]string {
	if j.actions != nil {
		return j.actions
	}
	j.actions = map[string][]string{}
	for _, r := range j.Select(networking, "VirtualService") {
		for _, route := range node.Items(r.Root(), "spec", "http") {
			action := "ROUTE"
			if node.Get(route, "redirect") != nil {
				action = "REDIRECT"
			} else if node.Get(route, "directResponse") != nil {
				action = "DIRECT_RESPONSE"
			}
			if name := node.Text(route, "name"); name != "" && node.Get(route, "delegate") == nil {
				j.actions[name] = append(j.actions[name], action)
			}
		}
	}
	return j.actions
}

func (s scope) pin(j *job) pin {
	for _, c := range s.conditions {
		if strings.HasPrefix(c.key, pinKey) {
			return j.pin(c.value)
		}
	}
	return j.pin("")
}

func (d *dispatcher) redirectsPossible() bool {
	for _, c := range d.cells {
		if len(d.job.blindActions(c)) == 0 {
			continue
		}
		if h := c.holders[0]; c.home != nil && c.home.arrival == created || c.scope.pin(d.job).partial {
			if c.home != nil {
				h = c.home
			}
			h.patch.report(luaNotDispatched, h.object.Node, "the Lua dispatcher cannot see a flag on a route that does not forward on Istio %s; "+
				"define the route in a VirtualService, match it without a patch release in proxyVersion, or target 1.12 and later", h.patch.on(luaRedirectProfile))
			return false
		}
	}
	return true
}

// coverRedirects follows each cell's patch with ones that name a profile, for proxies that cannot see the flags.
func (d *dispatcher) coverRedirects() {
	for _, c := range d.cells {
		actions := d.job.blindActions(c)
		if len(actions) == 0 {
			continue
		}
		profile := fmt.Sprintf("%s%08x", profilePrefix, crc32.ChecksumIEEE([]byte(node.JSON(node.StringMap(c.flags)))))
		for _, action := range slices.Backward(actions) {
			entry := envoy.Typed(luaPerRouteType, node.Entry("name", node.String(profile)))
			item := mergePatch("HTTP_ROUTE", c.scope.with(condition{actionKey, action}), node.Map(node.Entry(entriesField, node.Map(node.Entry(d.family, entry)))))
			c.scope.pin(d.job).narrow(item, luaRedirectProfile.targets)
			c.position.filter.insertAfter(c.item, item)
		}
		for _, i := range d.chains.byFamily[d.family].meeting(c.scope) {
			if script, exists := d.script(i, c.flags[i.name]); exists {
				i.addScript(profile, script)
			}
		}
		if !d.job.Checking {
			c.position.filter.report(luaRedirectProfile, nil, "on Istio %s, redirect and direct-response routes choose their scripts by name, "+
				"so Lua filters that are generated or outside the input are skipped on those with a flag", d.job.target.Minors&luaRedirectProfile.targets)
		}
	}
}

// coversRedirects reports whether coverRedirects wrote the patch.
func (p *patch) coversRedirects() bool {
	return strings.HasPrefix(node.Text(envoy.Get(p.value(), entriesField), envoy.LuaFilter, "name"), profilePrefix)
}

// checkRedirectsCovered refuses a dispatcher that an earlier run wrote for newer proxies only.
func (c chains) checkRedirectsCovered(holders []*holder) {
	profiles := &index[*patch]{}
	for _, h := range holders {
		if h.patch.coversRedirects() {
			profiles.add(h.patch.scope, h.patch)
		}
	}
	for _, h := range holders {
		flagged := &cell{scope: h.patch.scope, home: h, flags: node.TextMap(h.metadata(envoy.LuaFilter))}
		maps.DeleteFunc(flagged.flags, func(name, _ string) bool {
			return !slices.ContainsFunc(c.byName[name].meeting(flagged.scope), (*instance).dispatches)
		})
		if len(h.patch.job.blindActions(flagged)) > 0 && len(profiles.meeting(flagged.scope)) == 0 {
			h.patch.report(luaNotDispatched, h.metadata(envoy.LuaFilter), "on Istio %s the dispatcher of an earlier run cannot see this flag on a route "+
				"that does not forward; run TargetIstio on the original manifests", h.patch.on(luaRedirectProfile))
		}
	}
}
