package envoy

import "meshpatch.dev/meshpatch/internal/yaml/node"

// Messages that patches hold at the top.
const (
	Cluster            = "envoy.config.cluster.v3.Cluster"
	Listener           = "envoy.config.listener.v3.Listener"
	ListenerFilter     = "envoy.config.listener.v3.ListenerFilter"
	FilterChain        = "envoy.config.listener.v3.FilterChain"
	NetworkFilter      = "envoy.config.listener.v3.Filter"
	HTTPFilter         = "envoy.extensions.filters.network.http_connection_manager.v3.HttpFilter"
	RouteConfiguration = "envoy.config.route.v3.RouteConfiguration"
	VirtualHost        = "envoy.config.route.v3.VirtualHost"
	Route              = "envoy.config.route.v3.Route"
)

// Messages of the TLS transport socket, in a cluster and in a filter chain.
const (
	UpstreamTLS   = "envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext"
	DownstreamTLS = "envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext"
)

// ValueTypes gives the message in patch.value for each applyTo.
var ValueTypes = map[string]string{
	"LISTENER":            Listener,
	"LISTENER_FILTER":     ListenerFilter,
	"FILTER_CHAIN":        FilterChain,
	"NETWORK_FILTER":      NetworkFilter,
	"HTTP_FILTER":         HTTPFilter,
	"ROUTE_CONFIGURATION": RouteConfiguration,
	"VIRTUAL_HOST":        VirtualHost,
	"HTTP_ROUTE":          Route,
	"CLUSTER":             Cluster,
	"EXTENSION_CONFIG":    "envoy.config.core.v3.TypedExtensionConfig",
	"BOOTSTRAP":           "envoy.config.bootstrap.v3.Bootstrap",
}

// Object is a mapping in a patch value, with the message that it stands for.
type Object struct {
	Node *node.Node
	// Message is a full name. An Any is visited twice: as AnyType, and then as what it holds.
	Message string
	// Opaque is true inside a TypedStruct, where only Envoy reads the fields.
	Opaque bool
	Parent *Object
}

// Walk visits each object in a value of the given message, parents first. It reads an object's fields
// after the visit, so the visitor may rewrite them. It passes over what it cannot give a type.
func Walk(value *node.Node, message string, visit func(*Object)) {
	walk(&Object{Node: value, Message: message}, visit)
}

func walk(o *Object, visit func(*Object)) {
	if !node.IsMap(o.Node) {
		return
	}
	if o.Message == AnyType {
		visit(o)
		if packed := Unpack(o.Node); packed.Name != AnyType {
			walk(&Object{packed.Body, packed.Name, o.Opaque || packed.Opaque, o}, visit)
		}
		return
	}
	t := Lookup(o.Message)
	if t == nil || t.Enum {
		return
	}
	visit(o)
	for key, value := range node.Fields(o.Node) {
		if field := t.Field(key); field != nil {
			element, _ := field.Element()
			for _, child := range field.Values(value) {
				walk(&Object{child, element, o.Opaque, o}, visit)
			}
		}
	}
}

// Values returns the value of a single field, the items of a list, or the entries of a map.
func (f *Field) Values(value *node.Node) []*node.Node {
	switch _, shape := f.Element(); {
	case shape == List && node.IsList(value):
		return value.Content
	case shape == Map:
		var entries []*node.Node
		for _, entry := range node.Fields(value) {
			entries = append(entries, entry)
		}
		return entries
	default:
		return []*node.Node{value}
	}
}
