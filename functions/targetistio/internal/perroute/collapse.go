package perroute

import (
	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var keyToCanonical = rewrite.Declare(byCanonicalName, fn.Rule{
	Code: "route-key-to-canonical", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "Up to Istio 1.14 Envoy rejects every route of the listener over this per-route key.",
	Effect:  "Envoy takes the key for a filter type, and finds none.",
	Advice: "Run `target-istio` with the workload's policies in the input. It writes the canonical name, which reaches every filter of that type, " +
		"Istio's own included.",
	Symptoms: rewrite.UnregisteredKey,
	Source:   istio.KeyIsCanonicalName.Source,
})

var keyShared = rewrite.Declare(byCanonicalName, fn.Rule{
	Code: "route-key-shared", Severity: fn.Warning, UnderCheck: fn.Info,
	Summary: "A per-route config could switch off the auth filter of a policy that is not in the input.",
	Effect:  "It moved to a canonical name, such as that of ext_authz, jwt_authn or rbac, under which Istio generates filters too.",
	Advice:  "Make sure that the input holds every AuthorizationPolicy and RequestAuthentication of the workload.",
	Source:  istio.KeyIsCanonicalName.Source,
})

// collapse gives Envoy one entry for the whole family, which is right if each route object says the same to every filter.
func (g *group) collapse() bool {
	ok := true
	for _, h := range g.objects {
		ok = (!h.patch.Minors.Meets(byCanonicalName) || g.collapseOn(h)) && ok
	}
	return ok
}

func (g *group) collapseOn(h *routeObject) bool {
	var kept *entry
	served := map[string]bool{}
	for _, e := range h.entriesOf(g.family) {
		e.oldKeys = nil
		names, sure := g.explicit(e)
		switch {
		case !sure:
			return false
		case g.unread(e):
			e.reportRevived(byCanonicalName | g.wrongOn(e))
			continue
		case kept == nil:
			kept, e.oldKeys = e, []string{g.family}
		case !node.Equal(e.Value, kept.Value):
			e.refuseSharing("the filter that " + kept.Key + " is for, which has another")
			return false
		}
		for _, name := range names {
			served[name] = true
		}
	}
	for _, i := range g.instances(h) {
		if kept != nil && !served[i.Name] {
			kept.refuseSharing(describe(i))
			return false
		}
	}
	for _, e := range h.entriesOf(g.family) {
		if e.Key != g.family {
			e.report(keyToCanonical, "Istio %s rejects all routes over the per-route key %s", h.patch.Minors&byCanonicalName, e.Key).
				Changed("it is %s there", g.family)
			// This warns once for each EnvoyFilter and family.
			if kind := envoyfilter.KindCallingFor(g.family); kind != "" {
				e.patch.Report(keyShared, nil, "the key %s also reaches the filter that Istio generates for any %s of this workload that is not in the input", g.family, kind)
			}
		}
	}
	return true
}

func (e *entry) refuseSharing(other string) {
	e.report(rewrite.KeyRefused, "Istio %s has one per-route key for all filters of this type, so this entry would also reach %s; "+
		"give both the same entry here, or make the filter depend on metadata that an earlier Lua filter sets (filter_enabled_metadata)",
		e.patch.Minors&byCanonicalName, other)
}
