// Package xds works out the listeners, routes and clusters that istiod gives each proxy, under Istio's names for them,
// and which of them an EnvoyFilter's patch matches. It holds names and ports, and no settings.
//
// What the input does not show may have any name. So a patch is said to match nothing only where the input holds
// what would settle it: the workload's Service, the gateway's servers, or some of the server's routes.
package xds

import (
	"sync"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Model is the proxies of one mesh. It builds a proxy's objects when a patch first asks for them.
type Model struct {
	Routes *route.Table

	mesh    *mesh.Mesh
	filters *envoyfilter.Set

	registry func() *registry
	unseen   func() []*gateway.Gateway
	outbound func() *config
	supplied func() envoyfilter.Indexes[*envoyfilter.Patch]
	own      map[*mesh.Workload]*config
	routedBy map[*mesh.Workload]*manifest.Resource
	reaches  map[string][]*Reach
	byFilter map[*envoyfilter.Filter][]*Reach
}

// New reads nothing.
func New(filters *envoyfilter.Set) *Model {
	x := &Model{
		Routes: route.NewTable(filters.Mesh), mesh: filters.Mesh, filters: filters, routedBy: map[*mesh.Workload]*manifest.Resource{},
		own: map[*mesh.Workload]*config{}, reaches: map[string][]*Reach{}, byFilter: map[*envoyfilter.Filter][]*Reach{},
	}
	x.registry = sync.OnceValue(x.readRegistry)
	x.outbound, x.supplied = sync.OnceValue(x.buildOutbound), sync.OnceValue(x.readSupplied)
	x.unseen = sync.OnceValue(func() []*gateway.Gateway { return gateway.Covering(route.UnseenGateways(x.mesh)) })
	return x
}

// config is the objects of a proxy, by family.
type config [familyCount]table

func (c *config) add(f family, objects ...object) { c[f].objects = append(c[f].objects, objects...) }
