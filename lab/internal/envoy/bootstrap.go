package envoy

import (
	"strconv"
	"strings"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	metrics "github.com/envoyproxy/go-control-plane/envoy/config/metrics/v3"
	internal "github.com/envoyproxy/go-control-plane/envoy/extensions/bootstrap/internal_listener/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

const name = "meshpatch-lab"

// bootstrapFor is Istio's bootstrap config, with no stats but those that count errors.
func bootstrapFor(adsPort int, runtimeValues map[string]string) ([]byte, error) {
	return protojson.Marshal(&bootstrap.Bootstrap{
		Node: &core.Node{Id: name, Cluster: name},
		Admin: &bootstrap.Admin{Address: &core.Address{Address: &core.Address_SocketAddress{SocketAddress: &core.SocketAddress{
			Address: sandbox.Loopback, PortSpecifier: &core.SocketAddress_PortValue{},
		}}}},
		StaticResources: &bootstrap.Bootstrap_StaticResources{Clusters: []*cluster.Cluster{sandbox.GRPCCluster(name, adsPort)}},
		DynamicResources: &bootstrap.Bootstrap_DynamicResources{
			LdsConfig: sandbox.ADS(), CdsConfig: sandbox.ADS(),
			AdsConfig: &core.ApiConfigSource{
				ApiType: core.ApiConfigSource_GRPC, TransportApiVersion: core.ApiVersion_V3, SetNodeOnFirstMessageOnly: true,
				GrpcServices: []*core.GrpcService{{TargetSpecifier: &core.GrpcService_EnvoyGrpc_{EnvoyGrpc: &core.GrpcService_EnvoyGrpc{ClusterName: name}}}},
			},
		},
		BootstrapExtensions: []*core.TypedExtensionConfig{{Name: "envoy.bootstrap.internal_listener", TypedConfig: proxyconfig.Pack(&internal.InternalListener{})}},
		LayeredRuntime: &bootstrap.LayeredRuntime{Layers: []*bootstrap.RuntimeLayer{{
			Name: name, LayerSpecifier: &bootstrap.RuntimeLayer_StaticLayer{StaticLayer: runtimeLayer(runtimeValues)},
		}}},
		StatsConfig: &metrics.StatsConfig{
			UseAllDefaultTags: wrapperspb.Bool(false),
			StatsMatcher: &metrics.StatsMatcher{StatsMatcher: &metrics.StatsMatcher_InclusionList{InclusionList: &matcher.ListStringMatcher{
				Patterns: []*matcher.StringMatcher{{MatchPattern: &matcher.StringMatcher_Suffix{Suffix: ".errors"}}},
			}}},
		},
	})
}

// runtimeLayer follows extractRuntimeFlags in Istio's pkg/bootstrap.
func runtimeLayer(values map[string]string) *structpb.Struct {
	fields := map[string]*structpb.Value{
		"re2.max_program_size.error_level":                         structpb.NewNumberValue(32768),
		"envoy.reloadable_features.http_reject_path_with_fragment": structpb.NewBoolValue(false),
	}
	for key, value := range values {
		switch flag, err := strconv.ParseBool(value); {
		case value == "" || strings.Contains(key, "lookup_by_name"): // the sandbox knows extensions by their type
			delete(fields, key)
		case err == nil && value == strconv.FormatBool(flag):
			fields[key] = structpb.NewBoolValue(flag)
		default:
			fields[key] = structpb.NewStringValue(value)
		}
	}
	return &structpb.Struct{Fields: fields}
}
