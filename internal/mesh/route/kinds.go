package route

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// The kinds that hold routes, or that a controller generates routes for.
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

// Kinds lists those that hold routes, and AllKinds the services too.
var (
	Kinds    = []string{VirtualService, HTTPRoute}
	AllKinds = []string{VirtualService, HTTPRoute, InferenceService, KnativeService}
	groupsOf = map[string][]string{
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

// IsRoute reports whether r holds routes, as opposed to a service that a controller generates routes for.
func IsRoute(r *manifest.Resource) bool { return slices.Contains(Kinds, r.Kind()) }

// RuleList returns the node that lists the HTTP routes of a VirtualService or the rules of a Gateway API route.
func RuleList(r *manifest.Resource) *node.Node {
	if r.Kind() != VirtualService {
		return node.Get(r.Root(), "spec", "rules")
	}
	return node.Get(r.Root(), "spec", "http")
}

// Rules returns the items of RuleList.
func Rules(r *manifest.Resource) []*node.Node { return node.Items(RuleList(r)) }

// Key tells resources apart across the input and the cluster snapshot.
type Key struct{ Kind, Namespace, Name string }

// KeyOf returns the key of r.
func KeyOf(r *manifest.Resource) Key { return Key{r.Kind(), r.Namespace(), r.Name()} }

// ActionOf names what a VirtualService's route does, as the match of an EnvoyFilter has it.
func ActionOf(rule *node.Node) string {
	switch {
	case node.Get(rule, "redirect") != nil:
		return "REDIRECT"
	case node.Get(rule, "directResponse") != nil:
		return "DIRECT_RESPONSE"
	}
	return "ROUTE"
}

// DelegateOf returns the VirtualService that a route of r hands its requests to, and reports whether there is one.
func DelegateOf(r *manifest.Resource, rule *node.Node) (Key, bool) {
	delegate := node.Get(rule, "delegate")
	return Key{VirtualService, cmp.Or(node.Text(delegate, "namespace"), r.Namespace()), node.Text(delegate, "name")}, node.IsMap(delegate)
}
