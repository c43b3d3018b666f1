package xds

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Miss is why a patch matches nothing.
type Miss struct {
	Minors istio.Set
	// Clause is the value in the match that fails, or nil if the applyTo alone does.
	Clause *node.Node
	// Lacks says what is not there, such as `virtual host has the name "*:80"`.
	Lacks string
	// Mistake is set if the value is a known mistake for a real one, and says what is meant.
	Mistake string
	// Real lists some of the values that the clause could have, the nearest first.
	Real []string
	// ProtocolOnly is true if the patch asks only for HTTP or for TCP filter chains, and the proxies have none.
	ProtocolOnly bool
}

// search is the objects of one family that the proxies of a reach have.
type search struct {
	reach  *Reach
	tables []*table
}

// objects yields those that an index cannot rule out for the clauses.
func (s search) objects(clauses []clause) iter.Seq[object] {
	return func(yield func(object) bool) {
		for _, t := range s.tables {
			for _, part := range t.candidates(clauses) {
				for _, o := range part {
					if !yield(o) {
						return
					}
				}
			}
		}
	}
}

// minorsMeeting returns those of the minors on which an object meets the clauses at least that well.
func (s search) minorsMeeting(clauses []clause, least match.Answer, minors istio.Set) istio.Set {
	var found istio.Set
	for o := range s.objects(clauses) {
		if o.minors.Meets(minors&^found) && o.fit(clauses) >= least && s.reach.sees(o.service) {
			if found |= o.minors & minors; found == minors {
				break
			}
		}
	}
	return found
}

// Miss returns nil if the patch matches, or may match, something that the proxies have in the contexts.
func (r *Reach) Miss(p *envoyfilter.Patch, contexts []envoyfilter.Context) *Miss {
	f, hasObjects := families[p.ApplyTo()]
	if !hasObjects {
		return nil
	}
	s, minors := search{r, r.tables(f, contexts)}, p.Minors&r.Minors
	if len(s.tables) == 0 && istio.OperationAs(p.ApplyTo(), p.Operation()) != "ADD" {
		return &Miss{Minors: minors, Clause: p.Match("context"), Lacks: "listener or route is", Mistake: "a waypoint has only clusters there; write SIDECAR_INBOUND"}
	}
	clauses := clausesOf(p)
	if minors &^= s.minorsMeeting(clauses, match.Yes, minors); minors == 0 {
		return nil
	}
	for i, c := range clauses {
		met := s.minorsMeeting(clauses[:i+1], match.Yes, minors)
		if met == minors {
			continue
		}
		miss := &Miss{Clause: c.node, Lacks: fmt.Sprintf("%s has the %s %s", c.noun, c.trait, c.quoted())}
		if miss.Mistake, miss.Minors = s.mistake(clauses[:i], c, minors&^met); miss.Minors == 0 {
			miss.Minors = minors &^ s.minorsMeeting(clauses[:i+1], match.Unknown, minors)
		}
		if miss.Minors == 0 {
			continue
		}
		if r.model.supplies(p, c) {
			return nil
		}
		if i > 0 {
			miss.Lacks = "matched " + miss.Lacks
		}
		miss.Real, miss.ProtocolOnly = s.realValues(clauses[:i], c, miss.Minors), i == 0 && c.field == networkFilter
		return miss
	}
	return nil
}

// Matches reports whether the input shows something that the patch matches in the contexts.
func (r *Reach) Matches(p *envoyfilter.Patch, contexts ...envoyfilter.Context) bool {
	f, hasObjects := families[p.ApplyTo()]
	return hasObjects && search{r, r.tables(f, contexts)}.minorsMeeting(clausesOf(p), match.Yes, p.Minors&r.Minors) != 0
}

// MatchesOn is Matches for one of the workloads.
func (r *Reach) MatchesOn(p *envoyfilter.Patch, w *mesh.Workload, context envoyfilter.Context) bool {
	only := []*mesh.Workload{w}
	return (&Reach{Minors: r.Minors, Workloads: only, model: r.model, byContext: map[envoyfilter.Context][]*mesh.Workload{context: only}}).Matches(p, context)
}

// Together reports whether two patches of one family may both match one object of the proxies that p reaches.
func (r *Reach) Together(p, other *envoyfilter.Patch) bool {
	clauses := append(clausesOf(p), clausesOf(other)...)
	minor := (p.Minors & r.Minors).Last()
	for _, context := range r.ContextsFor(p) {
		if !other.HasContext(context) {
			continue
		}
		shared := r.In(context)
		for o := range (search{r, r.tables(families[p.ApplyTo()], []envoyfilter.Context{context})}).objects(clauses) {
			if o.fit(clauses) == match.No {
				continue
			}
			if o.workload != nil && other.Attachment.ReachesOn(o.workload, minor).Possible() {
				return true
			}
			for ; o.workload == nil && len(shared) > 0; shared = shared[1:] {
				if other.Attachment.ReachesOn(shared[0], minor).Possible() {
					return true
				}
			}
		}
	}
	return false
}

func (c clause) quoted() string {
	if strings.HasSuffix(c.trait, "port") {
		return c.value
	}
	return fmt.Sprintf("%q", c.value)
}

// mistake looks among the objects that meet the outer clauses for one that the failing clause was meant for.
func (s search) mistake(outer []clause, failing clause, minors istio.Set) (why string, on istio.Set) {
	all := append(slices.Clip(outer), failing)
	for o := range s.objects(all) {
		if !o.minors.Meets(minors&^on) || o.fit(outer) != match.Yes {
			continue
		}
		reason := o.mistake(failing)
		if reason == "" && o.fit(all) == match.Yes && !s.reach.sees(o.service) {
			reason = s.reach.viewers[0].hides(o.service)
		}
		if reason != "" {
			why, on = cmp.Or(why, reason), on|o.minors&minors
		}
	}
	return why, on
}

// Bounds on the work for one message, and on its length.
const (
	mostTried  = 200
	mostListed = 4
)

func (s search) realValues(outer []clause, failing clause, minors istio.Set) []string {
	var values []string
	tried := 0
	for o := range s.objects(outer) {
		if tried++; tried > mostTried {
			break
		}
		if o.minors.Meets(minors) && o.fit(outer) != match.No && s.reach.sees(o.service) {
			values = append(values, o.listed(failing.field)...)
		}
	}
	values = slices.DeleteFunc(lists.Distinct(values), func(value string) bool { return value == "" || value == failing.value })
	if i := slices.Index(values, spell.Nearest(failing.value, values)); i > 0 {
		values = slices.Concat(values[i:i+1], values[:i], values[i+1:])
	}
	return values[:min(len(values), mostListed)]
}

// namingFields gives, for each applyTo, the fields of a value that can give later patches something new to match.
var namingFields = map[string][]string{
	"LISTENER":            {"name", "address", "filter_chains", "default_filter_chain", "listener_filters"},
	"LISTENER_FILTER":     {"name"},
	"FILTER_CHAIN":        {"name", "filter_chain_match", "filters"},
	"NETWORK_FILTER":      {"name"},
	"ROUTE_CONFIGURATION": {"name", "virtual_hosts"},
	"VIRTUAL_HOST":        {"name", "domains", "routes"},
	"HTTP_ROUTE":          {"name", "route", "redirect", "direct_response"},
	"CLUSTER":             {"name"},
}

// readSupplied files each patch under the names in its value. istiod adds listeners, filter chains, virtual hosts and
// clusters after it has patched them, so no patch matches those.
func (x *Model) readSupplied() envoyfilter.Indexes[*envoyfilter.Patch] {
	supplied := envoyfilter.Indexes[*envoyfilter.Patch]{}
	for _, p := range x.filters.Patches() {
		applyTo := p.ApplyTo()
		if istio.OperationAs(applyTo, p.Operation()) == "ADD" && !strings.HasSuffix(applyTo, "_FILTER") && applyTo != "HTTP_ROUTE" {
			continue
		}
		names := map[string]bool{}
		for _, name := range namingFields[applyTo] {
			if value := envoy.Get(p.Value(), name); value != nil {
				names[name] = true
				node.Walk(value, func(n *node.Node) { names[n.Value] = true })
			}
		}
		for name := range names {
			supplied.Add(name, p.Workloads, p)
		}
	}
	return supplied
}

// supplies reports whether another patch may give the proxies what a clause asks for.
func (x *Model) supplies(p *envoyfilter.Patch, c clause) bool {
	value := c.value
	if c.field == routeAction {
		value = strings.ToLower(value)
	}
	return slices.ContainsFunc(x.supplied()[value].Meeting(p.Workloads), func(other *envoyfilter.Patch) bool {
		// Routes are inserted after they are merged and removed.
		tooLate := other.ApplyTo() == "HTTP_ROUTE" && !other.Merges() && (p.Merges() || p.Operation() == "REMOVE")
		// A MERGE that repeats the name which it matches renames nothing.
		repeats := other.Merges() && slices.ContainsFunc(clausesOf(other), func(own clause) bool { return own.field == c.field && own.value == c.value })
		return other != p && families[other.ApplyTo()] == families[p.ApplyTo()] && !tooLate && !repeats
	})
}
