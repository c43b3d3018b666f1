package ambient

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var callerHidden = rules.Add(fn.Rule{
	Code: "ambient-caller-hidden", Severity: fn.Error,
	Summary: "Behind a waypoint this policy cannot tell callers apart.",
	Effect:  "ztunnel sees the waypoint's identity and address, so the policy lets all of its callers through, or none.",
	Advice:  "Test the callers in a policy that names the Service in `targetRefs`, and let the pods allow the waypoint's service account.",
})

// IngressLabel on a Service or its namespace sends the requests of ingress gateways through the waypoint. Otherwise they go straight to the pods.
const IngressLabel = "istio.io/ingress-use-waypoint"

// checkIngress is for a resource that has a copy on each waypoint.
func (c checker) checkIngress(rule *fn.Rule, r *manifest.Resource, l loss) {
	for _, w := range l.pods {
		for _, s := range c.Mesh.ServicesOf(w) {
			service := s.Resource
			label := cmp.Or(service.Labels()[IngressLabel], c.Mesh.Namespace(service.Namespace()).Labels[IngressLabel])
			if on, _ := strconv.ParseBool(label); on { // istiod takes any other value for false.
				continue
			}
			for _, routed := range c.Mesh.Mentioning(service.Name(), mesh.VirtualService, mesh.HTTPRoute, mesh.GRPCRoute) {
				if len(route.Read(routed).Gateways()) > 0 && slices.Contains(route.Read(routed).Backends(), strings.TrimSuffix(service.Name()+"."+service.Namespace(), ".")) {
					c.Report(rule, fn.At(r, nil), "without a sidecar on %s, the requests of %s skip this and its copy on the waypoint; label %s with %s=true", w, routed, service, IngressLabel)
					return
				}
			}
		}
	}
}

// checkCallers is for an ALLOW or DENY policy that ztunnel can enforce. One that names the waypoint was written for it.
func (c checker) checkCallers(own *policy.Authorization, l loss) {
	r, action, field := own.Resource, own.Action, firstCallerField(own)
	if field == nil {
		return
	}
	for _, w := range l.pods {
		for _, s := range c.Mesh.ServicesOf(w) {
			waypoint := c.Mesh.WaypointOf(s)
			if waypoint == nil || strings.Contains(node.JSON(r.Root()), "/"+waypoint.GatewayName()+`"`) {
				continue
			}
			if !slices.ContainsFunc(c.Mesh.Policies(mesh.AuthorizationPolicy, waypoint), func(p mesh.Policy) bool {
				other := policy.ReadAuthorization(p.Resource)
				return other.Action == action && firstCallerField(other) != nil && c.coversService(p.Resource, s)
			}) {
				c.Report(callerHidden, fn.At(r, field), "%s sees the waypoint %s in place of each caller, and no %s policy for %s tests the callers there", w, waypoint, action, s.Resource)
				return
			}
		}
	}
}

func firstCallerField(p *policy.Authorization) *node.Node {
	for _, rule := range p.Rules {
		if len(rule.From) > 0 {
			return node.Key(rule.Node, "from")
		}
		for _, c := range rule.When {
			if c.Attribute.OfPeer() || c.Attribute == policy.SourceIP {
				return c.Name
			}
		}
	}
	return nil
}
