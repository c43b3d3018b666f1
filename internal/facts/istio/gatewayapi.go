package istio

const (
	deploymentController = "pilot/pkg/config/kube/gateway/deploymentcontroller.go"
	gatewayConversion    = "pilot/pkg/config/kube/gateway/conversion.go"
	gatewayTemplate      = "manifests/charts/istio-control/istio-discovery/files/kube-gateway.yaml"
)

// What istiod makes of the Gateway API's resources.
var (
	// IstioGatewayNameLabel is where the pods that istiod deploys for a Gateway have the label istio.io/gateway-name.
	// Pods whose Deployment is older keep it on later minors.
	IstioGatewayNameLabel = Fact{UpTo(23), istioSource("1.23.0", gatewayTemplate)}
	// StandardGatewayNameLabel is where they have gateway.networking.k8s.io/gateway-name.
	StandardGatewayNameLabel = Fact{From(21), istioSource("1.21.0", gatewayTemplate)}
	// GatewayNamedWithClass is where their Deployment and Service are named GATEWAY-CLASS. Before, they have the Gateway's name.
	GatewayNamedWithClass = Fact{From(17), istioSource("1.17.0", deploymentController)}
	// ResponseHeaderModifier is where istiod knows that filter of an HTTPRoute. Before, it drops a route that has one.
	ResponseHeaderModifier = Fact{From(17), istioSource("1.17.0", gatewayConversion)}
)

// GatewayAPI is the Gateway API CRDs that a cluster has. The zero value is unknown.
type GatewayAPI struct {
	Known bool
	// Release is 2 for v1.2, and negative for a release before v1.0.
	Release      int
	Experimental bool
}

// GatewayAPIFact is something that the Gateway API's CRDs have from some release on.
type GatewayAPIFact struct {
	// Fact holds on the minors that are built with a release whose standard channel has it.
	Fact
	standard, experimental int
}

const noRelease = 1 << 16

// What the Gateway API's CRDs accept.
var (
	// InfrastructureField is where a Gateway has spec.infrastructure.
	InfrastructureField = GatewayAPIFact{Fact{From(24), gatewayAPISource("v1.2.0", "gateway_types.go")}, 2, 0}
	// SixteenAnnotations is where spec.infrastructure.annotations holds 16 entries. Before, it holds 8.
	SixteenAnnotations = GatewayAPIFact{Fact{From(31), gatewayAPISource("v1.6.0", "gateway_types.go")}, 6, 6}
	// ASCIIHeaderValues is where a header value must be printable ASCII, with single spaces or tabs.
	ASCIIHeaderValues = GatewayAPIFact{Fact{0, gatewayAPISource("v1.5.0", "httproute_types.go")}, noRelease, 5}
)

// Holds goes by the cluster's CRDs or, where they are unknown, by the standard ones that each of the minors is built with.
func (f GatewayAPIFact) Holds(api GatewayAPI, minors Set) bool {
	switch {
	case !api.Known:
		return minors != 0 && minors.Within(f.Set)
	case api.Experimental:
		return api.Release >= f.experimental
	default:
		return api.Release >= f.standard
	}
}

func gatewayAPISource(tag, file string) string {
	return "https://github.com/kubernetes-sigs/gateway-api/blob/" + tag + "/apis/v1/" + file
}
