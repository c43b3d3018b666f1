package probe

import (
	"fmt"
	"slices"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// Stage is the part of a proxy that a difference is in.
type Stage int

// The stages, in about the order in which a request meets them.
const (
	Listener Stage = iota
	TokenCheck
	AuthServer
	Policy
	Script
	OtherFilter
	Route
	Upstream
)

// Difference is one thing in a proxy's config that may change an answer.
type Difference struct {
	Stage Stage
	// What names it in a sentence.
	What string
	// Marks leads to the resource that istiod made it from, and Item the index of the rule in it, or -1. Words holds the values that differ.
	Marks []proxyconfig.Mark
	Item  int
	Words []string
	// ID is the same for the same difference in another proxy.
	ID       string
	Outbound bool

	// hidden says why requests cannot prove the difference harmless.
	hidden string
	// mustShow is true if it does change who the policies admit, so that an equal answer means that the request did not get there.
	mustShow bool
	// switchesFilters is true of a route whose settings for another filter than CORS have changed.
	switchesFilters bool
	// needsRoute is true of a rule or a filter that sends some requests to an auth server, and routed if a route takes one of them.
	needsRoute, routed bool
	// doubted is true unless it is proven that no request which the policies admit meets the difference.
	doubted bool
	places  int
	// touches holds, for each pair, the requests that meet the difference.
	touches map[*pair]*condition
	// queue holds the trials that are yet to be sent.
	queue, sent []*Trial
	// keyless holds those that a script stopped, while a key for it is being looked for.
	keyless        []*Trial
	shown, retried bool
}

// maxPlaces is at how many entrances one difference is tried.
const maxPlaces = 4

// pair is the entrances of both sides that some requests share. One of them may be nil.
type pair struct {
	// entrance is one of the two, with only the shared requests.
	*entrance
	before, after *entrance
	// oldKeys and newKeys stand for the names of the filters, once the routes are compared.
	oldKeys, newKeys map[string]string
}

// Side is a proxy with its config. It is empty if that input lacks the proxy.
type Side struct {
	Proxy  *proxyconfig.Proxy
	Config *proxyconfig.Config
}

// Compare finds the differences between two configs of a proxy, and the requests that may show each.
func Compare(before, after Side) *Plan {
	plan := &Plan{byID: map[string]*Difference{}, trials: map[string]*Trial{}}
	old, now := readSide("before", before.Proxy, rewrite(before.Config, false)), readSide("after", after.Proxy, rewrite(after.Config, false))
	for _, p := range pairUp(old, now) {
		if p.before == nil || p.after == nil {
			plan.compareAbsent(p)
			continue
		}
		plan.compareRules(p)
		plan.compareFilters(p)
		plan.compareRoutes(p)
		plan.compareServers(p)
	}
	plan.compareShut(old, now)
	plan.compareClusters(old, now)
	return plan
}

// pairUp also pairs entrances that share only some requests, such as those for "*" and for one host. What is left of either is alone.
func pairUp(before, after *side) []*pair {
	type place struct {
		door
		label string
	}
	twins, isTwin := map[place]*entrance{}, map[*entrance]bool{}
	for _, e := range after.entrances {
		twins[place{e.door, e.label}] = e
	}
	var pairs []*pair
	add := func(b, a, lead *entrance, reaches *condition) {
		shared := *lead
		shared.reaches = reaches
		if b != nil && a != nil {
			shared.defaults = b.defaults.with(a.defaults)
		}
		if found, _ := shared.find(always, nil); found != nil {
			pairs = append(pairs, &pair{entrance: &shared, before: b, after: a})
		}
	}
	for _, b := range before.entrances {
		if a := twins[place{b.door, b.label}]; a != nil {
			isTwin[a], isTwin[b] = true, true
			add(b, a, a, all(b.reaches, a.reaches))
		}
	}
	for _, own := range slices.Concat(before.entrances, after.entrances) {
		if isTwin[own] {
			continue
		}
		alone, others := own.reaches, before
		if own.side == before {
			others = after
		}
		for _, other := range others.entrances {
			lead, serves := own.sharesDoor(other)
			if serves == never {
				continue
			}
			alone = all(alone, not(serves))
			if own.side == before {
				add(own, other, lead, all(own.reaches, serves))
			} else if isTwin[other] {
				add(other, own, lead, all(own.reaches, serves))
			}
		}
		if own.side == before {
			add(own, nil, own, alone)
		} else {
			add(nil, own, own, alone)
		}
	}
	return pairs
}

// sharesDoor returns the requests through the entrance's door that the other takes. A sidecar's chain without a port takes those of any.
func (e *entrance) sharesDoor(other *entrance) (lead *entrance, serves *condition) {
	switch {
	case e.door == other.door:
		return e, other.reaches
	case other.port == 0 && !e.outbound && e.port != 0:
		return e, other.reaches.given(podPort, e.fixed[podPort])
	}
	return e, never
}

func (p *pair) sides() []*inside {
	var sides []*inside
	for _, e := range []*entrance{p.before, p.after} {
		if e != nil {
			sides = append(sides, e.within())
		}
	}
	return sides
}

func admitting(in *inside) *condition { return in.admits }
func routing(in *inside) *condition   { return in.table.routed }

// witness returns a request that meets the goal and gets as far as it can: to a backend, to a route, past the policies of one side, or nowhere.
// passes is false only if it is proven that the policies of both sides refuse every such request.
func (p *pair) witness(goal *condition, pinned request) (found request, passes bool) {
	admits, routed := lists.Map(p.sides(), admitting), anyOf(lists.Map(p.sides(), routing)...)
	last, proven := p.find(goal, pinned)
	if last == nil {
		return nil, !proven
	}
	admitted, proven := p.find(all(goal, anyOf(admits...)), pinned)
	if admitted == nil {
		return last, !proven
	}
	surely := lists.Map(p.sides(), func(in *inside) *condition { return in.surely })
	ways := []*condition{all(surely...), all(admits...), anyOf(surely...), anyOf(admits...)}
	if all(surely...).hash == all(admits...).hash {
		ways = ways[1:3]
	}
	ends := []*condition{anyOf(lists.Map(p.sides(), func(in *inside) *condition { return in.table.forwarded })...), routed}
	for _, end := range slices.CompactFunc(ends, func(a, b *condition) bool { return a.hash == b.hash }) {
		for _, further := range ways {
			if found, _ := p.find(all(goal, further, end), pinned); found != nil {
				return found, true
			}
		}
	}
	return admitted, true
}

// note returns the difference of an ID, which may be new, and whether to try it at one more entrance.
func (plan *Plan) note(p *pair, touches *condition, d Difference) (known *Difference, isWanted bool) {
	if p != nil {
		d.Outbound = p.outbound
	}
	d.ID = fmt.Sprint(d.Stage, d.Outbound, hashOf(d.What+d.ID))
	if plan.byID[d.ID] == nil {
		d.touches = map[*pair]*condition{}
		plan.byID[d.ID] = &d
		plan.Differences = append(plan.Differences, &d)
	}
	known = plan.byID[d.ID]
	if earlier := known.touches[p]; earlier != nil {
		touches = anyOf(earlier, touches)
	}
	known.touches[p] = touches
	return known, known.places < maxPlaces
}

// reach queues a request that meets the goal, and returns it.
func (plan *Plan) reach(d *Difference, p *pair, goal *condition, pinned request) request {
	found, passes := p.witness(goal, pinned)
	d.doubted = d.doubted || passes
	if found != nil {
		plan.queue(d, p, found)
	}
	return found
}

// maxRoutes is how many routes are tried for a difference that concerns them all.
const maxRoutes = 3

// someRoutes returns goals for a few routes of a table: first one for each kind of per-route config.
func someRoutes(t *table, within *condition, p *pair) []*condition {
	var special, plain []*condition
	seen := map[string]bool{}
	for _, h := range t.hosts {
		for i, r := range h.GetRoutes() {
			kind := fmt.Sprint(settingsOfConfigs(h.GetTypedPerFilterConfig()), settingsOfConfigs(r.GetTypedPerFilterConfig()), r.GetRoute() == nil)
			if seen[kind] && len(plain) >= maxRoutes-1 || len(special) >= maxBlended {
				continue
			}
			goal := all(within, h.picked, h.takes(i))
			if found, _ := p.find(all(goal, anyOf(lists.Map(p.sides(), admitting)...)), nil); found == nil {
				continue
			}
			if seen[kind] {
				plain = append(plain, goal)
			} else {
				special = append(special, goal)
			}
			seen[kind] = true
		}
	}
	return slices.Concat(special, plain)
}

// compareAbsent is for requests that only one side has a filter chain for.
func (plan *Plan) compareAbsent(p *pair) {
	what := "the filter chain that is new on " + p.String()
	if p.after == nil {
		what = "the filter chain that is gone from " + p.String()
	}
	words := []string{fmt.Sprint(p.port), p.fixed[podPort], p.defaults[authority]}
	words = append(words, p.chain.GetFilterChainMatch().GetServerNames()...)
	d, _ := plan.note(p, always, Difference{Stage: Listener, What: what, ID: p.label + p.address, Item: -1, Words: words})
	for _, goal := range append(someRoutes(p.sides()[0].table, always, p), always) {
		plan.reach(d, p, goal, nil)
	}
	// Such a chain drops what it gets, and so does a proxy without it.
	if hosts := p.sides()[0].table.hosts; len(hosts) == 1 && len(hosts[0].GetRoutes()) == 1 && clusterOf(hosts[0].GetRoutes()[0]) == blackHole {
		d.doubted = false
	}
}

const blackHole = "BlackHoleCluster"

func (plan *Plan) compareShut(before, after *side) {
	equal := func(a, b *listener.FilterChain) bool { return proto.Equal(a, b) }
	if !slices.EqualFunc(before.shut, after.shut, equal) {
		plan.note(nil, never, Difference{
			Stage: Listener, What: "a filter chain for QUIC or for Istio's own protocols", Item: -1, hidden: "the lab's requests are HTTP/1.1",
		})
	}
}
