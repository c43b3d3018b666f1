package proxymodel

import (
	"fmt"
	"slices"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authz "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	luafilter "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	networking "istio.io/api/networking/v1alpha3"
)

func inline(script string) *core.DataSource {
	return &core.DataSource{Specifier: &core.DataSource_InlineString{InlineString: script}}
}

func (g *generator) addLua(index int) {
	config := &luafilter.Lua{SourceCodes: map[string]*core.DataSource{}}
	for _, name := range []string{"strict", "lax"}[:g.IntN(3)] {
		config.SourceCodes[name] = inline(g.script())
	}
	switch {
	case g.minor < instanceKeys || g.oneIn(2):
		config.InlineCode = g.script() //nolint:staticcheck // Old Envoys have nothing else.
	case len(config.SourceCodes) == 0 || g.oneIn(2):
		config.DefaultSourceCode = inline(g.script())
	}
	g.addFilter(filterName{fmt.Sprintf("custom.lua%d", index), LuaName}, config)
}

func (g *generator) addAuthz(index int) {
	server := &core.HttpUri{
		Uri: "http://auth", Timeout: durationpb.New(time.Second),
		HttpUpstreamType: &core.HttpUri_Cluster{Cluster: fmt.Sprintf("auth%d", index)},
	}
	config := &authz.ExtAuthz{Services: &authz.ExtAuthz_HttpService{HttpService: &authz.HttpService{ServerUri: server}}}
	g.addFilter(filterName{fmt.Sprintf("custom.authz%d", index), AuthzName}, config)
}

func (g *generator) addFilter(name filterName, config proto.Message) {
	if g.oneIn(4) && (g.intricacy() || !slices.Contains(g.filters, filterName{name.canonical, name.canonical})) {
		name.instance = name.canonical
	}
	g.filters = append(g.filters, name)
	filter := &hcm.HttpFilter{
		Name: name.instance, ConfigType: &hcm.HttpFilter_TypedConfig{TypedConfig: must(anypb.New(config))},
		Disabled: g.minor >= disabledFilters && g.intricacy(),
	}
	g.add(g.rarely(2, g.IntN(2)), networking.EnvoyFilter_HTTP_FILTER, matchFilter(routerName), networking.EnvoyFilter_Patch_INSERT_BEFORE, filter)
}

func matchFilter(name string) *networking.EnvoyFilter_EnvoyConfigObjectMatch {
	return &networking.EnvoyFilter_EnvoyConfigObjectMatch{ObjectTypes: &networking.EnvoyFilter_EnvoyConfigObjectMatch_Listener{
		Listener: &networking.EnvoyFilter_ListenerMatch{FilterChain: &networking.EnvoyFilter_ListenerMatch_FilterChainMatch{
			Filter: &networking.EnvoyFilter_ListenerMatch_FilterMatch{
				Name:      "envoy.filters.network.http_connection_manager",
				SubFilter: &networking.EnvoyFilter_ListenerMatch_SubFilterMatch{Name: name},
			},
		}},
	}}
}
