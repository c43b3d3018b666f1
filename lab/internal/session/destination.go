package session

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

// The listeners to which iptables sends a sidecar's traffic.
const (
	InboundListener  = "virtualInbound"
	outboundListener = "virtualOutbound"
)

// outside is the address of any host that is no Service.
var outside = netip.MustParseAddr("198.51.100.1")

// NoListenerError is for a request to a port that the proxy does not serve.
type NoListenerError struct{ error }

// destination does the work of DNS, kube-proxy and iptables: it finds the listener that gets a request, and the address that it sees.
func (s *Session) destination(origin *url.URL, outbound bool) (listener string, to netip.AddrPort, err error) {
	number, err := strconv.ParseUint(cmp.Or(origin.Port(), map[string]string{"http": "80", "https": "443"}[origin.Scheme]), 10, 16)
	if err != nil {
		return "", to, fmt.Errorf("%s is no port", origin.Port())
	}
	port, service := uint16(number), s.serviceHost(origin.Hostname())
	switch kind := s.Proxy.Kind; {
	case outbound && kind != workload.Sidecar:
		return "", to, fmt.Errorf("only a sidecar takes outbound requests, and %s is a %s", s.Proxy.Name, kind)
	case outbound:
		address, err := netip.ParseAddr(origin.Hostname())
		if err != nil || !address.Is4() {
			address = cmp.Or(s.Deployment.Addresses[service], outside)
		}
		to = netip.AddrPortFrom(address, port)
		return cmp.Or(s.listenerAt(to), outboundListener), to, nil
	case kind == workload.Waypoint && service == "":
		return "", to, NoListenerError{fmt.Errorf("%s is no Service, and the waypoint %s is reached only through one", origin.Hostname(), s.Proxy.Name)}
	case kind == workload.Waypoint:
		return sandbox.WaypointListener, netip.AddrPortFrom(s.Deployment.Addresses[service], port), nil
	}
	to = netip.AddrPortFrom(s.Proxy.Address, s.podPort(service, port))
	if s.Proxy.Kind == workload.Sidecar {
		return InboundListener, to, nil
	}
	if listener = s.listenerAt(to); listener == "" {
		var names []string
		for _, l := range s.Config.Listeners {
			names = append(names, l.GetName())
		}
		err = NoListenerError{fmt.Errorf("%s has no listener on port %d; it has %s", s.Proxy.Name, to.Port(), cmp.Or(strings.Join(names, ", "), "none"))}
	}
	return listener, to, err
}

// serviceHost follows the search path of the pod's DNS. It is "" for a host that is no Service.
func (s *Session) serviceHost(host string) string {
	namespace, _, _ := strings.Cut(s.Proxy.Name, "/")
	for _, suffix := range []string{"", "." + namespace + ".svc.cluster.local", ".svc.cluster.local", ".cluster.local"} {
		if s.Deployment.Addresses[host+suffix].IsValid() {
			return host + suffix
		}
	}
	return ""
}

// podPort prefers the Service that the request names, if several have the port.
func (s *Session) podPort(service string, port uint16) uint16 {
	var found uint16
	for _, each := range s.Proxy.Ports {
		if each.Service == int(port) && (found == 0 || each.Host == service) {
			found = uint16(each.Pod)
		}
	}
	return cmp.Or(found, port)
}

func (s *Session) listenerAt(to netip.AddrPort) string {
	for _, addresses := range [][]string{{to.Addr().String()}, {"0.0.0.0", "::"}} {
		for _, l := range s.Config.Listeners {
			socket := l.GetAddress().GetSocketAddress()
			if socket.GetPortValue() == uint32(to.Port()) && slices.Contains(addresses, socket.GetAddress()) && s.process.Addresses[l.GetName()] != "" {
				return l.GetName()
			}
		}
	}
	return ""
}
