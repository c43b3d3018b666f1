package perroute

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var keyToInstance = rewrite.Declare(byInstanceName, fn.Rule{
	Code: "route-key-to-instance", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "From Istio 1.21 this per-route config is ignored.",
	Effect: "A key with the canonical name no longer reaches filters that have names of their own. An exempt route asks for a login, " +
		"or a per-route script stops running.",
	Advice:   "Run `target-istio` on all EnvoyFilters of the workload together. It copies the config to each filter's name.",
	Symptoms: []string{`No per filter config is found by filter config name`, `no_downgrade_to_canonical_name`},
	Source:   istio.KeyIsFilterName.Source,
})

var keyRevived = rewrite.Declare(^byInstanceName, fn.Rule{
	Code: "route-key-revived", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A per-route config that does nothing today would take effect.",
	Effect:  "It would switch a filter off, or replace its settings.",
	Advice:  "Run `target-istio`, which removes it. If it was meant to work, put it under the filter's own name first.",
	Source:  istio.KeyIsFilterName.Source,
})

var keyUnmatched = rewrite.Declare(istio.Always, fn.Rule{
	Code: "route-key-unmatched", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary: "A per-route config names a filter or script that the workload does not have.",
	Effect:  "Unless the filter comes from elsewhere the entry does nothing, and without the script the filter does nothing on that route.",
	Advice:  "Correct the name, or add the EnvoyFilter that inserts the filter to the input.",
})

// port reports, after a refusal, the entries that are wrong on other minors or in other EnvoyFilters.
func (g *group) port() {
	if g.settleSource() && g.checkKeys() && g.chooseKeys() {
		return
	}
	for _, e := range g.entries {
		if wrong := g.wrongOn(e) &^ e.patch.Refused; wrong != 0 {
			rule := keyToInstance
			if wrong.Meets(byCanonicalName) && g.isLua() {
				rule = luaDispatched
			} else if wrong.Meets(byCanonicalName) {
				rule = keyToCanonical
			}
			e.report(rule, "on Istio %s this entry would not do what it was written for", wrong)
		}
	}
}

func (g *group) chooseKeys() bool {
	wrong := g.wrongOn()
	for _, i := range g.allInstances() {
		if i.RenamedBy != nil && wrong != 0 {
			e := lists.First(g.entries, func(e *entry) bool { return g.wrongOn(e).Has(wrong.First()) })
			g.job.On(wrong, func() {
				e.report(rewrite.KeyRefused, "this key has to change for Istio %s, but the MERGE at %s renames a filter of its type; "+
					"give the filter that name where it is inserted", g.job.Target.Minors, rewrite.Where(i.RenamedBy, i.RenamedBy.Node))
			})
			return false
		}
	}
	if g.isLua() {
		if causes, needed := g.needsDispatcher(); needed != 0 {
			return g.dispatch(causes, needed)
		}
		g.keepGlobal()
	} else if !g.replaceSwitches() {
		return false
	}
	collapsed := wrong.Meets(byCanonicalName)
	if collapsed && !g.collapse() {
		return false
	}
	switch {
	case collapsed && !g.job.Target.Minors.Meets(byInstanceName):
		for _, e := range g.entries {
			e.newKeys = e.oldKeys
		}
	case !wrong.Within(byCanonicalName):
		g.spread()
	case !collapsed:
		return true
	}
	g.recordTarget()
	return true
}

// checkKeys reports the entries that are for no filter in the input, and fails if Envoy would reject one.
func (g *group) checkKeys() bool {
	ok := true
	for _, e := range g.entries {
		readers, _ := g.readers(e, e.written)
		switch {
		case len(readers) > 0:
			g.checkScriptName(e, readers)
			g.checkPinned(e, readers)
		case e.Key == g.family && len(g.instances(e.in)) == 0 && e.written.Within(^byInstanceName) && e.patch.Minors.Meets(byInstanceName):
			e.patch.Only(byInstanceName).Report(keyUnmatched, e.KeyNode, "the input gives the workload no filter of this type; from Istio 1.21 the entry reaches one from elsewhere only if that is named %s", e.Key)
		case e.Key == g.family && (envoyfilter.IstioMayAdd(g.family) || e.fallsBack(e.written) && len(g.instances(e.in)) > 0):
		case e.Key != g.family && e.patch.Minors.Meets(byCanonicalName):
			ok = false
			e.report(rewrite.KeyRefused, "Istio %s rejects all routes over this key, and the input gives the workload no filter of this type named %s%s; "+
				"add the EnvoyFilter that inserts it to the input, or remove the entry", e.patch.Minors&byCanonicalName, e.Key, g.nearName(e)).
				But(fn.NotChecked, e.patch.Minors&^byCanonicalName)
		case !slices.ContainsFunc(g.chains.Named(e.Key, e.patch.Scope), func(i *envoyfilter.HTTPFilter) bool {
			return i.Family != g.family || generated(i.Patch) || i.Patch.Merges()
		}):
			e.report(keyUnmatched, "the input gives the workload no filter named %s%s", e.Key, g.nearName(e))
		}
	}
	return ok
}

// checkPinned reports the minors on which proxyVersion keeps off all the filters that read an entry.
func (g *group) checkPinned(e *entry, readers []string) {
	lacking := e.patch.Minors
	for _, i := range g.instances(e.in) {
		if i.Patch != nil && slices.Contains(readers, i.Name) {
			lacking &^= i.Patch.Minors
		}
	}
	if lacking != 0 && !envoyfilter.IstioMayAdd(e.Key) {
		e.report(keyUnmatched, "on Istio %s the input gives the workload no filter that reads this entry", lacking)
	}
}

func (g *group) nearName(e *entry) string {
	names := lists.Map(g.instances(e.in), func(i *envoyfilter.HTTPFilter) string { return i.Name })
	if len(names) == 0 {
		return ""
	}
	return " (it has " + strings.Join(slices.Compact(names), ", ") + ")"
}

// explicit gives the filters that the entry was written for, or reports why no list of them is right.
func (g *group) explicit(e *entry) ([]string, bool) {
	names, sure := g.readers(e, e.written)
	if !sure {
		e.report(rewrite.KeyRefused, "whether %s falls back to this entry differs from route to route, as it also has entries under its own name; "+
			"write every entry under the filter's own name",
			strings.Join(lists.Filter(names, func(name string) bool { return name != e.Key }), " or "))
	}
	return names, sure
}

// unread reports whether no filter takes the entry on the source version, neither in the input nor, as far as it shows, outside.
func (g *group) unread(e *entry) bool {
	names, _ := g.readers(e, e.written)
	return len(names) == 0 && !envoyfilter.IstioMayAdd(g.family) && len(g.instances(e.in)) > 0
}

func (e *entry) reportRevived(minors istio.Set) {
	e.report(keyRevived, "no filter reads this entry on the Istio that it was written for, but on Istio %s some would", e.patch.Minors).
		Changed("removed it").On(e.patch.Minors & minors)
}

// leaks reports whether a canonical entry that has to stay would be a fallback for more filters than it was.
func (g *group) leaks(e *entry) bool { return !e.fallsBack(e.written) && !g.rightOn(e, byEitherName) }

// spread puts each canonical entry under the names of the filters that it was written for.
func (g *group) spread() {
	for _, e := range g.entries {
		if e.Key != g.family || e.patch.Minors.Within(byCanonicalName) {
			continue
		}
		names, sure := g.explicit(e)
		others := lists.Filter(names, func(name string) bool { return name != e.Key })
		switch {
		case !sure:
		case g.leaks(e) && g.unread(e):
			e.reportRevived(byEitherName)
			e.newKeys = nil
		case g.leaks(e):
			e.report(rewrite.KeyRefused, "on Istio %s this entry also reaches the workload's other filters of its type%s; "+
				"give each an entry of its own here, or put this one under a name that only its filter has", e.patch.Minors&byEitherName, g.nearName(e))
		case len(others) > 0:
			if e.newKeys = others; len(others) < len(names) || envoyfilter.IstioMayAdd(g.family) {
				e.newKeys = append([]string{e.Key}, others...)
			}
			e.report(keyToInstance, "from Istio 1.21 a filter reads only the entry under its own name, so this one no longer reaches %s",
				strings.Join(others, " or ")).Changed("it is now under %s", strings.Join(e.newKeys, " and "))
		}
	}
}

func (g *group) recordTarget() {
	target := istio.Range{First: g.job.Target.Minors.First(), Last: g.job.Target.Minors.Last()}
	for _, e := range g.entries {
		if e.patch.Minors.Meets(byCanonicalName) && slices.Contains(e.oldKeys, g.family) ||
			!e.patch.Minors.Within(byCanonicalName) && slices.Contains(e.newKeys, g.family) {
			annotations, err := node.EnsureMap(e.patch.Resource.Root(), "metadata", "annotations")
			if err != nil {
				e.patch.Malformed(nil, "%v", err)
				continue
			}
			node.Set(annotations, rewrite.WrittenFor, node.String(target.String()))
		}
	}
}
