package enableiap

import (
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/node"
)

// kind is a kind of resource, in the version that is written when one is generated.
type kind struct{ group, name, version string }

var (
	serviceKind           = kind{name: "Service"}
	secretKind            = kind{name: "Secret"}
	ingressKind           = kind{group: "networking.k8s.io", name: "Ingress"}
	oldIngressKind        = kind{group: "extensions", name: "Ingress"}
	gatewayKind           = kind{group: gateway.APIGroup, name: "Gateway"}
	httpRouteKind         = kind{group: gateway.APIGroup, name: "HTTPRoute"}
	istioGatewayKind      = kind{group: "networking.istio.io", name: "Gateway"}
	backendConfigKind     = kind{"cloud.google.com", "BackendConfig", "v1"}
	backendPolicyKind     = kind{"networking.gke.io", "GCPBackendPolicy", "v1"}
	healthCheckPolicyKind = kind{"networking.gke.io", "HealthCheckPolicy", "v1"}
	serviceImportKind     = kind{group: "net.gke.io", name: "ServiceImport"}
	multiClusterKind      = kind{group: "networking.gke.io", name: "MultiClusterService"}
	// v1beta1 is the one version that every Istio since 1.5 serves.
	authenticationKind = kind{"security.istio.io", "RequestAuthentication", "v1beta1"}
	authorizationKind  = kind{"security.istio.io", "AuthorizationPolicy", "v1beta1"}
)

// build returns a new resource of this kind.
func (k kind) build(name, namespace string, spec *node.Node) *node.Node {
	metadata := node.Map(node.Entry("name", node.String(name)))
	if namespace != "" {
		node.Set(metadata, "namespace", node.String(namespace))
	}
	return node.Map(
		node.Entry("apiVersion", node.String(k.group+"/"+k.version)), node.Entry("kind", node.String(k.name)),
		node.Entry("metadata", metadata), node.Entry("spec", spec),
	)
}
