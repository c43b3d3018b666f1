package audit

import (
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	upstream "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

// call is a server that an HTTP filter asks.
type call struct {
	filter, cluster string
	isGRPC          bool
}

// failingCalls returns those that the proxy cannot make. No request need show them: a filter that fails open says nothing.
func failingCalls(listeners, whole *proxyconfig.Config) []call {
	var failing []call
	seen := map[string]bool{}
	for _, l := range listeners.Listeners {
		for _, chain := range proxyconfig.FilterChains(l) {
			for _, filter := range proxyconfig.Manager(chain).GetHttpFilters() {
				key := string(filter.GetTypedConfig().GetValue())
				if seen[key] {
					continue
				}
				seen[key] = true
				failing = append(failing, slices.DeleteFunc(callsOf(filter), func(c call) bool {
					server := proxyconfig.Named(whole.Clusters, c.cluster)
					return server != nil && (!c.isGRPC || maySpeakHTTP2(server)) || slices.Contains(sandbox.BootstrapClusters, c.cluster)
				})...)
			}
		}
	}
	return failing
}

func maySpeakHTTP2(c *cluster.Cluster) bool {
	options := &upstream.HttpProtocolOptions{}
	if config, err := proxyconfig.Unpack(c.GetTypedExtensionProtocolOptions()[string(proto.MessageName(options))]); err == nil {
		options, _ = config.(*upstream.HttpProtocolOptions)
	}
	return c.GetHttp2ProtocolOptions() != nil || //nolint:staticcheck // Many patches still set it.
		options.GetExplicitHttpConfig().GetHttp2ProtocolOptions() != nil || options.GetUseDownstreamProtocolConfig() != nil ||
		options.GetAutoConfig() != nil
}

func callsOf(filter *hcm.HttpFilter) []call {
	config, err := proxyconfig.Unpack(filter.GetTypedConfig())
	if err != nil {
		return nil
	}
	var calls []call
	// It fails only on a typed config of an unknown type, which names no cluster that can be read.
	_ = protorange.Range(config.ProtoReflect(), func(values protopath.Values) error {
		message, isMessage := values.Index(-1).Value.Interface().(protoreflect.Message)
		if !isMessage {
			return nil
		}
		switch m := message.Interface().(type) {
		case *core.GrpcService_EnvoyGrpc:
			calls = append(calls, call{filter.GetName(), m.GetClusterName(), true})
		case *core.HttpUri:
			calls = append(calls, call{filter.GetName(), m.GetCluster(), false})
		}
		return nil
	})
	return slices.DeleteFunc(calls, func(c call) bool { return c.cluster == "" })
}

func (a *audit) checkCalls(p *proxyconfig.Proxy, part, whole *proxyconfig.Config) error {
	for _, failing := range failingCalls(part, whole) {
		if a.isKnown("call", failing.cluster) {
			continue
		}
		cause, err := (&blame.Search{Deployment: a.d, Proxy: p}).Any(func(config *proxyconfig.Config) (bool, error) {
			return slices.Contains(failingCalls(config, whole), failing), nil
		})
		if err != nil {
			return err
		}
		message := "the filter " + failing.filter + " of " + p.Name + " calls the cluster " + failing.cluster
		switch {
		case proxyconfig.Named(whole.Clusters, failing.cluster) != nil:
			a.report(finding.Unless(a.lacksHost(failing.cluster), finding.RequestCallFails), cause.Place, "%s by gRPC, which does not speak HTTP/2", message)
		case a.lacksHost(failing.cluster):
			a.reportAbsence(finding.RequestCallFails, cause.Place, namespacesIn(failing.cluster), "%s, for which there is no Service", message)
		default:
			a.report(finding.Unless(a.mesh.IsPartial(), finding.RequestCallFails), cause.Place, "%s, which that proxy does not have", message)
		}
	}
	return nil
}

// hostOf reads Istio's name for a cluster, DIRECTION|PORT|SUBSET|HOST. It is "" for any other.
func hostOf(cluster string) string {
	if parts := strings.Split(cluster, "|"); len(parts) == 4 {
		return parts[3]
	}
	return ""
}

// lacksHost reports whether a missing cluster's Service or ServiceEntry is not in the input.
func (a *audit) lacksHost(cluster string) bool {
	host := hostOf(cluster)
	return host != "" && !strings.Contains(host, ":") && (!a.d.HasHost(host) || slices.Contains(a.d.AssumedHosts, host))
}
