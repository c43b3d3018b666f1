package probe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// Plan is the differences between two configs of a proxy, and the requests for them.
type Plan struct {
	Differences []*Difference

	byID   map[string]*Difference
	trials map[string]*Trial
}

// Trial is a request for both sides. Whoever sends it sets the rest.
type Trial struct {
	Case          suite.Case
	Before, After *labreport.Answer
	// Changes says how the answers differ.
	Changes []suite.Change

	request request
	pair    *pair
	handed  bool
	// renamed holds the second side's call for each cluster by which the first side calls the same server.
	renamed map[string]labreport.Call
}

// queue adds a request, and where a filter calls a server, the same with that server refusing and down.
func (plan *Plan) queue(d *Difference, p *pair, r request) {
	plan.add(d, p, r)
	// Whatever a server does there, it does before and after the change.
	if d.Stage == Policy || d.Stage == TokenCheck || d.Stage == Listener || d.Stage == Route && !d.switchesFilters || r[serversAllow] != "" {
		return
	}
	states := []string{denies, redirects, fails}
	if r[stubHeaders] != "" || slices.Contains(slices.Collect(maps.Values(r)), Forged) {
		states = states[:1] // Of the three, only a denial passes headers on.
	}
	for _, server := range p.servers() {
		for _, state := range states {
			plan.add(d, p, p.withServer(r, server, state))
		}
	}
}

func (p *pair) servers() (all []string) {
	for _, in := range p.sides() {
		for _, server := range in.servers {
			all = addSome(all, server)
		}
	}
	return all
}

func (plan *Plan) add(d *Difference, p *pair, r request) {
	var backends []string
	for _, in := range p.sides() {
		backends = addSome(backends, clusterOf(in.table.routeFor(r)))
	}
	c := p.caseOf(r, p.servers(), backends)
	if plan.trials[c.Name] == nil {
		plan.trials[c.Name] = &Trial{Case: c, request: r, pair: p}
	}
	if t := plan.trials[c.Name]; !slices.Contains(d.queue, t) && !slices.Contains(d.sent, t) {
		d.queue = append(d.queue, t)
	}
}

// Skip leaves out the differences for which skip is true.
func (plan *Plan) Skip(skip func(*Difference) bool) {
	plan.Differences = slices.DeleteFunc(plan.Differences, skip)
}

// Next returns up to limit requests to send, taking turns among the differences. Call it until it returns none.
func (plan *Plan) Next(limit int) []*Trial {
	if plan.LeftOut() == 0 {
		plan.retry()
	}
	var next []*Trial
	for waiting := true; waiting; {
		waiting = false
		for _, d := range plan.Differences {
			if len(d.queue) == 0 || !d.queue[0].handed && len(next) >= limit {
				continue
			}
			t := d.queue[0]
			d.queue, d.sent, waiting = d.queue[1:], append(d.sent, t), true
			if !t.handed {
				t.handed = true
				next = append(next, t)
			}
		}
	}
	return next
}

// LeftOut counts the requests that Next has not given.
func (plan *Plan) LeftOut() int {
	waiting := map[*Trial]bool{}
	for _, d := range plan.Differences {
		for _, t := range d.queue {
			if !t.handed {
				waiting[t] = true
			}
		}
	}
	return len(waiting)
}

// maxRetries bounds the second round for one difference.
const maxRetries = 200

// retry is for a difference that no answer has shown. A script in front may want a key, or a policy a header that the auth server sets.
func (plan *Plan) retry() {
	for _, d := range plan.Differences {
		if d.retried || len(d.sent) == 0 || slices.ContainsFunc(d.sent, func(t *Trial) bool { return t.Changes != nil }) {
			continue
		}
		d.retried = true
		stopped := slices.DeleteFunc(slices.Clone(d.sent), func(t *Trial) bool { return !t.says("lua_response") && !d.mustShow })
		for _, t := range stopped[:min(len(stopped), maxRoutes)] {
			for _, variant := range t.keys() {
				if r := t.request.with(variant); len(d.queue) < maxRetries && d.touches[t.pair] != nil && d.touches[t.pair].holds(r) {
					plan.add(d, t.pair, r)
				}
			}
		}
		// With a key that has worked, all the others get further too.
		d.keyless = stopped
	}
	for _, d := range plan.Differences {
		plan.reuseKey(d)
	}
}

// reuseKey sends the stopped requests again, once a second try has got past the script.
func (plan *Plan) reuseKey(d *Difference) {
	if len(d.queue) > 0 || d.keyless == nil {
		return
	}
	stopped := d.keyless
	d.keyless = nil
	for _, t := range stopped[:min(len(stopped), maxRoutes)] {
		for _, key := range t.keys() {
			r := t.request.with(key)
			if !slices.ContainsFunc(d.sent, func(tried *Trial) bool { return maps.Equal(tried.request, r) && !tried.says("lua_response") }) || d.mustShow {
				continue
			}
			for _, again := range stopped {
				plan.add(d, again.pair, key.with(again.request))
			}
			return
		}
	}
}

// keys returns what may get a request further.
func (t *Trial) keys() []request {
	var echoed []string
	for _, a := range slices.Sorted(maps.Keys(t.request)) {
		if a.isHeader() && t.request[a] != "" {
			echoed = append(echoed, string(a)+"="+t.request[a])
		}
	}
	var keys []request
	if echoed != nil && len(t.pair.servers()) > 0 {
		keys = append(keys, request{stubHeaders: listOf(echoed...)})
	}
	for _, in := range t.pair.sides() {
		for _, s := range scriptsIn(settingsOfKind(in.filters, luaKind)) {
			keys = append(keys, s.variants(nil)...)
		}
	}
	return keys
}

func (t *Trial) says(reason string) bool {
	return t.Before != nil && (strings.Contains(t.Before.Reason, reason) || strings.Contains(t.After.Reason, reason))
}

// arrived reports whether the request got past every filter on one side.
func (t *Trial) arrived() bool {
	byRoute := []string{"direct_response", "route_not_found", "cluster_not_found", "fault_filter"}
	return t.Before.Backend != nil || t.After.Backend != nil || slices.ContainsFunc(byRoute, t.says)
}

// Size is smaller for the request that is easier to read.
func (t *Trial) Size() int {
	const perNote = 100
	_, notes, _ := strings.Cut(t.Case.Name, " (")
	size := len(t.Case.Name) + perNote*(strings.Count(notes, ";")+min(len(notes), 1))
	if t.pair.port == 0 {
		size += perNote
	}
	return size
}

// Issuer returns that of the request's token, or "".
func (t *Trial) Issuer() string { return t.request[claim("iss")] }

// Shared reports whether weighted clusters share the request's route after the change, so that its backend is a matter of chance.
func (t *Trial) Shared() bool {
	if t.pair.after == nil {
		return false
	}
	table := t.pair.after.within().table
	return table.routeFor(t.request.with(request{drawHeader: ""})) != table.routeFor(t.request.with(request{drawHeader: fmt.Sprint(draws - 1)}))
}

// reasons gives the stage that makes each of Envoy's own replies.
var reasons = map[Stage][]string{
	TokenCheck: {"jwt_authn"}, AuthServer: {"ext_authz"}, Policy: {"rbac_access_denied"}, Script: {"lua_response"},
	Route: {"route_not_found", "direct_response", "cluster_not_found", "cors_response", "fault_filter"},
}

// Cause returns the difference that best explains why a trial's answers differ, and counts that as shown.
func (plan *Plan) Cause(t *Trial) *Difference {
	var best []*Difference
	top := 0
	for _, d := range plan.Differences {
		if score := d.explains(t); score > top {
			best, top = []*Difference{d}, score
		} else if score == top && score > 0 {
			best = append(best, d)
		}
	}
	for _, d := range best {
		d.shown = true
	}
	if best == nil {
		return nil
	}
	return best[0]
}

func (d *Difference) explains(t *Trial) (score int) {
	const asked, touched, singledOut, fitsStage, namesHeader = 1, 2, 2, 4, 8
	if slices.Contains(d.sent, t) {
		score += asked
	}
	touches := d.touches[t.pair]
	if touches == nil || !touches.holds(t.request.with(t.pair.fixed)) {
		return score
	}
	score += touched
	if touches != always {
		score += singledOut
	}
	before, after := t.Before, t.After
	rerouted := before.Backend != nil && after.Backend != nil && before.Backend.Cluster != after.Backend.Cluster
	sameCalls := len(before.Calls) == len(after.Calls)
	switch {
	case before.Reason != after.Reason && slices.ContainsFunc(reasons[d.Stage], t.says), d.Stage == Route && rerouted,
		d.Stage == AuthServer && !sameCalls && !rerouted, d.Stage == Script && len(before.LuaErrors) != len(after.LuaErrors):
		score += fitsStage
	case before.Status == after.Status && sameCalls && !rerouted && slices.ContainsFunc(d.Words, t.changesHeader):
		score += namesHeader
	}
	return score
}

func (t *Trial) changesHeader(name string) bool {
	return name != "" && slices.ContainsFunc(t.Changes, func(c suite.Change) bool { return strings.EqualFold(c.Header, name) })
}

// Doubt says why the requests leave it open whether the difference changes an answer. It is "" once Cause has named it, or if it changes none.
// mayLackRoutes means that the cluster may have routes that the input does not show.
func (d *Difference) Doubt(mayLackRoutes bool) string {
	answered := slices.DeleteFunc(slices.Clone(d.sent), func(t *Trial) bool { return t.Before == nil })
	switch {
	case d.shown, d.isOvertaken(answered):
		return ""
	case len(d.queue) > 0 || len(answered) < len(d.sent):
		return "its requests were left out"
	case d.hidden != "":
		return d.hidden
	case mayLackRoutes && d.needsRoute && !d.routed:
		return "Envoy asks the auth server only where a route takes the request, and those for these requests may be in a chart or come from a controller"
	case !d.doubted, !d.mustShow && slices.ContainsFunc(answered, (*Trial).arrived):
		return ""
	case len(answered) == 0:
		return "the lab found no request that gets there"
	case d.mustShow && answered[0].arrived():
		return "by its rules it admits other requests, but something before it changes what it sees"
	}
	first := answered[0]
	return fmt.Sprintf("no request got that far; %s ends with %s", first.Case.Name, cmp.Or(first.After.Reason, first.After.Closed))
}

// isOvertaken is true of a route or a rule whose own requests do get other answers, which a second difference explains as well.
func (d *Difference) isOvertaken(answered []*Trial) bool {
	return d.hidden == "" && slices.ContainsFunc(answered, func(t *Trial) bool {
		touches := d.touches[t.pair]
		return t.Changes != nil && touches != nil && touches != always && touches.holds(t.request)
	})
}
