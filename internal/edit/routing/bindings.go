package routing

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Bindings returns the Gateways that a VirtualService or a Gateway API route is attached to.
func Bindings(route *manifest.Resource) []Binding {
	var bindings []Binding
	spec := node.Get(route.Root(), "spec")
	for _, parent := range node.Items(spec, "parentRefs") {
		if cmp.Or(node.Text(parent, "kind"), "Gateway") == "Gateway" {
			bindings = append(bindings, Binding{GatewayAPI: true, Namespace: node.Text(parent, "namespace"), Name: node.Text(parent, "name")})
		}
	}
	for _, reference := range node.Texts(spec, "gateways") {
		if reference != "mesh" {
			bindings = append(bindings, bindingOf(reference, false)...)
		}
	}
	for i := range bindings {
		bindings[i].Namespace = cmp.Or(bindings[i].Namespace, route.Namespace())
	}
	return bindings
}
