package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	proxyprotocol "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/proxy_protocol/v3"
	tcpproxy "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	tls "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"

	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// The listeners that istiod gives a sidecar and a waypoint for the traffic of their workloads.
const (
	inboundListener  = "virtualInbound"
	outboundListener = "virtualOutbound"
	waypointListener = "main_internal"
)

// door is how a client connects. Entrances with the same door can get the same requests.
type door struct {
	// address is the host to connect to, or "" for that of the request. port is the Service's, or 0 if the request picks the pod's.
	address  string
	port     int
	scheme   string
	outbound bool
}

// entrance is a filter chain, and the requests that reach it.
type entrance struct {
	door
	side     *side
	listener *listener.Listener
	chain    *listener.FilterChain
	// label tells the entrances of a door apart, and reaches picks their requests.
	label   string
	reaches *condition
	// defaults holds what a request has unless it needs otherwise, and fixed what the proxy sees whatever is sent.
	defaults, fixed request

	inside *inside
}

// side is a proxy with one config.
type side struct {
	name   string
	proxy  *proxyconfig.Proxy
	config *proxyconfig.Config

	entrances []*entrance
	// shut holds a gateway's filter chains that no request of the lab's can enter.
	shut []*listener.FilterChain
	cache
}

func readSide(name string, p *proxyconfig.Proxy, config *proxyconfig.Config) *side {
	s := &side{name: name, proxy: p, config: cmp.Or(config, &proxyconfig.Config{}), cache: newCache()}
	for _, l := range s.config.Listeners {
		switch {
		case p.Kind == workload.Waypoint && l.GetName() == waypointListener:
			s.addWaypoint(l)
		case p.Kind == workload.Sidecar && l.GetName() == inboundListener:
			s.addInbound(l)
		case p.Kind == workload.Sidecar && l.GetName() == outboundListener:
			s.addPassthrough(l)
		case p.Kind != workload.Waypoint && l.GetAddress().GetSocketAddress() != nil:
			s.addListener(l)
		}
	}
	return s
}

func (s *side) add(l *listener.Listener, chain *listener.FilterChain, d door, pod int) *entrance {
	e := &entrance{door: d, side: s, listener: l, chain: chain, reaches: always, defaults: request{}, fixed: request{scheme: d.scheme}}
	if pod != 0 {
		e.fixed[podPort] = strconv.Itoa(pod)
	}
	if d.address != "" {
		e.defaults[authority] = d.address
	}
	e.require(proxyHeader, false)
	for _, filter := range l.GetListenerFilters() {
		config, _ := proxyconfig.Unpack(filter.GetTypedConfig()) // Envoy says what is wrong with it.
		if reads, ok := config.(*proxyprotocol.ProxyProtocol); ok {
			e.reaches, e.label = always, ""
			if !reads.GetAllowRequestsWithoutProxyProtocol() {
				e.require(proxyHeader, true)
			}
		}
	}
	s.entrances = append(s.entrances, e)
	return e
}

func (e *entrance) require(a attribute, isPresent bool) {
	e.reaches = all(e.reaches, differ(present(a), truth(!isPresent)))
	e.label += fmt.Sprint(" ", a, isPresent)
}

// servicePort gives the first Service that leads to a port of the pod, or the pod itself.
func (s *side) servicePort(pod int) (host string, port int) {
	for _, each := range s.proxy.Ports {
		if each.Pod == pod {
			return each.Host, each.Service
		}
	}
	return s.proxy.Address.String(), pod
}

// addWaypoint goes by the names of the chains, which are inbound-vip|PORT|PROTOCOL|HOST for a Service.
func (s *side) addWaypoint(l *listener.Listener) {
	for _, chain := range httpFirst(l) {
		parts := strings.Split(chain.GetName(), "|")
		if len(parts) != 4 {
			continue
		}
		port, _ := strconv.Atoi(parts[1])
		if d := (door{address: parts[3], port: port, scheme: "http"}); !s.has(d, "") {
			s.add(l, chain, d, port).defaults[principal] = identityIn("").String()
		}
	}
}

// addInbound adds, for each port, the chain for mTLS and that for plain text. The chains without a port take all other ports.
func (s *side) addInbound(l *listener.Listener) {
	var taken []*condition
	for _, chain := range l.GetFilterChains() {
		if pod := int64(chain.GetFilterChainMatch().GetDestinationPort().GetValue()); pod != 0 {
			taken = append(taken, inRange(podPort, pod, pod+1))
		}
	}
	for _, each := range s.proxy.Ports {
		taken = append(taken, inRange(podPort, int64(each.Service), int64(each.Service)+1))
	}
	for _, chain := range httpFirst(l) {
		match, secure := chain.GetFilterChainMatch(), chain.GetTransportSocket() != nil
		pod := int(match.GetDestinationPort().GetValue())
		d := door{scheme: "http"}
		d.address, d.port = s.servicePort(pod)
		label := fmt.Sprint(principal, secure)
		if strings.HasSuffix(chain.GetName(), "blackhole") || match.GetTransportProtocol() == "tls" && !secure || s.has(d, label) {
			continue
		}
		e := s.add(l, chain, d, pod)
		e.require(principal, secure)
		if secure {
			e.defaults[principal] = trustedIdentity(chain)
		}
		if pod == 0 {
			e.reaches = all(e.reaches, present(podPort), not(anyOf(taken...)))
			e.defaults[podPort] = podPort.others()[0]
		}
	}
}

// addPassthrough is for a sidecar's traffic to an address that the mesh does not know.
func (s *side) addPassthrough(l *listener.Listener) {
	const outside, unusedPort = "198.51.100.1", 61000
	for _, chain := range l.GetFilterChains() {
		if chain.GetFilterChainMatch().GetDestinationPort() == nil {
			s.add(l, chain, door{address: outside, port: unusedPort, scheme: "http", outbound: true}, unusedPort)
		}
	}
}

// addListener is for a gateway's listener, or one for a sidecar's outbound traffic.
func (s *side) addListener(l *listener.Listener) {
	socket := l.GetAddress().GetSocketAddress()
	pod := int(socket.GetPortValue())
	names := &domains[string]{ignoresPort: true}
	for _, chain := range httpFirst(l) {
		match := chain.GetFilterChainMatch()
		d := door{port: pod, scheme: "http", outbound: l.GetTrafficDirection() != core.TrafficDirection_INBOUND && s.proxy.Kind == workload.Sidecar}
		if chain.GetTransportSocket() != nil || len(match.GetServerNames()) > 0 || match.GetTransportProtocol() == "tls" {
			d.scheme = "https"
		}
		if !d.outbound {
			_, d.port = s.servicePort(pod)
		} else if socket.GetAddress() != "0.0.0.0" {
			d.address = socket.GetAddress()
		}
		protocols := match.GetApplicationProtocols()
		if socket.GetProtocol() == core.SocketAddress_UDP || len(protocols) > 0 && !slices.Contains(protocols, "http/1.1") || strings.Contains(d.address, ":") {
			if !d.outbound {
				s.shut = append(s.shut, chain)
			}
			continue
		}
		patterns := match.GetServerNames()
		if len(patterns) == 0 {
			patterns = []string{"*"}
		}
		for _, pattern := range patterns {
			if s.has(d, " for "+pattern) {
				continue
			}
			e := s.add(l, chain, d, pod)
			e.readClientCertificate()
			e.label += " for " + pattern
			if d.scheme == "https" {
				names.add(pattern, pattern)
				e.reaches = all(e.reaches, names.picks(pattern, fmt.Sprint(s.name, l.GetName(), pattern), []string{pattern}))
			}
		}
	}
}

// has reports whether the door has an entrance whose label ends so. Of the chains that differ only by protocol, a request takes that for HTTP.
func (s *side) has(d door, label string) bool {
	return slices.ContainsFunc(s.entrances, func(e *entrance) bool { return e.door == d && strings.HasSuffix(e.label, label) })
}

// httpFirst lists the chains that serve something.
func httpFirst(l *listener.Listener) []*listener.FilterChain {
	var http, tcp []*listener.FilterChain
	for _, chain := range proxyconfig.FilterChains(l) {
		if filters := chain.GetFilters(); len(filters) > 0 && proxyconfig.Holds(filters[len(filters)-1].GetTypedConfig(), &tcpproxy.TcpProxy{}) {
			tcp = append(tcp, chain)
		} else {
			http = append(http, chain)
		}
	}
	return append(http, tcp...)
}

func tlsContext(chain *listener.FilterChain) *tls.DownstreamTlsContext {
	config, _ := proxyconfig.Unpack(chain.GetTransportSocket().GetTypedConfig()) // Envoy says what is wrong with it.
	context, _ := config.(*tls.DownstreamTlsContext)
	return context
}

func (e *entrance) readClientCertificate() {
	switch context := tlsContext(e.chain); {
	case context.GetRequireClientCertificate().GetValue():
		e.require(principal, true)
		e.defaults[principal] = trustedIdentity(e.chain)
	case context.GetCommonTlsContext().GetValidationContextType() == nil:
		e.fixed[principal] = ""
	}
}

// trustedIdentity returns one that the chain's TLS context accepts.
func trustedIdentity(chain *listener.FilterChain) string {
	for _, each := range settingsOf(tlsContext(chain)) {
		if strings.HasPrefix(each.value, spiffe) {
			return identityIn(each.value).String()
		}
	}
	return identityIn("").String()
}

func (e *entrance) String() string {
	text := "port " + strconv.Itoa(e.port)
	if e.port == 0 {
		text = "the ports without a Service"
	}
	if e.outbound {
		return "outbound " + text
	}
	return text
}
