package sandbox

import (
	"slices"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	originaldst "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/original_dst/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// WaypointListener gets a waypoint's requests once they are out of their HBONE tunnel. The lab's requests start there.
const WaypointListener = "main_internal"

func (r *rewriter) confineListeners() error {
	r.Listeners = slices.DeleteFunc(r.Listeners, func(l *listener.Listener) bool {
		udp := l.GetAddress().GetSocketAddress().GetProtocol() == core.SocketAddress_UDP
		if udp {
			r.NotRun = append(r.NotRun, NotRun{l.GetName(), "it listens on UDP"})
		}
		return udp
	})
	bound := map[string]string{}
	for _, l := range r.Listeners {
		address := l.GetAddress()
		if err := address.ValidateAll(); err != nil {
			r.reject("listener %s: %v", l.GetName(), err)
		}
		if other, taken := bound[address.String()]; taken && address != nil && other != l.GetName() {
			r.reject("listener %s has the same address as listener %s", l.GetName(), other)
		}
		bound[address.String()] = l.GetName()
		l.Address, l.AdditionalAddresses, l.SocketOptions, l.Transparent, l.Freebind = nil, nil, nil, nil, nil
		r.behindBalancer = readsProxyProtocol(l)
		if err := r.message(l.ProtoReflect()); err != nil {
			return refusal("listener", l, err)
		}
		if address != nil || l.GetName() == WaypointListener {
			r.bind(l)
		}
	}
	routes, extensions := proxyconfig.Subscriptions(r.Listeners)
	for _, name := range routes {
		if proxyconfig.Named(r.Routes, name) == nil {
			r.reject("a listener waits for the route table %s, which istiod never sends", name)
		}
	}
	for _, name := range extensions {
		if proxyconfig.Named(r.Extensions, name) == nil {
			r.reject("a listener waits for the extension config %s, which istiod never sends", name)
		}
	}
	return nil
}

// bind gives a listener a free loopback port. In place of iptables, a PROXY protocol header tells it where each request was meant to go.
func (r *rewriter) bind(l *listener.Listener) {
	l.Address, l.ListenerSpecifier, l.BindToPort, l.UseOriginalDst = socketAddress(0), nil, nil, nil
	l.DeprecatedV1 = nil //nolint:staticcheck // A patch may still set it.
	// With SO_REUSEPORT, the kernel may give two processes the same free port.
	l.EnableReusePort = wrapperspb.Bool(false)
	own := slices.DeleteFunc(l.GetListenerFilters(), func(filter *listener.ListenerFilter) bool {
		return proxyconfig.Holds(filter.GetTypedConfig(), &originaldst.OriginalDst{})
	})
	l.ListenerFilters = slices.Insert(own, 0, preambleFilter())
	if l.GetName() == WaypointListener {
		takePrincipal(l)
	}
	l.AccessLog = append(l.AccessLog, r.logger(connectionMark))
}
