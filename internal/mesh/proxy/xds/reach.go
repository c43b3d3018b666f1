package xds

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
)

// Reach is the workloads of the input that an EnvoyFilter may reach on some minors. EnvoyFilters that attach alike share one.
type Reach struct {
	Minors    istio.Set
	Workloads []*mesh.Workload
	// Selected is false if each of the workloads would need a label that the input does not show.
	Selected bool

	model     *Model
	byContext map[envoyfilter.Context][]*mesh.Workload
	own       map[envoyfilter.Context]*config
	viewers   []viewer
}

// Contexts lists those that istiod patches in.
var Contexts = []envoyfilter.Context{envoyfilter.Gateway, envoyfilter.SidecarInbound, envoyfilter.SidecarOutbound}

// contextsOf lists the contexts in which istiod patches a workload's proxy. It treats a waypoint as a sidecar.
func contextsOf(w *mesh.Workload) []envoyfilter.Context {
	if w.Proxy == workload.Gateway {
		return Contexts[:1]
	}
	return Contexts[1:]
}

// Reaches returns a Reach for each part of the set's minors, oldest first.
func (x *Model) Reaches(f *envoyfilter.Filter) []*Reach {
	return lazy.Entry(x.byFilter, f, func() []*Reach {
		a := f.Attachment
		key := fmt.Sprintf("%s %q %q %q", f.Resource.Kind(), a.Namespace, map[string]string(a.Selector), a.Targets)
		return lazy.Entry(x.reaches, key, func() []*Reach { return x.readReaches(a) })
	})
}

func (x *Model) readReaches(a *policy.Attachment) []*Reach {
	var reaches []*Reach
	candidates := a.Candidates()
	// By these facts an EnvoyFilter reaches other workloads on other minors.
	for _, minors := range x.filters.Minors.Split(istio.EnvoyFilterAttachesAsPolicy.Set, istio.StandardGatewayNameLabel.Set) {
		first := minors.First()
		if len(a.Targets) > 0 && !istio.EnvoyFilterAttachesAsPolicy.Has(first) {
			continue // TargetIstio refuses this.
		}
		reached := lists.Filter(candidates, func(w *mesh.Workload) bool { return a.ReachesOn(w, first).Possible() })
		if last := len(reaches) - 1; last >= 0 && len(reached) > 0 && slices.Equal(reaches[last].Workloads, reached) {
			reaches[last].Minors |= minors
			continue
		}
		r := &Reach{Minors: minors, Workloads: reached, model: x, byContext: map[envoyfilter.Context][]*mesh.Workload{}, own: map[envoyfilter.Context]*config{}}
		for _, w := range reached {
			r.Selected = r.Selected || w.SelectedOn(a.Selector, first) == match.Yes
			for _, context := range contextsOf(w) {
				r.byContext[context] = append(r.byContext[context], w)
			}
		}
		reaches = append(reaches, r)
	}
	return reaches
}

// Nowhere is the reach of an EnvoyFilter whose workloads are not in the input.
func (x *Model) Nowhere() *Reach { return &Reach{Minors: x.filters.Minors, model: x} }

// In lists the workloads whose proxies have the context.
func (r *Reach) In(context envoyfilter.Context) []*mesh.Workload { return r.byContext[context] }

// ContextsFor lists the contexts of the patch that one of the workloads has.
func (r *Reach) ContextsFor(p *envoyfilter.Patch) []envoyfilter.Context {
	return lists.Filter(Contexts, func(c envoyfilter.Context) bool { return p.HasContext(c) && len(r.In(c)) > 0 })
}

// tables returns the objects of a family that the proxies have in the contexts.
func (r *Reach) tables(f family, contexts []envoyfilter.Context) []*table {
	var tables []*table
	for _, context := range contexts {
		switch {
		case context == envoyfilter.SidecarInbound || context == envoyfilter.Gateway && f != clusters:
			tables = append(tables, &r.ownConfig(context)[f])
		case f == clusters || slices.ContainsFunc(r.In(context), func(w *mesh.Workload) bool { return w.Proxy != workload.Waypoint }):
			tables = append(tables, &r.model.outbound()[f])
		}
	}
	return tables
}

func (r *Reach) ownConfig(context envoyfilter.Context) *config {
	workloads := r.In(context)
	if len(workloads) == 1 {
		return r.model.configOf(workloads[0])
	}
	if r.own[context] == nil {
		r.own[context] = &config{}
		for _, w := range workloads {
			for f := range familyCount {
				r.own[context].add(f, r.model.configOf(w)[f].objects...)
			}
		}
	}
	return r.own[context]
}

// configOf returns what a proxy has for itself: a gateway's listeners and routes, or the inbound side of another.
func (x *Model) configOf(w *mesh.Workload) *config {
	return lazy.Entry(x.own, w, func() *config {
		switch w.Proxy {
		case workload.Gateway:
			return x.buildGateway(w)
		case workload.Waypoint:
			return x.buildWaypoint(w)
		}
		return x.buildInbound(w)
	})
}

// sees reports whether istiod tells one of the proxies of a service, which may be nil.
func (r *Reach) sees(s *Service) bool {
	if s == nil || len(r.Workloads) == 0 {
		return true
	}
	if r.viewers == nil {
		r.viewers = lists.Unique(lists.Map(r.Workloads, r.model.viewerOf))
	}
	return slices.ContainsFunc(r.viewers, func(v viewer) bool { return v.hides(s) == "" })
}
