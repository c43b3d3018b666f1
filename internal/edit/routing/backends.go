package routing

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Backends names what the routes of a VirtualService, an HTTPRoute or a GRPCRoute lead to: a Service or a delegate as NAME.NAMESPACE, or else a host.
func Backends(r *manifest.Resource) []string {
	var backends []string
	add := func(name, namespace string) {
		if name != "" && !strings.Contains(name, ".") {
			name = strings.TrimSuffix(name+"."+cmp.Or(namespace, r.Namespace()), ".")
		}
		if name, _, _ = strings.Cut(name, ".svc."); name != "" {
			backends = append(backends, name)
		}
	}
	for _, route := range slices.Concat(node.Items(r.Root(), "spec", "http"), node.Items(r.Root(), "spec", "rules")) {
		for _, to := range node.Items(route, "route") {
			add(node.Text(to, "destination", "host"), "")
		}
		for _, to := range slices.Concat(node.Items(route, "backendRefs"), []*node.Node{node.Get(route, "delegate")}) {
			add(node.Text(to, "name"), node.Text(to, "namespace"))
		}
	}
	return backends
}
