package probe

import (
	"fmt"
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	upstream "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// cluster returns nil for one that the side lacks.
func (s *side) cluster(name string) *cluster.Cluster {
	if len(s.clusters) == 0 {
		for _, c := range s.config.Clusters {
			s.clusters[c.GetName()] = c
		}
	}
	return s.clusters[name]
}

func (s *side) hasCluster(name string) bool { return s.cluster(name) != nil }

// serversIn lists the clusters that a filter's config or its script names.
func (s *side) serversIn(of settings) (servers []string) {
	for _, each := range of {
		switch each.field {
		case "cluster", "cluster_name":
			if !strings.Contains(each.path, "jwks") && !strings.Contains(each.path, "sds") {
				servers = addSome(servers, each.value)
			}
		case "target_uri":
			servers = addSome(servers, "google_grpc|"+each.value)
		case scriptField:
			for _, text := range readScript(each.value).texts {
				if s.hasCluster(text) {
					servers = addSome(servers, text)
				}
			}
		}
	}
	return servers
}

// waysTo counts as part of a filter's config. Its calls fail once a cluster is gone or speaks another protocol, and it may fail open.
func (s *side) waysTo(servers []string) (ways settings) {
	for _, name := range servers {
		if c := s.cluster(name); c != nil {
			options := httpOptionsOf(c)
			protocol := &upstream.HttpProtocolOptions{UpstreamProtocolOptions: options.GetUpstreamProtocolOptions()}
			ways = append(ways, shown("server", name), shown("protocol", settingsOf(protocol).String()))
		}
	}
	return ways
}

func httpOptionsOf(c *cluster.Cluster) *upstream.HttpProtocolOptions {
	var options *upstream.HttpProtocolOptions
	if packed := c.GetTypedExtensionProtocolOptions()[string(proto.MessageName(options))]; packed != nil {
		message, _ := proxyconfig.Unpack(packed) // Envoy says what is wrong with it.
		options, _ = message.(*upstream.HttpProtocolOptions)
	}
	return options
}

// addressOf gives the one host and port that a cluster leads to, or else its name.
func addressOf(c *cluster.Cluster) string {
	// Istio names its clusters DIRECTION|PORT|SUBSET|HOST.
	if parts := strings.Split(c.GetName(), "|"); len(parts) == 4 && parts[2] == "" && parts[3] != "" {
		return Short(c.GetName()) + ":" + parts[1]
	}
	localities := c.GetLoadAssignment().GetEndpoints()
	if len(localities) != 1 || len(localities[0].GetLbEndpoints()) != 1 {
		return c.GetName()
	}
	socket := localities[0].GetLbEndpoints()[0].GetEndpoint().GetAddress().GetSocketAddress()
	if socket == nil {
		return c.GetName()
	}
	host := socket.GetAddress()
	for _, suffix := range []string{".", ".svc.cluster.local", ".svc"} {
		host = strings.TrimSuffix(host, suffix)
	}
	return fmt.Sprint(host, ":", socket.GetPortValue())
}

// sameServer reports whether a cluster of the first side and one of the second lead to the same host and port.
func (p *pair) sameServer(old, now string) bool {
	if p.before == nil || p.after == nil {
		return false
	}
	was, is := p.before.side.cluster(old), p.after.side.cluster(now)
	return was != nil && is != nil && addressOf(was) == addressOf(is)
}

// withServer puts a server in a state, through whichever cluster a side calls it.
func (p *pair) withServer(r request, server, state string) request {
	for _, other := range p.servers() {
		if other == server || p.sameServer(server, other) || p.sameServer(other, server) {
			r = r.with(request{serverPrefix + attribute(other): state})
		}
	}
	return r
}

// SetAnswers takes those of both sides.
func (t *Trial) SetAnswers(before, after *labreport.Answer) {
	t.renamed = map[string]labreport.Call{}
	for i := range min(len(before.Calls), len(after.Calls)) {
		if was, is := before.Calls[i].Cluster, after.Calls[i]; t.pair.sameServer(was, is.Cluster) {
			t.renamed[was] = is
		}
	}
	t.Before, t.After = t.Comparable(before), withMirrors(after)
}

// Comparable prepares an answer of the first side, or of a part of the change. A server gets the name that it has on the second side.
func (t *Trial) Comparable(a *labreport.Answer) *labreport.Answer {
	for i, call := range a.Calls {
		if is, found := t.renamed[call.Cluster]; found {
			a.Calls[i].Cluster, a.Calls[i].Host = is.Cluster, is.Host
		}
	}
	return withMirrors(a)
}

const (
	byStub = "every upstream is a stub that is reached without TLS"
	byLoad = "past them the server counts as down, and the lab sends one request at a time"
)

// compareServers is for a server that the filters now call through another cluster, or take for down sooner or later.
func (plan *Plan) compareServers(p *pair) {
	old, now := p.before.within().servers, p.after.within().servers
	for _, was := range old {
		if then, still := p.before.side.cluster(was), p.after.side.cluster(was); then != nil && still != nil && slices.Contains(now, was) {
			plan.compareUpstream("the connect timeout for ", was, "it "+byTime, then.GetConnectTimeout(), still.GetConnectTimeout())
			plan.compareUpstream("the limits on connections and requests for ", was, byLoad, then.GetCircuitBreakers(), still.GetCircuitBreakers())
		}
		is := lists.First(now, func(name string) bool { return p.sameServer(was, name) })
		if is != "" && !slices.Contains(now, was) {
			plan.compareUpstream("the TLS settings for ", is, byStub, tlsOf(p.before.side.cluster(was)), tlsOf(p.after.side.cluster(is)))
		}
	}
}

// compareClusters looks at where and how the proxy connects to an upstream that both sides have, which the stubs hide.
func (plan *Plan) compareClusters(before, after *side) {
	for _, is := range after.config.Clusters {
		was := before.cluster(is.GetName())
		if was == nil || proto.Equal(was, is) {
			continue
		}
		plan.compareUpstream("the TLS settings or addresses of ", is.GetName(), byStub, upstreamOf(was), upstreamOf(is))
		plan.compareUpstream("the upstream HTTP filters of ", is.GetName(), "the lab makes no requests for those", filtersOf(was), filtersOf(is))
	}
}

func (plan *Plan) compareUpstream(what, name, hidden string, was, is proto.Message) {
	if changed := changedSettings(settingsOf(was), settingsOf(is)); len(changed) > 0 {
		plan.note(nil, never, Difference{
			Stage: Upstream, What: what + Short(name), Item: -1, Outbound: true, Words: append(changed.words(), Short(name)), hidden: hidden,
		})
	}
}

func tlsOf(c *cluster.Cluster) *cluster.Cluster {
	return &cluster.Cluster{TransportSocket: c.GetTransportSocket(), TransportSocketMatches: c.GetTransportSocketMatches()}
}

func upstreamOf(c *cluster.Cluster) *cluster.Cluster {
	part := tlsOf(c)
	part.LoadAssignment, part.LbSubsetConfig = c.GetLoadAssignment(), c.GetLbSubsetConfig()
	if original := c.GetOriginalDstLbConfig(); original != nil {
		part.LbConfig = &cluster.Cluster_OriginalDstLbConfig_{OriginalDstLbConfig: original}
	}
	return part
}

func filtersOf(c *cluster.Cluster) *upstream.HttpProtocolOptions {
	return &upstream.HttpProtocolOptions{HttpFilters: httpOptionsOf(c).GetHttpFilters()}
}
