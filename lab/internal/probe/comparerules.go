package probe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// rulesByAction joins the RBAC filters of one action. A second ALLOW filter is a demand of its own, and gets a name of its own.
func rulesByAction(in *inside) map[string][]rule {
	byAction := map[string][]rule{}
	for _, set := range in.ruleSets {
		action := set.action
		for action != deny && byAction[action] != nil {
			action += " "
		}
		byAction[action] = append([]rule{}, slices.Concat(byAction[action], set.rules)...)
	}
	return byAction
}

// lacking returns the rules that match otherwise than any of the others, and the rest.
func lacking(rules, others []rule) (changed, common []rule) {
	has := map[uint64]bool{}
	for _, other := range others {
		has[other.matches.hash] = true
	}
	for _, r := range rules {
		if has[r.matches.hash] {
			common = append(common, r)
		} else {
			changed = append(changed, r)
		}
	}
	return changed, common
}

func (plan *Plan) compareRules(p *pair) {
	before, after := rulesByAction(p.before.within()), rulesByAction(p.after.within())
	actions := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	for _, action := range slices.Compact(slices.Sorted(slices.Values(actions))) {
		plan.compareClaims(p, strings.TrimSpace(action), before[action], after[action])
		gone, common := lacking(before[action], after[action])
		added, _ := lacking(after[action], before[action])
		was, is := matchesAny(gone), matchesAny(added)
		// With no ALLOW policy at all, everything is allowed.
		oneSided := strings.HasPrefix(action, allow) && (before[action] == nil) != (after[action] == nil)
		if oneSided && before[action] == nil {
			was = always
		} else if oneSided {
			is = always
		}
		decides := all(differ(was, is), not(matchesAny(common)))
		action = strings.TrimSpace(action)
		if oneSided {
			first := append(slices.Concat(gone, added), rule{matches: never})[0]
			plan.compareRule(p, action, first.name, never, matchesAny(slices.Concat(gone, added)), decides)
			continue
		}
		byName := map[string][2]*condition{}
		for side, rules := range [][]rule{gone, added} {
			for _, r := range rules {
				both, known := byName[r.name]
				if !known {
					both = [2]*condition{never, never}
				}
				both[side] = r.matches
				byName[r.name] = both
			}
		}
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			both := byName[name]
			plan.compareRule(p, action, name, both[0], both[1], all(differ(both[0], both[1]), decides))
		}
	}
}

// compareClaims is for rules that test a token's claims where no filter verifies one. The filter may only be missing from the input.
func (plan *Plan) compareClaims(p *pair, action string, before, after []rule) {
	trusted := func(rules []rule) (read []rule) {
		for _, r := range rules {
			read = append(read, rule{r.name, cmp.Or(r.withClaims, r.matches), r.withClaims})
		}
		return read
	}
	gone, common := lacking(trusted(before), trusted(after))
	added, _ := lacking(trusted(after), trusted(before))
	changed := slices.Concat(added, gone)
	at := slices.IndexFunc(changed, func(r rule) bool { return r.withClaims != nil })
	if at < 0 || len(p.providers()) > 0 {
		return
	}
	unseen := all(differ(matchesAny(gone), matchesAny(added)), not(matchesAny(common)), not(differ(matchesAny(before), matchesAny(after))))
	if found, _ := p.find(unseen, nil); found != nil {
		d := ruleDifference(action, changed[at].name, newLeaves(matchesAny(gone), matchesAny(added)))
		d.ID, d.hidden = "claims", "it tests the claims of a token, and no RequestAuthentication in the input applies there"
		plan.note(p, never, d)
	}
}

func ruleDifference(action, name string, changed []*condition) Difference {
	d := Difference{Stage: Policy, What: fmt.Sprintf("the %s rule %s", action, name), Item: -1, Words: wordsOf(changed)}
	if parts := istioRule.FindStringSubmatch(name); parts != nil {
		d.Marks = []proxyconfig.Mark{proxyconfig.Mark(proxyconfig.PolicyMark.FindString(name))}
		d.Item, _ = strconv.Atoi(parts[4])
		d.What = fmt.Sprintf("rule %d of the %s policy %s/%s", d.Item, strings.Fields(action)[0], parts[2], parts[3])
	}
	if strings.HasPrefix(action, custom) {
		d.Stage = AuthServer
	}
	return d
}

// noteRouted records, for a difference in what an auth server is asked, whether a route takes one of the requests.
func (d *Difference) noteRouted(p *pair, asked *condition) {
	if d.Stage == AuthServer && !d.routed {
		decided, _ := p.find(asked, nil)
		taken, _ := p.find(all(asked, anyOf(lists.Map(p.sides(), routing)...)), nil)
		d.needsRoute, d.routed = d.needsRoute || decided != nil, taken != nil
	}
}

// maxLeaves is how many of a rule's or a route's changed tests get requests of their own.
const maxLeaves = 24

// compareRule takes a rule as it was and as it is, and the requests on which that decides.
func (plan *Plan) compareRule(p *pair, action, name string, was, is, decides *condition) {
	changed := newLeaves(was, is)
	found := ruleDifference(action, name, changed)
	d, isWanted := plan.note(p, decides, found)
	d.noteRouted(p, decides)
	if !isWanted {
		return
	}
	if found, proven := p.find(decides, nil); found == nil && proven && !anyLoose(changed) {
		return
	}
	if anyLoose(changed) {
		d.hidden = "it has a regular expression, or tests something that a request cannot choose"
	}
	old, now := p.before.within().admits, p.after.within().admits
	goals := []*condition{all(decides, now, not(old)), all(decides, old, not(now))}
	if found.Stage == AuthServer {
		goals = []*condition{all(decides, was), all(decides, is)}
	}
	reached := false
	for _, goal := range goals {
		if plan.reach(d, p, goal, nil) == nil {
			continue
		}
		reached = true
		for _, test := range changed[:min(len(changed), maxLeaves)] {
			plan.reach(d, p, all(goal, test), nil)
			plan.reach(d, p, all(goal, not(test)), nil)
		}
	}
	if reached {
		d.places++
		d.mustShow = found.Stage == Policy
	} else {
		plan.reach(d, p, decides, nil)
	}
	// These do not rest on the lab's reading of the rule.
	for _, matches := range []*condition{was, is} {
		if inside, _ := p.witness(matches, nil); inside != nil && matches != never {
			plan.queueNearby(d, p, inside, changed)
		}
	}
}

// queueNearby queues a request with each sample of some tests in turn.
func (plan *Plan) queueNearby(d *Difference, p *pair, base request, tests []*condition) {
	for _, c := range tests[:min(len(tests), maxLeaves)] {
		for _, sample := range c.test.samples {
			if near := base.with(request{c.test.attribute: sample}); p.reaches.holds(near) {
				plan.queue(d, p, near)
			}
		}
	}
}

func wordsOf(tests []*condition) []string {
	return lists.FlatMap(tests, func(c *condition) []string {
		return strings.Fields(strings.TrimPrefix(c.test.key, string(c.test.attribute)))
	})
}
