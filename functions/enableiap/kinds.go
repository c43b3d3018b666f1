package enableiap

import (
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var (
	secretKind            = mesh.Kind{Name: "Secret"}
	ingressKind           = mesh.Kind{Group: "networking.k8s.io", Name: "Ingress"}
	oldIngressKind        = mesh.Kind{Group: "extensions", Name: "Ingress"}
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
	return node.Resource(k.Group+"/"+version, k.Name, namespace, name, node.Entry("spec", spec))
}
