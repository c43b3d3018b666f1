package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	tcpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// inside is what a request meets once it is through an entrance.
type inside struct {
	// filters is in order, from the listener's to the last before the router.
	filters []*filter
	// named holds the HTTP filters, with the names by which a route can mean them.
	named     []namedFilter
	ruleSets  []ruleSet
	providers []*jwt.JwtProvider
	// servers holds the clusters that the filters call.
	servers []string
	// admits holds for the requests that the JWT and RBAC filters let by.
	admits *condition
	// surely is admits, whether or not the other filters remove the headers that they name.
	surely *condition
	table  *table
}

// filter is a listener, network or HTTP filter, or a TLS context.
type filter struct {
	// kind is the name of the config's type without its package, such as ExtAuthz.
	kind     string
	config   proto.Message
	settings settings
	identity string
	// headers lists those that its settings or its script name.
	headers []string
	// servers holds the clusters that it calls.
	servers []string
}

type namedFilter struct {
	name string
	*filter
}

// keysBeside gives each HTTP filter's name the key that its counterpart on the other side gets too.
// That is the filter with the same config, or else the one in the same place among the rest of its kind.
func (in *inside) keysBeside(other *inside) map[string]string {
	keys, counts := map[string]string{}, map[string]int{}
	for _, f := range in.named {
		group := f.kind + " "
		if slices.ContainsFunc(other.named, func(twin namedFilter) bool { return twin.identity == f.identity }) {
			group += fmt.Sprintf("%x-", uint32(hashOf(f.identity)))
		}
		counts[group]++
		keys[f.name] = cmp.Or(keys[f.name], fmt.Sprint(group, counts[group]))
	}
	return keys
}

// cache holds what the filter chains of a config have in common.
type cache struct {
	filters  map[string]*filter
	ruleSets map[readKey][]ruleSet
	tables   map[readKey]*table
	clusters map[string]*cluster.Cluster
}

type readKey struct {
	config  proto.Message
	context string
}

func newCache() cache {
	return cache{
		filters: map[string]*filter{}, ruleSets: map[readKey][]ruleSet{}, tables: map[readKey]*table{},
		clusters: map[string]*cluster.Cluster{},
	}
}

// observers decide nothing about a request. The other filters are compared.
var observers = []string{
	"io.istio.", "istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange.", "envoy.extensions.filters.http.grpc_stats.",
	"envoy.extensions.filters.listener.tls_inspector.", "envoy.extensions.filters.listener.http_inspector.",
	"envoy.extensions.filters.listener.original_dst.",
}

// readFilter returns nil for an observer. disabled says when the filter is off, and is "" if it never is.
func (s *side) readFilter(name string, config *anypb.Any, disabled string) *filter {
	if config == nil {
		config = proxyconfig.Named(s.config.Extensions, name).GetTypedConfig()
	}
	key := disabled + config.GetTypeUrl() + string(config.GetValue())
	if f, known := s.filters[key]; known {
		return f
	}
	typeName := cmp.Or(proxyconfig.TypeName(config), name)
	var f *filter
	if !slices.ContainsFunc(observers, func(prefix string) bool { return strings.HasPrefix(typeName, prefix) }) {
		f = &filter{kind: typeName[strings.LastIndex(typeName, ".")+1:]}
		f.config, _ = proxyconfig.Unpack(config) // A type that the lab does not link is compared as it is packed.
		if _, isRBAC := f.config.(rbacFilter); !isRBAC || usesMatcher(f.config) {
			f.settings = settingsOf(config)
		}
		if disabled != "" {
			f.settings = append(f.settings, shown("disabled", disabled))
		}
		f.servers = s.serversIn(f.settings)
		f.settings = append(f.settings, s.waysTo(f.servers)...)
		f.identity, f.headers = f.kind+"\n"+f.settings.String(), f.settings.allHeaders()
	}
	s.filters[key] = f
	return f
}

// usesMatcher is true of an RBAC filter with a matcher tree, which is not read as rules.
func usesMatcher(config proto.Message) bool {
	m := config.ProtoReflect()
	field := m.Descriptor().Fields().ByName("matcher")
	return field != nil && m.Has(field)
}

// within reads the entrance's filters and routes, once.
func (e *entrance) within() *inside {
	if e.inside != nil {
		return e.inside
	}
	in := &inside{}
	e.inside = in
	routes, r := e.readFilters(), reader{}
	for _, f := range in.filters {
		if config, isJWT := f.config.(*jwt.JwtAuthentication); isJWT {
			in.providers = append(in.providers, providersOf(config)...)
		}
		for _, server := range f.servers {
			in.servers = addSome(in.servers, server)
		}
		r.readsProxyHeader = r.readsProxyHeader || f.kind == "ProxyProtocol"
	}
	r.verified = anyOf(lists.Map(in.providers, accepts)...)
	if manager := proxyconfig.Manager(e.chain); manager != nil {
		r.forwardedCopies = int(manager.GetXffNumTrustedHops())
		if !manager.GetUseRemoteAddress().GetValue() {
			r.forwardedCopies++
		}
	}
	context := fmt.Sprint(r.verified.hash, r.forwardedCopies, r.readsProxyHeader, e.fixed)
	for _, f := range in.filters {
		if config, isRBAC := f.config.(rbacFilter); isRBAC {
			in.ruleSets = append(in.ruleSets, e.readRules(r, config, readKey{f.config, context})...)
		}
	}
	key := readKey{routes, context}
	if e.side.tables[key] == nil {
		e.side.tables[key] = r.table(routes, e.side.name, e.fixed)
	}
	in.table = e.side.tables[key]
	var passing []*condition
	for _, f := range in.named {
		if config, isJWT := f.config.(*jwt.JwtAuthentication); isJWT {
			passing = append(passing, in.table.passes(f.name, config).givenAll(e.fixed))
		}
	}
	in.admits = all(append(passing, lists.Map(in.ruleSets, ruleSet.admits)...)...)
	in.surely = in.admits
	for _, f := range in.filters {
		for _, name := range f.headers {
			if without := in.admits.given(header(name), ""); without.hash != in.admits.hash {
				in.surely = all(in.surely, without)
			}
		}
	}
	return in
}

func (e *entrance) readRules(r reader, config rbacFilter, key readKey) []ruleSet {
	sets, known := e.side.ruleSets[key]
	if !known {
		sets = r.ruleSets(config)
		for _, set := range sets {
			for i, each := range set.rules {
				set.rules[i].matches = each.matches.givenAll(e.fixed)
				if each.withClaims != nil {
					set.rules[i].withClaims = each.withClaims.givenAll(e.fixed)
				}
			}
		}
		e.side.ruleSets[key] = sets
	}
	return sets
}

// readFilters returns the chain's route table. A TCP proxy gets one with a single route, since it carries the lab's requests too.
func (e *entrance) readFilters() *route.RouteConfiguration {
	in := e.inside
	add := func(name string, config *anypb.Any, disabled string) *filter {
		f := e.side.readFilter(name, config, disabled)
		if f != nil {
			in.filters = append(in.filters, f)
		}
		return f
	}
	for _, each := range e.listener.GetListenerFilters() {
		add(each.GetName(), each.GetTypedConfig(), settingsOf(each.GetFilterDisabled()).String())
	}
	if socket := e.chain.GetTransportSocket(); socket != nil {
		add(socket.GetName(), socket.GetTypedConfig(), "")
	}
	routes := &route.RouteConfiguration{}
	for _, each := range e.chain.GetFilters() {
		if f := add(each.GetName(), each.GetTypedConfig(), ""); f != nil {
			if proxy, isTCP := f.config.(*tcpproxy.TcpProxy); isTCP {
				routes = tcpRoutes(proxy)
			}
		}
	}
	manager := proxyconfig.Manager(e.chain)
	for _, each := range manager.GetHttpFilters() {
		disabled := ""
		if each.GetDisabled() {
			disabled = "true"
		}
		if f := add(each.GetName(), each.GetTypedConfig(), disabled); f != nil {
			in.named = append(in.named, namedFilter{each.GetName(), f})
		}
	}
	return cmp.Or(manager.GetRouteConfig(), proxyconfig.Named(e.side.config.Routes, manager.GetRds().GetRouteConfigName()), routes)
}

func tcpRoutes(proxy *tcpproxy.TcpProxy) *route.RouteConfiguration {
	name := proxy.GetCluster()
	if weighted := proxy.GetWeightedClusters().GetClusters(); len(weighted) > 0 {
		name = weighted[0].GetName()
	}
	return &route.RouteConfiguration{VirtualHosts: []*route.VirtualHost{{Domains: []string{"*"}, Routes: []*route.Route{{
		Match:  &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{Prefix: "/"}},
		Action: &route.Route_Route{Route: &route.RouteAction{ClusterSpecifier: &route.RouteAction_Cluster{Cluster: name}}},
	}}}}}
}

// checked holds for the requests that a CUSTOM policy sends to its server, or for all if there is no such policy.
func (in *inside) checked() *condition {
	var parts []*condition
	for _, set := range in.ruleSets {
		if strings.HasPrefix(set.action, custom) {
			parts = append(parts, matchesAny(set.rules))
		}
	}
	return anyOf(append(parts, truth(parts == nil))...)
}
