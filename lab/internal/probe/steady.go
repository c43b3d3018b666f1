package probe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extauthz "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	fault "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// This file takes chance and time out of a config, so that a request gets the same answer on every run.

const (
	labHeaders = "x-meshpatch-lab-"
	// drawHeader picks among weighted clusters, with a number below draws. Without it a request goes to the first.
	drawHeader attribute = labHeaders + "draw"
	draws                = 1000
	// mirrorHeader tells the backend's stub which clusters would get a copy, since Envoy sends those in its own time.
	mirrorHeader = labHeaders + "mirror"
)

// Steady returns the config for Envoy to run. A request picks among weighted clusters, and no rate limit, delay or random fault applies.
func Steady(config *proxyconfig.Config) *proxyconfig.Config { return rewrite(config, true) }

// withMirrors turns what Steady did with a route's mirrors back into calls.
func withMirrors(a *labreport.Answer) *labreport.Answer {
	if a.Backend == nil {
		return a
	}
	for _, cluster := range a.Backend.Headers[mirrorHeader] {
		a.Calls = append(a.Calls, labreport.Call{Host: Short(cluster), Cluster: cluster, Method: a.Backend.Method, Path: a.Backend.Path, Mirror: true})
	}
	delete(a.Backend.Headers, mirrorHeader)
	return a
}

// rewrite keeps, unless it is to drop, what requests cannot show. A change in that must still be seen.
func rewrite(config *proxyconfig.Config, drop bool) *proxyconfig.Config {
	if config == nil {
		return nil
	}
	config = config.Clone()
	for _, table := range config.Routes {
		steadyRoutes(table, drop)
	}
	for _, l := range config.Listeners {
		for _, chain := range proxyconfig.FilterChains(l) {
			chain.Filters = slices.DeleteFunc(chain.Filters, func(f *listener.Filter) bool { return drop && isRateLimit(proxyconfig.TypeName(f.GetTypedConfig())) })
			for _, f := range chain.GetFilters() {
				steadyFilter(f, drop)
			}
		}
	}
	return config
}

func isRateLimit(typeName string) bool { return strings.Contains(typeName, ".local_ratelimit.") }

func steadyFilter(f *listener.Filter, drop bool) {
	config, _ := proxyconfig.Unpack(f.GetTypedConfig()) // Envoy says what is wrong with it.
	switch typed := config.(type) {
	case *hcm.HttpConnectionManager:
		steadyRoutes(typed.GetRouteConfig(), drop)
		typed.HttpFilters = slices.DeleteFunc(typed.HttpFilters, func(f *hcm.HttpFilter) bool { return drop && isRateLimit(proxyconfig.TypeName(f.GetTypedConfig())) })
		if drop {
			for _, each := range typed.GetHttpFilters() {
				steadyAuth(each)
			}
		}
	case *tcpproxy.TcpProxy:
		if weighted := typed.GetWeightedClusters(); drop && len(weighted.GetClusters()) > 0 {
			weighted.Clusters = weighted.Clusters[:1]
		}
	default:
		return
	}
	f.ConfigType = &listener.Filter_TypedConfig{TypedConfig: proxyconfig.Pack(config)}
}

// steadyAuth waits for an auth server's stub, which a short timeout would race with.
func steadyAuth(f *hcm.HttpFilter) {
	config, _ := proxyconfig.Unpack(f.GetTypedConfig()) // Envoy says what is wrong with it.
	auth, isAuth := config.(*extauthz.ExtAuthz)
	if !isAuth {
		return
	}
	if service := auth.GetGrpcService(); service != nil {
		service.Timeout = durationpb.New(time.Minute)
	}
	// Envoy rejects a server without one.
	if server := auth.GetHttpService().GetServerUri(); server.GetTimeout() != nil {
		server.Timeout = durationpb.New(time.Minute)
	}
	f.ConfigType = &hcm.HttpFilter_TypedConfig{TypedConfig: proxyconfig.Pack(auth)}
}

func steadyRoutes(table *route.RouteConfiguration, drop bool) {
	for _, h := range table.GetVirtualHosts() {
		var routes []*route.Route
		for _, r := range h.GetRoutes() {
			steadyMirrors(r)
			if drop {
				steadyFaults(r)
			}
			routes = append(routes, split(r)...)
		}
		h.Routes = routes
	}
}

func steadyMirrors(r *route.Route) {
	action := r.GetRoute()
	if action == nil {
		return
	}
	for _, mirror := range action.GetRequestMirrorPolicies() {
		if share := mirror.GetRuntimeFraction(); share == nil || share.GetDefaultValue().GetNumerator() > 0 {
			r.RequestHeadersToAdd = append(r.RequestHeadersToAdd, &core.HeaderValueOption{Header: &core.HeaderValue{Key: mirrorHeader, Value: mirror.GetCluster()}})
		}
	}
	action.RequestMirrorPolicies = nil
}

var wholes = map[envoytype.FractionalPercent_DenominatorType]uint32{
	envoytype.FractionalPercent_HUNDRED: 100, envoytype.FractionalPercent_TEN_THOUSAND: 10_000, envoytype.FractionalPercent_MILLION: 1_000_000,
}

func steadyFaults(r *route.Route) {
	for name, config := range r.GetTypedPerFilterConfig() {
		var injected fault.HTTPFault
		if config.UnmarshalTo(&injected) != nil {
			continue
		}
		injected.Delay = nil
		if share := injected.GetAbort().GetPercentage(); share.GetNumerator() < wholes[share.GetDenominator()] {
			injected.Abort = nil
		}
		r.TypedPerFilterConfig[name] = proxyconfig.Pack(&injected)
	}
}

// split gives each weighted cluster a route for its share of the draws. The first by name comes last, and takes the rest.
func split(r *route.Route) []*route.Route {
	clusters := slices.Clone(r.GetRoute().GetWeightedClusters().GetClusters())
	slices.SortStableFunc(clusters, func(a, b *route.WeightedCluster_ClusterWeight) int { return cmp.Compare(a.GetName(), b.GetName()) })
	var total, passed int64
	for _, c := range clusters {
		total += int64(c.GetWeight().GetValue())
	}
	if total == 0 {
		return []*route.Route{r}
	}
	var routes []*route.Route
	for _, c := range clusters {
		if c.GetWeight().GetValue() == 0 {
			continue
		}
		share := &envoytype.Int64Range{Start: passed * draws / total}
		passed += int64(c.GetWeight().GetValue())
		share.End = max(passed*draws/total, share.Start+1)
		only, alone := proto.CloneOf(r), proto.CloneOf(c)
		alone.Weight = wrapperspb.UInt32(1)
		only.GetRoute().GetWeightedClusters().Clusters = []*route.WeightedCluster_ClusterWeight{alone}
		if proto.Equal(alone, &route.WeightedCluster_ClusterWeight{Name: c.GetName(), Weight: alone.Weight}) {
			only.GetRoute().ClusterSpecifier = &route.RouteAction_Cluster{Cluster: c.GetName()}
		}
		if routes != nil {
			only.Match = cmp.Or(only.Match, &route.RouteMatch{})
			only.Match.Headers = append(only.Match.Headers,
				&route.HeaderMatcher{Name: string(drawHeader), HeaderMatchSpecifier: &route.HeaderMatcher_RangeMatch{RangeMatch: share}})
		}
		routes = append(routes, only)
	}
	slices.Reverse(routes)
	return routes
}
