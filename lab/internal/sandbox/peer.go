package sandbox

import (
	"encoding/binary"
	"net/netip"
	"slices"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	filterstate "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	proxyprotocol "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/proxy_protocol/v3"
	setstate "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

const (
	labName = "meshpatch-lab"
	// principalTLV is the first type that the PROXY protocol leaves to applications.
	principalTLV = 0xE0
)

// Preamble starts each of the lab's connections. It is a header of the PROXY protocol's version 2, which the lab's own listener filter
// takes off. It gives the addresses that iptables would, and to a waypoint the identity that the HBONE tunnel would.
func Preamble(from, to netip.AddrPort, principal string) []byte {
	body := slices.Concat(from.Addr().AsSlice(), to.Addr().AsSlice())
	body = binary.BigEndian.AppendUint16(body, from.Port())
	body = binary.BigEndian.AppendUint16(body, to.Port())
	if principal != "" {
		id := "spiffe://" + principal
		body = binary.BigEndian.AppendUint16(append(body, principalTLV), uint16(len(id)))
		body = append(body, id...)
	}
	const signature, versionAndCommand, tcpOverIPv4 = "\r\n\r\n\x00\r\nQUIT\n", 0x21, 0x11
	header := append([]byte(signature), versionAndCommand, tcpOverIPv4)
	return append(binary.BigEndian.AppendUint16(header, uint16(len(body))), body...)
}

func preambleFilter() *listener.ListenerFilter {
	config := &proxyprotocol.ProxyProtocol{Rules: []*proxyprotocol.ProxyProtocol_Rule{{
		TlvType: principalTLV, OnTlvPresent: &proxyprotocol.ProxyProtocol_KeyValuePair{MetadataNamespace: labName, Key: "principal"},
	}}}
	return &listener.ListenerFilter{Name: labName, ConfigType: &listener.ListenerFilter_TypedConfig{TypedConfig: proxyconfig.Pack(config)}}
}

// takePrincipal puts the preamble's identity where a waypoint's policies look for it.
func takePrincipal(l *listener.Listener) {
	config := &setstate.Config{OnNewConnection: []*filterstate.FilterStateValue{{
		Key: &filterstate.FilterStateValue_ObjectKey{ObjectKey: "io.istio.peer_principal"}, FactoryKey: "envoy.string", SkipIfEmpty: true,
		Value: &filterstate.FilterStateValue_FormatString{FormatString: &core.SubstitutionFormatString{
			OmitEmptyValues: true,
			Format:          &core.SubstitutionFormatString_TextFormatSource{TextFormatSource: inline([]byte("%DYNAMIC_METADATA(" + labName + ":principal)%"))},
		}},
	}}}
	filter := &listener.Filter{Name: labName, ConfigType: &listener.Filter_TypedConfig{TypedConfig: proxyconfig.Pack(config)}}
	for _, chain := range proxyconfig.FilterChains(l) {
		chain.Filters = slices.Insert(chain.GetFilters(), 0, filter)
	}
}

func readsProxyProtocol(l *listener.Listener) bool {
	return slices.ContainsFunc(l.GetListenerFilters(), func(filter *listener.ListenerFilter) bool {
		return proxyconfig.Holds(filter.GetTypedConfig(), &proxyprotocol.ProxyProtocol{})
	})
}
