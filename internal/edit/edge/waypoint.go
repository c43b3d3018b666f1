package edge

import (
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var waypointUnsupported = fn.SharedRules.Add(fn.Rule{
	Code: "filter-waypoint-unsupported", Severity: fn.Error,
	Summary: "The waypoint would not get the generated filter.",
	Effect:  "Istio would ignore the filter, and report nothing.",
	Advice:  "From Istio 1.27, put the waypoint's Gateway in the input and set `version`. Before, set the headers in an HTTPRoute that is attached to the Service.",
	Source:  istio.EnvoyFilterAttachesAsPolicy.Source,
})

// The label that istiod gives the pods of every waypoint.
const managedLabel, managedAsWaypoint = "gateway.istio.io/managed", "istio.io-mesh-controller"

// waypointListener reads the requests. The one before it only ends the tunnel that carries them.
const waypointListener = "main_internal"

func (p *Pods) isWaypoint() bool { return p.Workload.Proxy == workload.Waypoint }

// contexts returns the values of match.context that reach the pods. istiod patches a waypoint as it does a sidecar's inbound side.
func (p *Pods) contexts() []envoyfilter.Context {
	if p.isWaypoint() {
		return []envoyfilter.Context{envoyfilter.Waypoint, envoyfilter.SidecarInbound}
	}
	return []envoyfilter.Context{envoyfilter.Gateway}
}

// waypoint returns the waypoint whose pods the selector picks by name, or nil.
func (l *Locator) waypoint(namespace string, selector match.Labels) *gateway.Gateway {
	name := (&mesh.Workload{Labels: selector}).GatewayName()
	named := lists.FlatMap(l.pass.Mesh.Named(mesh.KubernetesGateway, namespace, name), l.pass.Mesh.GatewaysOf)
	return lists.First(named, func(g *gateway.Gateway) bool { return g.Role == gateway.RoleWaypoint })
}

// waypointMinors returns the minors, or reports why no filter attaches and returns none.
func (l *Locator) waypointMinors(p *Pods, g *gateway.Gateway, minors istio.Set) istio.Set {
	const instead = "set the headers in an HTTPRoute that is attached to the Service, with targets.kind=HTTPRoute"
	place, since := fn.Place{}, istio.EnvoyFilterAttachesAsPolicy
	if g.Resource != nil {
		place = fn.At(g.Resource, nil)
	}
	switch {
	case g.Role != gateway.RoleWaypoint:
		l.pass.Report(waypointUnsupported, place, "waypoints ignore selectors; put the waypoint's Gateway in the input and name it in gateways, or %s", instead)
	case minors.Within(since.Set):
		return minors
	case p.VersionKnown:
		l.pass.Report(waypointUnsupported, place, "an EnvoyFilter can name a waypoint only from Istio %s, not on %s; %s", since.First(), minors&^since.Set, instead)
	default:
		l.pass.Report(waypointUnsupported, place, "an EnvoyFilter can name a waypoint only from Istio %s, and the input shows no version; "+
			"set version, or %s", since.First(), instead)
	}
	return 0
}

// attachToWaypoint aims the patches at the waypoint's listener, and returns the entry of the spec that names it.
func (p *Pods) attachToWaypoint(patches []*node.Node) node.Pair {
	for _, patch := range patches {
		node.Delete(node.Get(patch, "match"), "context")
		node.SetFirst(node.Get(patch, "match", "listener"), "name", node.String(waypointListener))
	}
	return node.Entry("targetRefs", node.List(mesh.KubernetesGateway.Reference(p.Workload.GatewayName())))
}
