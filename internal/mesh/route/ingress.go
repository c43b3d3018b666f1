package route

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Ingresses returns those that istiod turns into Gateways and routes: shouldProcessIngressWithClass in pilot/pkg/config/kube/ingress.
func Ingresses(m *mesh.Mesh) []*manifest.Resource {
	const group = "networking.k8s.io"
	return slices.DeleteFunc(slices.Clone(m.List(mesh.Kind{Group: group, Name: "Ingress"})), func(r *manifest.Resource) bool {
		setting := func(key string) string {
			if configs := m.Configs(); len(configs) > 0 {
				return node.Text(configs[0].Get(key))
			}
			return ""
		}
		if class := r.Annotation("kubernetes.io/ingress.class"); class != "" {
			return class != cmp.Or(setting("ingressClass"), "istio")
		}
		name := node.Text(r.Peek("spec"), "ingressClassName")
		for _, class := range m.List(mesh.Kind{Group: group, Name: "IngressClass"}) {
			if class.Name() == name {
				return node.Text(class.Peek("spec"), "controller") != "istio.io/ingress-controller"
			}
		}
		return name != "istio" && (name != "" || setting("ingressControllerMode") != "DEFAULT")
	})
}
