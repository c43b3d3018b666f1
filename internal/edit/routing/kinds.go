// Package routing finds the routes and services that a config aims at, who owns them,
// and the addresses under which the gateway serves them.
package routing

import (
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The kinds that a Target can name.
const (
	VirtualService   = "VirtualService"
	HTTPRoute        = "HTTPRoute"
	InferenceService = "InferenceService"
	KnativeService   = "Service"
)

const (
	istioGroup      = "networking.istio.io"
	gatewayAPIGroup = "gateway.networking.k8s.io"
	kserveGroup     = "serving.kserve.io"
	kfservingGroup  = "serving.kubeflow.org"
	knativeGroup    = "serving.knative.dev"
)

var (
	routeKinds = []string{VirtualService, HTTPRoute}
	allKinds   = []string{VirtualService, HTTPRoute, InferenceService, KnativeService}
	groupsOf   = map[string][]string{
		VirtualService:   {istioGroup},
		HTTPRoute:        {gatewayAPIGroup},
		InferenceService: {kserveGroup, kfservingGroup},
		KnativeService:   {knativeGroup},
	}
)

// Select returns the resources of the kinds. The set may be nil.
func Select(set *manifest.Set, kinds ...string) []*manifest.Resource {
	if set == nil {
		return nil
	}
	resources := List(set, kinds...)
	set.Parse(resources)
	return resources
}

// List is Select without the parse.
func List(set *manifest.Set, kinds ...string) []*manifest.Resource {
	var resources []*manifest.Resource
	for _, kind := range kinds {
		for _, group := range groupsOf[kind] {
			resources = append(resources, set.List(group, kind)...)
		}
	}
	return resources
}

// Deployed returns, unparsed, the resources of a kind that the cluster will have once the input is applied.
func Deployed(m *mesh.Mesh, kind string) []*manifest.Resource {
	var kinds []mesh.Kind
	for _, group := range groupsOf[kind] {
		kinds = append(kinds, mesh.Kind{Group: group, Name: kind})
	}
	return m.List(kinds...)
}

// IsRoute reports whether r holds routes, as opposed to a service that a controller generates routes for.
func IsRoute(r *manifest.Resource) bool {
	kind := r.Kind()
	return kind == VirtualService || kind == HTTPRoute
}

// RouteList returns the node that lists the HTTP routes of a VirtualService or the rules of an HTTPRoute.
func RouteList(r *manifest.Resource) *node.Node {
	if r.Kind() == HTTPRoute {
		return node.Get(r.Root(), "spec", "rules")
	}
	return node.Get(r.Root(), "spec", "http")
}

// Routes returns the items of RouteList.
func Routes(r *manifest.Resource) []*node.Node { return node.Items(RouteList(r)) }

// Key tells resources apart across the input and the cluster snapshot.
type Key struct{ Kind, Namespace, Name string }

// KeyOf returns the key of r.
func KeyOf(r *manifest.Resource) Key { return Key{r.Kind(), r.Namespace(), r.Name()} }
