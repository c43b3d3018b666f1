package istio

// How gateways are installed.
var (
	// GatewayRunsAsRoot is where the ingress chart's pods listen on ports 80 and 443, and answer health checks on 15020.
	GatewayRunsAsRoot = Fact{UpTo(5), istioSource("1.6.0", "manifests/charts/gateways/istio-ingress/values.yaml")}
	// ControlPlaneKind is where istioctl reads IstioControlPlane, which IstioOperator replaced.
	ControlPlaneKind = Fact{UpTo(4), istioSource("1.5.0", "operator/README.md")}
	// OperatorNamespace is where istioctl reads an IstioOperator's spec.namespace.
	OperatorNamespace = Fact{UpTo(23), istioSource("1.24.0", "operator/pkg/render/manifest.go")}
	// OverlaysMergeByName is where istioctl merges the extension providers of several IstioOperators. Later, the last list counts.
	OverlaysMergeByName = Fact{UpTo(23), istioSource("1.23.0", "operator/pkg/util/merge_iop.go")}
	// OperatorKeepsLabelValues is where a gateway without a label of its own has the labels of the values. Later, istioctl drops those.
	OperatorKeepsLabelValues = Fact{UpTo(23), istioSource("1.24.0", "operator/pkg/render/manifest.go")}
	// InjectedGatewayHasName is where the old gateway charts give service.istio.io/canonical-name to injected pods too.
	InjectedGatewayHasName = Fact{From(24), istioSource("1.24.0", "manifests/charts/gateways/istio-ingress/templates/injected-deployment.yaml")}
	// GatewayInfrastructure is where istiod reads a Gateway API Gateway's spec.infrastructure.
	GatewayInfrastructure = Fact{From(21), istioSource("1.21.0", "pilot/pkg/config/kube/gateway/deploymentcontroller.go")}
	// GatewayParameters is where istiod patches what it deploys with the ConfigMap that infrastructure.parametersRef names.
	GatewayParameters = Fact{From(26), istioSource("1.26.0", "pilot/pkg/config/kube/gateway/deploymentcontroller.go")}
)
