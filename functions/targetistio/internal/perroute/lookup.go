package perroute

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

// The three ways in which Envoy has looked up a filter's per-route entry.
var (
	byCanonicalName = istio.KeyIsCanonicalName.Set
	byEitherName    = istio.KeyIsEitherName.Set
	byInstanceName  = istio.KeyIsFilterName.Set
)

var sourceAmbiguous = rewrite.Declare(istio.Always, fn.Rule{
	Code: "route-key-ambiguous", Severity: fn.Error, UnderCheck: fn.Warning,
	Summary: "A per-route key reaches other filters from Istio 1.21 than before.",
	Effect:  "An entry that switches an auth filter off, or replaces its script, may reach a filter that it was not meant for, or miss the one that it was.",
	Advice:  "Run `target-istio` with `from` set to the Istio version on which the input works.",
	Source:  istio.KeyIsFilterName.Source,
})

// readers names the filters that take the entry under one way of lookup. It is not sure if that differs from route to route.
func (g *group) readers(e *entry, lookup istio.Set) (names []string, sure bool) {
	sure = true
	for _, i := range g.instances(e.in) {
		reads := i.Name == e.Key
		if !reads && e.fallsBack(lookup) {
			var decided bool
			reads, decided = g.fallsBackTo(i, e)
			sure = sure && decided
		}
		if reads {
			names = lists.AppendNew(names, i.Name)
		}
	}
	return names, sure
}

// fallsBack reports whether filters with names of their own may take the entry.
func (e *entry) fallsBack(lookup istio.Set) bool {
	return e.Key == e.Family && e.Config != nil && !lookup.Within(byInstanceName)
}

// fallsBackTo reports whether a copy of the canonical entry under the filter's name would do what the fallback does.
// An entry under that name at any level turns the fallback off.
func (g *group) fallsBackTo(i *envoyfilter.HTTPFilter, e *entry) (reads, sure bool) {
	around := g.meeting(e.in)
	own := g.under(i.Name, around)
	covered := func(h *routeObject) bool {
		return slices.ContainsFunc(own, func(o *entry) bool { return o.Covers(h.RouteObject) })
	}
	missed := func(h *routeObject) bool {
		return h.Origin == envoyfilter.AddedByPatch && h.Level == envoyfilter.RouteLevel && !covered(h)
	}
	switch {
	case slices.ContainsFunc(own, func(o *entry) bool { return o.Config == nil && !o.SwitchedOff }):
		return true, false
	case i.Disabled() || covered(e.in) && !slices.ContainsFunc(around, missed):
		return false, true
	case slices.ContainsFunc(g.under(e.Key, around), func(o *entry) bool { return o.Config == nil && o.Level == e.Level }):
		return true, false
	}
	// These two filters add up the settings of all levels.
	addsUp := (g.family == envoy.ExtAuthzFilter || g.family == "envoy.filters.http.ext_proc") && !envoy.IsTrue(e.Config, "disabled")
	return true, !slices.ContainsFunc(own, func(o *entry) bool { return !o.Replaces(e.RouteObject) && (o.Level <= e.Level || addsUp) })
}

func (g *group) sameReaders(e *entry, a, b istio.Set) bool {
	if e.fallsBack(a) == e.fallsBack(b) {
		return true
	}
	first, firstSure := g.readers(e, a)
	second, secondSure := g.readers(e, b)
	return firstSure && secondSure && slices.Equal(first, second)
}

// settleSource works out what each entry was written for. It fails where the readings differ.
func (g *group) settleSource() bool {
	settled := true
	evidence := sync.OnceValue(g.evidence)
	for _, e := range g.entries {
		e.written = e.patch.ProxyVersion.Minors
		switch {
		case e.patch.From != 0:
			e.written = narrowed(e.written, e.patch.From)
		case e.Key != g.family:
			e.written = narrowed(e.written, ^byCanonicalName)
		case !g.sameReaders(e, byEitherName, byInstanceName) || g.usesGlobal(e):
			settled = g.infer(e, evidence()) && settled
		}
	}
	return settled
}

// narrowed applies a hint, unless it contradicts what is known.
func narrowed(known, hint istio.Set) istio.Set { return cmp.Or(known&hint, known) }

// evidence gives the minors that can take the group's patches as they were written.
func (g *group) evidence() istio.Set {
	possible := istio.Always
	var patches []rewrite.Patch
	for _, e := range g.entries {
		if patches = append(patches, e.patch); e.Key != g.family {
			possible &^= byCanonicalName
		}
	}
	for _, i := range g.allInstances() {
		if i.Patch != nil {
			patches = append(patches, g.job.Patch(i.Patch))
		}
	}
	oldest := envoy.Target{Minors: istio.Only(istio.Oldest).Set()}
	for _, p := range slices.Compact(patches) {
		for _, fault := range oldest.Verify(p.Value(), p.Message()) {
			possible = narrowed(possible, istio.From(fault.Since))
		}
		if p.HadOldForm() {
			possible = narrowed(possible, istio.OldNamesMatch.Set)
		}
	}
	return possible
}

// infer assumes that every per-route config was meant to reach a filter.
func (g *group) infer(e *entry, evidence istio.Set) bool {
	e.written = narrowed(e.written, evidence)
	if g.usesGlobal(e) {
		e.written = narrowed(e.written, byCanonicalName)
	}
	named, _ := g.readers(e, byInstanceName)
	// On the newer Istio the key may be meant for the filter of a policy outside the input.
	if len(named) == 0 && (!envoyfilter.IstioMayAdd(g.family) || !e.patch.Minors.Meets(byInstanceName)) {
		e.written = narrowed(e.written, ^byInstanceName)
	}
	if e.written.Within(byInstanceName) || !e.written.Meets(byInstanceName) || g.sameReaders(e, byEitherName, byInstanceName) {
		return true
	}
	all, _ := g.readers(e, byEitherName)
	patch := e.patch
	if len(named) == 0 {
		patch = patch.Only(byInstanceName)
	}
	patch.Report(sourceAmbiguous, e.KeyNode, "up to Istio 1.20 this entry also reaches %s, and from 1.21 only a filter named %s; "+
		"set from to the version that it was written for, such as from=1.20",
		strings.Join(lists.Filter(all, func(name string) bool { return name != e.Key }), " and "), e.Key)
	return false
}

// rightOn reports whether the entry, as it stands, does on some minors of one way of lookup what it was written for.
func (g *group) rightOn(e *entry, lookup istio.Set) bool {
	switch {
	case !e.patch.Minors.Meets(lookup):
		return true
	case e.Key != g.family:
		return lookup != byCanonicalName
	}
	return e.written.Meets(lookup) || g.sameReaders(e, e.written, lookup)
}

// wrongOn gives the minors on which one of the entries, or else of all the group's, does not reach the filters that it was written for.
func (g *group) wrongOn(entries ...*entry) (wrong istio.Set) {
	if entries == nil {
		entries = g.entries
	}
	for _, e := range entries {
		for _, lookup := range []istio.Set{byCanonicalName, byEitherName, byInstanceName} {
			if !g.rightOn(e, lookup) {
				wrong |= e.patch.Minors & lookup
			}
		}
	}
	return wrong
}

// failsOn adds to wrongOn the minors on which the entry's value fails, which no later rule sees once a flag has taken its place.
func (g *group) failsOn(e *entry) istio.Set {
	minors := g.wrongOn(e)
	if g.usesGlobal(e) && e.meansDefault() {
		minors |= e.patch.On(luaGlobal)
	}
	for _, fault := range e.patch.Target().Verify(e.Value, envoy.AnyType) {
		minors |= fault.Minors
	}
	return minors
}
