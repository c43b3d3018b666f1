package probe

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// The kinds of filter that get requests of their own.
const (
	managerKind  = "HttpConnectionManager"
	extAuthzKind = "ExtAuthz"
	jwtKind      = "JwtAuthentication"
	luaKind      = "Lua"
	rbacKind     = "RBAC"
	tlsKind      = "DownstreamTlsContext"
)

const filterOrder = "the order of the filters"

var (
	stages    = map[string]Stage{extAuthzKind: AuthServer, jwtKind: TokenCheck, luaKind: Script, tlsKind: Listener}
	kindNames = map[string]string{
		extAuthzKind: "the ext_authz filter", jwtKind: "the JWT filter", luaKind: "a Lua script", managerKind: "the HTTP connection manager",
		tlsKind: "the TLS settings",
	}
)

func settingsOfKind(filters []*filter, kind string) (all settings) {
	for _, f := range filters {
		if f.kind == kind {
			all = append(all, f.settings...)
		}
	}
	return all
}

func (plan *Plan) compareFilters(p *pair) {
	before, after := p.before.within().filters, p.after.within().filters
	identity := func(f *filter) string { return f.identity }
	gone, added := lists.Surplus(before, after, identity), lists.Surplus(after, before, identity)
	byKind := map[string][]*filter{}
	for _, f := range slices.Concat(gone, added) {
		// Its rules are compared one by one.
		if f.kind != rbacKind || len(f.settings) > 0 {
			byKind[f.kind] = append(byKind[f.kind], f)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		was, is := settingsOfKind(gone, kind), settingsOfKind(added, kind)
		changed := changedSettings(was, is)
		// Where a certificate is needed on one side only, the requests without one are a pair of their own.
		if kind == tlsKind && p.before.label != p.after.label {
			changed = slices.DeleteFunc(changed, func(s setting) bool { return strings.HasPrefix(s.path, ".require_client_certificate") })
		}
		timeouts := lists.Filter(changed, setting.isTimeout)
		changed = slices.DeleteFunc(changed, setting.isTimeout)
		found := Difference{
			Stage: OtherFilter, What: cmp.Or(kindNames[kind], "the "+kind+" filter"), ID: was.String() + is.String(), Item: -1,
			Words: slices.Concat(changed.words(), changedTexts(scriptsIn(changed)), []string{kind}), hidden: whyHidden(changed),
		}
		if stage, known := stages[kind]; known {
			found.Stage = stage
		}
		// No row shows a timeout, so it is a difference of its own. A filter that comes or goes has no other timeout than before.
		if len(timeouts) > 0 && len(was) > 0 && len(is) > 0 {
			timed := found
			timed.ID, timed.Words, timed.hidden = timeouts.String(), append(timeouts.words(), kind), whyHidden(timeouts)
			plan.note(p, never, timed)
			if len(changed) == 0 {
				continue
			}
		}
		if len(was)+len(is) == 0 {
			found.hidden = "no request shows what such a filter does"
		}
		plan.tryFilters(p, found, byKind[kind], changed)
	}
	plan.compareOrder(p, added)
	if was, is := p.before.fixed[podPort], p.after.fixed[podPort]; was != is && was != "" && is != "" {
		plan.tryFilters(p, Difference{Stage: Listener, What: "the pod's port behind " + p.String(), Item: -1, Words: []string{was, is}}, nil, nil)
	}
}

// orderOf lists the filters that the other side has too. One whose config has changed goes by its kind.
func orderOf(filters, others []*filter) []string {
	var order []string
	for _, f := range filters {
		switch {
		case f.kind == luaKind && slices.ContainsFunc(others, func(other *filter) bool { return other.identity == f.identity }):
			order = append(order, f.identity)
		case f.kind != luaKind && slices.ContainsFunc(others, func(other *filter) bool { return other.kind == f.kind }):
			// The RBAC filter of a CUSTOM policy decides nothing.
			if config, isRBAC := f.config.(rbacFilter); !isRBAC || config.GetRules() != nil {
				order = append(order, f.kind)
			}
		}
	}
	if !slices.Contains(order, rbacKind) || !slices.ContainsFunc(others, decidesByRules) {
		order = slices.DeleteFunc(order, func(kind string) bool { return kind == rbacKind })
	}
	return slices.Compact(order)
}

// unchangedOf lists the filters that the other side has with the same config, since two of one kind can change places too.
func unchangedOf(filters, others []*filter) (identities []string) {
	for _, f := range filters {
		if f.kind != rbacKind && slices.ContainsFunc(others, func(other *filter) bool { return other.identity == f.identity }) {
			identities = lists.AppendNew(identities, f.identity)
		}
	}
	return identities
}

func decidesByRules(f *filter) bool {
	config, isRBAC := f.config.(rbacFilter)
	return isRBAC && config.GetRules() != nil
}

const byTime = "decides when a slow server counts as down, and the lab's stubs answer at once"

func whyHidden(changed settings) string {
	switch name := changed.hidden(); {
	case name == "":
		return ""
	case strings.HasSuffix(name, scriptField):
		return "the lab cannot tell all that a script looks at"
	case strings.HasSuffix(name, "timeout"):
		return name + " " + byTime
	case strings.Contains(name, "jwks"):
		return "every JWT provider in the lab trusts the same key"
	default:
		return "no request is sure to show the effect of " + name
	}
}

// tryFilters queues requests for a few routes, with all that the filters are known to look at.
func (plan *Plan) tryFilters(p *pair, found Difference, filters []*filter, changed settings) {
	d, isWanted := plan.note(p, always, found)
	checked := anyOf(lists.Map(p.sides(), (*inside).checked)...)
	d.noteRouted(p, checked)
	if !isWanted {
		return
	}
	var own settings
	for _, f := range filters {
		if f.kind != managerKind {
			own = append(own, f.settings...)
		}
	}
	goals := someRoutes(p.after.within().table, always, p)
	if len(goals) > 0 {
		d.places++
	}
	plan.tryVariants(d, p, slices.Concat([]*condition{checked, not(checked)}, goals), slices.Concat(changed, own))
	if found.What == filterOrder {
		plan.tryRefusals(d, p)
	}
	for _, f := range filters {
		if config, isJWT := f.config.(*jwt.JwtAuthentication); isJWT {
			plan.tryTokens(d, p, providersOf(config), changed)
		} else if f.kind == managerKind && changed != nil {
			plan.tryOddRequests(d, p)
		}
	}
}

// tryVariants queues each goal with and without the headers that the settings name, and with what their scripts look for.
// It adds requests that the policies refuse, and one that no route takes.
func (plan *Plan) tryVariants(d *Difference, p *pair, goals []*condition, of settings) {
	names, scripts := of.allHeaders(), scriptsIn(of)
	variants := []request{{}}
	for _, name := range names {
		sent := listOf(name)
		variants = append(variants, request{header(name): Forged}, request{stubHeaders: sent}, request{header(name): Forged, stubHeaders: sent})
	}
	for _, name := range names {
		plan.tryClaimed(d, p, request{header(name): Forged})
	}
	if strings.Contains(of.String(), "body") {
		variants = append(variants, request{method: "POST", body: anyWord})
	}
	for _, goal := range goals {
		for _, variant := range variants {
			plan.reach(d, p, goal, variant)
		}
	}
	for _, s := range slices.Concat(scripts, p.scriptsReading(names, of)) {
		for _, variant := range s.variants(changedTexts(scripts)) {
			plan.reach(d, p, all(d.touches[p], p.carriesClaims(variant)), variant)
			plan.tryClaimed(d, p, variant)
		}
	}
	admitted, routed := anyOf(lists.Map(p.sides(), admitting)...), anyOf(lists.Map(p.sides(), routing)...)
	for _, goal := range slices.Concat(goals, []*condition{always, not(routed)}) {
		plan.tryPoliciesOn(d, p, goal, names)
	}
	for _, goal := range []*condition{all(not(admitted), routed), all(admitted, not(routed))} {
		if refused, _ := p.find(all(d.touches[p], goal), nil); refused != nil {
			plan.queue(d, p, refused)
		}
	}
}

// tryClaimed is for a request with a header that the JWT filter overwrites with a claim. The value is sent in two other ways.
func (plan *Plan) tryClaimed(d *Difference, p *pair, r request) {
	for _, provider := range p.providers() {
		for _, copied := range provider.GetClaimToHeaders() {
			name, source := header(copied.GetHeaderName()), claim(strings.Split(copied.GetClaimName(), ".")...)
			if r[name] == "" {
				continue
			}
			if r[name] == Forged {
				plan.reach(d, p, all(d.touches[p], accepts(provider), present(source)), nil)
			} else {
				plan.reach(d, p, all(d.touches[p], accepts(provider)), r.with(request{name: "", source: r[name]}))
			}
			// A preflight skips the filter, so the client's header stays and no token counts. Few CORS policies answer this origin.
			plan.reach(d, p, d.touches[p], r.with(preflight("https://"+anyWord+".invalid")).with(request{token: ""}))
		}
	}
}

// scriptsReading returns the scripts outside some settings that read one of the headers, and so may answer otherwise once that changes.
func (p *pair) scriptsReading(names []string, known settings) []script {
	all := scriptsIn(settingsOfKind(p.after.within().filters, luaKind).without(known))
	return slices.DeleteFunc(all, func(s script) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return s.compared[header(name)] != nil })
	})
}

// tryPoliciesOn queues requests that a policy admits or refuses only for one of the headers.
func (plan *Plan) tryPoliciesOn(d *Difference, p *pair, within *condition, names []string) {
	admits := p.after.within().admits
	for _, name := range names {
		without := admits.given(header(name), "")
		for _, goal := range []*condition{all(admits, not(without)), all(without, not(admits))} {
			if without.hash != admits.hash {
				plan.reach(d, p, all(d.touches[p], within, goal), nil)
			}
		}
	}
}

// tryRefusals is for filters that have changed places. It queues requests that a script and a policy or a JWT check would both refuse.
func (plan *Plan) tryRefusals(d *Difference, p *pair) {
	in := p.after.within()
	for _, s := range append(scriptsIn(settingsOfKind(in.filters, luaKind)), script{}) {
		for _, variant := range append(s.variants(nil), request{}) {
			if refused, _ := p.find(not(in.admits), variant.with(request{token: ""})); refused != nil {
				plan.queue(d, p, refused)
			}
			if len(in.providers) == 0 {
				continue
			}
			if base, _ := p.find(accepts(in.providers[0]), variant); base != nil {
				plan.queue(d, p, base.with(request{token: forged}))
			}
		}
	}
}

// carriesClaims asks for a token that is accepted, if a variant has claims.
func (p *pair) carriesClaims(variant request) *condition {
	for a := range variant {
		if strings.HasPrefix(string(a), claimPrefix) {
			return anyOf(lists.Map(p.providers(), accepts)...)
		}
	}
	return always
}

func (p *pair) providers() (all []*jwt.JwtProvider) {
	for _, in := range p.sides() {
		all = append(all, in.providers...)
	}
	return all
}

// tryTokens queues a token of each provider that has changed, and then that token a little wrong.
func (plan *Plan) tryTokens(d *Difference, p *pair, providers []*jwt.JwtProvider, changed settings) {
	old, now := p.before.within(), p.after.within()
	plan.reach(d, p, all(old.admits, not(now.admits)), nil)
	plan.reach(d, p, all(now.admits, not(old.admits)), nil)
	for _, provider := range providers {
		own := settingsOf(provider).String()
		isIn := func(in *inside) bool {
			return slices.ContainsFunc(in.providers, func(other *jwt.JwtProvider) bool { return settingsOf(other).String() == own })
		}
		if isIn(old) && isIn(now) && provider != providers[0] {
			continue
		}
		// The first goes where a token is needed, and the second where any request may.
		needed, _ := p.witness(all(accepts(provider), not(anyOf(old.admits, now.admits).given(token, ""))), nil)
		anywhere, _ := p.witness(all(accepts(provider), anyOf(old.admits, now.admits).given(token, "")), nil)
		for _, base := range []request{needed, anywhere} {
			if base == nil {
				continue
			}
			for _, variant := range tokenVariants(provider, p.providers()) {
				plan.queue(d, p, base.with(variant))
			}
			for _, name := range changed.headers() {
				plan.queue(d, p, base.with(request{header(name): Forged}))
			}
		}
	}
}

// oddPaths are spellings that a connection manager may or may not normalize.
var oddPaths = []func(string) string{
	func(p string) string { return "/" + p },
	func(p string) string { return "/" + anyWord + "/.." + p },
	func(p string) string { return "/" + anyWord + "%2F.." + p },
	func(p string) string { return p + "%2Fx" },
	func(p string) string { return p + ";x" },
}

var oddHeaders = []request{
	{forwardedFor: "10.0.0.1"}, {forwardedFor: "10.0.0.1,10.0.0.2,10.0.0.3,10.0.0.4"}, {"x-forwarded-proto": "https"},
	{"x-forwarded-client-cert": "URI=spiffe://cluster.local/ns/forged/sa/forged"}, {"x_user": Forged}, {"x-envoy-internal": "true"},
	{stubHeaders: listOf("server")}, {from: "10.0.0.1"},
}

// tryOddRequests is for the connection manager, which decides what path and what address the policies see.
func (plan *Plan) tryOddRequests(d *Difference, p *pair) {
	old, now := p.before.within(), p.after.within()
	routed := anyOf(old.table.routed, now.table.routed)
	for _, goal := range []*condition{all(not(old.admits), not(now.admits), old.admits.given(path, "/"+anyWord)), not(old.admits), old.admits} {
		base, _ := p.find(all(goal, routed), nil)
		if base == nil {
			continue
		}
		for _, spell := range oddPaths {
			plan.queue(d, p, base.with(request{path: spell(base.get(path))}))
		}
		plan.queue(d, p, base.with(request{authority: withoutPort(base[authority]) + "."}))
		for _, variant := range oddHeaders {
			plan.queue(d, p, base.with(variant))
		}
	}
}
