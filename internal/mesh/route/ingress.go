package route

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Ingresses returns those that istiod turns into Gateways and routes: shouldProcessIngressWithClass in pilot/pkg/config/kube/ingress.
func Ingresses(m *mesh.Mesh) []*manifest.Resource {
	const group = "networking.k8s.io"
	setting := func(key string) string {
		if configs := m.Configs(); len(configs) > 0 {
			return node.Text(configs[0].Get(key))
		}
		return ""
	}
	return lists.Filter(m.List(mesh.Kind{Group: group, Name: "Ingress"}), func(r *manifest.Resource) bool {
		if class := r.Annotation("kubernetes.io/ingress.class"); class != "" {
			return class == cmp.Or(setting("ingressClass"), "istio")
		}
		name := node.Text(r.Peek("spec"), "ingressClassName")
		if classes := m.Named(mesh.Kind{Group: group, Name: "IngressClass"}, "", name); len(classes) > 0 {
			return node.Text(classes[0].Peek("spec"), "controller") == "istio.io/ingress-controller"
		}
		return name == "istio" || name == "" && setting("ingressControllerMode") == "DEFAULT"
	})
}
