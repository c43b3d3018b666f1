package perroute

import (
	"slices"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

// registeredName matches the names under which Envoy and Istio register HTTP filters.
var registeredName = lazy.NewRegexp(`^(envoy\.filters\.http|istio)\.\w+$`)

func (c chains) checkEntryTypes(objects []*routeObject) {
	for _, h := range objects {
		for _, e := range h.entries {
			packed, named := envoy.Unpack(e.Value), c.Named(e.Key, h.patch.Scope)
			switch wanted := envoy.RouteConfigOf(e.Family); {
			case e.Config == nil:
			case e.Family == "" && h.patch.Minors.Meets(byCanonicalName) && !registeredName().MatchString(e.Key):
				e.report(rewrite.KeyRefused, "Istio %s rejects all routes over a key that is not the name under which Envoy registers the filter; use that name",
					h.patch.Minors&byCanonicalName)
			case e.Family == "":
			case packed.Name == envoy.ConfigOf(e.Family) && wanted != "" && wanted != packed.Name:
				h.patch.Report(rewrite.ValueMalformed, packed.URL, "this is the type of the filter itself; a per-route entry takes %s", wanted)
			case len(named) > 0 && !slices.ContainsFunc(named, func(i *envoyfilter.HTTPFilter) bool { return i.Family == "" || i.Family == e.Family }):
				e.report(rewrite.ValueMalformed, "this entry is for %s, but %s is a filter of the type %s", e.Family, e.Key, named[0].Family)
			}
		}
	}
}
