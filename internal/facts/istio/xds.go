package istio

const gatewayModel = "pilot/pkg/model/gateway.go"

// How istiod names the listeners, route tables, virtual hosts, routes and clusters of a proxy.
var (
	// InboundNamedByTargetPort is where an inbound cluster and route table are named for the pod's port. Before, it may be the Service's.
	InboundNamedByTargetPort = Fact{From(10), istioSource("1.10.0", "pilot/pkg/networking/core/v1alpha3/listener.go")}
	// GatewayRoutesNamedByTargetPort is where a gateway's route table is http.8080 for the pod's port. Before, it is http.80 for the server's.
	GatewayRoutesNamedByTargetPort = Fact{From(11), istioSource("1.11.0", gatewayModel)}
	// VirtualHostsCollapse is where a gateway's hosts that have the same routes share one virtual host.
	VirtualHostsCollapse = Fact{From(11), istioSource("1.11.0", "pilot/pkg/networking/core/v1alpha3/gateway.go")}
	// HTTPRoutesNamed is where the route of an HTTPRoute's rule is named NAMESPACE.NAME.INDEX. Before, it has no name.
	HTTPRoutesNamed = Fact{From(17), istioSource("1.17.0", gatewayConversion)}
	// HTTPRouteRuleNames is where a rule's own name takes the place of that.
	HTTPRouteRuleNames = Fact{From(24), istioSource("1.24.0", gatewayConversion)}
	// TildeInGatewayNames is where a tilde, and no longer a hyphen, joins the parts of the name that istiod gives a Gateway API listener.
	TildeInGatewayNames = Fact{From(28), istioSource("1.28.0", "pkg/config/gateway/kube/gatewayapi.go")}
)
