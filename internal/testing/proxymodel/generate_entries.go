package proxymodel

import (
	"fmt"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	authz "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	luafilter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
	networking "istio.io/api/networking/v1alpha3"
)

type routeMatch = networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch

// addEntries adds one patch with per-route entries, at any level.
func (g *generator) addEntries() {
	const merge = networking.EnvoyFilter_Patch_MERGE
	object, host, configs := g.rarely(g.IntN(3), 0), pick(g, "", "", hostNames[0], hostNames[1]), g.entries()
	switch {
	case g.oneIn(5):
		g.add(object, networking.EnvoyFilter_VIRTUAL_HOST, matchRoutes(host, nil), merge, &route.VirtualHost{TypedPerFilterConfig: configs})
	case g.minor >= tableEntries && g.intricacy() && g.oneIn(2):
		g.add(object, networking.EnvoyFilter_ROUTE_CONFIGURATION, &networking.EnvoyFilter_EnvoyConfigObjectMatch{}, merge,
			&route.RouteConfiguration{TypedPerFilterConfig: configs})
	case g.intricacy() && g.oneIn(2):
		g.add(object, networking.EnvoyFilter_HTTP_ROUTE, matchRoutes(host, nil), networking.EnvoyFilter_Patch_INSERT_FIRST, g.newRoute(configs))
	default:
		value := &route.Route{TypedPerFilterConfig: configs, Metadata: g.metadata()}
		g.add(object, networking.EnvoyFilter_HTTP_ROUTE, matchRoutes(host, g.routeMatch()), merge, value)
	}
}

func (g *generator) newRoute(configs entries) *route.Route {
	g.scripts++
	name := fmt.Sprintf("inserted-%d", g.scripts)
	return &route.Route{
		Name: name, TypedPerFilterConfig: configs,
		Match:  &route.RouteMatch{PathSpecifier: &route.RouteMatch_Prefix{Prefix: "/" + name}},
		Action: &route.Route_Route{Route: &route.RouteAction{ClusterSpecifier: &route.RouteAction_Cluster{Cluster: "backend"}}},
	}
}

func (g *generator) routeMatch() *routeMatch {
	switch {
	case g.oneIn(6):
		return nil
	case g.intricacy():
		return &routeMatch{Action: pick(g,
			networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_ROUTE, networking.EnvoyFilter_RouteConfigurationMatch_RouteMatch_REDIRECT)}
	}
	return &routeMatch{Name: pick(g, "login", "login", "api", "api", "moved")}
}

func matchRoutes(host string, routes *routeMatch) *networking.EnvoyFilter_EnvoyConfigObjectMatch {
	return &networking.EnvoyFilter_EnvoyConfigObjectMatch{ObjectTypes: &networking.EnvoyFilter_EnvoyConfigObjectMatch_RouteConfiguration{
		RouteConfiguration: &networking.EnvoyFilter_RouteConfigurationMatch{
			Vhost: &networking.EnvoyFilter_RouteConfigurationMatch_VirtualHostMatch{Name: host, Route: routes},
		},
	}}
}

// metadata is the user's own, in the namespace where a rewrite may keep its flags or in one that hides it.
func (g *generator) metadata() *core.Metadata {
	if !g.intricacy() {
		return nil
	}
	namespace := pick(g, LuaName, LuaName, g.filters[0].instance)
	tier := fmt.Appendf(nil, `{"tier": %q}`, pick(g, "gold", "silver"))
	return &core.Metadata{FilterMetadata: map[string]*structpb.Struct{namespace: structOf(tier)}}
}

func (g *generator) entries() entries {
	configs := entries{}
	for range 1 + g.IntN(2) {
		filter := pick(g, g.filters...)
		key := filter.instance
		if g.minor < instanceKeys || g.minor < onlyInstanceKeys && g.oneIn(3) || g.intricacy() {
			key = filter.canonical
		}
		g.ambiguous = g.ambiguous || key == filter.canonical
		configs[key] = must(anypb.New(g.entry(filter, key)))
	}
	return configs
}

func (g *generator) entry(filter filterName, key string) proto.Message {
	config := g.authzEntry()
	if filter.canonical == LuaName {
		config = g.luaEntry()
	}
	if g.minor < wrappedEntries || key != filter.instance || !g.intricacy() {
		return config
	}
	return pick(g, &route.FilterConfig{Disabled: true}, &route.FilterConfig{Config: must(anypb.New(config))})
}

func (g *generator) luaEntry() proto.Message {
	return pick(g,
		&luafilter.LuaPerRoute{Override: &luafilter.LuaPerRoute_Disabled{Disabled: true}},
		&luafilter.LuaPerRoute{Override: &luafilter.LuaPerRoute_Name{Name: pick(g, "strict", "strict", "lax", "GLOBAL")}},
		&luafilter.LuaPerRoute{Override: &luafilter.LuaPerRoute_SourceCode{SourceCode: inline(g.script())}},
	)
}

func (g *generator) authzEntry() proto.Message {
	settings := &authz.CheckSettings{ContextExtensions: map[string]string{pick(g, "team", "tier"): pick(g, "a", "b")}}
	return pick(g,
		&authz.ExtAuthzPerRoute{Override: &authz.ExtAuthzPerRoute_Disabled{Disabled: true}},
		&authz.ExtAuthzPerRoute{Override: &authz.ExtAuthzPerRoute_CheckSettings{CheckSettings: settings}},
	)
}
