package targetistio

import (
	"regexp"
	"slices"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

// The checks here are for values that fit Envoy's API, and that Envoy rejects all the same.

func checkFilter(p patch, o *envoy.Object) {
	if node.Text(o.Node, "name") == "" && (o.Parent != nil || !p.Merges()) {
		p.report(valueMalformed, o.Node, "Envoy rejects a filter without a name")
	}
	packed := envoy.Unpack(envoy.Get(o.Node, "typed_config"))
	if family := envoy.Family(packed.Name); family != "" && packed.Name == envoy.RouteConfigOf(family) && packed.Name != envoy.ConfigOf(family) {
		p.report(valueMalformed, packed.URL, "this is the type of a per-route entry; the filter takes %s", envoy.ConfigOf(family))
	}
}

func checkDisabledIsTrue(p patch, o *envoy.Object) {
	minors := p.Minors
	if o.Message != envoy.LuaPerRouteType {
		minors &^= istio.ExtAuthzEnabledPerRoute.Set
	}
	if disabled := envoy.Get(o.Node, "disabled"); node.Text(disabled) == "false" && minors != 0 {
		p.report(valueMalformed, disabled, "the Envoy of Istio %s takes only true here, and rejects the routes; "+
			"remove the entry, or give it other settings to switch the filter on", minors)
	}
}

// registeredName matches the names under which Envoy and Istio register HTTP filters.
var registeredName = regexp.MustCompile(`^(envoy\.filters\.http|istio)\.\w+$`)

func (c chains) checkEntryTypes(objects []*routeObject) {
	for _, h := range objects {
		for _, e := range h.entries {
			packed, named := envoy.Unpack(e.Value), c.ByName[e.Key].Meeting(h.patch.Scope)
			switch wanted := envoy.RouteConfigOf(e.Family); {
			case e.Config == nil:
			case e.Family == "" && h.patch.Minors.Meets(byCanonicalName) && !registeredName.MatchString(e.Key):
				e.report(keyRefused, "Istio %s rejects all routes over a key that is not the name under which Envoy registers the filter; use that name",
					h.patch.Minors&byCanonicalName)
			case e.Family == "":
			case packed.Name == envoy.ConfigOf(e.Family) && wanted != "" && wanted != packed.Name:
				h.patch.report(valueMalformed, packed.URL, "this is the type of the filter itself; a per-route entry takes %s", wanted)
			case len(named) > 0 && !slices.ContainsFunc(named, func(i *envoyfilter.HTTPFilter) bool { return i.Family == "" || i.Family == e.Family }):
				e.report(valueMalformed, "this entry is for %s, but %s is a filter of the type %s", e.Family, e.Key, named[0].Family)
			}
		}
	}
}
