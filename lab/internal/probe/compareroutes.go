package probe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// noHost stands for the virtual host of a request that none takes.
var noHost = &host{VirtualHost: &route.VirtualHost{}}

// compareRoutes pairs the virtual hosts by the domains that lead to them.
func (plan *Plan) compareRoutes(p *pair) {
	old, now := p.before.within(), p.after.within()
	p.oldKeys, p.newKeys = old.keysBeside(now), now.keysBeside(old)
	if changed := changedSettings(settingsWith(old.table.RouteConfiguration, p.oldKeys), settingsWith(now.table.RouteConfiguration, p.newKeys)); len(changed) > 0 {
		plan.tryShared(p, "the route table "+now.table.GetName(), always, changed, nil)
	}
	seen := map[[2]*host]bool{}
	for _, h := range slices.Concat(old.table.hosts, now.table.hosts) {
		for _, domain := range h.GetDomains() {
			example := exampleHost(domain)
			hosts := [2]*host{cmp.Or(old.table.byDomain.lookup(example), noHost), cmp.Or(now.table.byDomain.lookup(example), noHost)}
			if !seen[hosts] && p.reaches.given(authority, example) != never {
				seen[hosts] = true
				plan.compareHosts(p, hosts[0], hosts[1], domain)
			}
		}
	}
}

func (t *table) picks(h *host) *condition {
	if h == noHost {
		return t.byDomain.picks(nil, fmt.Sprintf("no host of %p", t), nil)
	}
	return h.picked
}

// action is what a route does with the requests that it takes.
type action struct {
	settings settings
	identity string
}

func (e *entrance) actionsOf(h *host, filterKeys map[string]string) []action {
	actions := make([]action, len(h.GetRoutes()))
	for i, r := range h.GetRoutes() {
		all := settingsWith(r, filterKeys)
		if cluster := clusterOf(r); cluster != "" && !e.side.hasCluster(cluster) {
			all = append(all, shown("missing", cluster))
		}
		actions[i] = action{all, all.String()}
	}
	return actions
}

// unchanged is a quick test that spares most hosts a closer look.
func (p *pair) unchanged(before, after *host) bool {
	sameMatch := func(a, b *condition) bool { return a.hash == b.hash }
	clusterChanges := func(r *route.Route) bool {
		return p.before.side.hasCluster(clusterOf(r)) != p.after.side.hasCluster(clusterOf(r))
	}
	return slices.EqualFunc(before.matches, after.matches, sameMatch) && proto.Equal(before.VirtualHost, after.VirtualHost) &&
		maps.Equal(p.oldKeys, p.newKeys) && !slices.ContainsFunc(before.GetRoutes(), clusterChanges)
}

func (plan *Plan) compareHosts(p *pair, before, after *host, domain string) {
	if p.unchanged(before, after) {
		return
	}
	old, now := p.before.within(), p.after.within()
	within := all(old.table.picks(before), now.table.picks(after))
	changed := changedSettings(settingsWith(before.VirtualHost, p.oldKeys), settingsWith(after.VirtualHost, p.newKeys))
	if len(changed) > 0 && before != noHost && after != noHost {
		plan.tryShared(p, "the virtual host for "+domain, within, changed, slices.Concat(allowedOrigins(nil, before.VirtualHost), allowedOrigins(nil, after.VirtualHost)))
	}
	hosts, actions := [2]*host{before, after}, [2][]action{p.before.actionsOf(before, p.oldKeys), p.after.actionsOf(after, p.newKeys)}
	for side, indexes := range movedRoutes(hosts, actions) {
		own, other, others := hosts[side], hosts[1-side], actions[1-side]
		for _, index := range indexes {
			does := actions[side][index]
			same := other.takesAny(func(i int) bool { return others[i].identity == does.identity })
			plan.compareRoute(p, routeChange{
				domain: domain, own: own, other: other, index: index, does: does, others: others,
				decides: all(within, own.takes(index), not(same)), within: within,
			})
		}
	}
}

// movedRoutes returns, for each side, the routes that the other lacks, and those that have changed places with one.
func movedRoutes(hosts [2]*host, actions [2][]action) (moved [2][]int) {
	type key struct {
		match  uint64
		action string
	}
	keyOf := func(side, i int) key { return key{hosts[side].matches[i].hash, actions[side][i].identity} }
	places := map[key][]int{}
	for i := range actions[1] {
		places[keyOf(1, i)] = append(places[keyOf(1, i)], i)
	}
	// Of two routes that have changed places, it is enough to take the one that has come forward.
	stays, last := map[int]bool{}, -1
	for i := range actions[0] {
		k := keyOf(0, i)
		if len(places[k]) == 0 {
			moved[0] = append(moved[0], i)
			continue
		}
		at := places[k][0]
		places[k] = places[k][1:]
		stays[at] = at > last
		last = max(last, at)
	}
	for i := range actions[1] {
		if !stays[i] {
			moved[1] = append(moved[1], i)
		}
	}
	return moved
}

// routeChange is a route of one side, and the requests that it takes while the other side does something else with them.
type routeChange struct {
	domain          string
	own, other      *host
	index           int
	does            action
	others          []action
	decides, within *condition
}

func (plan *Plan) compareRoute(p *pair, c routeChange) {
	r, matches := c.own.GetRoutes()[c.index], c.own.matches[c.index]
	// Its twin is the other side's route with the same match, or else with the same action.
	twin := slices.IndexFunc(c.other.matches, func(m *condition) bool { return m.hash == matches.hash })
	if twin < 0 {
		twin = slices.IndexFunc(c.others, func(a action) bool { return a.identity == c.does.identity })
	}
	changed, tests, origins := c.does.settings, newLeaves(matches, never), allowedOrigins(r, nil)
	if twin >= 0 {
		changed, tests = changedSettings(c.does.settings, c.others[twin].settings), newLeaves(matches, c.other.matches[twin])
		origins = append(origins, allowedOrigins(c.other.GetRoutes()[twin], nil)...)
	}
	virtualService, rule := proxyconfig.RouteMarks(r)
	d, isWanted := plan.note(p, c.decides, Difference{
		Stage: Route, What: strings.Join(strings.Fields("the route "+r.GetName()+" for "+c.domain), " "), ID: fmt.Sprint(matches.hash),
		Marks: []proxyconfig.Mark{virtualService, rule}, Item: -1,
		Words: slices.Concat(changed.words(), wordsOf(tests), []string{r.GetName(), c.domain}),
	})
	if !isWanted {
		return
	}
	d.switchesFilters = switchesFilters(slices.Concat(changed, c.does.settings))
	// A new or a lost expression may match more than its samples show.
	kept := slices.ContainsFunc(c.other.matches, func(m *condition) bool { return m.hash == matches.hash })
	if !kept && anyLoose(newLeaves(matches, anyOf(c.other.matches...))) {
		d.hidden = "it has a regular expression, or matches something that a request cannot choose"
	}
	if inside, _ := p.witness(all(c.within, c.own.takes(c.index)), nil); inside != nil {
		plan.queueNearby(d, p, inside, tests)
	}
	found := plan.reach(d, p, c.decides, nil)
	if found == nil {
		return
	}
	d.places++
	for _, test := range tests[:min(len(tests), maxLeaves)] {
		plan.reach(d, p, all(c.decides, test), nil)
	}
	if _, passes := p.witness(c.decides, nil); passes {
		d.hidden = cmp.Or(d.hidden, whyHidden(changed))
	}
	// A rewrite may show only on a longer path.
	plan.reach(d, p, c.decides, request{path: strings.TrimSuffix(found.get(path), "/") + "/x"})
	for _, example := range path.fit(regexExamples(r.GetRoute().GetRegexRewrite().GetPattern().GetRegex())) {
		plan.reach(d, p, c.decides, request{path: example})
	}
	plan.tryVariants(d, p, []*condition{c.decides}, slices.Concat(changed, p.filtersSwitchedBy(changed)))
	plan.tryOrigins(d, p, c.decides, origins)
	plan.tryChecked(d, p, c.decides)
}

// tryChecked is for a route that may switch the auth filter, which shows only on a request that a CUSTOM policy sends to its server.
func (plan *Plan) tryChecked(d *Difference, p *pair, goal *condition) {
	if d.switchesFilters {
		plan.reach(d, p, all(goal, anyOf(lists.Map(p.sides(), (*inside).checked)...)), nil)
	}
}

func switchesFilters(of settings) bool {
	return slices.ContainsFunc(of, func(s setting) bool {
		return strings.Contains(s.path, "typed_per_filter_config") && !strings.Contains(s.path, "[Cors ")
	})
}

// filtersSwitchedBy returns the settings of each filter for which a route's settings have changed. Any script may read a route's metadata.
func (p *pair) filtersSwitchedBy(changed settings) (own settings) {
	for side, in := range p.sides() {
		keys := []map[string]string{p.oldKeys, p.newKeys}[side]
		for _, f := range in.named {
			if slices.ContainsFunc(changed, func(s setting) bool {
				return strings.Contains(s.path, "["+keys[f.name]+"]") || f.kind == luaKind && strings.Contains(s.path, "metadata")
			}) {
				own = append(own, f.settings.without(own)...)
			}
		}
	}
	return own
}

// tryShared is for a setting of a route table or a virtual host, which holds for all its routes.
func (plan *Plan) tryShared(p *pair, what string, within *condition, changed settings, origins []*test) {
	d, isWanted := plan.note(p, within, Difference{
		Stage: Route, What: what, ID: changed.String(), Item: -1, Words: changed.words(), hidden: whyHidden(changed),
	})
	if !isWanted {
		return
	}
	d.places++
	d.switchesFilters = switchesFilters(changed)
	goals := append(someRoutes(p.after.within().table, within, p), within)
	plan.tryVariants(d, p, goals, slices.Concat(changed, p.filtersSwitchedBy(changed)))
	plan.tryOrigins(d, p, within, origins)
	plan.tryChecked(d, p, within)
}

// tryOrigins queues a request and a preflight from each origin that a CORS policy names, and from those near it.
func (plan *Plan) tryOrigins(d *Difference, p *pair, goal *condition, origins []*test) {
	samples := lists.FlatMap(origins, func(t *test) []string { return t.samples })
	for _, sample := range origin.fit(samples) {
		if strings.Contains(sample, "://") {
			plan.reach(d, p, goal, request{origin: sample})
			plan.reach(d, p, goal, preflight(sample))
		}
	}
}
