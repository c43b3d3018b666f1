package probe

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rbac "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// The actions of policies. That of a CUSTOM policy is followed by its provider.
const (
	allow  = "ALLOW"
	deny   = "DENY"
	custom = "CUSTOM"
)

// rule is one policy of an RBAC filter, which is one rule of an AuthorizationPolicy.
type rule struct {
	name    string
	matches *condition
	// withClaims is what a rule that tests claims would match behind a JWT filter. It is nil if the chain has one.
	withClaims *condition
}

// ruleSet is the rules of one RBAC filter.
type ruleSet struct {
	action string
	rules  []rule
}

// rbacFilter is the HTTP or the network filter.
type rbacFilter interface {
	GetRules() *rbac.RBAC
	GetShadowRules() *rbac.RBAC
	GetShadowRulesStatPrefix() string
}

// istioRule matches the name that istiod gives a rule: its provider, namespace, policy and index.
var istioRule = regexp.MustCompile(`^(?:istio-ext-authz-?(.*?)-)?ns\[(.*)\]-policy\[(.*)\]-rule\[(\d+)\]`)

// reader holds what the conditions of a filter chain depend on.
type reader struct {
	// verified holds if a JWT filter accepts the request's token, and so its claims count.
	verified *condition
	// forwardedCopies is the place of the client's address in x-forwarded-for, from the right, or 0 if that header does not count.
	forwardedCopies int
	// readsProxyHeader is true if the listener believes a PROXY header.
	readsProxyHeader bool
}

// believed tests a port or an address of the connection, or the one that a PROXY header claims in its place.
func (r reader) believed(own, claimed attribute, holds func(attribute) *condition) *condition {
	if !r.readsProxyHeader {
		return holds(own)
	}
	isClaimed := all(present(proxyHeader), present(claimed))
	return anyOf(all(not(isClaimed), holds(own)), all(isClaimed, holds(claimed)))
}

func (r reader) ports(start, end int64) *condition {
	return r.believed(podPort, claimedPort, func(a attribute) *condition { return inRange(a, start, end) })
}

func (r reader) client(block *core.CidrRange) *condition {
	return r.believed(from, claimedFrom, func(a attribute) *condition { return addressCondition(a, block, 0) })
}

// ruleSets leaves out what decides nothing: AUDIT policies and dry runs.
func (r reader) ruleSets(filter rbacFilter) []ruleSet {
	var sets []ruleSet
	if rules := filter.GetRules(); rules != nil && rules.GetAction() != rbac.RBAC_LOG {
		sets = append(sets, ruleSet{rules.GetAction().String(), r.rules(rules)})
	}
	if filter.GetShadowRulesStatPrefix() != "istio_ext_authz_" {
		return sets
	}
	for _, each := range r.rules(filter.GetShadowRules()) {
		action := custom
		if parts := istioRule.FindStringSubmatch(each.name); parts != nil {
			action = strings.TrimSpace(custom + " " + parts[1])
		}
		if len(sets) == 0 || sets[len(sets)-1].action != action {
			sets = append(sets, ruleSet{action: action})
		}
		sets[len(sets)-1].rules = append(sets[len(sets)-1].rules, each)
	}
	return sets
}

func (r reader) rules(config *rbac.RBAC) []rule {
	var rules []rule
	for _, name := range slices.Sorted(maps.Keys(config.GetPolicies())) {
		policy := config.GetPolicies()[name]
		read := rule{name: name, matches: r.policy(policy)}
		if r.verified == never && bytes.Contains(proxyconfig.Bytes(policy), []byte(jwtFilter)) {
			trusting := r
			trusting.verified = is(token, valid)
			read.withClaims = trusting.policy(policy)
		}
		rules = append(rules, read)
	}
	return rules
}

func (r reader) policy(p *rbac.Policy) *condition {
	matches := all(anyOf(lists.Map(p.GetPermissions(), r.permission)...), anyOf(lists.Map(p.GetPrincipals(), r.principal)...))
	if p.GetCondition() != nil {
		return all(matches, unknown(settingsOf(p.GetCondition()).String()))
	}
	return matches
}

func matchesAny(rules []rule) *condition {
	return anyOf(lists.Map(rules, func(r rule) *condition { return r.matches })...)
}

// admits is true of every request for a CUSTOM policy, whose server decides.
func (s ruleSet) admits() *condition {
	switch s.action {
	case allow:
		return matchesAny(s.rules)
	case deny:
		return not(matchesAny(s.rules))
	}
	return always
}

// serverName is tested as the host, which the lab sends as the server name too.
func serverName(m *matcher.StringMatcher) *condition {
	return all(is(scheme, "https"), stringTest(authority, m).condition())
}

//nolint:staticcheck // istiod still writes metadata.
func (r reader) permission(p *rbac.Permission) *condition {
	switch rule := p.GetRule().(type) {
	case *rbac.Permission_Any:
		return always
	case *rbac.Permission_AndRules:
		return all(lists.Map(rule.AndRules.GetRules(), r.permission)...)
	case *rbac.Permission_OrRules:
		return anyOf(lists.Map(rule.OrRules.GetRules(), r.permission)...)
	case *rbac.Permission_NotRule:
		return not(r.permission(rule.NotRule))
	case *rbac.Permission_Header:
		return headerCondition(rule.Header)
	case *rbac.Permission_UrlPath:
		return stringTest(path, rule.UrlPath.GetPath()).condition()
	case *rbac.Permission_UriTemplate:
		return templateCondition(rule.UriTemplate)
	case *rbac.Permission_DestinationPort:
		return r.ports(int64(rule.DestinationPort), int64(rule.DestinationPort)+1)
	case *rbac.Permission_DestinationPortRange:
		return r.ports(int64(rule.DestinationPortRange.GetStart()), int64(rule.DestinationPortRange.GetEnd()))
	case *rbac.Permission_RequestedServerName:
		return serverName(rule.RequestedServerName)
	case *rbac.Permission_Metadata:
		return r.metadata(rule.Metadata)
	}
	return unknown(settingsOf(p).String())
}

//nolint:staticcheck // istiod still writes metadata, and EnvoyFilters use source_ip.
func (r reader) principal(p *rbac.Principal) *condition {
	switch id := p.GetIdentifier().(type) {
	case *rbac.Principal_Any:
		return always
	case *rbac.Principal_AndIds:
		return all(lists.Map(id.AndIds.GetIds(), r.principal)...)
	case *rbac.Principal_OrIds:
		return anyOf(lists.Map(id.OrIds.GetIds(), r.principal)...)
	case *rbac.Principal_NotId:
		return not(r.principal(id.NotId))
	case *rbac.Principal_Header:
		return headerCondition(id.Header)
	case *rbac.Principal_UrlPath:
		return stringTest(path, id.UrlPath.GetPath()).condition()
	case *rbac.Principal_Authenticated_:
		if id.Authenticated.GetPrincipalName() == nil {
			return present(principal)
		}
		return stringTest(principal, id.Authenticated.GetPrincipalName()).condition()
	case *rbac.Principal_FilterState:
		if id.FilterState.GetKey() == "io.istio.peer_principal" {
			return stringTest(principal, id.FilterState.GetStringMatch()).condition()
		}
	case *rbac.Principal_DirectRemoteIp:
		return addressCondition(from, id.DirectRemoteIp, 0)
	case *rbac.Principal_SourceIp:
		return r.client(id.SourceIp)
	case *rbac.Principal_RemoteIp:
		if r.forwardedCopies == 0 {
			return r.client(id.RemoteIp)
		}
		forwarded := addressCondition(forwardedFor, id.RemoteIp, r.forwardedCopies)
		return anyOf(all(r.client(id.RemoteIp), is(forwardedFor, "")), forwarded)
	case *rbac.Principal_Metadata:
		return r.metadata(id.Metadata)
	}
	return unknown(settingsOf(p).String())
}

const jwtFilter = "envoy.filters.http.jwt_authn"

// metadata reads a test of a claim. The first key is the one under which the JWT filter keeps the payload.
func (r reader) metadata(m *matcher.MetadataMatcher) *condition {
	if m.GetFilter() != jwtFilter || len(m.GetPath()) < 2 {
		return unknown(settingsOf(m).String())
	}
	keys := lists.Map(m.GetPath()[1:], (*matcher.MetadataMatcher_PathSegment).GetKey)
	return differ(all(valueCondition(claim(keys...), m.GetValue(), false), r.verified), truth(m.GetInvert()))
}
