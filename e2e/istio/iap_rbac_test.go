package istio

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	rbac "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	httprbac "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcprbac "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/rbac/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/e2e/internal/istiogen"
)

// rbacToken holds the claims of a verified token.
type rbacToken map[string]string

// rbacRequest evaluates Envoy's RBAC rules for one request. A matcher that it does not know fails the test.
type rbacRequest struct {
	t     *testing.T
	port  uint32
	token rbacToken
}

func listenerOn(t *testing.T, config *istiogen.Config, port uint32) *listener.Listener {
	t.Helper()
	i := slices.IndexFunc(config.Listeners, func(l *listener.Listener) bool { return l.GetAddress().GetSocketAddress().GetPortValue() == port })
	if i < 0 {
		t.Fatalf("nothing listens on port %d", port)
	}
	return config.Listeners[i]
}

func (r rbacRequest) isAdmittedBy(config *istiogen.Config) bool {
	for _, filter := range listenerOn(r.t, config, r.port).GetFilterChains()[0].GetFilters() {
		if !r.passes(filter.GetTypedConfig()) {
			return false
		}
	}
	return true
}

func (r rbacRequest) passes(config *anypb.Any) bool {
	filter, err := config.UnmarshalNew()
	if err != nil {
		r.t.Fatal(err)
	}
	switch filter := filter.(type) {
	case *hcm.HttpConnectionManager:
		return allOf(filter.GetHttpFilters(), func(f *hcm.HttpFilter) bool { return r.passes(f.GetTypedConfig()) })
	case *httprbac.RBAC:
		return r.passesRules(filter.GetRules())
	case *tcprbac.RBAC:
		return r.passesRules(filter.GetRules())
	default:
		return true
	}
}

func allOf[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func (r rbacRequest) passesRules(rules *rbac.RBAC) bool {
	matched := false
	for _, policy := range rules.GetPolicies() {
		matched = matched || slices.ContainsFunc(policy.GetPermissions(), r.needs) && slices.ContainsFunc(policy.GetPrincipals(), r.is)
	}
	return rules == nil || matched == (rules.GetAction() == rbac.RBAC_ALLOW)
}

func (r rbacRequest) needs(permission *rbac.Permission) bool {
	switch rule := permission.GetRule().(type) {
	case *rbac.Permission_Any:
		return true
	case *rbac.Permission_AndRules:
		return allOf(rule.AndRules.GetRules(), r.needs)
	case *rbac.Permission_OrRules:
		return slices.ContainsFunc(rule.OrRules.GetRules(), r.needs)
	case *rbac.Permission_DestinationPort:
		return rule.DestinationPort == r.port
	}
	r.t.Fatalf("unknown permission %v", permission)
	return false
}

func (r rbacRequest) is(principal *rbac.Principal) bool {
	switch id := principal.GetIdentifier().(type) {
	case *rbac.Principal_Any:
		return true
	case *rbac.Principal_AndIds:
		return allOf(id.AndIds.GetIds(), r.is)
	case *rbac.Principal_OrIds:
		return slices.ContainsFunc(id.OrIds.GetIds(), r.is)
	case *rbac.Principal_NotId:
		return !r.is(id.NotId)
	case *rbac.Principal_Metadata:
		metadata := id.Metadata //nolint:staticcheck // Istio still generates it
		if path := metadata.GetPath(); metadata.GetFilter() == iapJWTFilter && len(path) == 2 && path[0].GetKey() == "payload" {
			claim, present := r.token[path[1].GetKey()]
			return present && r.matches(metadata.GetValue(), claim)
		}
	}
	r.t.Fatalf("unknown principal %v", principal)
	return false
}

func (r rbacRequest) matches(value *matcher.ValueMatcher, claim string) bool {
	text := value.GetStringMatch()
	switch {
	case value.GetOrMatch() != nil:
		return slices.ContainsFunc(value.GetOrMatch().GetValueMatchers(), func(v *matcher.ValueMatcher) bool { return r.matches(v, claim) })
	case value.GetListMatch() != nil:
		return false // the claims here are strings
	case text.GetExact() != "":
		return claim == text.GetExact()
	case text.GetPrefix() != "":
		return strings.HasPrefix(claim, text.GetPrefix())
	case text.GetSafeRegex() != nil:
		return regexp.MustCompile("^(?:" + text.GetSafeRegex().GetRegex() + ")$").MatchString(claim)
	}
	r.t.Fatalf("unknown matcher %v", value)
	return false
}
