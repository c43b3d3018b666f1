package sandbox

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	rawbuffer "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/raw_buffer/v3"
	upstream "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

var httpOptions = string(proto.MessageName(&upstream.HttpProtocolOptions{}))

// BootstrapClusters are in every proxy before istiod sends any.
var BootstrapClusters = []string{"agent", "prometheus_stats", "sds-grpc", "xds-grpc"}

func (r *rewriter) confineClusters() error {
	for _, c := range r.Clusters {
		if err := r.confineCluster(c); err != nil {
			return refusal("cluster", c, err)
		}
	}
	for _, name := range BootstrapClusters {
		if proxyconfig.Named(r.Clusters, name) == nil {
			if err := r.addStub(name, nil); err != nil {
				return err
			}
		}
	}
	for _, target := range r.targets {
		host, _, _ := net.SplitHostPort(target[strings.LastIndex(target, "/")+1:]) // without a port, the target itself is the host
		if err := r.addStub(targetCluster(target), slices.DeleteFunc([]string{host, target}, func(name string) bool { return name == "" })); err != nil {
			return err
		}
	}
	return nil
}

func (r *rewriter) addStub(name string, hosts []string) error {
	port, err := r.Port(name)
	r.Clusters, r.Hosts[name] = append(r.Clusters, GRPCCluster(name, port)), hosts
	return err
}

// GRPCCluster returns a cluster that speaks HTTP/2 to a loopback port.
func GRPCCluster(name string, port int) *cluster.Cluster {
	options := &upstream.HttpProtocolOptions{UpstreamProtocolOptions: &upstream.HttpProtocolOptions_ExplicitHttpConfig_{
		ExplicitHttpConfig: &upstream.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &upstream.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: &core.Http2ProtocolOptions{}},
		},
	}}
	return &cluster.Cluster{Name: name, LoadAssignment: assignment(name, port), TypedExtensionProtocolOptions: map[string]*anypb.Any{httpOptions: proxyconfig.Pack(options)}}
}

func assignment(name string, port int) *endpoint.ClusterLoadAssignment {
	return &endpoint.ClusterLoadAssignment{ClusterName: name, Endpoints: []*endpoint.LocalityLbEndpoints{{LbEndpoints: []*endpoint.LbEndpoint{{
		HostIdentifier: &endpoint.LbEndpoint_Endpoint{Endpoint: &endpoint.Endpoint{Address: socketAddress(port)}},
	}}}}}
}

func (r *rewriter) confineCluster(c *cluster.Cluster) error {
	hosts, stubbed := r.upstreamsOf(c)
	c.HealthChecks, c.UpstreamBindConfig, c.LrsServer, c.EdsClusterConfig, c.TransportSocketMatcher = nil, nil, nil, nil, nil
	c.TypedDnsResolverConfig, c.DnsResolvers, c.DnsResolutionConfig = nil, nil, nil //nolint:staticcheck // A patch may still set them.
	// A stub has no metadata to match.
	c.TransportSocketMatches, c.LbSubsetConfig = nil, nil
	if stubbed {
		c.LoadAssignment, c.ClusterDiscoveryType = nil, &cluster.Cluster_Type{Type: cluster.Cluster_STATIC}
		if c.GetLbPolicy() == cluster.Cluster_CLUSTER_PROVIDED {
			c.LbPolicy, c.LbConfig, c.LoadBalancingPolicy = cluster.Cluster_ROUND_ROBIN, nil, nil
		}
		withoutALPN(c)
	}
	if err := r.message(c.ProtoReflect()); err != nil || !stubbed {
		return err
	}
	port, err := r.Port(c.GetName())
	c.LoadAssignment, r.Hosts[c.GetName()] = assignment(c.GetName(), port), hosts
	// The cluster's own transport socket stays for Envoy to judge, but this one matches first.
	c.TransportSocketMatches = []*cluster.Cluster_TransportSocketMatch{{Name: "meshpatch-lab", TransportSocket: &core.TransportSocket{
		Name: "envoy.transport_sockets.raw_buffer", ConfigType: &core.TransportSocket_TypedConfig{TypedConfig: proxyconfig.Pack(&rawbuffer.RawBuffer{})},
	}}}
	return err
}

// upstreamsOf returns the hosts that a cluster stands for. It needs no stub if it has no endpoints, or leads back into Envoy.
func (r *rewriter) upstreamsOf(c *cluster.Cluster) (hosts []string, stubbed bool) {
	if err := c.GetLoadAssignment().ValidateAll(); err != nil {
		r.reject("cluster %s: %v", c.GetName(), err)
	}
	if custom := c.GetClusterType(); custom != nil {
		kind := proxyconfig.TypeName(custom.GetTypedConfig())
		stubbed = !strings.HasPrefix(kind, "envoy.extensions.clusters.") || checkType(kind) != nil
	} else {
		stubbed = c.GetType() == cluster.Cluster_EDS || c.GetType() == cluster.Cluster_ORIGINAL_DST
	}
	// Istio names its clusters DIRECTION|PORT|SUBSET|HOST.
	if parts := strings.Split(c.GetName(), "|"); len(parts) == 4 && parts[3] != "" {
		hosts, stubbed = append(hosts, parts[3]), true
	}
	for _, locality := range c.GetLoadAssignment().GetEndpoints() {
		for _, each := range locality.GetLbEndpoints() {
			address := each.GetEndpoint().GetAddress()
			stubbed = stubbed || address.GetEnvoyInternalAddress() == nil
			if socket := address.GetSocketAddress(); socket != nil {
				hosts = lists.AppendNew(hosts, socket.GetAddress())
				if _, err := netip.ParseAddr(socket.GetAddress()); err != nil && c.GetClusterType() == nil && c.GetType() == cluster.Cluster_STATIC {
					r.reject("cluster %s is STATIC, but %s is no IP address; use STRICT_DNS or LOGICAL_DNS", c.GetName(), socket.GetAddress())
				}
			}
		}
	}
	// Envoy sets up a resolver even for a cluster with no name to resolve.
	if !stubbed && c.GetClusterType() == nil {
		c.ClusterDiscoveryType = &cluster.Cluster_Type{Type: cluster.Cluster_STATIC}
	}
	return hosts, stubbed
}

// withoutALPN makes a cluster that would agree on its protocol during TLS use that of the request.
func withoutALPN(c *cluster.Cluster) {
	message, _ := proxyconfig.Unpack(c.GetTypedExtensionProtocolOptions()[httpOptions]) // a faulty one is reported when it is rewritten
	if options, _ := message.(*upstream.HttpProtocolOptions); options.GetAutoConfig() != nil {
		options.UpstreamProtocolOptions = &upstream.HttpProtocolOptions_UseDownstreamProtocolConfig{
			UseDownstreamProtocolConfig: &upstream.HttpProtocolOptions_UseDownstreamHttpConfig{
				HttpProtocolOptions: options.GetAutoConfig().GetHttpProtocolOptions(), Http2ProtocolOptions: &core.Http2ProtocolOptions{},
			},
		}
		c.TypedExtensionProtocolOptions[httpOptions] = proxyconfig.Pack(options)
	}
}
