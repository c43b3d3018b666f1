package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	tcpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// inside is what a request meets once it is through an entrance.
type inside struct {
	// filters is in order, from the listener's to the last before the router.
	filters []*filter
	// filterKeys gives, for an HTTP filter's name, its type and its place among those of that type.
	filterKeys map[string]string
	ruleSets   []ruleSet
	providers  []*jwt.JwtProvider
	// servers holds the clusters that the filters call.
	servers []string
	// admits holds for the requests that the JWT and RBAC filters let by.
	admits *condition
	table  *table
}

// filter is a listener, network or HTTP filter, or a TLS context.
type filter struct {
	// kind is the name of the config's type without its package, such as ExtAuthz.
	kind     string
	config   proto.Message
	settings settings
	identity string
}

// cache holds what the filter chains of a config have in common.
type cache struct {
	filters  map[string]*filter
	ruleSets map[readKey][]ruleSet
	tables   map[readKey]*table
	clusters map[string]bool
}

type readKey struct {
	config  proto.Message
	context string
}

func newCache() cache {
	return cache{filters: map[string]*filter{}, ruleSets: map[readKey][]ruleSet{}, tables: map[readKey]*table{}, clusters: map[string]bool{}}
}

// observers decide nothing about a request. The other filters are compared.
var observers = []string{
	"io.istio.", "istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange.", "envoy.extensions.filters.http.grpc_stats.",
	"envoy.extensions.filters.listener.tls_inspector.", "envoy.extensions.filters.listener.http_inspector.",
	"envoy.extensions.filters.listener.original_dst.",
}

// readFilter returns nil for an observer.
func (s *side) readFilter(name string, config *anypb.Any, disabled bool) *filter {
	if config == nil {
		config = proxyconfig.Named(s.config.Extensions, name).GetTypedConfig()
	}
	key := fmt.Sprint(disabled, config.GetTypeUrl()) + string(config.GetValue())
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
		if disabled {
			f.settings = append(f.settings, setting{"disabled", "disabled", "true", true})
		}
		f.identity = f.kind + "\n" + f.settings.String()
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

func (s *side) hasCluster(name string) bool {
	if len(s.clusters) == 0 {
		for _, c := range s.config.Clusters {
			s.clusters[c.GetName()] = true
		}
	}
	return s.clusters[name]
}

// within reads the entrance's filters and routes, once.
func (e *entrance) within() *inside {
	if e.inside != nil {
		return e.inside
	}
	in := &inside{filterKeys: map[string]string{}}
	e.inside = in
	routes, r := e.readFilters(), reader{}
	var passing []*condition
	for _, f := range in.filters {
		if config, isJWT := f.config.(*jwt.JwtAuthentication); isJWT {
			in.providers = append(in.providers, providersOf(config)...)
			passing = append(passing, passes(config).givenAll(e.fixed))
		}
		in.addServers(e.side, f.settings)
	}
	r.verified = anyOf(each(in.providers, accepts)...)
	if manager := proxyconfig.Manager(e.chain); manager != nil {
		r.forwardedCopies = int(manager.GetXffNumTrustedHops())
		if !manager.GetUseRemoteAddress().GetValue() {
			r.forwardedCopies++
		}
	}
	context := fmt.Sprint(r.verified.hash, r.forwardedCopies, e.fixed)
	for _, f := range in.filters {
		if config, isRBAC := f.config.(rbacFilter); isRBAC {
			in.ruleSets = append(in.ruleSets, e.readRules(r, config, readKey{f.config, context})...)
		}
	}
	in.admits = all(append(passing, each(in.ruleSets, ruleSet.admits)...)...)
	key := readKey{routes, context}
	if e.side.tables[key] == nil {
		e.side.tables[key] = r.table(routes, e.side.name, e.fixed)
	}
	in.table = e.side.tables[key]
	return in
}

func (e *entrance) readRules(r reader, config rbacFilter, key readKey) []ruleSet {
	sets, known := e.side.ruleSets[key]
	if !known {
		sets = r.ruleSets(config)
		for _, set := range sets {
			for i := range set.rules {
				set.rules[i].matches = set.rules[i].matches.givenAll(e.fixed)
			}
		}
		e.side.ruleSets[key] = sets
	}
	return sets
}

// readFilters returns the chain's route table. A TCP proxy gets one with a single route, since it carries the lab's requests too.
func (e *entrance) readFilters() *route.RouteConfiguration {
	in, counts := e.inside, map[string]int{}
	add := func(name string, config *anypb.Any, disabled bool) *filter {
		f := e.side.readFilter(name, config, disabled)
		if f != nil {
			in.filters = append(in.filters, f)
		}
		return f
	}
	for _, each := range e.listener.GetListenerFilters() {
		add(each.GetName(), each.GetTypedConfig(), false)
	}
	if socket := e.chain.GetTransportSocket(); socket != nil {
		add(socket.GetName(), socket.GetTypedConfig(), false)
	}
	routes := &route.RouteConfiguration{}
	for _, each := range e.chain.GetFilters() {
		if f := add(each.GetName(), each.GetTypedConfig(), false); f != nil {
			if proxy, isTCP := f.config.(*tcpproxy.TcpProxy); isTCP {
				routes = tcpRoutes(proxy)
			}
		}
	}
	manager := proxyconfig.Manager(e.chain)
	for _, each := range manager.GetHttpFilters() {
		if f := add(each.GetName(), each.GetTypedConfig(), each.GetDisabled()); f != nil {
			counts[f.kind]++
			in.filterKeys[each.GetName()] = cmp.Or(in.filterKeys[each.GetName()], fmt.Sprint(f.kind, " ", counts[f.kind]))
		}
	}
	return cmp.Or(manager.GetRouteConfig(), proxyconfig.Named(e.side.config.Routes, manager.GetRds().GetRouteConfigName()), routes)
}

func tcpRoutes(proxy *tcpproxy.TcpProxy) *route.RouteConfiguration {
	cluster := proxy.GetCluster()
	if weighted := proxy.GetWeightedClusters().GetClusters(); len(weighted) > 0 {
		cluster = weighted[0].GetName()
	}
	return &route.RouteConfiguration{VirtualHosts: []*route.VirtualHost{{Domains: []string{"*"}, Routes: []*route.Route{{
		Match:  &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{Prefix: "/"}},
		Action: &route.Route_Route{Route: &route.RouteAction{ClusterSpecifier: &route.RouteAction_Cluster{Cluster: cluster}}},
	}}}}}
}

// addServers notes the clusters that a filter's config or its script names.
func (in *inside) addServers(s *side, of settings) {
	for _, each := range of {
		switch each.field {
		case "cluster", "cluster_name":
			if !strings.Contains(each.path, "jwks") && !strings.Contains(each.path, "sds") {
				in.servers = addSome(in.servers, each.value)
			}
		case "target_uri":
			in.servers = addSome(in.servers, "google_grpc|"+each.value)
		case scriptField:
			for _, text := range readScript(each.value).texts {
				if s.hasCluster(text) {
					in.servers = addSome(in.servers, text)
				}
			}
		}
	}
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
