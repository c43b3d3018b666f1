package enableiap

import (
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var (
	secretKind            = mesh.Kind{Name: "Secret"}
	ingressKind           = mesh.Kind{Group: "networking.k8s.io", Name: "Ingress"}
	oldIngressKind        = mesh.Kind{Group: "extensions", Name: "Ingress"}
	virtualServiceKind    = mesh.Kind{Group: "networking.istio.io", Name: "VirtualService"}
	httpRouteKind         = mesh.Kind{Group: gateway.APIGroup, Name: "HTTPRoute"}
	backendConfigKind     = mesh.Kind{Group: "cloud.google.com", Name: "BackendConfig"}
	backendPolicyKind     = mesh.Kind{Group: "networking.gke.io", Name: "GCPBackendPolicy"}
	healthCheckPolicyKind = mesh.Kind{Group: "networking.gke.io", Name: "HealthCheckPolicy"}
	serviceImportKind     = mesh.Kind{Group: "net.gke.io", Name: "ServiceImport"}
	multiClusterKind      = mesh.Kind{Group: "networking.gke.io", Name: "MultiClusterService"}
)

// build returns a new resource of a kind.
func build(k mesh.Kind, name, namespace string, spec *node.Node) *node.Node {
	version := "v1"
	if k.Group == mesh.AuthorizationPolicy.Group {
		version = "v1beta1" // the one version that every Istio with these kinds serves
	}
	metadata := node.Map(node.Entry("name", node.String(name)))
	if namespace != "" {
		node.Set(metadata, "namespace", node.String(namespace))
	}
	return node.Map(
		node.Entry("apiVersion", node.String(k.Group+"/"+version)), node.Entry("kind", node.String(k.Name)),
		node.Entry("metadata", metadata), node.Entry("spec", spec),
	)
}
