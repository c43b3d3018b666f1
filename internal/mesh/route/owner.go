package route

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	knativeIngressGroup = "networking.internal.knative.dev"
	knativeIngressLabel = knativeIngressGroup + "/ingress"
)

// Owner is the resource whose controller writes a route.
type Owner struct{ manifest.Identity }

// IsServing reports whether the controller is Knative's or that of InferenceServices.
// Neither ever writes a response header.
func (o *Owner) IsServing() bool {
	group := o.Group()
	return group == knativeGroup || group == knativeIngressGroup || o.Kind == InferenceService && slices.Contains(groupsOf[InferenceService], group)
}

func (o *Owner) String() string {
	if o.Group() == knativeIngressGroup {
		return "Knative " + o.Identity.String()
	}
	return o.Identity.String()
}

// Owners tells which routes of the input a controller would overwrite.
type Owners struct {
	settings *Serving
	// live holds the owners that routes have in the cluster now, whether or not the input repeats the route.
	live map[Key]*Owner
	// services holds each InferenceService under the key of the VirtualService that KServe makes for it.
	services map[Key]*manifest.Resource
}

// NewOwners reads the input and the cluster snapshot, which may be nil.
func NewOwners(m *mesh.Mesh, live *manifest.Set) *Owners {
	o := &Owners{
		settings: NewServing(m), live: map[Key]*Owner{}, services: map[Key]*manifest.Resource{},
	}
	for _, r := range Select(live, Kinds...) {
		o.live[KeyOf(r)] = declaredOwner(r)
	}
	for _, r := range m.List(mesh.Kind{Group: kserveGroup, Name: InferenceService}, mesh.Kind{Group: kfservingGroup, Name: InferenceService}) {
		o.services[Key{VirtualService, r.Namespace(), r.Name()}] = r
	}
	return o
}

// Of returns the owner of a VirtualService or HTTPRoute, or nil.
func (o *Owners) Of(r *manifest.Resource) *Owner {
	if owner := declaredOwner(r); owner != nil || len(o.live)+len(o.services) == 0 {
		return owner
	}
	key := KeyOf(r)
	if owner := o.live[key]; owner != nil {
		return owner
	}
	if service := o.services[key]; service != nil && o.settings.writesVirtualService(service, r) {
		return &Owner{manifest.Identity{APIVersion: service.Identity().APIVersion, Kind: InferenceService, Name: key.Name}}
	}
	return nil
}

// declaredOwner also knows a copy of Knative's route from which an export stripped the references.
func declaredOwner(r *manifest.Resource) *Owner {
	if !r.Mentions("ownerReferences") && !r.Mentions(knativeIngressLabel) {
		return nil
	}
	metadata := r.Peek("metadata")
	for _, reference := range node.Items(metadata, "ownerReferences") {
		owner := &Owner{manifest.Identity{
			APIVersion: node.Text(reference, "apiVersion"), Kind: node.Text(reference, "kind"), Name: node.Text(reference, "name"),
		}}
		if node.IsTrue(reference, "controller") || owner.IsServing() {
			return owner
		}
	}
	if name := node.Text(metadata, "labels", knativeIngressLabel); name != "" {
		return &Owner{manifest.Identity{APIVersion: knativeIngressGroup + "/v1alpha1", Kind: "Ingress", Name: name}}
	}
	return nil
}

// writesVirtualService reports whether KServe is known to generate a VirtualService for the service.
// Without KServe's settings, a route that leads to Knative's local gateway is taken as proof.
func (s *Serving) writesVirtualService(service, route *manifest.Resource) bool {
	config, err := s.kserve()
	if err == nil {
		return config.modeOf(service) == knativeMode && !config.DisableIstioVirtualHost
	}
	if mode := (&kserveConfig{}).modeOf(service); mode != "" {
		return mode == knativeMode
	}
	return slices.ContainsFunc(Rules(route), func(route *node.Node) bool {
		return slices.ContainsFunc(node.Items(route, "route"), func(destination *node.Node) bool {
			return isLocalGateway(node.Text(destination, "destination", "host"))
		})
	})
}

// isLocalGateway knows knative-local-gateway and cluster-local-gateway.
func isLocalGateway(name string) bool { return strings.Contains(name, "-local-gateway") }
